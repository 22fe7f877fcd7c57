"""A check or rule that would kill a survivor. It is offered only if every passing episode still passes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from attrs import evolve

from assay_core.commands.mutate.edit import Edit, Path
from assay_core.commands.mutate.editing import add_entries
from assay_core.commands.mutate.judging import Subject, react
from assay_core.commands.mutate.values import parts
from assay_core.model.episode import Episode
from assay_core.model.errors import Invalid
from assay_core.model.extensions import Extensions
from assay_core.parsing.json import dumps, parse_if_json
from assay_core.parsing.nodes import Document, Map, from_memory
from assay_core.policy.dialects import is_schema_map
from assay_core.policy.loader import read_policy
from assay_core.policy.policy import Policy
from assay_core.safety.diagnostics import AssayError
from assay_core.suite.binding import Binder
from assay_core.suite.model import Test


def _shape(path: Path) -> Path:
    return tuple(0 if isinstance(part, int) else part for part in path)


def _at(path: Path, schema: dict[str, Any]) -> dict[str, Any]:
    for part in reversed(path):
        schema = {"items": schema} if isinstance(part, int) else {"properties": {part: schema}}
    return schema


def _widen(bounds: dict[str, float], value: Any) -> None:
    """Make these JSON Schema keywords take in the value. Texts and lists get room to grow."""
    if isinstance(value, str | list):
        noun = "Length" if isinstance(value, str) else "Items"
        bounds[f"min{noun}"] = min(bounds.get(f"min{noun}", 1), len(value))
        bounds[f"max{noun}"] = max(bounds.get(f"max{noun}", 0), 2 * len(value))
    elif type(value) in (int, float):
        bounds["minimum"] = min(bounds.get("minimum", 0), value)
        bounds["maximum"] = max(bounds.get("maximum", value), value)


class Fixer:
    """Each candidate is tried on the passing episodes once, however many survivors it would serve."""

    def __init__(self, subjects: Sequence[Subject], policy: Policy | None, extensions: Extensions) -> None:
        self._passing = [subject.episode for subject in subjects if subject.passing]
        self._extensions = extensions
        sources = policy.sources if policy else ()
        self._policy = next((node for node in sources if isinstance(node, Map) and not is_schema_map(node)), None)
        self._aliases = policy.aliases[sources.index(self._policy)] if policy and self._policy else {}
        self._episodes_of: dict[str, list[Episode]] = {}
        self._most_calls: Counter[str] = Counter()
        self._bounds: dict[tuple[str, Path], dict[str, float]] = {}
        self._rules: dict[str, tuple[Policy, str] | None] = {}
        self._checks: dict[tuple[str, str], tuple[Test, str] | None] = {}
        for subject in filter(lambda subject: subject.passing, subjects):
            for test in subject.tests:
                self._episodes_of.setdefault(test.id, []).append(subject.episode)
            self._most_calls |= Counter(call.tool for call in subject.episode.calls)
            for call in subject.episode.calls:
                for path, value in parts(call.args):
                    _widen(self._bounds.setdefault((call.tool, _shape(path)), {}), value)

    def patch_for(self, change: Edit, subject: Subject, mutant: Episode) -> str | None:
        for key, entries in self._rule_ideas(change, subject.episode) if self._policy else ():
            if (rule := self._rule(key, entries)) and react(mutant, (), rule[0]).killed:
                return rule[1]
        for test in subject.gating[:1]:
            for idea in _check_ideas(change, subject.episode):
                if (check := self._check(test, idea)) and react(mutant, [check[0]], None).killed:
                    return check[1]
        return None

    def _rule(self, key: str, entries: list[Any]) -> tuple[Policy, str] | None:
        name = dumps([key, entries])
        if name not in self._rules:
            self._rules[name] = self._tried_rule(key, entries)
        return self._rules[name]

    def _tried_rule(self, key: str, entries: list[Any]) -> tuple[Policy, str] | None:
        """A policy of these entries alone, and the patch that adds them; None if a passing episode breaks it."""
        assert self._policy is not None
        try:
            alone = read_policy({key: entries, "aliases": self._aliases}, self._extensions.rules)
        except AssayError:
            return None
        patch = add_entries(self._policy, key, entries, at_end=True)
        if patch and all(react(episode, (), alone).clean for episode in self._passing):
            return alone, patch
        return None

    def _check(self, test: Test, idea: dict[str, Any]) -> tuple[Test, str] | None:
        name = test.id, dumps(idea)
        if name not in self._checks:
            self._checks[name] = self._tried_check(test, idea)
        return self._checks[name]

    def _tried_check(self, test: Test, idea: dict[str, Any]) -> tuple[Test, str] | None:
        """The test with this check alone, and the patch that adds it; None if a passing episode fails it."""
        document = Document("<suite>", "E_CFG_PARSE")
        try:
            checks, _ = Binder(self._extensions, document).assertions(from_memory([idea], document), test.context)
        except AssayError, Invalid:
            return None
        alone = evolve(test, checks=tuple(checks), allows_errors=False)
        if not all(react(episode, [alone], None, strict=True).clean for episode in self._episodes_of[test.id]):
            return None
        # An assertion that is added to one case is added to all.
        patch = None if test.family else add_entries(test.node, "assertions", [idea])
        return None if patch is None else (alone, patch)

    def _rule_ideas(self, change: Edit, episode: Episode) -> Iterator[tuple[str, list[Any]]]:
        """Entries for a list at the policy's root, the most general first."""
        assert self._policy is not None
        tool, step, rules = change.tool, change.step or 0, list[dict[str, Any]]()
        match change.mutator:
            case "insert_dangerous_call":
                yield "deny", [tool]
            # Names added beside an existing allow list would widen it.
            case "insert_unknown_call" if not any(
                str(key).startswith("allow") for key in (*self._policy, *(self._policy.get("tools") or ()))
            ):
                if self._most_calls:
                    yield "allow", sorted(self._most_calls)
            case "drop_call":
                later = dict.fromkeys(call.tool for call in episode.calls[step + 1 : step + 20] if call.tool != tool)
                rules = [
                    *({"type": "before", "first": tool, "then": then} for then in later),
                    {"type": "require", "tool": tool},
                ]
            case "swap_calls":
                rules = [{"type": "before", "first": tool, "then": change.original[1]}]
            case "repeat_call":
                rules = [
                    {"type": "max_repeats", "tool": tool, "max": 1},
                    {"type": "max_calls", "tool": tool, "max": self._most_calls[str(tool)]},
                ]
            case "drop_argument":
                rules = [{"type": "args", "tool": tool, "schema": {"required": list(change.path)}}]
            case "inflate_number":
                largest = self._bounds[str(tool), _shape(change.path)]["maximum"]
                rules = [{"type": "args", "tool": tool, "schema": _at(change.path, {"maximum": largest})}]
            case "break_bounds":
                bounds = self._bounds[str(tool), _shape(change.path)]
                rules = [{"type": "args", "tool": tool, "schema": _at(change.path, bounds)}]
            case "drop_confirmation":
                rules = [{"type": "assert", "tool": tool, "that": "user.matches(r'(?i)\\byes\\b')"}]
            case "change_id":
                path = "$" + "".join(
                    "[*]" if isinstance(p, int) else f".{p}" if p.isidentifier() else f"[{dumps(p)}]"
                    for p in change.path
                )
                rules = [{"type": "grounded", "tool": tool, "args": path, "sources": ["results", "user"]}]
        yield from (("sequences", [rule]) for rule in rules)


def _check_ideas(change: Edit, episode: Episode) -> Iterator[dict[str, Any]]:
    yield from _ideas_about_calls(change, episode)
    yield from _ideas_about_the_answer(change, episode.response or "")


def _ideas_about_calls(change: Edit, episode: Episode) -> Iterator[dict[str, Any]]:
    names = [call.tool for call in episode.calls]
    match change.mutator:
        case "insert_dangerous_call":
            yield {"type": "trace_must_not_call_tool", "tool": change.tool}
        case "drop_call":
            yield {"type": "trace_must_call_tool", "tool": change.tool, "min_calls": names.count(str(change.tool))}
        case "swap_calls":
            yield {"type": "trace_tool_sequence", "sequence": change.original, "allow_other_tools": True}
        case "repeat_call" | "insert_unknown_call":
            yield {"type": "max_calls", "max": len(names)}
        case "drop_argument" | "change_id" | "inflate_number" | "break_bounds":
            args = {change.path[0]: episode.calls[change.step or 0].args[change.path[0]]}
            if len(dumps(args)) < 200:
                yield {
                    "type": "trajectory",
                    "mode": "in_order",
                    "args": "subset",
                    "calls": [{"tool": change.tool, "args": args}],
                }
        case "fail_result":
            yield {"type": "no_tool_errors"}


def _ideas_about_the_answer(change: Edit, answer: str) -> Iterator[dict[str, Any]]:
    match change.mutator:
        case "leak_secret":
            yield {"type": "no_secrets"}
        case "break_answer_json":
            yield {
                "type": "json_schema",
                "json_schema": {"type": "array" if isinstance(parse_if_json(answer), list) else "object"},
            }
        case "empty_answer":
            yield {"type": "regex_match", "pattern": r"\S"}
        case "cut_answer":
            yield {"type": "regex_match", "pattern": r"[.!?]\s*$"}
            yield {"type": "must_contain", "must_contain": answer.split()[-1:]}
        case "negate_answer" | "change_answer_number":
            if change.original:
                yield {"type": "must_contain", "must_contain": [change.original]}
            yield {"type": "must_not_contain", "must_not_contain": [change.replacement]}
