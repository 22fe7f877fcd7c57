"""YAML 1.2 with positions, built from the C parser's events. No tag ever runs code."""

import re
from itertools import repeat, starmap
from sys import intern
from typing import Any

import yaml
from yaml import events

from assay_core.model.errors import Invalid
from assay_core.model.location import Location
from assay_core.parsing.nodes import Document, Map, Seq, new_node
from assay_core.safety import limits
from assay_core.safety.diagnostics import AssayError

_WORDS: dict[str, Any] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER_STARTS = frozenset("0123456789+-.")
_NUMBER = re.compile(
    r"(?P<int>[-+]?[0-9]{1,4000})|(?P<based>0o[0-7]+|0x[0-9a-fA-F]+)"
    r"|(?P<float>[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?)"
    r"|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)"
)
_CORE = "tag:yaml.org,2002:"
_CORE_TAGS = frozenset(_CORE + name for name in ("str", "int", "float", "bool", "null", "map", "seq")) | {"!"}
_MERGE = "\0<<"


def _resolve(text: str) -> Any:
    """What a plain scalar means in the core schema of YAML 1.2."""
    if text in _WORDS:
        return _WORDS[text]
    if not (match := _NUMBER.fullmatch(text)):
        return text
    if match["int"] or match["based"]:
        return int(text, 10 if match["int"] else 0)
    return float(text if match["float"] else text.replace(".", ""))


def parse_yaml(document: Document) -> Any:
    """The document's one value: a `Map`, a `Seq` or a scalar. Raises `AssayError`."""
    builder = _Builder(document)
    try:
        value = builder.build(yaml.CSafeLoader(document.text or "").get_event)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        inside = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
        fix = "check the indentation, quotes and brackets here"
        if "escape" in str(error.problem):
            fix = "put the text in single quotes, where a backslash is an ordinary character"
        elif mark and "\t" in (document.line(mark.line + 1) or ""):
            fix = "indent with spaces, not tabs"
        if "depth" in str(error.problem) or "nest" in str(error.problem):
            raise builder.too_deep(mark) from None
        builder.report(Invalid(f"not valid YAML: {error.problem}{inside}", fix=fix), mark)
    except yaml.reader.ReaderError as error:
        line = (document.text or "").encode().count(b"\n", 0, error.position) + 1
        problem = Invalid(f"not valid YAML: {error.reason}", fix="remove the character, and save the file as UTF-8")
        raise AssayError([document.finding(problem, Location(document.file, line))]) from None
    if builder.findings:
        raise AssayError(builder.findings)
    return value


class _Builder:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._anchors: dict[str, tuple[Any, str | None]] = {}
        self._sizes: dict[int, tuple[int, int, int]] = {}
        self._aliased_nodes = self._aliased_chars = 0
        self.findings: list[Any] = []

    def report(self, error: Invalid, mark: Any) -> None:
        file = self._document.file
        place = Location(file, mark.line + 1, mark.column + 1) if mark else Location(file)
        self.findings.append(self._document.finding(error, place))
        if len(self.findings) >= limits.CONFIG_ERRORS:
            raise AssayError(self.findings)

    def _stop(self, error: Invalid, mark: Any) -> AssayError:
        self.report(error, mark)
        return AssayError(self.findings)

    def build(self, next_event: Any) -> Any:
        """Each event opens a node or completes a value, which becomes a key, the pending key's value or an item.

        `text` is how a resolved scalar was written. It is one loop with local names, since a large suite is
        hundreds of thousands of events.
        """
        document, words, starts = self._document, _WORDS, _NUMBER_STARTS
        scalar, map_start, map_end = events.ScalarEvent, events.MappingStartEvent, events.MappingEndEvent
        top = parent = new_node(Seq, document)
        in_map, key = False, None
        stack: list[tuple[Any, bool, Any, Any]] = []
        for event in starmap(next_event, repeat((), limits.CONFIG_NODES + 1)):
            kind, text = type(event), None
            if kind is scalar:
                value = event.value
                if event.tag is not None or event.anchor is not None:
                    value, text = self._marked_scalar(event)
                elif (value in words or value[0] in starts) and not event.style:
                    text = value
                    value = _resolve(text)
            elif kind is map_start or kind is events.SequenceStartEvent:
                mark = event.start_mark
                if len(stack) >= limits.CONFIG_DEPTH:
                    raise self.too_deep(mark)
                if event.tag is not None or event.anchor is not None:
                    self._check_tag(event)
                    self._anchors.pop(event.anchor, None)
                stack.append((parent, in_map, key, event))
                in_map, key = kind is map_start, None
                parent = new_node(Map if in_map else Seq, document, mark.line + 1, mark.column + 1)
                continue
            elif kind is map_end or kind is events.SequenceEndEvent:
                value, end = parent, event.start_mark.line
                if in_map and _MERGE in value:
                    self._merge(value)
                parent, in_map, key, event = stack.pop()
                # A block ends where the next one starts.
                if end >= value.line:
                    value.end_line = end + 1 if event.flow_style else end
                if event.anchor is not None:
                    self._anchors[event.anchor] = value, None
            elif kind is events.AliasEvent:
                value, text = self._alias(event, len(stack))
            elif event is None:
                break
            else:
                continue

            if key is not None:
                parent[key] = value
                slot, key = key, None
            elif in_map:
                mark, key = event.start_mark, value if text is None else text
                if type(key) is not str:
                    raise self._stop(Invalid("a key must be text", fix="put the text in quotes"), mark)
                key = _MERGE if key == "<<" and kind is scalar and not event.style else intern(key)
                if key in parent:
                    self._duplicate(parent, key, mark)
                else:
                    parent.places[key] = mark.line, mark.column
                continue
            else:
                mark, slot = event.start_mark, len(parent)
                parent.places[slot] = mark.line, mark.column
                parent.append(value)
            if text is not None:
                if parent.texts is None:
                    parent.texts = {}
                parent.texts[slot] = text
        else:
            raise self._stop(Invalid(f"the file has more than {limits.CONFIG_NODES:,} values", code="E_LIMIT"), None)
        return self._only_document(top)

    def _marked_scalar(self, event: Any) -> tuple[Any, str | None]:
        """The value of a scalar with a tag or an anchor, and how it was written if it was resolved."""
        self._check_tag(event)
        written = event.value
        if event.tag is None:
            resolves = not event.style and (written in _WORDS or written[0] in _NUMBER_STARTS)
        else:
            resolves = not event.tag.endswith(("str", "!"))
        scalar = (_resolve(written), written) if resolves else (written, None)
        if event.anchor is not None:
            self._anchors[event.anchor] = scalar
        return scalar

    def _only_document(self, top: Seq) -> Any:
        values = [n for n, value in enumerate(top) if value is not None]
        if len(values) > 1:
            error = Invalid("the file holds a second YAML document", fix="join the two, or give each a file")
            self.findings.append(top.finding(error, values[1]))
        return top[values[0]] if values else None

    def _duplicate(self, parent: Map, key: str, mark: Any) -> None:
        name = key.lstrip("\0")
        message = f"duplicate key `{name}`, first on line {parent.at(key).line}"
        self.report(Invalid(message, fix="keep one of the two, or join their values in a list"), mark)

    def _check_tag(self, event: Any) -> None:
        if event.tag is not None and event.tag not in _CORE_TAGS:
            error = Invalid(f"the tag `{event.tag}` is not supported", fix="remove it, or put the text in quotes")
            self.report(error, event.start_mark)

    def too_deep(self, mark: Any) -> AssayError:
        return self._stop(Invalid(f"nested deeper than {limits.CONFIG_DEPTH} levels", code="E_LIMIT"), mark)

    def _alias(self, event: Any, depth: int) -> tuple[Any, str | None]:
        if event.anchor not in self._anchors:
            message = f"the alias `*{event.anchor}` has no finished anchor above it"
            fix = "define the anchor first; put a pattern that starts with `*` in quotes"
            raise self._stop(Invalid(message, fix=fix), event.start_mark)
        self._document.has_aliases = True
        nodes, chars, height = self._size(self._anchors[event.anchor][0])
        self._aliased_nodes += nodes
        self._aliased_chars += chars
        if self._aliased_nodes > limits.CONFIG_ALIASED_NODES or self._aliased_chars > limits.CONFIG_ALIASED_CHARS:
            message = f"aliases expand to more than {limits.CONFIG_ALIASED_NODES:,} values or too much text"
            raise self._stop(Invalid(message, code="E_LIMIT"), event.start_mark)
        if depth + height > limits.CONFIG_DEPTH:
            raise self.too_deep(event.start_mark)
        return self._anchors[event.anchor]

    def _size(self, value: Any) -> tuple[int, int, int]:
        """The values, characters and levels of a value with its aliases expanded."""
        if not isinstance(value, Map | Seq):
            return 1, len(value) if isinstance(value, str) else 0, 0
        if id(value) not in self._sizes:
            parts = [*value, *value.values()] if isinstance(value, Map) else value
            nodes, chars, heights = zip((1, 0, 0), *map(self._size, parts), strict=True)
            self._sizes[id(value)] = sum(nodes), sum(chars), max(heights) + 1
        return self._sizes[id(value)]

    def _merge(self, target: Map) -> None:
        given = target.pop(_MERGE)
        for source in given if isinstance(given, Seq) else [given]:
            if not isinstance(source, Map):
                error = Invalid("`<<` takes a mapping or a list of mappings", fix="write `<<: *anchor`")
                self.findings.append(target.finding(error, _MERGE))
                continue
            for key in [key for key in source if key not in target]:
                target[key], target.places[key] = source[key], source.places[key]
                if source.texts and key in source.texts:
                    target.texts = (target.texts or {}) | {key: source.texts[key]}
