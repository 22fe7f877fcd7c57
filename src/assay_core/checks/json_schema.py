"""The answer as JSON."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from assay_core.checks.context import CheckContext
from assay_core.checks.protocol import check_class
from assay_core.model.episode import Episode
from assay_core.model.errors import Invalid
from assay_core.model.finding import Problem
from assay_core.parsing.json import JsonError, has_nan, parse_json
from assay_core.parsing.schema import Schema, list_errors, summarise


def parse_answer(text: str) -> Any:
    """The text as strict JSON. Traces may hold NaN, but an answer that does is not JSON."""
    value = parse_json(text)
    if ("NaN" in text or "Infinity" in text) and has_nan(value):
        raise JsonError("NaN and Infinity are not JSON")
    return value


def json_or_problem(response: str) -> Any:
    """The response's JSON value, or the `Problem` that it has none."""
    try:
        return parse_answer(response)
    except JsonError as error:
        return Problem(f"response is not JSON: {error}", expected="JSON", actual=response)


@check_class
class JsonSchema:
    """The whole response is JSON that satisfies the schema. `schema_file` wins over `json_schema`."""

    json_schema: Schema | None = None
    schema_file: str | None = None

    def prepare(self, context: CheckContext) -> _Validates:
        if self.schema_file is not None:
            return _Validates(context.load(self.schema_file, Schema.from_config))
        if self.json_schema is None:
            raise Invalid("the check has no schema", fix="add `json_schema:` or `schema_file:`", code="E_CANNOT_FAIL")
        return _Validates(self.json_schema)


class _Validates(NamedTuple):
    schema: Schema

    @property
    def looseness(self) -> str | None:
        return None if self.schema.constrains else "the schema accepts any JSON"

    def check(self, episode: Episode) -> Iterator[Problem]:
        if isinstance(value := json_or_problem(episode.require_response()), Problem):
            yield value
        elif errors := self.schema.errors(value):
            yield Problem(f"response breaks the schema: {list_errors(errors)}", **summarise(errors))
