"""Loading everything that a request names."""

import os
import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from assay_core.engine.request import Request, command_for, given_secrets, named_policies, objection_to
from assay_core.engine.spending import planned_calls
from assay_core.model.errors import AssayError, diagnostic
from assay_core.model.files import StrPath, display_path, source_hash
from assay_core.model.finding import Finding
from assay_core.model.limits import CONFIG_BYTES, JSON_RECORD_BYTES
from assay_core.model.run import Input, Plan
from assay_core.parsing.spelling import did_you_mean
from assay_core.traces.reading import EpisodeReader, Formats
from assay_core.traces.sources import STDIN, Source, TraceFile, find_sources, paths_in, subagent_files, trace_files

if TYPE_CHECKING:
    from assay_core.engine.baseline import Baseline
    from assay_core.policy.model import Policy
    from assay_core.suite.model import Suite, Test


class Inputs:
    """Everything that a request names, loaded as far as it can be. `errors` says what could not."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.errors: list[Finding] = []
        self.notices: list[Finding] = []
        self.suite: Suite | None = None
        self.policy: Policy | None = None
        self.baseline: Baseline | None = None
        self.sources: list[Source] = []
        self.selected: Sequence[Test] = ()
        self.target = request.target
        self.secrets = given_secrets(request)
        self.files: dict[str, Any] = {}
        self._maybe_named: list[str] = []
        self._loaded = False

    def load(self, check_types: Callable[[], Mapping[str, Any]]) -> Inputs:
        request = self.request
        if objection := objection_to(request):
            self.errors.append(diagnostic("E_INVALID_ARGS", objection))
        steps: tuple[Callable[[], None], ...] = (
            lambda: self._load_suite(check_types),
            self._load_policy,
            self._name_referenced,
            self._find_traces,
            self._load_baseline,
            self._select,
        )
        for step in steps:
            try:
                step()
            except AssayError as error:
                self.errors += error.findings
        if request.deny_deprecations:
            fix = "move to the newer form, or drop `--deny-deprecations`"
            self.errors += [
                diagnostic("E_CFG_PARSE", n.message, n.location, fix=fix)
                for n in self.notices
                if n.code == "W_DEPRECATED"
            ]
        self._loaded = True
        return self

    def _name(self, given: Any, role: str) -> None:
        path = given if isinstance(given, str | os.PathLike) else getattr(given, "file", None)
        if path is not None and "\n" not in os.fspath(path) and "\0" not in os.fspath(path):
            self.files.setdefault(display_path(path), role)

    def _load_suite(self, check_types: Callable[[], Mapping[str, Any]]) -> None:
        if (given := self.request.suite) is not None:
            from assay_core.suite.loader import read_suite

            self._name(given, "suite")
            try:
                self.suite = read_suite(given, check_types(), self.request.allow_ineffective_assertions)
            except BaseException:
                self._maybe_named = [path for file in self.files for path in _names_in(file)]
                raise
            self.notices += self.suite.notices

    def _load_policy(self) -> None:
        own = self.suite.policy if self.suite else None
        if (given := own if self.request.policy is None else self.request.policy) is not None:
            from assay_core.policy.loader import load_policy

            for path in named_policies(given):
                self._name(path, "policy")
            self.policy = load_policy(given)
            self.notices += self.policy.notices
            for source in self.policy.toothless:
                message = "the policy refuses nothing, so it can never fail"
                fix = "give it a deny list, a schema or a rule"
                self.errors.append(diagnostic("E_CANNOT_FAIL", message, source.at(), fix=fix))

    def _name_referenced(self) -> None:
        for path in self.suite.files if self.suite else ():
            self._name(path, "referenced")

    def _find_traces(self) -> None:
        request, suite = self.request, self.suite
        if request.traces is not None:
            self.sources = find_sources(request.traces)
        elif request.target is not None or (suite is None and request.suite is not None):
            return
        elif suite is not None and suite.traces:
            self.sources = suite_traces(suite)
        elif suite is not None and suite.model.startswith(("openai:", "anthropic:")) and not request.replay_strict:
            if not request.allow_suite_model:
                message = f"no traces were given, and the suite alone may not ask for calls to `{suite.model}`"
                fix = f"pass `--trace-file FILE`, or `{shlex.join(['--target', suite.model])}` to make the calls"
                raise AssayError.of("E_TRACE_NOT_FOUND", message, suite.source.at("model"), fix=fix)
            self.target = suite.model
        elif suite is None or not (self.stubbed or not any(test.checks for test in suite.tests)):
            what = f"`model: {suite.model}` cannot answer by itself" if suite else "a policy needs traces"
            fix = "pass `--trace-file FILE`" + (", name `traces:` in the suite, or pass `--target`" if suite else "")
            raise AssayError.of(
                "E_TRACE_NOT_FOUND",
                f"no traces were given, and {what}",
                suite.source.at("model") if suite else None,
                fix=fix,
            )
        self.files.update(
            {s.path: "trace" for s in self.sources if isinstance(s, TraceFile) and s.path not in self.files}
        )

        for path in [path for path, role in self.files.items() if role == "trace" and path.endswith(".jsonl")]:
            self.files.update(dict.fromkeys(subagent_files(path), "trace"))

    @property
    def stubbed(self) -> bool:
        """Whether upstream's stub model answers, for want of traces and a target."""
        model = self.suite.model if self.suite else ""
        return not self.sources and self.target is None and (model == "dummy" or model.startswith("fake"))

    def _load_baseline(self) -> None:
        if self.request.baseline is not None:
            from assay_core.engine.baseline import Baseline

            self._name(self.request.baseline, "baseline")
            if self.suite is not None:
                self.baseline = Baseline(self.request.baseline, self.suite)
                self.notices += self.baseline.notices

    def _select(self) -> None:
        request = self.request
        if self.suite is None:
            if (request.tests or request.tags) and request.suite is None:
                raise AssayError.of(
                    "E_NOTHING_SELECTED", "without a suite there are no tests to select", fix="use `--episode`"
                )
            return
        tests: Sequence[Test] = self.suite.tests
        if ids := set(request.tests):
            _require_known("test", request.tests, {test.id for test in tests})
            tests = [test for test in tests if test.id in ids]
        if tags := set(request.tags):
            _require_known("tag", request.tags, {tag for test in self.suite.tests for tag in test.tags})
            tests = [test for test in tests if not tags.isdisjoint(test.tags)]
        if not tests:
            raise AssayError.of("E_NOTHING_SELECTED", "no test has both one of these ids and one of these tags")
        self.selected = (
            tests[request.shard[0] - 1 :: request.shard[1]] if request.shard and request.shard[1] > 0 else tests
        )

    def _trace_paths(self) -> list[str]:
        """The files, folders and globs that the traces are taken from."""
        if self.request.traces is None and self.suite is not None and self.target is None:
            return list(self.suite.traces)
        return paths_in(self.request.traces)

    def protected(self, outputs: Iterable[StrPath], formats: Formats) -> list[str]:
        """The files that no output may replace."""
        target = self.request.target
        words = target if isinstance(target, list | tuple) else []
        if isinstance(target, str):
            words = [target.rpartition(":")[0]]
        programs = [word for word in words if str(word).endswith((".py", ".js", ".mjs", ".ts", ".sh"))]
        files = [*self.files, *self._maybe_named, *programs]
        if self.errors or not self._loaded:
            # Loading stopped before it had named every input.
            with suppress(AssayError):
                files.extend(trace_files(self._trace_paths()))
            files += [os.fspath(output) for output in outputs if _is_trace(output, formats)]
        return files

    def _digest(self, path: str) -> str | None:
        # Refusing a huge file must not take the time of reading it.
        is_refused = self.errors and os.path.isfile(path) and os.path.getsize(path) > JSON_RECORD_BYTES
        return None if is_refused else source_hash(path)

    def plan(self) -> Plan:
        request = self.request
        calls = {}
        if self.suite is not None and not self.errors:
            calls = planned_calls(request, self.suite, self.selected, live=self.target is not None)
        return Plan(
            suite=self.suite.name if self.suite else (self.policy.name if self.policy else "") or "assay",
            inputs=tuple(Input(path, role, self._digest(path)) for path, role in self.files.items()),
            tests=tuple([test.id for test in self.selected]),
            rules=tuple([rule.id for rule in self.policy.rules]) if self.policy else (),
            only_tests=tuple(request.tests),
            only_episodes=tuple(request.episodes),
            only_tags=tuple(request.tags),
            shard=request.shard,
            strict=request.strict,
            live=self.target is not None,
            needs_calls=self.policy is not None and not request.allow_no_calls,
            command=() if STDIN in self.files else command_for(request),
            trace_patterns=tuple([display_path(path) for path in self._trace_paths() if _is_pattern(path)]),
            calls=calls,
        )


def _is_pattern(path: str) -> bool:
    """Whether the path may stand for other files tomorrow: a folder or a glob."""
    return path != "-" and (os.path.isdir(path) or not os.path.exists(path))


def _is_trace(path: StrPath, formats: Formats) -> bool:
    if not os.path.isfile(path):
        return False
    try:
        next(EpisodeReader(formats).read(TraceFile(os.fspath(path))))
    except AssayError:
        return False
    return True


def _names_in(suite_file: str) -> list[str]:
    """Whatever looks like the name of a data file in a suite that did not load, so cannot say what it reads."""
    if not os.path.isfile(suite_file) or not os.access(suite_file, os.R_OK):
        return []
    with open(suite_file, errors="replace") as file:
        words = set(re.findall(r"[\w./-]+", file.read(CONFIG_BYTES)))
    names = [word for word in words if word.endswith((".json", ".jsonl", ".ndjson", ".gz", ".yaml", ".yml"))]
    return [os.path.join(folder, name) for name in names for folder in ("", os.path.dirname(suite_file))]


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
