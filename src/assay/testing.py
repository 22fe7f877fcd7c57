"""Help with testing a plugin: sample runs, and ways to drive a reporter or a check."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

from attrs import evolve

from assay_core.api import AssayError, Episode, ReporterConfig, Result, Run, evaluate
from assay_core.plugins.registry import PluginManager

__all__ = ["HOSTILE_TEXT", "run_check", "run_reporter", "sample_runs"]

# What breaks a spreadsheet, CSV, XML, HTML, Markdown, a terminal or a CI log if it is written as it is.
HOSTILE_TEXT = '=1+1,"quoted"\r\n::error::x\t]]><script>&amp;</script> | ``` \x1b[31m\x00\u202e é😀'

_SAYS_YES = {"type": "must_contain", "must_contain": ["yes"]}
_NEEDS_TOKENS = {"type": "max_tokens", "max": 100}
_NEEDS_CALLS = {"type": "no_tool_errors"}


def _suite(*tests: dict[str, Any], name: str = "sample") -> dict[str, Any]:
    return {"suite": name, "model": "trace", "tests": list(tests)}


def _test(name: str, expected: Any = _SAYS_YES, **fields: Any) -> dict[str, Any]:
    return {"id": name, "input": name, "expected": expected, **fields}


def _trace(name: str, response: str = "yes", **fields: Any) -> dict[str, Any]:
    return {"id": name, "prompt": name, "response": response, **fields}


def _run(suite: Any, traces: Any, **options: Any) -> Run:
    """The run as its reporters see it, also when `evaluate` goes on to raise."""
    runs: list[Run] = []
    listener = SimpleNamespace(assay_run_finished=lambda run: runs.append(run))
    with suppress(AssayError, _Stopped):
        evaluate(suite, traces=traces, plugins=[listener], autoload=False, **options)
    return runs[0]


class _Stopped(BaseException):
    """Stands for Ctrl-C, so that a real one is not swallowed."""


def _stopping() -> Iterator[dict[str, Any]]:
    yield _trace("first", tool_calls=["delete"])
    raise _Stopped


def _every_status() -> Run:
    suite = _suite(
        _test("pass"),
        _test("fail"),
        _test("warn", _NEEDS_CALLS),
        _test("error", _NEEDS_TOKENS),
        _test("flaky", min_pass_rate=0.5),
        _test("unstable", [_SAYS_YES, _NEEDS_CALLS]),
        _test("skipped"),
        _test("allowed_on_error", _NEEDS_TOKENS, on_error="allow"),
    )
    traces = [
        _trace("fail", "no"),
        _trace("flaky", "no"),
        _trace("unstable", "no", meta={"assay": {"retried": True}}),
        *(_trace(test["id"]) for test in suite["tests"] if test["id"] != "fail"),
    ]
    # Only a test that the store remembers as passed is skipped.
    with TemporaryDirectory() as folder:
        store = Path(folder, "store.db")
        _run(suite, traces, incremental=True, db=store, tests=["skipped"])
        return _run(suite, traces, incremental=True, db=store)


def sample_runs() -> dict[str, Run]:
    """Real runs that a reporter has to cope with.

    `passing`; `mixed`, with one test of each status, named after it; `policy`, whose results are episodes;
    `hostile`, with `HOSTILE_TEXT` wherever users' text goes; `invalid`, whose suite did not load; and
    `unfinished`, which was interrupted.
    """
    policy = {"deny": ["delete"]}
    return {
        "passing": _run(_suite(_test("pass")), [_trace("pass")]),
        "mixed": _every_status(),
        "policy": _run(
            None,
            [_trace("reads", tool_calls=["read"]), _trace("deletes", tool_calls=["read", "delete"])],
            policy=policy,
        ),
        "hostile": _run(
            _suite(_test(HOSTILE_TEXT, tags=[HOSTILE_TEXT]), name=HOSTILE_TEXT),
            [_trace(HOSTILE_TEXT, HOSTILE_TEXT, tool_calls=[{"tool": HOSTILE_TEXT, "args": [HOSTILE_TEXT]}])],
            policy={"allow": ["read"]},
        ),
        "invalid": _run(_suite(_test("mistyped", {"type": "must_contains"})), [_trace("mistyped")]),
        "unfinished": _run(None, _stopping(), policy=policy),
    }


def run_reporter(factory: Callable[[ReporterConfig], object], run: Run, **options: Any) -> bytes:
    """Send the run's events to a new reporter, and return what it wrote to its output.

    Unlike in a real run, an exception of the reporter is not caught. `assay_timeline` is not called.
    """
    with TemporaryDirectory() as folder:
        output, manager = Path(folder, "report"), PluginManager()
        manager.add(factory(ReporterConfig(output, options=options)), "the reporter")
        manager.hook.assay_run_started(plan=run.plan)
        for finding in run.diagnostics:
            manager.hook.assay_finding(finding=finding)
        for result in run.results:
            for finding in result.findings:
                manager.hook.assay_finding(finding=finding)
            manager.hook.assay_result(result=result)
        manager.hook.assay_run_finished(run=run)
        return output.read_bytes()


def run_check(check: type[Any], settings: Mapping[str, Any], episode: Episode | str) -> Result:
    """The result of a test with this one check, given its YAML keys. A string is the episode's response.

    Raises `AssayError` if the settings are refused, as loading a suite would.
    """
    name = check.__name__
    episode = Episode(response=episode) if isinstance(episode, str) else episode
    plugin = SimpleNamespace(assay_register_checks=lambda: {name: check})
    suite = _suite({"id": name, "expected": {**settings, "type": name}})
    return evaluate(suite, traces=evolve(episode, id=name), plugins=[plugin], autoload=False).results[0]
