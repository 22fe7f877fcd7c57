"""A Stryker `mutation.json`, as far as it is read."""

from typing import Any, NotRequired, Required, TypedDict

from assay_reporters.agent.shapes import Stretch


class _Position(TypedDict):
    line: int
    column: int


class _Location(TypedDict):
    start: _Position
    end: _Position


class MutantRecord(TypedDict, total=False):
    location: Required[_Location]
    mutatorName: Required[str]
    status: Required[str]
    replacement: str | None
    statusReason: str | None
    static: bool | None
    coveredBy: list[Any] | None
    killedBy: list[Any] | None
    testsCompleted: Any


class SourceFile(TypedDict):
    source: str
    mutants: list[MutantRecord]


class _Test(TypedDict):
    id: Any
    name: str
    location: NotRequired[Stretch | None]


class _TestFile(TypedDict, total=False):
    tests: list[_Test] | None


class Report(TypedDict, total=False):
    files: Required[dict[str, SourceFile]]
    testFiles: dict[str, _TestFile] | None
    projectRoot: str | None
    config: Any


class Manifest(TypedDict):
    version: str
