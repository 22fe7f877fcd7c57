"""The one shape of everything that is wrong, and what a check yields to make one."""

from hashlib import sha256
from typing import Any, Literal, NamedTuple

from attrs import field, frozen

from assay_core.model.location import Location

Severity = Literal["error", "warning", "note"]
Kind = Literal["failure", "violation", "warning", "flaky", "unverified", "ignored", "notice"]


@frozen(slots=False, unsafe_hash=False)
class Problem:
    """What a check or a rule found. The runner adds the place and the key, and masks and clips the text.

    `step` is the index of the offending call and `cause` that of an earlier call behind it, with any more in
    `other_causes`. `value` is the offending value: it goes into the key, so that a known problem does not excuse a
    different one.
    `unmeasured` means that the check could not tell.
    """

    message: str
    expected: Any = field(default=None, kw_only=True)
    actual: Any = field(default=None, kw_only=True)
    fix: str | None = field(default=None, kw_only=True)
    step: int | None = field(default=None, kw_only=True)
    cause: int | None = field(default=None, kw_only=True)
    other_causes: tuple[int, ...] = field(default=(), kw_only=True)
    value: Any = field(default=None, kw_only=True)
    severity: Severity = field(default="error", kw_only=True)
    unmeasured: bool = field(default=False, kw_only=True)
    code: str | None = field(default=None, kw_only=True)
    rule: str | None = field(default=None, kw_only=True)
    related: Location | None = field(default=None, kw_only=True)


class Score(NamedTuple):
    """A graded check yields one of these, pass or fail. Other checks score 1 or 0.

    `exercised` is false when the episode held nothing for the check to read.
    """

    value: float
    exercised: bool = True


@frozen(kw_only=True)
class Finding:
    """A failed check, a violation, a diagnostic or a lint result.

    `kind` decides the status of its result: `failure` and `violation` fail, `unverified` could not be
    measured, `ignored` was excused, and a `notice` changes nothing. `original` is the text at `location`.
    `replacement` is the word that `fix_patch` puts there, if that is all it does.
    `rests_on` lists the lines or files that the finding follows from; it is empty if some are not files.
    """

    key: str
    code: str
    message: str
    kind: Kind = "unverified"
    severity: Severity = "error"
    rule: str | None = None
    location: Location | None = None
    related: tuple[Location, ...] = ()
    test: str | None = None
    episode: str | None = None
    step: int | None = None
    expected: Any = field(default=None, hash=False)
    actual: Any = field(default=None, hash=False)
    original: str | None = None
    fix: str | None = None
    fix_patch: str | None = None
    replacement: str | None = None
    rests_on: tuple[Location, ...] = ()

    def __str__(self) -> str:
        place = f"{self.location}: " if self.location else ""
        return f"{place}{self.severity}[{self.code}]: {self.message}" + (f"\n  fix: {self.fix}" if self.fix else "")


def content_key(*parts: str | None) -> str:
    """Twelve hex digits that depend on these texts alone."""
    return sha256("\0".join([part or "" for part in parts]).encode(errors="replace")).hexdigest()[:12]


class KeyCounter(dict[str, int]):
    """Tells equal findings apart: the first keeps its key, the second gets `-1`, and so on."""

    def unique(self, key: str) -> str:
        earlier = self.get(key, 0)
        self[key] = earlier + 1
        return f"{key}-{earlier}" if earlier else key
