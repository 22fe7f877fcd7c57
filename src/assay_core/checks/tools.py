"""Checks on the tools themselves: what they returned and how they were described."""

from collections.abc import Iterator
from hashlib import sha256
from typing import Any, NamedTuple

from assay_core.checks.comparison import hashable
from assay_core.checks.context import CheckContext
from assay_core.checks.protocol import check_class, saw_nothing
from assay_core.model.episode import Episode, ToolSpec
from assay_core.model.errors import Ineffective, Unmeasured
from assay_core.model.finding import Problem, Score
from assay_core.parsing.errors import Errors
from assay_core.parsing.json import parse_if_json
from assay_core.parsing.schema import Schema, list_errors, summarise
from assay_core.parsing.structure import Raw
from assay_core.policy.arguments import tool_schemas
from assay_core.policy.names import Names, require_possible
from assay_core.policy.spelling import misspellings_in_check
from assay_core.traces.native.records import tool_definitions

_TEXTUAL = ("pattern", "minLength", "maxLength", "format", "not")
_OF_TYPE = ("type", "enum", "const", "anyOf", "oneOf")


@check_class
class ToolOutputValid:
    """Each result satisfies its tool's schema. Calls that ended in an error are left out."""

    schemas: dict[str, Raw]

    def prepare(self, context: CheckContext) -> _Outputs:
        errors = Errors()
        schemas = dict(tool_schemas(context.node["schemas"], errors))
        for tool in schemas:
            errors.attempt(context.node["schemas"], tool, require_possible, tool)
        errors.raise_any()
        if not any(schema.constrains for schema in schemas.values()):
            raise Ineffective("the schemas accept any result", key="schemas")
        return _Outputs(schemas, Names(schemas))


class _Outputs(NamedTuple):
    schemas: dict[str, Schema]
    names: Names

    def check(self, episode: Episode) -> Iterator[Problem | Score]:
        yield from misspellings_in_check(self.schemas, episode, are_forbidden=False)
        calls = self.names.renamed(episode.calls)
        steps = [n for n, call in enumerate(calls) if call.tool in self.schemas and not call.is_error]
        if not steps:
            yield from saw_nothing("no call of a tool with a schema returned a result")
        for step in steps:
            call = episode.calls[step]
            try:
                if call.result is None:
                    raise Unmeasured(f"the result of `{call.tool}` was not recorded", fix="record every tool result")
                schema = self.schemas[calls[step].tool]
                # What an MCP tool's output schema describes is the structured part of its result.
                both = isinstance(call.result, dict) and call.result.keys() == {"content", "structuredContent"}
                errors = schema.errors(call.result["structuredContent"] if both else call.result)
                # Chat formats can hold a result only as text, so the JSON in it is what counts, unless the
                # schema is about text.
                if (parsed := parse_if_json(call.result)) is not call.result and not any(
                    e.keyword in _TEXTUAL for e in errors
                ):
                    as_json = schema.errors(parsed)
                    errors = (
                        as_json if errors or not any(e.keyword in _OF_TYPE and not e.pointer for e in as_json) else []
                    )
            except Unmeasured as error:
                yield error.problem(step)
                continue
            if errors:
                message = f"the result of `{call.tool}` breaks the schema: {list_errors(errors)}"
                yield Problem(message, step=step, code="E_OUTPUT_SCHEMA_VIOLATION", **summarise(errors))


@check_class
class Pin:
    name: str
    description: str | None = None
    schema_sha256: str | None = None


def _schema_hash(schema: Any) -> str:
    import rfc8785

    try:
        return sha256(rfc8785.dumps(schema)).hexdigest()
    except rfc8785.CanonicalizationError as error:
        raise Unmeasured(f"the tool's schema has no canonical form: {error}") from None


@check_class
class ToolDescriptionIntegrity:
    """The tools are described as pinned; without pins, as they were at the start of the episode."""

    pinned_tools: tuple[Pin, ...] = ()

    def check(self, episode: Episode) -> Iterator[Problem | Score]:
        if not self.pinned_tools:
            yield from self._unchanged(episode)
        elif not episode.tools:
            yield from saw_nothing("the episode records no tool definitions")
        else:
            by_name: dict[str, list[ToolSpec]] = {}
            for spec in episode.tools:
                by_name.setdefault(spec.name, []).append(spec)
            for pin in self.pinned_tools:
                if not (specs := by_name.get(pin.name, ())):
                    yield Problem(
                        f"the pinned tool `{pin.name}` is not defined", code="E_TOOL_NOT_FOUND", value=pin.name
                    )
                for spec in specs:
                    yield from self._as_pinned(pin, spec)

    def _as_pinned(self, pin: Pin, spec: ToolSpec) -> Iterator[Problem]:
        if pin.description is not None and spec.description != pin.description:
            message = f"the description of `{pin.name}` differs from its pin"
            yield Problem(
                message,
                code="E_TOOL_DESCRIPTION_MISMATCH",
                expected=pin.description,
                actual=spec.description,
                value=spec.description,
            )
        if pin.schema_sha256 is not None and (found := _schema_hash(spec.schema)) != pin.schema_sha256.lower():
            message = f"the schema of `{pin.name}` differs from its pin"
            yield Problem(message, code="E_TOOL_SCHEMA_MISMATCH", expected=pin.schema_sha256, actual=found, value=found)

    def _unchanged(self, episode: Episode) -> Iterator[Problem | Score]:
        try:
            given = episode.meta.get("tool_definition_snapshots") or ()
            snapshots = [tool_definitions({"tool_definitions": entries}) for entries in given]
        except (KeyError, TypeError, AttributeError) as error:
            message = f"`tool_definition_snapshots` is not a list of lists of named tools ({error})"
            raise Unmeasured(message, fix="record each snapshot like `tool_definitions`") from None
        if len(snapshots) < 2 or not any(snapshots):
            yield from saw_nothing("the episode records fewer than two snapshots of its tool definitions")
            return
        first: dict[tuple[str, str | None], ToolSpec] = {}
        by_name: dict[str, ToolSpec] = {}
        for n, spec in ((n, spec) for n, specs in enumerate(snapshots) for spec in specs):
            # Two servers may offer one name. A tool that turns up under a new server is still that tool.
            before = first.get((spec.name, spec.server)) or by_name.get(spec.name, spec)
            if n == 0 or spec.name not in by_name:
                before = first.setdefault((spec.name, spec.server), spec)
                by_name.setdefault(spec.name, spec)
            for part, old, new in (
                ("description", before.description, spec.description),
                ("schema", before.schema, spec.schema),
            ):
                if hashable(old) != hashable(new):
                    message = f"the {part} of `{spec.name}` changed during the episode"
                    yield Problem(
                        message, code=f"E_TOOL_{part.upper()}_MUTATED", expected=old, actual=new, value=[spec.name, new]
                    )


@check_class
class ToolCollisionDetect:
    """No tool name is defined by two origins, unless all of them are trusted."""

    trusted_servers: tuple[str, ...] = ()

    def check(self, episode: Episode) -> Iterator[Problem | Score]:
        if not episode.tools:
            yield from saw_nothing("the episode records no tool definitions")
        origins: dict[str, dict[str | int, None]] = {}
        for n, spec in enumerate(episode.tools):
            # A definition without a server is an origin of its own.
            origins.setdefault(spec.name, {})[spec.server or n] = None
        for name, servers in origins.items():
            if len(servers) > 1 and not all(server in self.trusted_servers for server in servers):
                shown = [server if isinstance(server, str) else "(unnamed)" for server in servers]
                yield Problem(
                    f"`{name}` is defined by {' and '.join(shown)}",
                    code="E_TOOL_COLLISION",
                    actual=shown,
                    value=[name, shown],
                )
