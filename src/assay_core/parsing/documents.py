"""Reading a suite, a policy or a file that one of them names."""

import os
import re
from bisect import bisect_right
from itertools import accumulate
from pathlib import Path
from typing import Any

from assay_core.model.errors import Invalid
from assay_core.model.location import Location
from assay_core.parsing.json import JsonError, parse_json
from assay_core.parsing.json_places import members
from assay_core.parsing.nodes import Document, Map, Seq, new_node
from assay_core.safety import limits
from assay_core.safety.diagnostics import AssayError
from assay_core.safety.files import StrPath, display_path, project_root

_JSON_TOKEN = r"""(?P<open>[\[{])|(?P<close>[\]}])|"(?:[^"\\]++|\\.)*+"?|[^\s"\[\]{},:]++"""


def load_document(path: StrPath, code: str, missing: str = "E_PATH_NOT_FOUND") -> Any:
    """The value in a YAML file, or in a JSON file if it is so named. `code` is the code of its errors."""
    document = read_document(path, code, missing)
    if document.file.lower().endswith(".json"):
        return _json_nodes(document)
    from assay_core.parsing.yaml import parse_yaml

    return parse_yaml(document)


def read_document(path: StrPath, code: str, missing: str = "E_PATH_NOT_FOUND") -> Document:
    if "\n" in os.fspath(path):
        fix = "pass a path, or parse the text and pass the mapping"
        raise AssayError.of("E_INVALID_ARGS", "this is the text of a file, not its path", fix=fix)
    file = display_path(path)
    try:
        with open(path, "rb") as stream:
            data = stream.read(limits.CONFIG_BYTES + 1)
        if len(data) > limits.CONFIG_BYTES:
            message = f"{file} is larger than {limits.CONFIG_BYTES // limits.MIB} MiB"
            raise AssayError.of("E_LIMIT", message, Location(file))
        return Document(file, code, data.decode())
    except UnicodeDecodeError as error:
        place = Location(file, data.count(b"\n", 0, error.start) + 1)
        raise AssayError.of(code, f"{file} is not UTF-8 text", place, fix="save it as UTF-8") from None
    except (OSError, ValueError) as error:
        raise AssayError.of(
            missing, f"cannot read {file}: {getattr(error, 'strerror', error)}", Location(file)
        ) from None


def _require_json_limits(document: Document, text: str) -> None:
    """Before the text is parsed, which takes thirty times its size in memory."""

    def past_limit(message: str, offset: int) -> AssayError:
        where = Location(document.file, text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset))
        return AssayError([document.finding(Invalid(message, code="E_LIMIT"), where)])

    depth = values = 0
    for token in re.finditer(_JSON_TOKEN, text):
        if token.lastgroup == "close":
            depth -= 1
            if depth < 0:
                return
            continue
        depth += token.lastgroup == "open"
        values += 1
        if depth > limits.CONFIG_DEPTH:
            raise past_limit(f"nested deeper than {limits.CONFIG_DEPTH} levels", token.start())
        if values > limits.CONFIG_NODES:
            raise past_limit(f"the file has more than {limits.CONFIG_NODES:,} values", token.start())


def _json_nodes(document: Document) -> Any:
    text = (document.text or "").replace("\ufeff", " ", 1 if (document.text or "").startswith("\ufeff") else 0)
    starts = [0, *accumulate(len(line) + 1 for line in document.lines)]

    def place(offset: int) -> tuple[int, int]:
        line = bisect_right(starts, offset) - 1
        return line, offset - starts[line]

    def build(value: Any, offset: int) -> Any:
        if not isinstance(value, dict | list):
            return value
        line, column = place(offset)
        node = new_node(Map if isinstance(value, dict) else Seq, document, line + 1, column + 1)
        node.end_line = len(document.lines)
        found = list(members(text, offset)) if value else []
        for key, key_at, _ in found:
            repeated, node.places[key] = key in node.places, place(key_at)
            if repeated:
                raise node.error(Invalid(f"duplicate key `{key}`", fix="keep one of the two"), key)
        items = value.values() if isinstance(value, dict) else value
        built = [build(item, at) for item, (_, _, at) in zip(items, found, strict=False)]
        if isinstance(value, dict):
            node.update(zip(value, built, strict=False))
        else:
            node.extend(built)
        return node

    _require_json_limits(document, text)
    try:
        return build(parse_json(text), 0)
    except JsonError as error:
        where = Location(document.file, error.line, error.column)
        raise AssayError([document.finding(Invalid(f"not valid JSON: {error}"), where)]) from None


def referenced_path(name: str, document: Document, suite: Document) -> str:
    """The file that a document names: beside that document, else from the working directory.

    A suite may come from a pull request, so it cannot name a file outside the project.
    """
    if "\0" in name:
        raise Invalid("a path cannot hold a NUL character", code="E_PATH_NOT_FOUND")
    folder = os.path.dirname(document.file)
    tried = [os.path.join(folder, name), name, os.path.join(folder, name.replace("\\", "/"))]
    path = next((path for path in tried if os.path.lexists(path)), tried[0])
    confine(path, suite)
    return display_path(path)


def confine(path: str, suite: Document) -> None:
    """Raise `Invalid` if a suite file reaches out of its project, or into git's own files."""
    if suite.text is None:
        return
    target = Path(os.path.realpath(path))
    home = project_root(os.path.dirname(suite.file) or ".")
    # Without a repository, the working directory counts as the project if it holds the suite.
    if not (home / ".git").exists() and home.is_relative_to(Path.cwd()) and Path.cwd().parent != Path.cwd():
        home = Path.cwd()
    if not target.is_relative_to(home) or ".git" in target.relative_to(home).parts:
        raise Invalid(f"{display_path(path)} lies outside the project", code="E_PATH_OUTSIDE")
