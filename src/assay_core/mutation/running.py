"""Mutating the passing episodes of a run, one change at a time."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, get_args

from assay_core.engine.drafts import lines_of, place_of, subject_of
from assay_core.engine.events import Events
from assay_core.engine.examiner import Outcome
from assay_core.engine.inputs import Inputs
from assay_core.engine.request import Request
from assay_core.engine.runner import Runner
from assay_core.engine.statuses import rate_is_met
from assay_core.model.episode import Episode
from assay_core.model.errors import AssayError
from assay_core.model.files import StrPath, refuse_overwrite
from assay_core.model.finding import KeyCounter, content_key
from assay_core.model.location import Location
from assay_core.model.masking import MASK, REDACTED, Hidden, presentable
from assay_core.mutation.fixes import Fixer
from assay_core.mutation.judging import Subject, checks_of, react
from assay_core.mutation.mutators import Change, changes
from assay_core.mutation.patching import TracePatcher
from assay_core.mutation.report import Idle, Mutant, MutationPlan, MutationReport
from assay_core.parsing.budget import run_limits
from assay_core.parsing.json import as_text, dumps
from assay_core.parsing.spelling import did_you_mean
from assay_core.registry import get_registry
from assay_core.suite.mutation import MutatorName

MUTATORS: tuple[str, ...] = get_args(MutatorName)


class Mutation:
    """A mutation run. `options` are `evaluate`'s; creating it loads them, and `start` plans the mutants."""

    def __init__(self, options: Mapping[str, Any], plugins: Sequence[object] = ()) -> None:
        self._registry = get_registry(plugins, autoload=options["autoload"])
        self._inputs = Inputs(Request(**options, replay_strict=True)).load(lambda: self._registry.checks)
        self.run_plan = self._inputs.plan()
        self._subjects: list[Subject] = []
        self._chosen: list[tuple[Subject, str, Change, int]] = []

    def refuse_overwrite(self, output: StrPath) -> None:
        """Raise `AssayError` if writing there would destroy an input."""
        refuse_overwrite([output], self._inputs.protected([output], self._registry.trace_formats))

    def start(self, mutators: Sequence[str] = (), mutants: Sequence[str] = ()) -> MutationPlan:
        """Run the gate once, and choose the mutants. Raises `AssayError` if the input is wrong."""
        inputs, request = self._inputs, self._inputs.request
        for name in sorted(set(mutators) - set(MUTATORS)):
            raise AssayError.of("E_INVALID_ARGS", f"unknown mutator `{name}`", fix=did_you_mean(name, MUTATORS))
        if inputs.errors:
            raise AssayError(inputs.errors)
        with run_limits():
            self._subjects = list(self._gate_once())
        counter, keys, wanted = KeyCounter(), dict[str, list[str]](), set(mutants)
        episode_ids = set(request.episodes)
        self._in_scope = self._left_out = 0
        for subject in self._subjects:
            episode, name = subject.episode, subject_of(subject.episode)
            in_scope = (not episode_ids or episode.id in episode_ids) and (
                bool(subject.tests) or not (request.tests or request.tags)
            )
            self._in_scope += in_scope
            self._left_out += in_scope and not subject.passing
            # Every episode takes its keys, so that they do not move with a filter or another one's verdict.
            for position, change in enumerate(changes(episode)):
                key = counter.unique(
                    content_key(
                        name, change.mutator, change.tool, dumps([change.path, change.original, change.replacement])
                    )
                )
                if (
                    in_scope
                    and subject.passing
                    and change.mutator in (mutators or MUTATORS)
                    and (not wanted or key in wanted)
                ):
                    self._chosen.append((subject, key, change, position))
                    keys.setdefault(episode.location.file if episode.location else "<memory>", []).append(key)
        for key in sorted(wanted - {key for _, key, _, _ in self._chosen}):
            message = f"no passing episode has the mutant `{key}`"
            raise AssayError.of("E_NOTHING_SELECTED", message, fix="run `assay mutate` again for the current keys")
        only = {"mutants": tuple(mutants), "mutators": tuple(mutators)}
        self._plan = MutationPlan(
            self.run_plan, keys, tuple(name for name in MUTATORS if name in (mutators or MUTATORS)), only
        )
        return self._plan

    def _gate_once(self) -> Iterator[Subject]:
        inputs, request = self._inputs, self._inputs.request
        runner, seen = (
            Runner(inputs, self.run_plan, self._registry.trace_formats, Events()),
            list[tuple[Episode, Outcome]](),
        )
        runner.watch = lambda episode, outcome: seen.append((episode, outcome))
        runner.execute()
        run, self._drafter, pairing = (runner.run(finished=True), runner.examiner.drafter, runner.examiner.pairing)
        if run.exit_code == 2:
            raise AssayError(finding for finding in run.findings if finding.kind == "unverified")
        selected, results = ({test.id: test for test in inputs.selected}, {result.id: result for result in run.results})
        owning = {name for _, outcome in seen for name in outcome.owners}
        spare = {
            prompt: [test.id for test in tests if test.id not in owning] for prompt, tests in pairing.by_prompt.items()
        }
        for episode, outcome in seen:
            tests = [selected[name] for name in (*outcome.owners, *spare.get(outcome.prompt, ())) if name in selected]
            # A quarantined test, or one with a trial to spare, would not fail the run.
            gating = [
                test
                for test in tests
                if test.quarantine is None
                and not (
                    test.id in results
                    and rate_is_met(test, results[test.id].trials_passed - 1, results[test.id].trials_run)
                )
            ]
            passing = (
                not outcome.retried and react(episode, checks_of(tests), inputs.policy, strict=request.strict).clean
            )
            yield Subject(episode, tests, gating, passing and episode.complete)

    def finish(self, copy: StrPath | None = None, on_mutant: Callable[[Mutant], None] | None = None) -> MutationReport:
        """Try each mutant. `copy` is where traces of other formats are normalised, for patches to apply to."""
        inputs = self._inputs
        if copy is not None:
            self.refuse_overwrite(copy)
        # A patch quotes the whole episode, so it cannot be made of one that has something to hide.
        open_to_view = [s.episode for s in self._subjects if not self._drafter.hidden(s.episode).redacts]
        self._patcher = TracePatcher(open_to_view, copy)
        self._fixer = Fixer(self._subjects, inputs.policy, self._registry.checks)
        self._definitions = tuple(Location(given.path) for given in self.run_plan.inputs if given.role != "trace")
        covered, killers, mutants = Counter[str](), set[tuple[str, str]](), []
        with run_limits():
            for subject, key, change, position in self._chosen:
                mutants.append(mutant := self._try(subject, key, change, position, killers))
                if mutant.status != "ignored":
                    covered.update(["", *(test.id for test in subject.tests)])
                if on_mutant is not None:
                    on_mutant(mutant)
        idle = [Idle("test", test.id, test.location, covered[test.id]) for test in inputs.selected if test.checks]
        idle += [
            Idle("rule", rule.id, rule.location, covered[""]) for rule in (inputs.policy.rules if inputs.policy else ())
        ]
        return MutationReport(
            plan=self._plan,
            mutants=tuple(mutants),
            without_kills=tuple(entry for entry in idle if (entry.kind, entry.name) not in killers),
            episodes=self._in_scope,
            failing_episodes=self._left_out,
        )

    def _try(self, subject: Subject, key: str, change: Change, position: int, killers: set[tuple[str, str]]) -> Mutant:
        inputs, episode = self._inputs, subject.episode
        mutant = Mutant(
            key=key,
            mutator=change.mutator,
            status="survivor",
            episode=presentable(episode.id),
            step=change.step,
            tool=presentable(change.tool),
        )
        for entry in inputs.suite.ignored_mutants if inputs.suite else ():
            if (
                entry.mutator in (None, change.mutator)
                and entry.tool in (None, change.tool)
                and entry.key in (None, key)
            ):
                mutant.status, mutant.reason = "ignored", presentable(entry.reason)
        if mutant.status != "ignored" and not subject.tests and inputs.policy is None:
            mutant.status = "noCoverage"
        hidden = self._drafter.hidden(episode)
        if mutant.status == "survivor":
            changed = change.apply(episode)
            reaction = react(
                changed,
                checks_of(subject.gating),
                inputs.policy,
                strict=inputs.request.strict,
                new_answer=change.step is None,
            )
            if reaction.killed:
                killers.update([("test", name) for name in reaction.tests], [("rule", name) for name in reaction.rules])
                mutant.status, mutant.killed_by = "killed", (*reaction.tests, *reaction.rules)
                return mutant
            if reaction.doubt is not None:
                mutant.status, mutant.reason = "unverified", presentable(reaction.doubt, hidden)
            elif not inputs.request.redact_prompts:
                fix = self._fixer.patch_for(change, subject, changed)
                mutant.fix_patch = None if fix is None or hidden.shows_in(fix) else fix
            mutant.patch = self._patcher.patch(episode, change, position)
        mutant.location = place_of(episode, change.step)
        mutant.message, mutant.original, mutant.replacement = _described(change, episode, hidden)
        lines = lines_of(episode)
        mutant.rests_on = (lines, *self._definitions) if lines and self.run_plan.command else ()
        return mutant


def _described(change: Change, episode: Episode, hidden: Hidden) -> tuple[str, str, str]:
    """The message and both sides. Something hidden that is cut or changed a little would no longer be recognised."""
    original = "" if change.original is None else as_text(presentable(change.original, hidden))
    replacement = "" if change.replacement is None else as_text(presentable(change.replacement, hidden))
    if change.mutator == "change_answer_number" and hidden.shows_in(episode.response or ""):
        return "the answer says another number", MASK, MASK
    if change.mutator in ("change_id", "inflate_number", "cut_answer", "break_answer_json"):
        for mark in MASK, REDACTED:
            if mark in original:
                replacement = mark
    return presentable(change.message, hidden), original, replacement
