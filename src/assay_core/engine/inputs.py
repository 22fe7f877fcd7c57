"""Loading everything that the options of a run name."""

import os
import shlex
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self

from assay_core.engine.command_line import named_policies
from assay_core.engine.options import Options
from assay_core.model.extensions import Extensions
from assay_core.model.finding import Finding
from assay_core.model.run import InputRole
from assay_core.parsing.spelling import did_you_mean
from assay_core.safety.diagnostics import AssayError, diagnostic
from assay_core.safety.files import display_path
from assay_core.traces.sources import Source, TraceFile, find_sources, paths_in, subagent_files

if TYPE_CHECKING:
    from assay_core.engine.baseline import Baseline
    from assay_core.policy.policy import Policy
    from assay_core.suite.model import Suite, Test


class Inputs:
    """Everything that the options name, loaded as far as it can be. `errors` says what could not."""

    def __init__(self, options: Options, extensions: Extensions) -> None:
        self.options = options
        self.extensions = extensions
        self.errors: list[Finding] = []
        self.notices: list[Finding] = []
        self.suite: Suite | None = None
        self.policy: Policy | None = None
        self.baseline: Baseline | None = None
        self.sources: list[Source] = []
        self.selected: Sequence[Test] = ()
        self.target = options.target
        self.secrets = options.secrets()
        self.files: dict[str, InputRole] = {}
        self.is_loaded = False

    def load(self) -> Self:
        if objection := next(self.options.objections(), None):
            self.errors.append(diagnostic("E_INVALID_ARGS", objection))
        for step in self._load_suite, self._load_policy, self._find_traces, self._load_baseline, self._select:
            try:
                step()
            except AssayError as error:
                self.errors += error.findings
        for notice in self.notices if self.options.deny_deprecations else ():
            if notice.code == "W_DEPRECATED":
                fix = "move to the newer form, or drop `--deny-deprecations`"
                self.errors.append(diagnostic("E_CFG_PARSE", notice.message, notice.location, fix=fix))
        self.is_loaded = True
        return self

    def require_no_errors(self) -> Self:
        if self.errors:
            raise AssayError(self.errors)
        return self

    @property
    def is_stubbed(self) -> bool:
        """Whether upstream's stub model answers, for want of traces and a target."""
        model = self.suite.model if self.suite else ""
        return not self.sources and self.target is None and (model == "dummy" or model.startswith("fake"))

    @property
    def judge_samples(self) -> int:
        in_suite = (self.suite.settings.judge or {}).get("samples") if self.suite else None
        return self.options.judge_samples or in_suite or 3

    def trials_of(self, test: Test) -> int:
        return self.options.trials or test.trials or 1

    def trace_paths(self) -> list[str]:
        """The files, folders and globs that the traces are taken from."""
        if self.options.traces is None and self.suite is not None and self.target is None:
            return list(self.suite.traces)
        return paths_in(self.options.traces)

    def _name(self, given: Any, role: InputRole) -> None:
        path = given if isinstance(given, str | os.PathLike) else getattr(given, "file", None)
        if path is not None and "\n" not in os.fspath(path) and "\0" not in os.fspath(path):
            self.files.setdefault(display_path(path), role)

    def _load_suite(self) -> None:
        given = self.options.suite
        if given is None:
            return
        from assay_core.suite.loader import read_suite

        self._name(given, "suite")
        self.suite = read_suite(given, self.extensions, self.options.allow_ineffective_assertions)
        self.notices += self.suite.notices

    def _load_policy(self) -> None:
        given = self.options.policy
        if given is None and self.suite is not None:
            given = self.suite.policy
        for path in named_policies(given):
            self._name(path, "policy")
        for path in self.suite.files if self.suite else ():
            self._name(path, "referenced")
        if given is None:
            return
        from assay_core.policy.loader import read_policy

        self.policy = read_policy(given, self.extensions.rules)
        self.notices += self.policy.notices
        for source in self.policy.toothless:
            message = "the policy refuses nothing, so it can never fail"
            fix = "give it a deny list, a schema or a rule"
            self.errors.append(diagnostic("E_CANNOT_FAIL", message, source.at(), fix=fix))

    def _find_traces(self) -> None:
        options = self.options
        if options.traces is not None:
            self.sources = find_sources(options.traces)
        elif options.target is not None:
            return
        elif self.suite is not None:
            self._answer_from(self.suite)
        elif options.suite is None:
            message = "no traces were given, and a policy needs traces"
            raise AssayError.of("E_TRACE_NOT_FOUND", message, fix="pass `--trace-file FILE`")
        paths = [source.path for source in self.sources if isinstance(source, TraceFile)]
        paths += [file for path in paths for file in subagent_files(path)]
        for path in paths:
            self.files.setdefault(path, "trace")

    def _answer_from(self, suite: Suite) -> None:
        """Without traces or a target in the options, the suite's traces answer, or else its model."""
        prefix, colon, _ = suite.model.partition(":")
        if suite.traces:
            self.sources = suite_traces(suite)
        elif colon and prefix in self.extensions.targets and not self.options.replay_strict:
            if not self.options.allow_suite_model:
                message = f"no traces were given, and the suite alone may not ask for calls to `{suite.model}`"
                fix = f"pass `--trace-file FILE`, or `{shlex.join(['--target', suite.model])}` to make the calls"
                raise AssayError.of("E_TRACE_NOT_FOUND", message, suite.source.at("model"), fix=fix)
            self.target = suite.model
        elif not self.is_stubbed and any(test.checks for test in suite.tests):
            message = f"no traces were given, and `model: {suite.model}` cannot answer by itself"
            fix = "pass `--trace-file FILE`, name `traces:` in the suite, or pass `--target`"
            raise AssayError.of("E_TRACE_NOT_FOUND", message, suite.source.at("model"), fix=fix)

    def _load_baseline(self) -> None:
        if self.options.baseline is None:
            return
        from assay_core.engine.baseline import Baseline

        self._name(self.options.baseline, "baseline")
        if self.suite is not None:
            self.baseline = Baseline(self.options.baseline, self.suite)
            self.notices += self.baseline.notices

    def _select(self) -> None:
        options = self.options
        if self.suite is None:
            if options.selects_tests and options.suite is None:
                message = "without a suite there are no tests to select"
                raise AssayError.of("E_NOTHING_SELECTED", message, fix="use `--episode`")
            return
        tests: Sequence[Test] = self.suite.tests
        if ids := set(options.tests):
            _require_known("test", options.tests, {name for test in tests for name in (test.id, test.family) if name})
            tests = [test for test in tests if test.id in ids or test.family in ids]
        if tags := set(options.tags):
            _require_known("tag", options.tags, {tag for test in self.suite.tests for tag in test.tags})
            tests = [test for test in tests if not tags.isdisjoint(test.tags)]
        if not tests:
            raise AssayError.of("E_NOTHING_SELECTED", "no test has both one of these ids and one of these tags")
        index, count = options.shard or (1, 1)
        self.selected = tests[index - 1 :: count] if count > 0 else tests


def suite_traces(suite: Suite) -> list[Source]:
    from assay_core.model.errors import Invalid
    from assay_core.parsing.documents import confine

    sources = find_sources(list(suite.traces))
    try:
        # A glob or a link inside a folder can reach further than the name in the suite shows.
        for source in sources:
            if isinstance(source, TraceFile):
                confine(source.path, suite.source.document)
    except Invalid as error:
        raise suite.source.error(error, "traces") from None
    return sources


def _require_known(what: str, wanted: Iterable[str], known: set[str]) -> None:
    errors = [
        diagnostic(
            "E_NOTHING_SELECTED", f"the suite has no {what} `{name}`", fix=did_you_mean(name, known) if known else None
        )
        for name in wanted
        if name not in known
    ]
    if errors:
        raise AssayError(errors)
