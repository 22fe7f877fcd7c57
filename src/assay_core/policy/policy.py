"""A loaded policy."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from assay_core.model.episode import Episode, Tool
from assay_core.model.errors import Unmeasured
from assay_core.model.finding import Finding
from assay_core.model.location import Location
from assay_core.model.shown import Shown
from assay_core.parsing.json import leaves
from assay_core.parsing.nodes import Map, Seq
from assay_core.policy.dispatch import Dispatch
from assay_core.policy.monitor import Monitor
from assay_core.policy.operand import Aliases
from assay_core.policy.rules.base import Rule


class Policy:
    """A list of rules, each with an id of its own. It can serve many runs and threads.

    `sources` are the files or mappings that it was read from, and `toothless` those of them that have no rule.
    `notices` are what the loader had to say, `rule_types` the registered classes that it used, and `recipe` the
    function and arguments that load the policy again.
    """

    def __init__(
        self,
        rules: Iterable[Rule],
        location: Location,
        *,
        name: str = "",
        version: str = "",
        aliases: Sequence[Aliases] = (),
        sources: Sequence[Map | Seq] = (),
        toothless: Sequence[Map | Seq] = (),
        notices: Sequence[Finding] = (),
        rule_types: Mapping[str, type[Rule]] | None = None,
        recipe: tuple[Any, ...] = (),
    ) -> None:
        self.rules = tuple(rules)
        self.location = location
        self.name = name
        self.version = version
        self.aliases = aliases
        self.sources = sources
        self.toothless = toothless
        self.notices = notices
        self.rule_types = rule_types or {}
        self._recipe = recipe
        self.dispatch = Dispatch(self.rules)
        self.guarded = [pattern for rule in self.rules if (pattern := rule.guarded_pattern())]
        # Tools with their arguments' names, of which guards have found that no rule spells them another way.
        self.well_spelt: set[tuple[Any, ...]] = set()
        self._arguments_named: dict[Tool, frozenset[str]] = {}
        self._names_arguments = any(rule.named_arguments() for rule in self.rules)

    def __reduce__(self) -> tuple[Any, ...]:
        """Compiled patterns and schemas do not pickle, so each process reads the sources again."""
        return self._recipe

    def __repr__(self) -> str:
        return f"<Policy {self.name or self.location.file!r}: {len(self.rules)} rules>"

    def monitor(self, episode: Episode) -> Monitor:
        return Monitor(self.dispatch, episode)

    def secrets_in(self, value: Any) -> list[str]:
        """The texts inside a JSON value that a rule guards. One that cannot be searched counts whole."""
        found: list[str] = []
        for text in [leaf for leaf in leaves(value, keys=True) if isinstance(leaf, str)]:
            for pattern in self.guarded:
                try:
                    found += pattern.find_all(text)
                except Unmeasured:
                    found.append(text)
        return found

    @cached_property
    def named_tools(self) -> frozenset[str]:
        return frozenset([name for rule in self.rules for name in rule.named_tools()])

    def arguments_named_for(self, tool: Tool) -> frozenset[str]:
        if tool not in self._arguments_named:
            named = [
                pair for position in self.dispatch.concerning(tool) for pair in self.rules[position].named_arguments()
            ]
            self._arguments_named[tool] = frozenset().union(*[names for calls, names in named if calls.match(tool)])
        return self._arguments_named[tool]

    def heeds_outcome_of(self, tool: Tool) -> bool:
        return any(self.rules[position].heeds_outcomes() for position in self.dispatch.concerning(tool))

    def observe(self, episode: Episode, tools: frozenset[Tool], shown: Shown) -> None:
        """Note what will tell whether the rules spell their names as the calls do. `tools` are the episode's."""
        shown.tools |= tools
        if episode.tools:
            shown.add_offers(episode.tools)
        if self._names_arguments:
            # Once a tool's calls have shown all that is named, there is no more to learn from them.
            awaited = [
                tool for tool in tools if not self.arguments_named_for(tool).issubset(shown.arguments.get(tool, ()))
            ]
            if awaited:
                shown.add_arguments(episode.calls, awaited)

    def unexercised(self, tools: Collection[Tool], exercised: Collection[str]) -> list[Rule]:
        """The rules that had nothing to judge, given the tools that were called and `History.exercised`."""
        subjects = [rule.subject() for rule in self.rules]
        for tool in tools:
            for position in self.dispatch.concerning(tool):
                subject = subjects[position]
                if subject is not None and subject.match(tool) is True:
                    subjects[position] = None
        unmet = [rule for rule, subject in zip(self.rules, subjects, strict=True) if subject is not None]
        return [rule for rule in unmet if rule.id not in exercised]
