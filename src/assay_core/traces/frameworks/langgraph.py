"""LangGraph: a state, or a snapshot of one, that has a structured response or is paused."""

from typing import Any

from assay_core.model.episode import Episode, ToolCall
from assay_core.model.location import Location
from assay_core.traces.fields import identifier
from assay_core.traces.frameworks.formats import Entries, Record
from assay_core.traces.frameworks.run import Run

_OUTPUT_ACCEPTED = "Returning structured response:"
_TAKEN = ("messages", "__interrupt__", "values", "next", "tasks", "interrupts")


def read(fields: Record, _entries: Entries, location: Location) -> Episode:
    run = Run()
    state = fields
    place = location
    if "messages" not in fields:
        state = fields["values"]
        place = location.child("values")
    run.add_all(state["messages"], place.child("messages"))
    run.cut_short = bool(state.get("__interrupt__"))
    if state is not fields and (fields["next"] or fields.get("interrupts")):
        run.cut_short = True
    output = state.get("structured_response")
    if not run.cut_short:
        run.conclude(output)
    run.drop(lambda call: _hands_in(call, output))
    episode = run.close(_without_writes(fields) | state, location, *_TAKEN)
    thread = (fields.get("config") or {}).get("configurable") or fields.get("checkpoint") or fields.get("metadata")
    if not episode.id and type(thread) is dict:
        episode.id = identifier(thread, "thread_id") or ""
    return episode


def _hands_in(call: ToolCall, output: Any) -> bool:
    """Whether the call is to the tool that LangChain makes of the answer's schema."""
    if type(output) is not dict or type(call.args) is not dict or type(call.result) is not str:
        return False
    return call.result.startswith(_OUTPUT_ACCEPTED) and call.args.keys() <= output.keys()


def _without_writes(fields: Record) -> Record:
    """A checkpoint's `metadata.writes` repeats the last messages."""
    if type(about := fields.get("metadata")) is not dict:
        return fields
    return fields | {"metadata": {key: value for key, value in about.items() if key != "writes"}}
