"""Google's Agent Development Kit: a session, or a run's events. Keys are in snake case or camel case."""

import re
from typing import Any

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.traces.frameworks.formats import Entries, Record, placed
from assay_core.traces.frameworks.run import Run

# The kit's requests to the application, and the tool that takes a structured answer.
_NOT_TOOLS = ("adk_request_confirmation", "adk_request_credential", "adk_request_input", "set_model_response")
_MEDIA = frozenset({"inline_data", "file_data", "audio_transcription"})
_ABOUT_A_PART = frozenset({"thought", "thought_signature", "media_resolution", "media_processing"})


def read(fields: Record, events: Entries, location: Location) -> Episode:
    run = Run()
    for given, place in events:
        event = _spelt(given)
        if "author" not in event:
            run.unread("an event", event.get("type"), place)
        elif event.get("partial"):
            # The whole event follows its pieces.
            run.cut_short = True
        else:
            with run.acting(None if event["author"] == "user" else event["author"]):
                _event(run, event, place)
    run.cut_short = run.cut_short or run.is_waiting()
    run.drop(lambda call: call.tool in _NOT_TOOLS)
    return run.close(fields, location)


def _spelt(record: Record | None) -> Record:
    """The fields that are set, in snake case."""
    fields = (record or {}).items()
    return {re.sub("(?=[A-Z])", "_", key).lower(): value for key, value in fields if value is not None}


def _event(run: Run, event: Record, place: Location) -> None:
    run.end_reply()
    content = event.get("content") or {}
    parts = [(_spelt(part), at) for part, at in placed(content.get("parts"), place.child("content", "parts"))]
    for query in _spelt(event.get("grounding_metadata")).get("web_search_queries", ()):
        run.call("google_search", {"query": query}, None, place)
        run.settle(_spelt(event["grounding_metadata"]).get("grounding_chunks", ""), False)
    texts = [part["text"] for part, _ in parts if "text" in part and not part.get("thought")]
    if event["author"] == "user" and texts:
        run.user("".join(texts))
    else:
        run.say("".join(texts))
    for part, at in parts:
        _part(run, part, at)
    for key, speak in ("input_transcription", run.user), ("output_transcription", run.say):
        if text := event.get(key, {}).get("text"):
            speak(text)
    if not parts:
        run.conclude(event.get("output"))
    usage = _spelt(event.get("usage_metadata"))
    run.count(usage.get("prompt_token_count"), usage.get("candidates_token_count"))
    run.model = event.get("model_version") or run.model
    if parts or "finish_reason" in event or "error_code" in event:
        run.stopped(event.get("error_code") or event.get("finish_reason"))
        run.cut_short = bool(event.get("interrupted")) or _awaits_model(event, parts)


def _awaits_model(event: Record, parts: Entries) -> bool:
    actions = _spelt(event.get("actions") or event.get("options"))
    if actions.get("skip_summarization") or actions.get("escalate"):
        return False
    return any("function_response" in part for part, _ in parts)


def _part(run: Run, part: Record, place: Location) -> None:
    if call := part.get("function_call"):
        run.call(call.get("name"), call.get("args") or {}, call.get("id"), place)
    elif reply := part.get("function_response"):
        run.returned(reply.get("id"), *_outcome(reply.get("response")))
    elif code := part.get("executable_code"):
        run.call("code_execution", {"language": code.get("language"), "code": code.get("code")}, "code", place)
    elif ran := part.get("code_execution_result"):
        run.returned("code", ran.get("output"), ran.get("outcome") != "OUTCOME_OK")
    elif "text" in part:
        if part.get("thought"):
            run.think(part["text"])
    elif _MEDIA.isdisjoint(part):
        for key in sorted(part.keys() - _ABOUT_A_PART):
            if not key.endswith("_metadata"):
                run.unread("a part", key, place)


def _outcome(response: Any) -> tuple[Any, bool | None]:
    """The kit wraps what is not a dict as `result`, and reports a failure as `error`."""
    if type(response) is not dict:
        return response, None
    if response.keys() == {"result"}:
        return response["result"], False
    return response, bool(response.get("error"))
