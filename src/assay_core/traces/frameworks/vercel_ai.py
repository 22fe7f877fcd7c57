"""Vercel's AI SDK: the result of `generateText`, its `steps`, or UI messages."""

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.parsing.json import parse_if_json
from assay_core.traces.chat.envelope import read_record
from assay_core.traces.fields import first_of
from assay_core.traces.frameworks.run import Run
from assay_core.traces.frameworks.shapes import Entries, Record

_RESULTS = ("tool-result", "tool-error")
_SETTLED = (None, "done", "input-available", "output-available", "output-error", "output-denied")
_AWAITING = ("approval-requested", "approval-responded")
_TAKEN = ("_output", "output", "totalUsage", "initialResponseMessages", "response", "request", "content", "toolCalls")


def read(fields: Record, entries: Entries, location: Location) -> Episode:
    run = Run()
    first, place = entries[0]
    if "finishReason" in first:
        _request(run, first.get("request") or {}, place.child("request"))
    if not run.calls:
        run.add_all(fields.get("initialResponseMessages") or [], location.child("initialResponseMessages"))
    for entry, place in entries:
        if "finishReason" in entry:
            _step(run, entry, place)
        else:
            run.add(entry, place)
    last, _ = entries[-1]
    if type(parts := first_of(last, "parts", "content")) is list:
        _end(run, parts)
    run.conclude(first_of(fields, "_output", "output") or None)
    return run.close(fields, location, *_TAKEN)


def _request(run: Run, request: Record, place: Location) -> None:
    """The first request is all that a result has of the prompt and the earlier turns."""
    body = parse_if_json(request.get("body"))
    if request.get("messages"):
        run.add_all(request["messages"], place.child("messages"))
    elif type(body) is dict:
        with run.rewritten(place.child("body")):
            read_record(run, body, place)


def _step(run: Run, step: Record, place: Location) -> None:
    # In a stream a result may come between two calls, but the model sees it only in the next step.
    results = [part for part in step["content"] if part.get("type") in _RESULTS]
    content = ["" if part.get("type") in _RESULTS else part for part in step["content"]]
    run.message("assistant", {"content": content, "usage": step.get("usage")}, place)
    for part in results:
        run.returned(part["toolCallId"], first_of(part, "output", "error"), part["type"] == "tool-error")
    run.model = (step.get("response") or {}).get("modelId") or run.model
    run.replied(step["finishReason"])


def _end(run: Run, parts: list[Record]) -> None:
    """Take in what the parts of the last step or message say about the run's end."""
    awaiting = {part["toolCallId"] for part in parts if part.get("state") in _AWAITING}
    for part in parts:
        if part.get("type") == "tool-approval-request" and not part.get("isAutomatic"):
            awaiting.add((part.get("toolCall") or part)["toolCallId"])
    run.cut_short = bool(awaiting) or any(part.get("state") not in _SETTLED for part in parts)
    # A call that waits for approval has not been made.
    run.drop(lambda call: call.id in awaiting and call.result is None)
