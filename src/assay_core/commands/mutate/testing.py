"""Trying one mutant, and saying what became of it."""

from collections.abc import Sequence
from functools import partial

from assay_core.commands.mutate.edit import Edit
from assay_core.commands.mutate.fixes import Fixer
from assay_core.commands.mutate.judging import Subject, react
from assay_core.commands.mutate.patching import TracePatcher
from assay_core.commands.mutate.report import Mutant
from assay_core.engine.findings import lines_of, place_of
from assay_core.engine.hiding import Hider
from assay_core.engine.inputs import Inputs
from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.model.run import Plan
from assay_core.parsing.json import as_text
from assay_core.safety.files import StrPath
from assay_core.safety.masking import MASK, REDACTED, Hidden, presentable


class MutantTester:
    """`killing_tests` and `killing_rules` collect the names of those that have noticed any mutant."""

    def __init__(
        self, inputs: Inputs, plan: Plan, hider: Hider, subjects: Sequence[Subject], copy: StrPath | None
    ) -> None:
        self._inputs = inputs
        self._hider = hider
        # A patch quotes the whole episode, so it cannot be made of one that has something to hide.
        open_to_view = [subject.episode for subject in subjects if not hider.hidden(subject.episode).redacts]
        self._patcher = TracePatcher(open_to_view, copy)
        self._fixer = Fixer(subjects, inputs.policy, inputs.extensions)
        self._is_repeatable = bool(plan.command)
        self._definitions = tuple(Location(given.path) for given in plan.inputs if given.role != "trace")
        self.killing_tests: set[str] = set()
        self.killing_rules: set[str] = set()

    def test(self, subject: Subject, key: str, change: Edit, position: int) -> Mutant:
        episode = subject.episode
        hidden = self._hider.hidden(episode)
        mutant = Mutant(
            key=key,
            mutator=change.mutator,
            status="survivor",
            episode=presentable(episode.id),
            step=change.step,
            tool=presentable(change.tool),
            argument=presentable(change.argument, hidden),
        )
        if (reason := self._why_ignored(key, change)) is not None:
            mutant.status = "ignored"
            mutant.reason = presentable(reason)
        elif not subject.tests and self._inputs.policy is None:
            mutant.status = "noCoverage"
        else:
            self._judge(mutant, subject, change)
            if mutant.status == "killed":
                return mutant
            mutant.make_patch = partial(self._patcher.patch, episode, change, position)
        mutant.location = place_of(episode, change.step)
        mutant.message, mutant.original, mutant.replacement = _described(change, episode, hidden)
        if self._is_repeatable and (lines := lines_of(episode)):
            mutant.rests_on = (lines, *self._definitions)
        return mutant

    def _why_ignored(self, key: str, change: Edit) -> str | None:
        for entry in reversed(self._inputs.suite.ignored_mutants) if self._inputs.suite else ():
            traits = (
                (entry.mutator, change.mutator),
                (entry.tool, change.tool),
                (entry.argument, change.argument),
                (entry.key, key),
            )
            if all(given in (None, actual) for given, actual in traits):
                return entry.reason
        return None

    def _judge(self, mutant: Mutant, subject: Subject, change: Edit) -> None:
        options = self._inputs.options
        changed = change.apply(subject.episode)
        reaction = react(
            changed, subject.gating, self._inputs.policy, strict=options.strict, at_their_rate=subject.at_their_rate
        )
        if reaction.killed:
            self.killing_tests.update(reaction.tests)
            self.killing_rules.update(reaction.rules)
            mutant.status = "killed"
            mutant.killed_by = (*reaction.tests, *reaction.rules)
            return
        hidden = self._hider.hidden(subject.episode)
        if reaction.doubt is not None:
            mutant.status = "unverified"
            mutant.reason = presentable(reaction.doubt, hidden)
        elif not options.redact_prompts:
            fix = self._fixer.patch_for(change, subject, changed)
            mutant.fix_patch = None if fix is None or hidden.shows_in(fix) else fix


def _described(change: Edit, episode: Episode, hidden: Hidden) -> tuple[str, str, str]:
    """The message and both sides. Something hidden that is cut or changed a little would no longer be recognised."""
    original = "" if change.original is None else as_text(presentable(change.original, hidden))
    replacement = "" if change.replacement is None else as_text(presentable(change.replacement, hidden))
    if change.mutator == "change_answer_number" and hidden.shows_in(episode.response or ""):
        return "the answer says another number", MASK, MASK
    if change.turn is not None and hidden.redacts:
        original = REDACTED
    if change.mutator in ("change_id", "inflate_number", "change_fact", "cut_answer", "break_answer_json"):
        for mark in MASK, REDACTED:
            if mark in original:
                replacement = mark
    return presentable(change.message, hidden), original, replacement
