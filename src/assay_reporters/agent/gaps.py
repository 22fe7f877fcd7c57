"""A mutation report has one line for each gap, but the gate judges each mutant of it by itself.

Otherwise a baseline that knows a gap would excuse every new survivor in it.
"""

import shlex
from collections.abc import Iterable, Iterator

from assay_reporters.agent.jsonl import Line

# What holds for every mutant of a gap, and not only for its example.
_SHARED = ("kind", "gap", "mutatorName", "tool", "argument")
_OF_EPISODE = ("location", "episode", "restsOn")


def rerun_fields(command: str | None, episode: str, key: str) -> Line:
    if not command:
        return {}
    return {
        "rerun": f"{command} {shlex.quote('--episode=' + episode)}",
        "rerunExact": f"{command} --mutant {shlex.quote(key)}",
    }


def unfold(items: Iterable[Line], scopes: Iterable[Line]) -> Iterator[Line]:
    """An item for each mutant, with a gap's example first. A line that is no gap stands for itself."""
    mutants: dict[str, list[Line]] = {}
    for scope in scopes:
        for entry in scope.get("undetected") or ():
            place = {"file": scope["file"]} | {name: entry[name] for name in _OF_EPISODE if name in entry}
            for gap, keys in entry["gaps"].items():
                mutants.setdefault(gap, []).extend({"key": key, **place} for key in keys)
    for item in items:
        yield item
        shared = {name: item[name] for name in _SHARED if name in item}
        for mutant in mutants.pop(item.get("gap") or "", ()):
            if mutant["key"] != item["key"]:
                yield shared | mutant


def fold(items: Iterable[Line], command: str | None = None) -> list[Line]:
    """One line for each gap again, counting the mutants that are left. If any is new, so is the example."""
    groups: dict[object, list[Line]] = {}
    for number, item in enumerate(items):
        groups.setdefault((item["kind"], item.get("gap") or number), []).append(item)
    return [_line_for(group, command) if "gap" in group[0] else group[0] for group in groups.values()]


def _line_for(mutants: list[Line], command: str | None) -> Line:
    new = [mutant for mutant in mutants if mutant.get("new")]
    example = (new or mutants)[0]
    line = example | {"count": len(mutants)}
    if "new" in example:
        line["newCount"] = len(new)
    if "episode" in example and "message" not in example:
        line["message"] = f"one of the gap's mutants, in episode {example['episode']}; `rerunExact` shows it"
        line |= rerun_fields(command, example["episode"], example["key"])
    return line
