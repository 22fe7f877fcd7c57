"""The OpenAI Agents SDK: a `RunResult`, the `run_data` of an error, or a saved `RunState`."""

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.traces.chat.envelope import NO_HISTORY
from assay_core.traces.fields import first_of
from assay_core.traces.frameworks.run import Run
from assay_core.traces.frameworks.shapes import Entries, Record

_TAKEN = ("input", "final_output", "interruptions", "usage", "previous_response_id")


def read(fields: Record, items: Entries, location: Location) -> Episode:
    run = Run()
    given = first_of(fields, "input", "original_input")
    if type(given) is str:
        run.user(given)
    elif given:
        run.add_all(given, location.child("input" if "input" in fields else "original_input"))
    # With `nest_handoff_history`, a retelling takes the place of the run's input.
    if any(said.role == "assistant" and "<CONVERSATION HISTORY>" in said.text for said in run.messages):
        run.warn("a handoff replaced the earlier messages by a summary", location)
    if fields.get("previous_response_id"):
        run.warn(NO_HISTORY, location)
    for item, place in items:
        _item(run, item, place)
    run.total(fields.get("usage"))
    run.conclude(fields.get("final_output"))
    # Bare items say nothing of the end, but a result does.
    run.cut_short = given is not None and fields.get("final_output") is None
    if fields.get("interruptions") or (fields.get("current_step") or {}).get("type") == "next_step_interruption":
        run.pause()
    # The rest of a saved state repeats the items, or is the application's own context.
    if "original_input" in fields:
        return run.close({}, location)
    return run.close(fields, location, *_TAKEN)


def _item(run: Run, item: Record, place: Location) -> None:
    # The call that it asks about is an item too.
    if item.get("type") == "tool_approval_item":
        return
    before = len(run.calls)
    with run.acting((item.get("agent") or {}).get("name")):
        run.add(item["raw_item"], place.child("raw_item"))
    if item.get("type") == "filtered_item":
        run.end_reply()
    origin = item.get("tool_origin") or {}
    for step, call in enumerate(run.calls[before:], before):
        call.server = call.server or origin.get("mcp_server_name")
        if origin.get("type") == "agent_as_tool":
            run.delegated(call.tool, place, step=step)
