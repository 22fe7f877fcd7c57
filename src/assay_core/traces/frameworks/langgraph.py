"""LangGraph: a state, or a snapshot of one, that has a structured response."""

from typing import Any

from assay_core.model.episode import Episode, ToolCall
from assay_core.model.location import Location
from assay_core.traces.answers import LANGCHAIN_ACCEPTED
from assay_core.traces.chat.envelope import ID_KEYS, read_record
from assay_core.traces.fields import identifier
from assay_core.traces.frameworks.run import Run
from assay_core.traces.frameworks.shapes import Entries, Record


def read(fields: Record, _entries: Entries, location: Location) -> Episode:
    state = fields
    if "structured_response" not in fields:
        state = fields["values"] = dict(fields["values"])
    # It may have any shape, that of a call included.
    output = state.pop("structured_response")
    run = Run()
    meta = read_record(run, fields, location)
    # In a thread that stopped early, it is the answer to an earlier turn.
    if run.complete:
        run.conclude(output)
    run.drop(lambda call: _hands_in(call, output))
    name = identifier(fields, *ID_KEYS)
    if name is None and type(about := fields.get("metadata")) is dict:
        name = identifier(about, "thread_id")
    return run.episode(name, meta | {"structured_response": output}, location)


def _hands_in(call: ToolCall, output: Any) -> bool:
    """Whether the call is to the tool that LangChain makes of the answer's schema."""
    if type(output) is not dict or type(call.args) is not dict or type(call.result) is not str:
        return False
    return call.result.startswith(LANGCHAIN_ACCEPTED) and call.args.keys() <= output.keys()
