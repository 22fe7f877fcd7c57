"""LlamaIndex: an agent's `AgentOutput`, the events that it streams, or the messages in its memory."""

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.traces.frameworks.run import Run, stop_reason_in, words_in
from assay_core.traces.frameworks.shapes import Entries, Record, placed

_PASSIVE = ("text", "image", "audio", "video", "document", "citable", "citation", "cache")


def read(fields: Record, entries: Entries, location: Location) -> Episode:
    run = Run()
    if "current_agent_name" in fields:
        _output(run, fields, location, is_last=True)
    for entry, place in entries:
        if "blocks" in entry:
            _message(run, entry, place)
        else:
            _event(run, entry, place)
    run.cut_short = run.cut_short or run.lacks_answer()
    return run.close(fields, location, "response", "structured_response", "tool_calls", "raw", "retry_messages")


def _message(run: Run, message: Record, place: Location) -> None:
    extra = message.get("additional_kwargs") or {}
    text = words_in(message["blocks"])
    if message["role"] in ("tool", "function"):
        run.returned(extra.get("tool_call_id"), text)
        return
    calls = []
    for block, at in placed(message["blocks"], place.child("blocks")):
        kind = block.get("block_type")
        if kind == "tool_call":
            calls.append((block, at))
        elif kind == "thinking":
            run.think(block.get("content") or "")
        elif kind not in _PASSIVE:
            run.unread("a block", kind, at)
    run.end_reply()
    # The provider's own copy of the calls is the only one in older versions.
    run.add(message | {"blocks": None, "content": text, "additional_kwargs": {} if calls else extra}, place)
    for block, at in calls:
        run.call(block["tool_name"], block.get("tool_kwargs"), block.get("tool_call_id"), at)


def _event(run: Run, event: Record, place: Location) -> None:
    if "tool_output" in event:
        _result(run, event)
        if event.get("return_direct") and event["tool_name"] != "handoff" and not event["tool_output"].get("is_error"):
            run.answer(words_in(event["tool_output"].get("blocks")))
    elif type(event.get("input")) is list:
        # Each later input repeats what the stream has shown.
        if not run.messages:
            for message, at in placed(event["input"], place.child("input")):
                _message(run, message, at)
    elif type(event.get("response")) is dict:
        with run.acting(event.get("current_agent_name")):
            _output(run, event, place, is_last=all("tool_output" in call for call in event["tool_calls"]))
    elif "exception" in event:
        run.cut_short = True
    elif "role" in event:
        run.add(event, place)
    elif "delta" not in event and "tool_id" not in event and not event.keys() <= {"result", "output"}:
        run.warn("an event of an unknown shape was not read", place)


def _output(run: Run, output: Record, place: Location, *, is_last: bool) -> None:
    """A model's reply. The last one of a run also lists every call that was made, with its result."""
    run.end_reply()
    listed = placed(output["tool_calls"], place.child("tool_calls"))
    text = words_in(output["response"]["blocks"])
    if not is_last:
        run.say(text)
    known = {call.id for call in run.calls} if is_last else set()
    for call, at in listed:
        if call["tool_id"] not in known:
            run.call(call["tool_name"], call["tool_kwargs"], call["tool_id"], at)
            if "tool_output" in call:
                _result(run, call)
            if is_last:
                run.end_reply()
    if is_last:
        run.answer(text)
    run.replied(stop_reason_in(output.get("raw")))
    run.conclude(output.get("structured_response"))


def _result(run: Run, call: Record) -> None:
    output = call["tool_output"]
    run.returned(call["tool_id"], words_in(output.get("blocks", output.get("content"))), output.get("is_error"))
