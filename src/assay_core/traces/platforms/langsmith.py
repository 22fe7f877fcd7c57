"""LangSmith: runs, one to a record or nested under `child_runs`."""

from collections.abc import Iterator
from typing import Any

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.traces.fields import identifier, instant
from assay_core.traces.platforms.formats import entries_of
from assay_core.traces.spans.collector import SpanCollector
from assay_core.traces.spans.span import Span
from assay_core.traces.spans.values import object_in


class Reader(SpanCollector):
    def read(self, record: dict[str, Any], location: Location) -> Iterator[Episode]:
        for run, place in entries_of(record, location, "runs"):
            self._add_run(run, place, None)
        return iter(())

    def _add_run(self, run: dict[str, Any], place: Location, parent: Span | None) -> None:
        extra = object_in(run.get("extra"))
        metadata = object_in(extra.get("metadata"))
        usage = object_in(metadata.get("usage_metadata"))
        attributes = {
            "langsmith.span.kind": run["run_type"],
            "input.value": _inputs(run),
            "output.value": _outputs(run),
            "llm.model_name": metadata.get("ls_model_name"),
            "llm.token_count.prompt": run.get("prompt_tokens") or usage.get("input_tokens"),
            "llm.token_count.completion": run.get("completion_tokens") or usage.get("output_tokens"),
            "gen_ai.tool.definitions": object_in(extra.get("invocation_params")).get("tools"),
            "gen_ai.conversation.id": identifier(metadata, "thread_id", "conversation_id", "session_id"),
            "tool_call.id": extra.get("tool_call_id"),
            "metadata": metadata,
        }
        is_pending = run.get("status") == "pending" or ("end_time" in run and run["end_time"] is None)
        span = Span(
            trace=parent.trace if parent else identifier(run, "trace_id", "id") or "",
            id=str(run["id"]),
            parent=parent.id if parent else identifier(run, "parent_run_id"),
            name=run["name"],
            start=instant(run.get("start_time")),
            end=instant(run.get("end_time")),
            attributes={key: value for key, value in attributes.items() if value is not None},
            events=[("exception", {"exception.message": run.get("error")})],
            failed=_failed(run, is_pending=is_pending),
            place=place,
        )
        self.add(span)
        for index, child in enumerate(run.get("child_runs") or ()):
            self._add_run(child, place.child("child_runs", index), span)


def _failed(run: dict[str, Any], *, is_pending: bool) -> bool | None:
    if run.get("error") or run.get("status") not in (None, "success", "pending"):
        return True
    if not is_pending:
        return False
    # A call that has not come back has no outcome. Any other part that has not ended cuts the run short.
    return None if run["run_type"] == "tool" else True


def _inputs(run: dict[str, Any]) -> Any:
    """LangChain gives a tool's arguments as text under `input`. With inputs hidden, they are empty."""
    inputs = run.get("inputs") or None
    if run["run_type"] == "tool" and type(inputs) is dict and inputs.keys() == {"input"}:
        return inputs["input"] if str(inputs["input"]).startswith("{") else inputs
    return inputs


def _outputs(run: dict[str, Any]) -> Any:
    """What a function returns goes under `output`, unless it is an object."""
    outputs = run.get("outputs") or None
    return outputs["output"] if type(outputs) is dict and outputs.keys() == {"output"} else outputs
