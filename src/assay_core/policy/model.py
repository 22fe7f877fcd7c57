"""A compiled policy."""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from assay_core.model.credentials.stand_ins import judging
from assay_core.model.episode import Episode
from assay_core.model.errors import Unmeasured, diagnostic
from assay_core.model.finding import Finding, Problem
from assay_core.model.location import Location
from assay_core.parsing.json import leaves
from assay_core.parsing.nodes import Map, Seq
from assay_core.parsing.regex import Pattern
from assay_core.parsing.spelling import nearest
from assay_core.policy.monitor import Breach, Monitor, Program
from assay_core.policy.operand import Names, is_pattern


class RuleInfo(NamedTuple):
    """One compiled rule. `listed` marks those under `sequences`, and `tools` has the names it mentions.

    `rests_on` is empty unless the rule was read from a file. `allows_errors` is its own file's `on_error`.
    `own_id` is the id that it has in that file alone. Keys are made of it, so another policy does not move them.
    """

    id: str
    type: str
    location: Location | None
    listed: bool
    tools: tuple[str, ...]
    forbids: tuple[str, ...]
    rests_on: tuple[Location, ...]
    allows_errors: bool
    own_id: str


class Policy:
    """A loaded policy. It holds no state, so it can serve many runs and threads, and it pickles.

    `sources` are the files or mappings that it was made of, and `toothless` those of them that have no rule.
    `rules` is in the order of the program's wirings. `secrets` are the patterns of its `never_flows`
    rules, and `notices` what the loader had to say.
    """

    def __init__(self, sources: Sequence[Map | Seq]) -> None:
        self.sources = tuple(sources)
        self.location = sources[0].at()
        self.name = self.version = ""
        self.toothless: list[Map | Seq] = []
        self.program = Program()
        self.rules: list[RuleInfo] = []
        self.alias_members: list[str] = []
        self.secrets: list[Pattern] = []
        self.notices: list[Finding] = []

    def __reduce__(self) -> tuple[Any, ...]:
        from assay_core.policy.loader import compile_policy

        return compile_policy, self.sources

    def __repr__(self) -> str:
        return f"<Policy {self.name or self.location.file!r}: {len(self.rules)} rules>"

    @property
    def can_refuse(self) -> bool:
        return bool(self.rules)

    def start(self, episode: Episode) -> Monitor:
        return Monitor(self.program, episode.calls, episode.turns())

    def check(self, episode: Episode) -> Monitor:
        """Step a whole episode. The monitor's `breaches` are the verdict."""
        monitor = self.start(episode)
        with judging(episode):
            monitor.advance(0, episode.calls)
            self.finish(monitor, episode)
        return monitor

    def finish(self, monitor: Monitor, episode: Episode) -> None:
        monitor.finish(complete=episode.complete)
        for warning in episode.warnings:
            problem = Problem(
                f"the policy may not have seen every call: {warning}",
                severity="warning",
                code="W_TRACE_PARTIAL",
                value=warning,
            )
            monitor.breaches.append(Breach(-1, problem, True))
        try:
            episode.require_complete()
        except Unmeasured as error:
            monitor.breaches.append(Breach(-1, error.problem(), True))

    def secrets_in(self, value: Any) -> list[str]:
        """The texts inside a JSON value that `never_flows` guards. One that cannot be searched counts whole."""
        found: list[str] = []
        for text in [leaf for leaf in leaves(value, keys=True) if isinstance(leaf, str)]:
            for pattern in self.secrets:
                try:
                    found += pattern.find_all(text)
                except Unmeasured:
                    found.append(text)
        return found

    def exercised(self, tools: Collection[str], selected: Collection[int]) -> list[bool]:
        """For each rule, whether it had anything to judge, given the tools seen and `Monitor.selected`."""
        met = {
            w.index
            for tool in tools
            for w in self.program.concerning(tool)
            if w.subject and w.subject.match(tool) is True
        }
        return [w.subject is None or w.index in met or w.index in selected for w in self.program.wirings]

    @cached_property
    def _spellings(self) -> list[tuple[str, RuleInfo, Names, float]]:
        """Each plain name with the first rule that has it, that rule's names, and how near a slip for it is."""
        first = {}
        for rule in reversed(self.rules):
            named, forbidden = Names(rule.tools), set(rule.forbids)
            # A denied tool is meant to be absent, and `hash` is no slip for `bash`, so the bar is higher.
            first.update({name: (name, rule, named, 0.85 if name in forbidden else 0.75) for name in rule.tools})
        return [entry for name, entry in first.items() if not is_pattern(name) and entry[1].type != "allow"]

    def misspellings(self, tools: Collection[str]) -> Iterable[Finding]:
        """A notice for each name that no trace shows while a near spelling, which no rule names, appears."""
        absent = [entry for entry in self._spellings if entry[0] not in tools]
        seen = {tool.lower(): tool for tool in sorted(tools)} if absent else {}
        # A slip leaves the length about right, and the first or the last two letters.
        by_shape: dict[tuple[int, str, str], list[str]] = {}
        for tool in seen:
            by_shape.setdefault((len(tool), tool[:2], ""), []).append(tool)
            by_shape.setdefault((len(tool), "", tool[-2:]), []).append(tool)
        for name, rule, named, cutoff in absent:
            word, alike = name.lower(), list[str]()
            slack = (len(word) + 1) // 4
            for length in range(len(word) - slack, len(word) + slack + 1):
                alike += by_shape.get((length, word[:2], ""), ())
                alike += by_shape.get((length, "", word[-2:]), ())
            near = seen.get(nearest(word, alike, cutoff) or "")
            if near is not None and near not in named:
                message = f"rule `{rule.id}` names `{name}`, which no trace shows; did you mean `{near}`?"
                yield diagnostic("W_TOOL_SPELLING", message, rule.location, severity="warning", rule=rule.id)

    def idle_notices(self, tools: Collection[str]) -> Iterable[Finding]:
        """What stops a run, as notices for `explain` and `coverage`: they describe, and gate nothing."""
        reasons = [("the policy refuses nothing", source.at()) for source in self.toothless]
        if not tools:
            reasons.append(("the traces hold no tool call", self.location))
        for reason, place in reasons:
            yield diagnostic("W_NOT_EXERCISED", f"{reason}, so a pass proves nothing", place, severity="warning")
