"""Checks on JSON in the answer."""

import json
import re
from collections.abc import Iterator
from typing import Any

from attrs import field

from assay_core.checks.comparison import ABSENT, concealed, differences, require_comparable
from assay_core.checks.json_schema import json_or_problem, parse_answer
from assay_core.checks.protocol import check_class
from assay_core.model.episode import Episode
from assay_core.model.errors import Unmeasured
from assay_core.model.finding import Problem
from assay_core.parsing.json import JsonError
from assay_core.parsing.jsonpath import JsonPath
from assay_core.parsing.schema import Schema, SchemaError, list_errors, summarise
from assay_core.safety.credentials.stand_ins import swapped

_OPENING = re.compile(r'\{\s*["}]|\[')


def select(path: JsonPath, response: str) -> list[Any] | Problem:
    """What the path selects in the response, or why there is nothing."""
    if isinstance(value := json_or_problem(response), Problem):
        return value
    values = path.values(value)
    return values or Problem(f"response has nothing at `{path.source}`", expected=path.source, actual=response)


def last_name(path: JsonPath) -> str:
    """The key that the path ends in, which may mark its value as a secret."""
    return path.source.rstrip("]'\"")[-40:]


@check_class
class IsJson:
    """The whole response is JSON."""

    def check(self, episode: Episode) -> Iterator[Problem]:
        if isinstance(value := json_or_problem(episode.require_response()), Problem):
            yield value


def _embedded(text: str) -> Iterator[Any]:
    """The outermost JSON objects and arrays in the text."""
    decode, at = json.JSONDecoder().raw_decode, 0
    while opening := _OPENING.search(text, at):
        start = opening.start()
        # An error counts the lines before it, which would take quadratic time in a long text.
        if start > 4096:
            text, start = text[start:], 0
        try:
            at = decode(text, start)[1]
            yield parse_answer(text[start:at])
        except json.JSONDecodeError as error:
            at = max(error.pos, start + 1)
        except JsonError:
            continue
        except RecursionError, ValueError:
            raise Unmeasured("the response holds JSON too deep or too large to read") from None


@check_class
class ContainsJson:
    """A JSON object or array stands somewhere in the response, and satisfies `schema` if there is one."""

    schema: Schema | None = None

    def check(self, episode: Episode) -> Iterator[Problem]:
        response = episode.require_response()
        errors: list[SchemaError] = []
        for value in _embedded(response):
            # A citation `[1]` or a check box `[ ]` is prose, unless a schema asks for an array.
            prose = isinstance(value, list) and all(type(item) is int for item in value)
            if prose and not self._asks_for_array():
                continue
            if self.schema is None or not (errors := self.schema.errors(value)):
                return
        if errors:
            message = f"the JSON in the response breaks the schema: {list_errors(errors)}"
            yield Problem(message, **summarise(errors))
        else:
            yield Problem("response holds no JSON object or array", expected="JSON", actual=response)

    def _asks_for_array(self) -> bool:
        schema = self.schema and self.schema.schema
        return isinstance(schema, dict) and "array" in schema.get("type", ())


@check_class
class JsonPathValue:
    """The response is JSON in which `path` selects something; with `equals`, only that value."""

    path: JsonPath
    equals: Any = field(factory=lambda: ABSENT)

    def __attrs_post_init__(self) -> None:
        require_comparable(self.equals, "equals")

    def check(self, episode: Episode) -> Iterator[Problem]:
        values = select(self.path, episode.require_response())
        if isinstance(values, Problem):
            yield values
        elif self.equals is not ABSENT:
            name = last_name(self.path)
            for value in values:
                found = list(differences(swapped(self.equals), swapped(value)))
                if first := next((d for d in found if d.certain), None):
                    inside = f" at {first.pointer}" if first.path else ""
                    yield Problem(
                        f"`{self.path.source}`{inside}: {first._replace(path=(name, *first.path)).sides()}",
                        expected=concealed(self.equals, name),
                        actual=concealed(value, name),
                        value=[self.path.source, value],
                    )
                elif found:
                    message = f"the value at `{self.path.source}` was cut when it was recorded"
                    yield Unmeasured(message, fix="record it whole").problem()
