"""A `DoctorReport` for a person."""

from collections.abc import Iterator, Mapping
from typing import Any

from assay_core.api import DoctorReport, __version__
from assay_reporters.escaping import log_safe, one_line
from assay_reporters.terminal import counted, describe


def doctor_text(report: DoctorReport, *, figures: bool = True) -> str:
    errors = sum(finding.severity == "error" for finding in report.diagnostics)
    others = len(report.diagnostics) - errors
    verdict = f"{counted(errors, 'error')}, {counted(others, 'warning')}"
    parts = ["\n".join(_figures(report))] if figures else []
    parts += [
        *map(describe, report.diagnostics),
        *report.notes,
        verdict if report.diagnostics else "No problems found.",
    ]
    return log_safe("\n\n".join(parts)) + "\n"


def _figures(report: DoctorReport) -> Iterator[str]:
    yield f"assay {__version__}"
    sections = {
        "suite": report.config,
        "policy": report.policy,
        "traces": report.trace,
        "baseline": report.baseline,
        "store": report.db,
    }
    for name, section in sections.items():
        yield f"{name + ':':<10}{one_line(_listed(section)) if section else 'none'}"
    yield f"{'plugins:':<10}{one_line(', '.join(report.plugins))}"


def _listed(value: Any) -> str:
    if isinstance(value, Mapping):
        shown = {key: item for key, item in value.items() if item not in (None, "") and not key.startswith("has_")}
        return ", ".join(
            f"{key.replace('_', ' ')} {f'({_listed(item)})' if isinstance(item, Mapping | list) else item}"
            for key, item in shown.items()
        )
    return ", ".join(map(str, value[:20])) + (", …" if len(value) > 20 else "")
