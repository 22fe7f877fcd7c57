"""How often each rule and each type of check was exercised, and how often it was broken."""

from collections import Counter
from collections.abc import Iterable, Mapping
from math import sqrt
from typing import Any, Literal, NamedTuple

from assay_core.model.trials import Exercise

RateKind = Literal["rule", "check"]

_Z = 1.959963984540054


def wilson_interval(count: int, total: int) -> tuple[float, float] | None:
    """The 95% Wilson interval of a share."""
    if not total:
        return None
    share = count / total
    middle = share + _Z**2 / (2 * total)
    half = _Z * sqrt(share * (1 - share) / total + _Z**2 / (4 * total**2))
    scale = 1 + _Z**2 / total
    return max(0.0, (middle - half) / scale), min(1.0, (middle + half) / scale)


class Rate(NamedTuple):
    """A rule, by its id, or a type of check. The counts are of episodes; for a check, once for each test."""

    kind: RateKind
    name: str
    exercised: int = 0
    broken: int = 0
    unmeasured: int = 0

    @property
    def rate(self) -> float | None:
        """The share of the episodes that exercised it which broke it."""
        return self.broken / self.exercised if self.exercised else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95% Wilson interval of the rate."""
        return wilson_interval(self.broken, self.exercised)

    def to_dict(self) -> dict[str, Any]:
        """The row with its rate and the `low` and `high` ends of its interval, as flat JSON."""
        low, high = self.interval or (None, None)
        return self._asdict() | {"rate": self.rate, "low": low, "high": high}


def count_rates(kind: RateKind, episodes: Mapping[Exercise, int], names: Iterable[str] = ()) -> list[Rate]:
    """A row for each of `names` and each name met, given how many episodes had each exercise."""
    exercised = Counter[str]()
    broken = Counter[str]()
    unmeasured = Counter[str]()
    idle = set(names)
    for exercise, count in episodes.items():
        exercised.update(dict.fromkeys(exercise.exercised, count))
        broken.update(dict.fromkeys(exercise.broken, count))
        unmeasured.update(dict.fromkeys(exercise.unmeasured, count))
        idle.update(exercise.idle)
    return [
        Rate(kind=kind, name=name, exercised=exercised[name], broken=broken[name], unmeasured=unmeasured[name])
        for name in {*idle, *exercised, *unmeasured}
    ]
