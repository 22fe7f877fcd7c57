"""Checks on each call that need nothing but the trace."""

from collections.abc import Iterator

from assay_core.checks.protocol import check_class, saw_nothing
from assay_core.model.episode import Episode, ToolCall, ToolSpec
from assay_core.model.errors import Invalid, Unmeasured
from assay_core.model.finding import Problem, Score
from assay_core.parsing.schema import Schema, list_errors, summarise


@check_class
class NoToolErrors:
    """Every call is recorded as having succeeded."""

    def check(self, episode: Episode) -> Iterator[Problem | Score]:
        if not episode.calls:
            yield from saw_nothing("the episode has no tool call to check")
        for step, call in enumerate(episode.calls):
            if call.is_error:
                yield Problem(
                    f"call {step} (`{call.tool}`) ended in an error",
                    code="E_TRACE_ASSERT_FAIL",
                    fix="fix the tool, or the arguments that the agent gives it",
                    step=step,
                    expected="no error",
                    actual=call.result,
                    value=call.result,
                )
        if unknown := [step for step, call in enumerate(episode.calls) if call.is_error is None]:
            more = f" and {len(unknown) - 1} more" if len(unknown) > 1 else ""
            message = f"the trace does not say whether `{episode.calls[unknown[0]].tool}`{more} succeeded"
            yield Unmeasured(message, fix="record `is_error` with each call").problem(unknown[0])


def _schema_of(spec: ToolSpec) -> Schema:
    if spec.schema is None:
        raise Unmeasured(f"the definition of `{spec.name}` has no schema", fix="record each tool's schema")
    try:
        return Schema(spec.schema, authored=False)
    except Invalid as error:
        raise Unmeasured(f"the schema of `{spec.name}`: {error}", fix="correct the tool's schema") from None


def _breaches(step: int, call: ToolCall, schemas: list[Schema]) -> Iterator[Problem]:
    verdicts = [schema.errors(call.require_args()) for schema in schemas]
    if all(verdicts):
        message = f"the arguments of `{call.tool}` break its schema: {list_errors(verdicts[0])}"
        yield Problem(message, step=step, code="E_ARG_SCHEMA", **summarise(verdicts[0]))
    elif any(verdicts):
        raise Unmeasured(
            f"`{call.tool}` has several definitions, and only some allow these arguments",
            fix="give each tool a name of its own",
        )


@check_class
class ArgsMatchToolSchemas:
    """Every call is of a tool that the model was offered, with arguments that satisfy that tool's schema."""

    def check(self, episode: Episode) -> Iterator[Problem | Score]:
        if episode.calls and not episode.tools:
            raise Unmeasured(
                "the episode records no tool definitions", fix="record the tools that the model was offered"
            )
        specs: dict[str, list[ToolSpec]] = {}
        for spec in episode.tools:
            specs.setdefault(spec.name, []).append(spec)
        schemas: dict[str, list[Schema]] = {}
        for step, call in enumerate(episode.calls):
            if call.tool not in specs:
                message = f"`{call.tool}` is not among the tools that the model was offered"
                yield Problem(message, step=step, code="E_TOOL_NOT_ALLOWED", actual=call.tool)
                continue
            try:
                if call.tool not in schemas:
                    schemas[call.tool] = [_schema_of(spec) for spec in specs[call.tool]]
                yield from _breaches(step, call, schemas[call.tool])
            except Unmeasured as error:
                yield error.problem(step)
        if all(call.tool in schemas for call in episode.calls) and not any(
            schema.constrains for known in schemas.values() for schema in known
        ):
            yield from saw_nothing("no call is of a tool whose schema limits its arguments")
