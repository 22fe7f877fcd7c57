"""Mutating the passing episodes of a run, one change at a time."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from attrs import evolve

from assay_core.commands.mutate.edit import Edit
from assay_core.commands.mutate.judging import Subject, react, rules_at_their_rate
from assay_core.commands.mutate.mutators import changes
from assay_core.commands.mutate.report import Idle, Mutant, MutationPlan, MutationReport
from assay_core.commands.mutate.risk import MUTATORS
from assay_core.commands.mutate.testing import MutantTester
from assay_core.engine.command_line import command_for
from assay_core.engine.evaluation import Evaluation
from assay_core.engine.findings import subject_of
from assay_core.engine.inputs import Inputs
from assay_core.engine.options import Options, as_names
from assay_core.engine.protection import protected_files
from assay_core.engine.statuses import rate_is_met
from assay_core.model.exit_codes import WRONG_INPUT
from assay_core.model.finding import Finding, KeyCounter, content_key
from assay_core.model.run import Result
from assay_core.parsing.budget import run_limits
from assay_core.parsing.json import dumps
from assay_core.parsing.spelling import did_you_mean
from assay_core.plugins.registry import get_registry
from assay_core.safety.diagnostics import AssayError
from assay_core.safety.files import StrPath, refuse_overwrite
from assay_core.suite.model import Test
from assay_core.traces.sources import MEMORY


class _Chosen(NamedTuple):
    """`position` is that of the change among those of its episode with the same `target`."""

    subject: Subject
    key: str
    change: Edit
    position: int


class Mutation:
    """A mutation run on these inputs. Creating it loads them, and `start` plans the mutants."""

    def __init__(self, options: Options) -> None:
        self._options = options
        extensions = get_registry(options.plugins, autoload=options.autoload).extensions
        self._inputs = Inputs(evolve(options, replay_strict=True), extensions).load()
        self._evaluation = Evaluation(self._inputs)
        self._hider = self._evaluation.judge.hider
        self.run_plan = self._evaluation.plan
        self._subjects: list[Subject] = []
        self._chosen: list[_Chosen] = []
        self._real_findings: Sequence[Finding] = ()

    def refuse_overwrite(self, output: StrPath) -> None:
        """Raise `AssayError` if writing there would destroy an input."""
        refuse_overwrite([output], protected_files(self._inputs, [output]))

    def start(self, mutators: Sequence[str] = (), mutants: Sequence[str] = ()) -> MutationPlan:
        """Run the gate once, and choose the mutants. Raises `AssayError` if the input is wrong."""
        mutators = as_names(mutators)
        mutants = as_names(mutants)
        for name in sorted(set(mutators) - set(MUTATORS)):
            raise AssayError.of("E_INVALID_ARGS", f"unknown mutator `{name}`", fix=did_you_mean(name, MUTATORS))
        self._inputs.require_no_errors()
        self._subjects = self._gate_once()
        in_use = tuple(name for name in MUTATORS if not mutators or name in mutators)
        self._chosen = list(self._choose(in_use, set(mutants)))
        for key in sorted(set(mutants) - {chosen.key for chosen in self._chosen}):
            message = f"no passing episode has the mutant `{key}`"
            raise AssayError.of("E_NOTHING_SELECTED", message, fix="run `assay mutate` again for the current keys")
        keys: dict[str, list[str]] = {}
        for chosen in self._chosen:
            place = chosen.subject.episode.location
            keys.setdefault(place.file if place else MEMORY, []).append(chosen.key)
        command = command_for(self._options, "mutate") if self.run_plan.command else ()
        self._plan = MutationPlan(self.run_plan, keys, in_use, {"mutants": mutants, "mutators": mutators}, command)
        return self._plan

    def _gate_once(self) -> list[Subject]:
        evaluation = self._evaluation
        with evaluation.running():
            replayed = list(evaluation.replay())
            evaluation.finish()
        run = evaluation.conclude()
        if run.exit_code == WRONG_INPUT:
            raise AssayError(finding for finding in run.findings if finding.kind == "unverified")
        self._real_findings = run.findings
        selected = {test.id: test for test in self._inputs.selected}
        results = {result.id: result for result in run.results}
        subjects = []
        with run_limits():
            for episode, judged in replayed:
                tests = [selected[name] for name in evaluation.collector.claims.tests_of(judged) if name in selected]
                gating = [test for test in tests if self._is_gating(test, results.get(test.id))]
                is_whole = episode.complete and not judged.retried
                passing = is_whole and react(episode, tests, self._inputs.policy, strict=self._options.strict).clean
                at_their_rate = rules_at_their_rate(run, judged.rules)
                subjects.append(Subject(episode, tests, gating, passing=passing, at_their_rate=at_their_rate))
        return subjects

    def _is_gating(self, test: Test, result: Result | None) -> bool:
        """A test in quarantine, or with a trial to spare, fails the run only if that is strict."""
        has_spare = result is not None and rate_is_met(test, result.trials_passed - 1, result.trials_run)
        return self._options.strict or (test.quarantine is None and not has_spare)

    @cached_property
    def _only_episodes(self) -> set[str]:
        return set(self._options.episodes)

    def _is_in_scope(self, subject: Subject) -> bool:
        if self._only_episodes and subject.episode.id not in self._only_episodes:
            return False
        return bool(subject.tests) or not self._options.selects_tests

    def _choose(self, mutators: Collection[str], wanted: Collection[str]) -> Iterator[_Chosen]:
        counter = KeyCounter()
        for subject in self._subjects:
            name = subject_of(subject.episode)
            is_mutated = subject.passing and self._is_in_scope(subject)
            targets = Counter[Hashable]()
            # Every episode takes its keys, so that they do not move with a filter or another one's verdict.
            for change in changes(subject.episode):
                position = targets[change.target]
                targets[change.target] += 1
                sides = dumps([change.path, change.original, change.replacement])
                key = counter.unique(content_key(name, change.mutator, change.tool, sides))
                if is_mutated and change.mutator in mutators and (not wanted or key in wanted):
                    yield _Chosen(subject, key, change, position)

    def finish(self, copy: StrPath | None = None, on_mutant: Callable[[Mutant], None] | None = None) -> MutationReport:
        """Try each mutant. `copy` is where traces of other formats are normalised, for patches to apply to."""
        if copy is not None:
            self.refuse_overwrite(copy)
        tester = MutantTester(self._inputs, self.run_plan, self._hider, self._subjects, copy)
        covered = Counter[str]()
        mutants = []
        with run_limits():
            for subject, key, change, position in self._chosen:
                mutant = tester.test(subject, key, change, position)
                mutants.append(mutant)
                if mutant.status != "ignored":
                    covered.update(["", *(test.id for test in subject.tests)])
                if on_mutant is not None:
                    on_mutant(mutant)
        in_scope = list(filter(self._is_in_scope, self._subjects))
        return MutationReport(
            plan=self._plan,
            mutants=tuple(mutants),
            without_kills=tuple(self._idle(tester, covered)),
            episodes=len(in_scope),
            failing_episodes=sum(not subject.passing for subject in in_scope),
        )

    def _idle(self, tester: MutantTester, covered: Counter[str]) -> Iterator[Idle]:
        """What fails on a real episode has shown its worth, although that episode is left out for it."""
        failed_tests = {finding.test for finding in self._real_findings if finding.kind in ("failure", "flaky")}
        broken_rules = {finding.rule for finding in self._real_findings if finding.kind == "violation"}
        broken_rules.update(
            finding.rule
            for finding in self._real_findings
            if finding.kind == "warning" and finding.rule in self.run_plan.max_rates
        )
        working_tests = tester.killing_tests | failed_tests
        working_rules = tester.killing_rules | broken_rules
        for test in self._inputs.selected:
            if test.checks and test.id not in working_tests:
                yield Idle("test", test.id, test.location, covered[test.id])
        for rule in self._inputs.policy.rules if self._inputs.policy else ():
            if rule.id not in working_rules:
                yield Idle("rule", rule.id, rule.location, covered[""])
