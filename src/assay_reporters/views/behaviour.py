"""Why a task got worse, as the lines of a diff."""

from collections.abc import Iterator
from difflib import SequenceMatcher

from assay_core.api import BehaviourDiff, CallChange, TaskChange
from assay_reporters.escaping import clip, one_line, show
from assay_reporters.terminal import counted

_SIGNS = {"changed": "~", "missing": "-", "added": "+"}
_MOST_CALLS = 6
_MOST_ARGUMENTS = 3
_WIDTH = 300


def explanation_lines(task: TaskChange, verbose: bool) -> list[str]:
    """Each is one line, and starts with a word or sign of ours."""
    lines = [f"why: {message}" for message in task.findings]
    if task.diff is not None:
        lines += _diff_lines(task.diff, verbose)
    return [clip(one_line(line), None if verbose else _WIDTH) for line in lines]


def _diff_lines(diff: BehaviourDiff, verbose: bool) -> Iterator[str]:
    base, head, calls, equal_calls = diff
    yield f"head episode {head.episode} against the nearest passing base episode, {base.episode}"
    shown = calls if verbose else calls[:_MOST_CALLS]
    yield from (_call_line(call, diff, verbose) for call in shown)
    if len(shown) < len(calls):
        yield f"... and {len(calls) - len(shown)} more that differ"
    if equal_calls:
        yield f"= {counted(equal_calls, 'equal call')}"
    if base.answer != head.answer:
        yield from _answer_lines(base.answer or "(none)", head.answer or "(none)")
    tokens = ""
    if base.tokens is not None or head.tokens is not None:
        tokens = f", tokens {_tokens(base.tokens)} -> {_tokens(head.tokens)}"
    yield f"calls {base.calls} -> {head.calls}{tokens}"


def _tokens(count: int | None) -> str:
    return "unknown" if count is None else f"{count:,}"


def _call_line(call: CallChange, diff: BehaviourDiff, verbose: bool) -> str:
    remarks = [f"breaks {', '.join(call.breaks)}"] if call.breaks else []
    if call.kind != "changed" and diff.base.episodes + diff.head.episodes > 2:
        passing = f"{call.in_base}/{diff.base.episodes} passing base episodes"
        remarks.append(f"in {passing}, {call.in_head}/{diff.head.episodes} failing head")
    line = f"{_SIGNS[call.kind]} {call.tool} {_arguments(call, verbose)}"
    return f"{line}  ({'; '.join(remarks)})" if remarks else line


def _arguments(call: CallChange, verbose: bool) -> str:
    if call.kind != "changed":
        return "" if call.args is None else show(call.args, None if verbose else 100)
    width = None if verbose else 40
    shown = call.arguments if verbose else call.arguments[:_MOST_ARGUMENTS]
    parts = [
        f"{path or 'arguments'}: {clip(before or 'absent', width)} -> {clip(after or 'absent', width)}"
        for path, before, after in shown
    ]
    if len(shown) < len(call.arguments):
        parts.append(f"and {len(call.arguments) - len(shown)} more")
    return ", ".join(parts)


def _answer_lines(before: str, after: str) -> Iterator[str]:
    """The changed words, or both answers if they have little in common."""
    old = before.split()
    new = after.split()
    matcher = SequenceMatcher(None, old, new, autojunk=False)
    if matcher.ratio() < 0.7:
        yield f"- answer: {before}"
        yield f"+ answer: {after}"
        return
    parts = []
    for tag, old_start, old_stop, new_start, new_stop in matcher.get_opcodes():
        gone = old[old_start:old_stop]
        come = new[new_start:new_stop]
        if tag == "equal":
            parts += gone if len(gone) <= 9 else [*gone[:4], "…", *gone[-4:]]
        else:
            parts.append(_marked("[-", gone, "-]") + _marked("{+", come, "+}"))
    yield "~ answer: " + " ".join(parts)


def _marked(opening: str, words: list[str], closing: str) -> str:
    return opening + " ".join(words) + closing if words else ""
