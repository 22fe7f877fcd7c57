"""The gate's verdict as GitHub annotations and as plain text."""

from collections.abc import Iterator

from assay_core.api import ReporterConfig
from assay_reporters.agent.gating import GateReport
from assay_reporters.agent.jsonl import Line, encode
from assay_reporters.agent.reading import line_span, on_disk
from assay_reporters.escaping import log_safe, one_line, workflow_command

_MUTANT_TITLES = {"survivor": "survived", "noCoverage": "survived (no coverage)"}
_NOT_ITEMS = ("run", "scope", "stale", "summary")
_GONE = {"fixed": "fixed", "fixedSurvivor": "fixed", "outOfScope": "out of scope"}


def annotations(report: GateReport) -> Iterator[str]:
    """Errors for what fails the gate, warnings for what is in doubt, notices for what a baseline excuses."""
    config, failing = ReporterConfig(), set(map(id, report.failing))

    def annotation(level: str, line: Line) -> str:
        first, last = line_span(line)
        file = config.relative(on_disk(line["file"])) if line.get("file") else None
        return workflow_command(level, _message(line), file=file, line=first, endLine=last, title=_title(line))

    for line in report.failing:
        yield annotation("error", line)
    for line in report.lines:
        shown = line["kind"] not in ("run", "scope", "summary", "timeout", *_GONE)
        if shown and id(line) not in failing:
            yield annotation("warning" if line.get("new", True) else "notice", line)


def _title(line: Line) -> str:
    kind = line["kind"]
    if kind in _MUTANT_TITLES:
        return f"{_field(line, 'mutatorName')} {_MUTANT_TITLES[kind]}"
    return kind if kind in ("stale", "unverified") else f"{kind} {_field(line, 'rule', 'code')}".rstrip()


def _message(line: Line) -> str:
    if line["kind"] == "stale":
        return _field(line, "reason")
    if not line.get("message"):
        return f"{_field(line, 'original')} -> {_field(line, 'replacement')}"
    return _field(line, "message") + _tally(line) + (f"\nfix: {_field(line, 'fix')}" if line.get("fix") else "")


def _tally(line: Line) -> str:
    """How many mutants a gap has, if that is more than its example."""
    if line.get("count") in (None, 1):
        return ""
    new = f", {_field(line, 'newCount')} new" if line.get("newCount") else ""
    return f" ({_field(line, 'count')} mutants{new})"


def text(report: GateReport) -> Iterator[str]:
    """Each item with its patch and commands, then what is stale or gone, then the summary."""
    for line in report.lines:
        if line["kind"] not in (*_NOT_ITEMS, *_GONE):
            yield log_safe("\n".join(_describe(line))) + "\n"
    for line in report.lines:
        if line["kind"] == "stale":
            yield log_safe(one_line(f"stale: {line['file']}: {line['reason']}"))
        elif line["kind"] in _GONE:
            yield log_safe(f"{_GONE[line['kind']]}: {_heading(line)}")
        elif line["kind"] == "summary":
            counts = " ".join(f"{name}={_plain(value)}" for name, value in line.items() if name != "kind")
            yield log_safe(one_line(f"summary: {counts}"))


def _heading(item: Line) -> str:
    first, _ = line_span(item)
    place = _field(item, "file") + ("" if first is None else f":{first}")
    return one_line(
        " ".join(filter(None, (place, _field(item, "mutatorName", "rule", "code"), item["key"]))) + _tally(item)
    )


def _describe(item: Line) -> Iterator[str]:
    yield _heading(item)
    # A plain survivor is its patch, as in Stryker's own text format.
    if item["kind"] != "survivor" or item.get("new") is False or item.get("message") or not item.get("patch"):
        label = item["kind"] + (" (in the baseline)" if item.get("new") is False else "")
        yield one_line(f"{label}: {_field(item, 'message') or _message(item)}")
    for name in "expected", "actual", "fix":
        if name in item:
            yield one_line(f"{name}: {_plain(item[name])}")
    for name in "patch", "fixPatch", "rerun", "rerunExact":
        if value := _field(item, name).removesuffix("\n"):
            yield f"fixPatch:\n{value}" if name == "fixPatch" else value


def _field(line: Line, *names: str) -> str:
    """The first of these fields that has a value, as text."""
    return next((_plain(line[name]) for name in names if line.get(name) is not None), "")


def _plain(value: object) -> str:
    return value if isinstance(value, str) else next(encode([value])).decode().removesuffix("\n")
