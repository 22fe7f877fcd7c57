"""An example Assay plugin. The entry point names this module, whose hooks register the rest."""

import assay
from assay_csv.check import CsvColumns
from assay_csv.reporter import CsvReporter
from assay_csv.rule import MaxCsvRows
from assay_csv.tickets import TicketFormat

__all__ = ["CsvColumns", "CsvReporter", "MaxCsvRows", "TicketFormat"]


@assay.hookimpl
def assay_register_reporters() -> dict[str, type[CsvReporter]]:
    return {"csv": CsvReporter}


@assay.hookimpl
def assay_register_checks() -> dict[str, type[CsvColumns]]:
    return {"csv_columns": CsvColumns}


@assay.hookimpl
def assay_register_rules() -> dict[str, type[MaxCsvRows]]:
    return {"max_csv_rows": MaxCsvRows}


@assay.hookimpl
def assay_register_trace_formats() -> dict[str, type[TicketFormat]]:
    return {"ticket": TicketFormat}
