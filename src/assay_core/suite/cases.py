"""`cases`: the rows of a table, from a list, a CSV file or a JSONL file."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from assay_core.model.errors import Ineffective, Invalid
from assay_core.model.location import Location
from assay_core.parsing.documents import load_document, read_document
from assay_core.parsing.errors import wrong_type
from assay_core.parsing.json import JsonError, parse_json
from assay_core.parsing.json_places import members
from assay_core.parsing.nodes import Document, Map, Seq, from_memory
from assay_core.safety.diagnostics import AssayError
from assay_core.safety.limits import CASES

_CODE = "E_CFG_PARSE"


class Case(NamedTuple):
    values: Map
    place: Location


def cases_in_list(node: Any) -> list[Case]:
    if not isinstance(node, Seq):
        raise wrong_type("the path of a CSV or JSONL file, or a list of mappings", node)
    for n, row in enumerate(node):
        if not isinstance(row, Map):
            raise node.error(wrong_type("a mapping such as `{order: 7}`", row), n)
    return _counted(Case(row, row.at()) for row in node)


def cases_in_file(path: str) -> list[Case]:
    ending = path.rpartition(".")[2].lower()
    if ending in ("json", "yaml", "yml"):
        return cases_in_list(load_document(path, _CODE))
    if ending in ("jsonl", "ndjson"):
        return _counted(_lines(read_document(path, _CODE)))
    if ending in ("csv", "tsv"):
        return _counted(_rows(read_document(path, _CODE), "\t" if ending == "tsv" else ","))
    raise Invalid(f"{path} is not a `.csv`, `.tsv`, `.jsonl`, `.json` or `.yaml` file", fix="save it as CSV, in UTF-8")


def _counted(found: Iterator[Case]) -> list[Case]:
    cases: list[Case] = []
    for case in found:
        if len(cases) == CASES:
            raise Invalid(f"there are more than {CASES:,} cases", code="E_LIMIT", fix="split them over several suites")
        cases.append(case)
    if not cases:
        raise Ineffective("there is no case", fix="add a row")
    return cases


def _refusal(document: Document, line: int, message: str, fix: str) -> AssayError:
    return AssayError.of(_CODE, message, Location(document.file, line), fix=fix)


def _lines(document: Document) -> Iterator[Case]:
    for number in range(1, len(document.lines) + 1):
        line = document.line(number) or ""
        if not line.strip():
            continue
        fix = 'write one object a line, such as `{"order": 7}`'
        try:
            row = parse_json(line)
        except JsonError as error:
            raise _refusal(document, number, f"not valid JSON: {error}", fix) from None
        if not isinstance(row, dict):
            raise _refusal(document, number, "the line is not a JSON object", fix)
        keys = [key for key, _, _ in members(line, line.index("{"))]
        if len(keys) > len(row):
            [(repeated, _)] = Counter(keys).most_common(1)
            raise _refusal(document, number, f"duplicate key `{repeated}`", "keep one of the two")
        yield Case(from_memory(row, document), Location(document.file, number))


def _rows(document: Document, delimiter: str) -> Iterator[Case]:
    stream = io.StringIO((document.text or "").removeprefix("\ufeff"), newline=None)
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True, strict=True)
    header: list[str] = []
    line = 1
    try:
        for cells in reader:
            if not any(cell.strip() for cell in cells):
                pass
            elif header:
                yield Case(from_memory(_by_name(header, cells), document), Location(document.file, line))
            else:
                header = _header(cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise _refusal(
            document, line, f"not valid CSV: {error}", "close each quote, and double one in a cell"
        ) from None
    except Invalid as error:
        raise _refusal(document, line, str(error), error.fix or "") from None


def _header(cells: list[str]) -> list[str]:
    names = [cell.strip() for cell in cells]
    for mark, word in (";", "semicolons"), ("\t", "tabs"):
        if mark in cells[0]:
            raise Invalid(f"the columns are separated by {word}", fix="save the file with commas, as `CSV UTF-8`")
    seen = set()
    for name in filter(None, names):
        if name in seen:
            raise Invalid(f"two columns are named `{name}`", fix="rename one")
        seen.add(name)
    return names


def _by_name(header: list[str], cells: list[str]) -> dict[str, str]:
    is_short = any(header[len(cells) :])
    if is_short or any(cells[len(header) :]):
        message = f"the row has {len(cells)} cells, and the header {len(header)}"
        fix = "start the file with the columns' names, give each row a cell for each, and quote a cell with a comma"
        raise Invalid(message, fix=fix)
    return {name: cell.strip() for name, cell in zip(header, cells, strict=False) if name}
