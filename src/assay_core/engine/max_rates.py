"""Rules that some episodes may break: `max_rate`."""

from collections.abc import Iterator, Mapping

from attrs import evolve

from assay_core.model.finding import Finding
from assay_core.model.location import Location
from assay_core.model.run import Run
from assay_core.safety.diagnostics import diagnostic


def exceeded_rates(run: Run, places: Mapping[str, Location | None]) -> Iterator[Finding]:
    """A violation for each rule that more episodes broke than it allows. `places` are those of the rules."""
    for row in run.rates:
        most = run.plan.max_rates.get(row.name) if row.kind == "rule" else None
        if most is not None and row.rate is not None and row.rate > most + 1e-12:
            message = f"rule `{row.name}` is broken in more than {most * 100:g}% of the episodes that exercise it"
            finding = diagnostic("E_RULE_RATE", message, places.get(row.name), rule=row.name)
            # The counts come after the key is made, so that it stays while they change.
            message += f": {row.broken} of {row.exercised}"
            yield evolve(finding, kind="violation", message=message, expected=f"at most {most}", actual=row.rate)
