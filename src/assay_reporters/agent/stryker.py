"""A Stryker `mutation.json` as the lines that the Stryker agent reporter writes (version "3")."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from assay_core.api import Location, Malformed, parse_json, read_as
from assay_reporters.agent.jsonl import Line, invalid, known
from assay_reporters.agent.sourcetext import Range, SourceText, code_units
from assay_reporters.agent.stryker_shapes import Manifest, MutantRecord, Report, SourceFile

_KINDS = {
    "Survived": "survivor",
    "Timeout": "timeout",
    "NoCoverage": "noCoverage",
    "Ignored": "ignored",
    "CompileError": "invalid",
    "RuntimeError": "invalid",
}
_GROUPS = ("survivor", "unverified", "timeout", "noCoverage", "ignored", "invalid")
_COUNTED = ("Killed", "Timeout", "Survived", "NoCoverage", "CompileError", "RuntimeError", "Ignored", "Pending")
_TEST_FILES_SHOWN, _TEST_NAMES_SHOWN = 10, 3
# Each line up to a mutant's last is held in memory, even one that the source lacks.
_LINES_PAST_THE_END = 10_000


class _Test(NamedTuple):
    file: str
    name: str
    line: int | None


class _Mutant(NamedTuple):
    at: Range
    mutator: str
    replacement: str | None
    status: str
    reason: str | None
    static: bool | None
    covered_by: frozenset[str]
    killed_by: frozenset[str]
    tests_completed: Any

    @property
    def kind(self) -> str | None:
        untested = self.covered_by and type(self.tests_completed) in (int, float) and not self.tests_completed
        return "unverified" if self.status == "Survived" and untested else _KINDS.get(self.status)


def stryker_lines(report: Any, name: str) -> list[Line]:
    """Convert a parsed report. `name` is its path, for errors."""
    place = Location(name)
    with _reading(place):
        version = report.get("schemaVersion") if isinstance(report, dict) else None
        if not re.fullmatch(r"[12](\..*)?", str(version)):
            raise Malformed("`schemaVersion` must be 1 or 2, or `schema` must be that of an Assay run.json")
        read = read_as(report, Report)
        converter = _Converter(read, place)
    files = read["files"]
    for file in sorted(files, key=code_units):
        converter.add(file, files[file])
    return converter.lines()


@contextmanager
def _reading(place: Location) -> Iterator[None]:
    try:
        yield
    except Malformed as error:
        fix = "pass Stryker's `mutation.json` (its `json` reporter), or the `run.json` of `assay ci`"
        raise invalid(f"not a mutation report: {error}", place.child(*error.path), fix) from None


class _Converter:
    def __init__(self, report: Report, place: Location) -> None:
        self._place = place
        self._config = report["config"] if isinstance(report.get("config"), dict) else {}
        self._root = report.get("projectRoot") or ""
        self._tests = dict(self._read_tests(report))
        folder = self._setting("tempDirName", str) or ".stryker-tmp"
        self._sandbox = re.compile(re.escape(folder) + r"[/\\]sandbox-[A-Za-z0-9]+[/\\]")
        self._scopes: list[Line] = []
        self._items: dict[str, list[Line]] = {kind: [] for kind in _GROUPS}
        self._statuses: Counter[str] = Counter()
        self._reached: Counter[str] = Counter()
        self._killers: set[str] = set()

    def _setting(self, name: str, *kinds: type) -> Any:
        value = self._config.get(name)
        return value if type(value) in kinds else None

    def _read_tests(self, report: Report) -> Iterator[tuple[str, _Test]]:
        root = self._root.replace("\\", "/").rstrip("/") + "/"
        for path, entry in (report.get("testFiles") or {}).items():
            file = path.replace("\\", "/").removeprefix(root).lstrip("/")
            with _reading(self._place.child("testFiles", path)):
                for test in entry.get("tests") or ():
                    start = (test.get("location") or {}).get("start") or {}
                    yield _id(test["id"]), _Test(file, test["name"], start.get("line"))

    def add(self, file: str, entry: SourceFile) -> None:
        place = self._place.child("files", file)
        source = entry["source"]
        last_line = sum(map(source.count, "\n\r\u2028\u2029")) + _LINES_PAST_THE_END
        mutants = []
        for index, record in enumerate(entry["mutants"]):
            with _reading(place.child("mutants", index)):
                mutants.append(_read_mutant(record, last_line))
        mutants.sort(key=lambda m: (m.at[:2], code_units(m.mutator), code_units(m.replacement or "")))
        spans = [_within_reason(mutant.at) for mutant in mutants]
        text = SourceText(file, source, max((span.end_line for span in spans), default=0))
        digest = sha256(source.encode()).hexdigest()[:16]
        scope = known(kind="scope", file=file, sourceHash=digest, keys=[], pending=[])
        self._scopes.append(scope)
        for mutant, span in zip(mutants, spans, strict=True):
            key = text.key(span, mutant.mutator, mutant.replacement or "")
            scope["keys"].append(key)
            if mutant.status == "Pending":
                scope["pending"].append(key)
            self._statuses[mutant.status] += 1
            self._reached.update(mutant.covered_by)
            self._killers |= mutant.killed_by
            if kind := mutant.kind:
                item = self._item(key, file, mutant, text.original(span))
                if kind in ("survivor", "unverified", "timeout"):
                    item |= {"sourceHash": digest, "patch": text.patch(span, mutant.replacement)}
                self._items[kind].append(item)

    def _item(self, key: str, file: str, mutant: _Mutant, original: str) -> Line:
        at = mutant.at
        item = known(
            kind=mutant.kind,
            key=key,
            file=file,
            location={
                "start": {"line": at.line, "column": at.column},
                "end": {"line": at.end_line, "column": at.end_column},
            },
            mutatorName=mutant.mutator,
            replacement=mutant.replacement,
            original=original,
        )
        if mutant.kind == "noCoverage":
            return item
        if mutant.kind == "ignored":
            return item | known(reason=self._portable(mutant.reason))
        if mutant.kind == "invalid":
            return item | known(status=mutant.status, statusReason=self._portable(mutant.reason))
        # Inside double quotes a shell would still expand a name such as `routes/$id.tsx`.
        target = re.sub(r'(\\*)(["$`])', r"\1\1\\\2", file)
        exact = f"{target}:{at.line}:{at.column - 1}-{at.end_line}:{at.end_column - 1}"
        return item | known(
            static=mutant.static,
            tests=self._covering(mutant),
            rerun=f'npx stryker run --incremental --mutate "{target}"',
            rerunExact=f'npx stryker run --force --mutate "{exact}"',
        )

    def _portable(self, reason: str | None) -> str | None:
        """The reason without the paths and cache-busting numbers that differ from run to run."""
        if reason is None:
            return None
        if self._root:
            reason = reason.replace(f"file://{self._root}/", "")
        return re.sub(r"(?a)\?\w+=\d+", "", self._sandbox.sub("", reason))

    def _covering(self, mutant: _Mutant) -> Line:
        names = defaultdict(list)
        for test in filter(None, map(self._tests.get, mutant.covered_by)):
            names[test.file].append(test.name)
        files = sorted(names, key=lambda file: (-len(names[file]), code_units(file)))[:_TEST_FILES_SHOWN]
        shown = [sorted(names[file], key=code_units)[:_TEST_NAMES_SHOWN] for file in files]
        total = sum(map(len, names.values()))
        return {
            "total": total,
            "truncated": sum(map(len, shown)) < total,
            "files": [
                {"file": file, "count": len(names[file]), "names": first}
                for file, first in zip(files, shown, strict=True)
            ],
        }

    def lines(self) -> list[Line]:
        patterns = self._setting("mutate", list)
        run = known(
            kind="run",
            schemaVersion="3",
            tool="stryker",
            strykerVersion=_installed_version(),
            disableBail=self._setting("disableBail", bool) or False,
            concurrency=self._setting("concurrency", int, float),
            mutate=patterns if all(isinstance(pattern, str) for pattern in patterns or ()) else None,
            incremental=self._setting("incremental", bool),
        )
        idle = [
            known(kind="testWithoutKills", name=name, file=file, line=line, coveredMutants=self._reached[id_])
            for id_, (file, name, line) in self._tests.items()
            if id_ not in self._killers
        ]
        idle.sort(key=lambda test: (code_units(test["file"]), code_units(test["name"])))
        items = [item for group in self._items.values() for item in group]
        return [run, *self._scopes, *items, *idle, self._summary()]

    def _summary(self) -> Line:
        n = self._statuses
        detected = n["Killed"] + n["Timeout"]
        covered = detected + n["Survived"]
        valid = covered + n["NoCoverage"]
        return {
            "kind": "summary",
            "total": sum(n[status] for status in _COUNTED),
            **{status[0].lower() + status[1:]: n[status] for status in _COUNTED},
            "unverified": len(self._items["unverified"]),
            "mutationScore": _percent(detected, valid) if valid else None,
            "mutationScoreBasedOnCoveredCode": _percent(detected, covered) if valid else None,
        }


def _read_mutant(record: MutantRecord, last_line: int) -> _Mutant:
    start = record["location"]["start"]
    end = record["location"]["end"]
    at = Range(start["line"], start["column"], end["line"], end["column"])
    if max(at.line, at.end_line) > last_line:
        raise Malformed("`location` lies far past the end of `source`")
    return _Mutant(
        at=at,
        mutator=record["mutatorName"],
        replacement=record.get("replacement"),
        status=record["status"],
        reason=record.get("statusReason"),
        static=record.get("static"),
        covered_by=frozenset(map(_id, record.get("coveredBy") or ())),
        killed_by=frozenset(map(_id, record.get("killedBy") or ())),
        tests_completed=record.get("testsCompleted"),
    )


def _id(value: Any) -> str:
    if type(value) not in (str, int):
        raise Malformed("a test id must be a string or an integer")
    return str(value)


def _within_reason(at: Range) -> Range:
    """Some producers write line 0, or an end before the start. That should not lose the whole report."""
    return at._replace(line=max(1, at.line), end_line=max(1, at.line, at.end_line))


def _percent(part: int, whole: int) -> float:
    score = part / whole * 100 if whole else 0.0
    return int(score) if score.is_integer() else score


def _installed_version() -> str | None:
    try:
        manifest = parse_json(Path("node_modules/@stryker-mutator/core/package.json").read_bytes())
        return read_as(manifest, Manifest)["version"]
    except OSError, ValueError:
        return None
