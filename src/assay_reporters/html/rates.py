"""What was checked: a row for each rule and each type of check."""

from collections.abc import Sequence

from assay_core.api import Rate
from assay_reporters.html.addresses import Facets, encode_facets
from assay_reporters.html.findings import Findings
from assay_reporters.html.markup import Html, badge, cap_note, cell, name, table, tag
from assay_reporters.html.page import section
from assay_reporters.rates import percent
from assay_reporters.steps import count

_MOST_ROWS = 1_000
_EXERCISED = "Episodes exercised"
_BROKEN = "Episodes broken"
_UNMEASURED = "Not measured"
_RATE = "Rate (95% interval)"


def rates_section(rates: Sequence[Rate], findings: Findings) -> Html | None:
    if not rates:
        return None
    shown = rates[:_MOST_ROWS]
    columns = "Outcome", "Rule or check", _EXERCISED, _BROKEN, _UNMEASURED, _RATE
    return section(
        "Rules and checks",
        len(rates),
        cap_note(len(shown), len(rates), "rules and checks", "`summary.json` has them all."),
        table("Rules and checks", columns, (_row(rate, findings) for rate in shown)),
    )


def checked(rates: Sequence[Rate]) -> str | None:
    """Such as "Checked 4 rules and 2 types of check"."""
    rules = sum(rate.kind == "rule" for rate in rates if rate.exercised)
    checks = sum(rate.kind == "check" for rate in rates if rate.exercised)
    parts = []
    if rules:
        parts.append(count(rules, "rule"))
    if checks:
        parts.append(f"{count(checks, 'type')} of check")
    return f"Checked {' and '.join(parts)}." if parts else None


def never_exercised(rates: Sequence[Rate]) -> str | None:
    names = ", ".join(f"`{rate.name}`" for rate in rates if not (rate.exercised or rate.unmeasured))
    return f"Nothing exercised {names}." if names else None


def _row(rate: Rate, findings: Findings) -> Html:
    title = tag("code", name(rate.name))
    if address := findings.group_addresses.get(rate.name):
        title = tag("a", title, href=f"#{address}")
    return tag(
        "tr",
        tag("td", _outcome(rate, findings)),
        tag("td", title, " ", tag("small", rate.kind)),
        cell(_EXERCISED, f"{rate.exercised:,}"),
        cell(_BROKEN, f"{rate.broken:,}"),
        cell(_UNMEASURED, f"{rate.unmeasured:,}" if rate.unmeasured else None),
        cell(_RATE, _share(rate)),
        data_facets=encode_facets([Facets(rule=rate.name)]),
    )


def _outcome(rate: Rate, findings: Findings) -> Html:
    if rate.broken:
        group = findings.groups.get(rate.name)
        is_excused = group is not None and group[0].severity != "error"
        return badge("warning" if is_excused else "broken")
    if rate.unmeasured:
        return badge("not measured")
    return badge("held" if rate.exercised else "not exercised")


def _share(rate: Rate) -> list[str] | None:
    if rate.rate is None or rate.interval is None:
        return None
    low, high = rate.interval
    return [percent(rate.rate), " ", tag("small", f"({low:.0%} to {high:.0%})")]
