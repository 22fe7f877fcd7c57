"""Google's Agent Development Kit: a session, or a run's events. Each event holds a Gemini message."""

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.traces.answers import ADK_ANSWER_TOOL
from assay_core.traces.chat.gemini import field, hosted_parts
from assay_core.traces.frameworks.run import Run
from assay_core.traces.frameworks.shapes import Entries, Record

# The kit's requests to the application, and the tool that takes a structured answer.
_NOT_TOOLS = ("adk_request_confirmation", "adk_request_credential", "adk_request_input", ADK_ANSWER_TOOL)


def read(fields: Record, events: Entries, location: Location) -> Episode:
    run = Run()
    for event, place in events:
        if "author" not in event:
            run.unread("an event", event.get("type"), place)
        elif event.get("partial"):
            # The whole event follows its pieces.
            run.cut_short = True
        else:
            with run.acting(None if event["author"] == "user" else event["author"]):
                _event(run, event, place)
    run.cut_short = run.cut_short or run.is_waiting()
    # A tool that raises ends the run, unless a callback answers for it with an `error`.
    for call in run.answered():
        call.is_error = bool(call.is_error)
    run.drop(lambda call: call.tool in _NOT_TOOLS)
    return run.close(fields, location)


def _event(run: Run, event: Record, place: Location) -> None:
    content = event.get("content") or {}
    parts = content.get("parts") or []
    has_results = any(field(part, "functionResponse") for part in parts)
    if not hosted_parts(content):
        run.add_hosted(event, place)
    if parts:
        role = "user" if event["author"] == "user" or has_results else "assistant"
        run.message(role, {"parts": list(map(_with_result, parts))}, place.child("content"))
    else:
        run.conclude(event.get("output"))
    for key, speak in ("inputTranscription", run.user), ("outputTranscription", run.say):
        if text := (field(event, key) or {}).get("text"):
            speak(text)
    run.use(field(event, "usageMetadata"))
    run.model = field(event, "modelVersion") or run.model
    reason = field(event, "finishReason")
    # An error's code may be any text, and the next reply makes up for it.
    error = field(event, "errorCode")
    if parts or reason or error:
        run.replied("error" if error else reason)
        run.cut_short = bool(event.get("interrupted")) or (has_results and not _ends_turn(event))


def _with_result(part: Record) -> Record:
    """A tool that returned nothing has a known result."""
    answer = field(part, "functionResponse")
    if answer and answer.get("response") in (None, {"result": None}):
        return {"functionResponse": answer | {"response": {"result": ""}}}
    return part


def _ends_turn(event: Record) -> bool:
    actions = event.get("actions") or event.get("options") or {}
    return bool(field(actions, "skipSummarization") or actions.get("escalate"))
