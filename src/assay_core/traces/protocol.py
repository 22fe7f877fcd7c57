"""What the reader asks of a trace format."""

from collections.abc import Iterable
from typing import Any, Protocol

from assay_core.model.episode import Episode
from assay_core.model.location import Location


class TraceFormat(Protocol):
    """Turns JSON records into episodes. One reads the records of one file only.

    A record is a line of JSONL or a whole JSON document. If no format recognises a list as a whole, its
    entries are the records. `KeyError`, `TypeError`, `ValueError`, `IndexError` and `AttributeError` from
    `read` are reported as a broken record, with its place. Four members are optional:

    - `finish()`, for a format whose episodes span records: it yields those still open at the end.
    - `continues(record)` claims a record for an open episode before other formats are asked.
    - `spans_files = True`, beside `finish`: the one made for the first file reads all of a run's, and is finished last.
    - `companions` names the formats that `--trace-format` allows beside this one.
    """

    def recognises(self, record: Any) -> bool:
        """Whether the record, by its structure, is of this format."""

    def read(self, record: Any, location: Location) -> Iterable[Episode]:
        """The episodes that this record completes. One left without id or location is given them."""
