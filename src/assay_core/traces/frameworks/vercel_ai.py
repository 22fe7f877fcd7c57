"""Vercel's AI SDK: the result of `generateText`, its `steps`, or UI messages."""

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.parsing.json import parse_if_json
from assay_core.traces.chat.envelope import read_record
from assay_core.traces.fields import first_of
from assay_core.traces.frameworks.formats import Entries, Record, placed
from assay_core.traces.frameworks.run import Run, words_in

_PASSIVE = ("file", "reasoning-file", "source", "source-url", "source-document", "tool-approval-response")
_SETTLED = ("output-available", "output-error", "output-denied")
_UNFINISHED = ("streaming", "input-streaming", "approval-requested", "approval-responded")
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
        elif entry.get("role") == "assistant" and "parts" in entry:
            _reply(run, placed(entry["parts"], place.child("parts")))
        elif entry.get("role") in ("user", "system") and "parts" in entry:
            run.add({"role": entry["role"], "content": words_in(entry["parts"])}, place)
        else:
            run.add(entry, place)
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
    _reply(run, placed(step["content"], place.child("content")))
    usage = step.get("usage") or {}
    run.count(usage.get("inputTokens"), usage.get("outputTokens"))
    run.model = (step.get("response") or {}).get("modelId") or run.model
    run.stopped(step["finishReason"])


def _reply(run: Run, parts: Entries) -> None:
    run.end_reply()
    run.cut_short = False
    results: list[Record] = []
    follows_text = False
    for part, place in parts:
        kind = str(part.get("type"))
        if kind == "step-start":
            _settle(run, results)
        elif kind == "text":
            run.say(part["text"], goes_on=follows_text)
        elif kind == "reasoning":
            run.think(part.get("text") or "")
        elif kind == "tool-call" and "state" not in part:
            run.call(part["toolName"], part.get("input"), part["toolCallId"], place)
        elif kind in ("tool-result", "tool-error") and "state" not in part:
            results.append(part)
        elif kind == "tool-approval-request":
            run.cut_short = run.cut_short or not part.get("isAutomatic")
        elif "toolCallId" in part and kind.startswith(("tool-", "dynamic-tool")):
            tool = part["toolName"] if kind == "dynamic-tool" else kind.removeprefix("tool-")
            run.call(tool, first_of(part, "input", "rawInput"), part["toolCallId"], place)
            if part.get("state") in _SETTLED:
                results.append(part)
        elif kind not in _PASSIVE and not kind.startswith("data-"):
            run.unread("a part", kind, place)
        run.cut_short = run.cut_short or part.get("state") in _UNFINISHED
        follows_text = kind == "text" or (follows_text and kind in _PASSIVE)
    _settle(run, results)


def _settle(run: Run, results: list[Record]) -> None:
    """A result is written beside its call, but the model sees it only in the next step."""
    for part in results:
        failed = part["type"] == "tool-error" or part.get("state") in ("output-error", "output-denied")
        run.returned(part["toolCallId"], first_of(part, "output", "errorText", "error"), failed)
    results.clear()
    run.end_reply()
