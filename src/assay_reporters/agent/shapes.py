"""The lines of an agent report, as far as the gate relies on them."""

from typing import Any, Literal, NotRequired, Required, TypedDict

from assay_core.api import Malformed, read_as

_STRYKER_KINDS = ("survivor", "unverified", "timeout", "noCoverage", "ignored", "invalid")
_ASSAY_KINDS = ("failure", "violation", "warning", "flaky", *_STRYKER_KINDS)


class _AnyLine(TypedDict):
    kind: str


class _Run(TypedDict):
    schemaVersion: str


class _AssayRun(TypedDict, total=False):
    mode: Required[Literal["run", "mutation"]]
    strict: bool | None
    live: bool | None
    filter: dict[str, Any] | None
    shard: str | None
    suite: str | None
    tracePatterns: list[str] | None
    mutators: list[str] | None
    rerun: str | None


class Position(TypedDict, total=False):
    line: int | None


class Stretch(TypedDict, total=False):
    start: Position | None
    end: Position | None


class _Ground(TypedDict):
    file: str
    startLine: NotRequired[int | None]
    endLine: NotRequired[int | None]


class _Undetected(TypedDict):
    episode: str
    location: NotRequired[Stretch | None]
    restsOn: NotRequired[list[_Ground] | None]
    gaps: dict[str, list[str]]


class _Scope(TypedDict, total=False):
    file: Required[str]
    sourceHash: str | None
    keys: list[str] | None
    pending: list[str] | None
    tests: list[str] | None
    rules: list[str] | None
    episodes: list[str] | None
    undetected: list[_Undetected] | None


class _Summary(TypedDict, total=False):
    exitCode: int | None
    total: int | None
    survived: int | None
    noCoverage: int | None
    unverified: int | None
    pending: int | None
    compileError: int | None
    runtimeError: int | None


class _Item(TypedDict, total=False):
    key: Required[str]
    gap: str
    file: str | None
    test: str | None
    rule: str | None
    episode: str | None
    location: Stretch | None
    restsOn: list[_Ground] | None


def check_run(line: Any) -> tuple[str, ...]:
    """The kinds of item that a report with this first line holds. Raises `Malformed`."""
    if not isinstance(line, dict) or line.get("kind") != "run":
        raise Malformed('the first line must have `"kind": "run"`')
    version = read_as(line, _Run)["schemaVersion"]
    if version == "3":
        return _STRYKER_KINDS
    if version != "assay/1":
        raise Malformed(f'its `schemaVersion` is "{version}", and this Assay reads "assay/1" and "3"')
    _check_paths(*read_as(line, _AssayRun).get("tracePatterns") or ())
    return _ASSAY_KINDS


def check_line(line: Any, kinds: tuple[str, ...]) -> None:
    """Raise `Malformed` unless this may follow the first line."""
    kind = read_as(line, _AnyLine)["kind"]
    if kind == "run":
        raise Malformed("a second `run` line begins here, and reports cannot be joined end to end")
    if kind == "scope":
        scope = read_as(line, _Scope)
        _check_paths(scope["file"])
        for entry in scope.get("undetected") or ():
            _check_paths(*[ground["file"] for ground in entry.get("restsOn") or ()])
    elif kind == "summary":
        read_as(line, _Summary)
    elif kind in kinds:
        item = read_as(line, _Item)
        _check_paths(item.get("file") or "", *[ground["file"] for ground in item.get("restsOn") or ()])


def _check_paths(*files: str) -> None:
    if any("\0" in file for file in files):
        raise Malformed("`file` is not a path")
