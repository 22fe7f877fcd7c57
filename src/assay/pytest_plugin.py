"""Assay in pytest: `--assay eval.yaml` adds one item per result, and `assay_check` asserts on a trace.

pytest imports this module in every run, so the rest of Assay is imported only where it is used.
"""

from __future__ import annotations

import warnings
from argparse import Namespace
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import Any

import pytest

import assay

_MOST_FINDINGS = 20


class AssayWarning(UserWarning):
    """Something that Assay reports and that does not fail the gate."""


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("assay", "Assay: check agent traces")
    group.addoption("--assay", metavar="SUITE", action="append", help="add the tests of this suite; repeatable")
    group.addoption("--assay-traces", metavar="PATH", action="append", help="a trace file, folder or glob; repeatable")
    group.addoption("--assay-policy", metavar="POLICY", action="append", help="a policy for every episode; repeatable")
    group.addoption("--assay-strict", action="store_true", help="fail on warn, flaky and unstable too")
    group.addoption("--assay-target", metavar="MODULE:FUNCTION", help="the agent to run against --assay-cassettes")
    group.addoption("--assay-target-cmd", metavar="COMMAND", help="the same, as a program")
    group.addoption("--assay-cassettes", metavar="DIR", help="the recorded model replies")
    group.addoption("--assay-update", action="store_true", help="record the cassettes that are missing or stale")
    group.addoption("--assay-cassette-ignore", metavar="PATTERN", action="append", help="text that may differ")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "assay: an item that comes from --assay or --assay-policy")
    option = config.option
    if option.assay_traces and not (option.assay or option.assay_policy):
        raise pytest.UsageError("--assay-traces needs --assay or --assay-policy")
    if "" in (*(option.assay or ()), *(option.assay_policy or ()), *(option.assay_traces or ())):
        raise pytest.UsageError("an --assay option has an empty path")
    if option.assay_target and option.assay_target_cmd:
        raise pytest.UsageError("--assay-target cannot go with --assay-target-cmd")
    if option.assay_target or option.assay_target_cmd or option.assay_cassettes:
        _check_cassette_options(option)


def _check_cassette_options(option: Namespace) -> None:
    if not (option.assay_cassettes and len(option.assay or ()) == 1):
        raise pytest.UsageError("a target needs --assay-cassettes, and one suite with --assay")
    if option.assay_update and (option.collectonly or getattr(option, "numprocesses", None)):
        raise pytest.UsageError("--assay-update records as it collects, so it cannot go with -n or --collect-only")


def _cassette_options(option: Namespace) -> dict[str, Any]:
    if not option.assay_cassettes:
        # Collecting, which every xdist worker does, must not call a model.
        return {"replay_strict": True}
    from assay_core.live.targets import split_command

    return {
        "target": split_command(option.assay_target_cmd) if option.assay_target_cmd else option.assay_target,
        "cassettes": option.assay_cassettes,
        "update": option.assay_update,
        "cassette_ignore": option.assay_cassette_ignore,
    }


# Outermost, so that the plugins which filter files do not take Assay's collectors for theirs.
@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    report = yield
    if isinstance(collector, pytest.Session):
        option = collector.config.option
        for name in dict.fromkeys(option.assay or (option.assay_policy or ())[:1]):
            path = collector.config.invocation_params.dir.joinpath(name).resolve()
            root = collector.config.rootpath.resolve()
            shown = (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
            # A target is imported before any test module can build its client with the real URL.
            report.result.insert(
                0 if option.assay_target else len(report.result),
                AssayRun.from_parent(
                    collector, name=path.name, path=path, nodeid=shown, suite=name if option.assay else None
                ),
            )
    return report


def _conftest_hooks(config: pytest.Config) -> list[object]:
    from assay_core.plugins.registry import has_hooks

    loaded = [plugin for name, plugin in config.pluginmanager.list_name_plugin() if name.endswith("conftest.py")]
    return list(filter(has_hooks, loaded))


def _describe(findings: Sequence[assay.Finding], plan: assay.Plan | None = None) -> str:
    from assay_reporters.escaping import log_safe
    from assay_reporters.terminal import describe

    worst_first = sorted(findings, key=lambda finding: finding.severity != "error")
    parts = [describe(finding, plan) for finding in worst_first[:_MOST_FINDINGS]]
    if len(findings) > _MOST_FINDINGS:
        parts.append(f"and {len(findings) - _MOST_FINDINGS} more")
    return log_safe("\n\n".join(parts))


def _warnings(findings: Sequence[assay.Finding]) -> list[assay.Finding]:
    return [finding for finding in findings if finding.severity == "warning"]


class AssayRun(pytest.Collector):
    """One evaluation. It happens at collection, because only the traces tell which episodes there are."""

    def __init__(self, *, suite: str | None, **node: Any) -> None:
        super().__init__(**node)
        self._suite = suite

    def collect(self) -> Iterator[AssayItem]:
        option = self.config.option
        try:
            run = assay.evaluate(
                self._suite,
                traces=option.assay_traces,
                policy=option.assay_policy and [Path(name) for name in option.assay_policy],
                strict=option.assay_strict,
                plugins=_conftest_hooks(self.config),
                **_cassette_options(option),
            )
        except assay.AssayError as error:
            raise self.CollectError(_describe(error.findings)) from None
        # An item could be deselected; an error of collection cannot.
        if errors := [
            each for each in run.diagnostics if each.severity == "error" or (run.plan.strict and each.kind == "warning")
        ]:
            raise self.CollectError(_describe(errors))
        if not (run.finished and run.results):
            raise self.CollectError("the Assay run did not finish, or checked nothing")
        if notices := _warnings(run.diagnostics):
            warnings.warn_explicit(AssayWarning(_describe(notices)), None, str(self.path), 1)
        from assay_reporters.escaping import log_safe, one_line

        for result in run.results:
            yield AssayItem.from_parent(self, name=log_safe(one_line(result.id)), result=result, plan=run.plan)


class AssayItem(pytest.Item):
    """One test of the suite, or one episode that no test covers."""

    def __init__(self, *, result: assay.Result, plan: assay.Plan, **node: Any) -> None:
        super().__init__(**node)
        self.result, self._plan = result, plan
        self.add_marker("assay")
        self.extra_keyword_matches.update(result.tags)

    def runtest(self) -> None:
        result = self.result
        if not assay.Run(plan=self._plan, results=(result,)).passed:
            pytest.fail(_describe(result.findings, self._plan), pytrace=False)
        if result.status in ("skipped", "allowed_on_error"):
            pytest.skip(_describe(result.findings) or result.message)
        if soft := _warnings(result.findings):
            self.warn(AssayWarning(_describe(soft, self._plan)))

    def reportinfo(self) -> tuple[Any, int, str]:
        place = self.result.location
        line = place.line if place and place.line and self.result.position is None else 1
        return self.path, line - 1, f"assay: {self.name}"


class AssayCheck:
    """The type of the `assay_check` fixture."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._strict = config.option.assay_strict
        self._update = config.option.assay_update

    def __call__(self, traces: Any = None, expected: Any = None, *, suite: Any = None, **options: Any) -> assay.Run:
        """Fail the test unless the traces pass. `expected` is a check or a list of them, for every episode.

        `suite`, `policy` and the other options are those of `assay.evaluate`. A `target` takes the traces' place.
        """
        __tracebackhide__ = True
        if traces is None and (options.get("target") is None or expected is not None):
            raise TypeError("assay_check was given None in place of a trace")
        options["plugins"] = [*_conftest_hooks(self._config), *options.get("plugins", ())]
        if options.get("cassettes") is not None:
            options.setdefault("update", self._update)
        if expected is not None:
            if suite is not None:
                raise TypeError("give `expected` or `suite`, not both")
            reading = {key: options[key] for key in ("trace_format", "plugins", "autoload") if key in options}
            traces = list(assay.read_traces(traces, **reading))
            ids = dict.fromkeys(episode.id for episode in traces)
            tests = [{"id": id, "match": {"id": id}, "expected": expected} for id in ids]
            suite = {"suite": "assay_check", "model": "trace", "tests": tests}
        run = assay.evaluate(suite, traces=traces, **{"strict": self._strict, **options})
        if not run.passed:
            raise assay.GateFailed(_describe(run.findings, run.plan))
        if soft := _warnings(run.findings):
            warnings.warn(AssayWarning(_describe(soft)), stacklevel=2)
        return run


@pytest.fixture(scope="session")
def assay_check(pytestconfig: pytest.Config) -> AssayCheck:
    """`assay_check(trace, expected, policy=...)` fails the test unless the trace passes."""
    return AssayCheck(pytestconfig)
