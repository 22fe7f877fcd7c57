"""Names in a policy or a check that no call shows, and that look like slips for names that calls do show."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from attrs import evolve

from assay_core.model.episode import Episode, Tool, tools_of
from assay_core.model.finding import Problem
from assay_core.model.shown import Shown
from assay_core.parsing.schema_names import property_names
from assay_core.parsing.spelling import is_slip, nearest, squeezed
from assay_core.policy.names import Names, all_names, is_pattern, name_matches
from assay_core.policy.policy import Policy
from assay_core.policy.rules.access import Allow
from assay_core.policy.rules.base import Rule

MISMATCH = "E_NAME_MISMATCH"
NEAR_NAME = "W_TOOL_SPELLING"

# A denied tool is meant to be absent, and `hash` is no slip for `bash`, so the bar is higher.
_NEAR = 0.75
_NEAR_IF_FORBIDDEN = 0.85
_MOST_SHAPES = 10_000


class Slip(NamedTuple):
    """A name as it was `written`, and as a call has it. If it `is_certain`, the two can hardly be different things."""

    what: str
    written: str
    shown: str
    is_certain: bool

    def problem(self, subject: str, rule: Rule | None = None) -> Problem:
        fix = f"write `{self.shown}`; if both exist, name both, or record the tools' definitions in the trace"
        return Problem(
            f"{subject} names {self.what}`{self.written}`, which no trace shows; did you mean `{self.shown}`?",
            fix=fix,
            code=MISMATCH if self.is_certain else NEAR_NAME,
            severity="error" if self.is_certain else "warning",
            unmeasured=self.is_certain,
            value=self.written,
            rule=rule.id if rule else None,
            related=rule.location if rule else None,
        )


def misspellings(policy: Policy, shown: Shown) -> Iterator[Problem]:
    """A problem for each slip in a policy, given what the episodes showed."""
    allowed = {name for rule in policy.rules if isinstance(rule, Allow) for name in rule.named_tools()}
    tools = _ShownTools(shown, policy.named_tools, allowed)
    met: set[str] = set()
    called: dict[int, list[Tool]] = {}
    for tool in shown.arguments:
        for position in policy.dispatch.concerning(tool):
            called.setdefault(position, []).append(tool)
    for position, rule in enumerate(policy.rules):
        names = [name for name in rule.spelt_tools() if name not in met]
        met.update(names)
        for slip in *tools.slips(names, rule), *_argument_slips(policy, rule, called.get(position, []), shown):
            yield slip.problem(f"rule `{rule.id}`", rule)


def mismatches_of_call(policy: Policy, episode: Episode, step: int) -> Sequence[Problem]:
    """For a `Guard`: the certain slips by which this one call would get past a rule."""
    call = episode.calls[step]
    shape = (call.full_tool, *call.args) if isinstance(call.args, dict) else (call.full_tool,)
    if shape in policy.well_spelt:
        return ()
    of_call = _mismatches(policy, Episode(calls=[call]))
    if not of_call:
        if len(policy.well_spelt) < _MOST_SHAPES:
            policy.well_spelt.add(shape)
        return ()
    # The tools' definitions, or an earlier call, may show that both names exist.
    standing = _mismatches(policy, episode)
    return [evolve(problem, step=step) for problem in of_call if problem in standing]


def _mismatches(policy: Policy, episode: Episode) -> list[Problem]:
    shown = Shown()
    policy.observe(episode, tools_of(episode.calls), shown)
    return [problem for problem in misspellings(policy, shown) if problem.code == MISMATCH]


def misspellings_in_check(names: Collection[str], episode: Episode, *, are_forbidden: bool = True) -> Iterator[Problem]:
    """The same for the tools that a check names."""
    tools = tools_of(episode.calls)
    if not tools or tools.issuperset(names):
        return
    shown = Shown()
    shown.tools |= tools
    shown.add_offers(episode.tools)
    for slip in _ShownTools(shown, names).slips_among(names, names, names if are_forbidden else ()):
        yield slip.problem("the check")


class _ShownTools:
    """`named` is all that the policy or check names: a tool that is named there as it was called is no slip."""

    def __init__(self, shown: Shown, named: Collection[str], allowed: Collection[str] = ()) -> None:
        self._allowed = allowed
        self._shown = shown
        self._named = named
        self._known = {name for tool in (*shown.tools, *shown.offered) for name in all_names(tool)}

    def slips(self, names: Collection[str], rule: Rule) -> Iterator[Slip]:
        if not self._known.issuperset(names):
            forbidden = set(rule.forbidden_tools())
            for slip in self.slips_among(names, rule.spelt_tools(), forbidden):
                # Denying `set_user` beside an allowed `get_user` is no slip, nor is allowing both.
                both_exist = slip.written in forbidden or slip.written in self._allowed
                if not (both_exist and slip.shown in self._named and squeezed(slip.written) != squeezed(slip.shown)):
                    yield slip

    def slips_among(
        self, names: Collection[str], beside: Collection[str], forbidden: Collection[str]
    ) -> Iterator[Slip]:
        covered = Names(beside)
        for name in names:
            if name in self._known:
                continue
            if is_pattern(name):
                slip = self._slip_of_pattern(name)
            else:
                slip = self._slip_of_name(name, _NEAR_IF_FORBIDDEN if name in forbidden else _NEAR)
            if slip is not None and self._tools[slip.shown] not in covered:
                yield slip._replace(is_certain=slip.is_certain and slip.shown not in self._named)

    @cached_property
    def _tools(self) -> dict[str, Tool]:
        """The called tools, by each name that they answer to."""
        return {name: tool for tool in sorted(self._shown.tools, key=str) for name in all_names(tool)}

    @cached_property
    def _by_letters(self) -> dict[str, str]:
        return {squeezed(name): name for name in self._tools}

    @cached_property
    def _by_ends(self) -> dict[tuple[int, str, bool], list[str]]:
        """A slip leaves the length about right, and the first or the last two letters, so names are filed by those."""
        filed: dict[tuple[int, str, bool], list[str]] = {}
        for name in self._tools:
            filed.setdefault((len(name), name[:2].lower(), True), []).append(name)
            filed.setdefault((len(name), name[-2:].lower(), False), []).append(name)
        return filed

    @cached_property
    def _after_prefix(self) -> dict[str, str]:
        """Some clients write `mcp_SERVER_NAME` or `SERVER-NAME`, where nothing says how much is the server's."""
        prefixed = [name for name in self._tools if re.match("mcp_[^_]", name)]
        found = {name.split("_", parts)[-1]: name for name in prefixed for parts in (2, 3)}
        found |= {name.rpartition("-")[2]: name for name in self._tools if "_" in name.rpartition("-")[2]}
        # Some open models leave a marker of their own after the name.
        return found | {name.partition("<|")[0]: name for name in self._tools}

    def _slip_of_name(self, name: str, cutoff: float) -> Slip | None:
        if (same := self._by_letters.get(squeezed(name))) is not None:
            return Slip("", name, same, True)
        word = name.lower()
        slack = (len(word) + 1) // 4
        alike: dict[str, str] = {}
        for length in range(len(word) - slack, len(word) + slack + 1):
            for key in (length, word[:2], True), (length, word[-2:], False):
                alike |= {other.lower(): other for other in self._by_ends.get(key, ())}
        near = alike.get(nearest(word, list(alike), cutoff) or "") or self._after_prefix.get(name)
        if near is None:
            # The name may be two without a comma between them, or have a server that the trace does not record.
            parts = [*name.split(), *all_names(name)]
            near = next((part for part in parts if self._tools.get(part) == part), None)
        return None if near is None else Slip("", name, near, False)

    def _slip_of_pattern(self, pattern: str) -> Slip | None:
        if any(name_matches(pattern, name) for name in self._known):
            return None
        # `*__eval` is for `eval` on any server, and says nothing of `run_eval`; nor does `*Shell` of `nutshell`.
        if re.match(r"\*(__|\.)", pattern):
            return None
        spellings = {_in_words(re.sub(r"\*(?=[A-Z][a-z])", start, pattern)) for start in ("*_", "")}
        as_regex = pattern.replace(".*", "*")
        for name in self._tools:
            if any(name_matches(spelling, _in_words(name)) for spelling in spellings):
                return Slip("", pattern, name, True)
            if name_matches(as_regex, name):
                return Slip("", pattern, name, False)
        return None


def _in_words(name: str) -> str:
    """One spelling for `deleteFile`, `Delete-File` and `delete_file`."""
    return re.sub(r"[-_. ]+|(?<=[a-z])(?=[A-Z])", "_", name).lower()


def _argument_slips(policy: Policy, rule: Rule, called: list[Tool], shown: Shown) -> Iterator[Slip]:
    for calls, names in rule.named_arguments():
        tools = [tool for tool in called if calls.match(tool)]
        sent = set[str]().union(*[shown.arguments[tool] for tool in tools])
        absent = sorted(set(names) - sent)
        if not sent or not absent:
            continue
        declared = {
            name for tool, schema in shown.offered.items() if calls.match(tool) for name in property_names(schema)
        }
        uncovered = sorted(map(str, sent.difference(*map(policy.arguments_named_for, tools))))
        for name in absent:
            if name not in declared and (slip := _slip_of_argument(name, uncovered, is_declared=bool(declared))):
                yield slip


def _slip_of_argument(name: str, sent: list[str], *, is_declared: bool) -> Slip | None:
    """With `is_declared`, the tool's own schema says that it has no such argument."""
    for other in sent:
        if is_slip(name, other):
            return Slip("the argument ", name, other, True)
    near = nearest(name, sent, _NEAR)
    return None if near is None else Slip("the argument ", name, near, is_declared)
