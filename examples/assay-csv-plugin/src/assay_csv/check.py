"""A check for answers that should be CSV."""

import csv
import io
from collections.abc import Iterator

from attrs import frozen

import assay


@frozen
class CsvColumns:
    """The response is CSV with exactly these columns."""

    columns: tuple[str, ...]

    def __attrs_post_init__(self) -> None:
        if not self.columns:
            raise assay.Invalid("`columns` is empty", key="columns", fix="list the names in the header")

    def check(self, episode: assay.Episode) -> Iterator[assay.Problem]:
        response = episode.require_response()
        try:
            header, *rows = [row for row in csv.reader(io.StringIO(response), strict=True) if row] or [[]]
        except csv.Error as error:
            yield assay.Problem(f"response is not CSV: {error}", actual=response)
            return
        if tuple(header) != self.columns:
            yield assay.Problem("the header differs", expected=self.columns, actual=header, value=header)
        for number, row in enumerate(rows, 2):
            if len(row) != len(header):
                yield assay.Problem(f"row {number} has {len(row)} cells, not {len(header)}", actual=row)
