"""CrewAI: the output of a crew, a task or an agent. Each task keeps the messages of the agent that did it."""

from assay_core.model.episode import Episode, ToolCall
from assay_core.model.location import Location
from assay_core.parsing.json import parse_if_json
from assay_core.traces.fields import first_of
from assay_core.traces.frameworks.run import SUMMARISED, Run, words_in
from assay_core.traces.frameworks.shapes import Entries, Record, placed

_DELEGATING = ("delegate_work_to_coworker", "ask_question_to_coworker")
# CrewAI's own words to the model.
_FAILED = ("Error executing tool", "Error: Failed to parse tool arguments")
_SUMMARIES = ("<summary>", "This is a summary of our conversation so far")
_TAKEN = ("raw", "pydantic", "json_dict", "messages", "tool_failures", "token_usage", "usage_metrics")


def read(fields: Record, tasks: Entries, location: Location) -> Episode:
    run = Run()
    for task, place in tasks or [(fields, location)]:
        with run.acting(first_of(task, "agent", "agent_role")):
            _task(run, task, place)
    # A saved output has `{}` for its `pydantic`.
    run.conclude(fields.get("json_dict") or fields.get("pydantic") or fields["raw"])
    run.total(first_of(fields, "token_usage", "usage_metrics"))
    return run.close(fields, location, *_TAKEN)


def _task(run: Run, task: Record, place: Location) -> None:
    before = len(run.calls)
    if not task.get("messages"):
        run.warn("a task's output holds no messages", place)
    description = task.get("description")
    if description is not None:
        run.user(description)
    for message, at in placed(task.get("messages"), place.child("messages")):
        text = words_in(message.get("content"))
        if text.startswith(_SUMMARIES):
            run.warn(SUMMARISED, at)
        # In a task, it is CrewAI that speaks as the user.
        if message["role"] == "user" and description is not None:
            run.system(text)
        else:
            run.add(message, at)
    results = [call.result for call in run.calls[before:]]
    # An answer is the model's last message or a tool's result, unless `max_iter` forced it.
    if results and run.lacks_answer() and task.get("raw") not in results:
        run.cut_short = True
    failures = task.get("tool_failures") or []
    for step, call in enumerate(run.calls[before:], before):
        if _has_failed(call, failures):
            call.is_error = True
        elif call.result is not None and "tool_failures" in task:
            call.is_error = bool(call.is_error)
        if call.tool in _DELEGATING:
            run.delegated(call.tool, place, step=step)
    seen = {call.tool for call in run.calls[before:]}
    if any(failure["tool_name"] not in seen for failure in failures):
        run.warn("a tool failed that the task's messages do not show", place)


def _has_failed(call: ToolCall, failures: list[Record]) -> bool:
    """Failures name no call, and one with the same arguments may have worked when it was tried again."""
    result = str(call.result)
    if result.startswith(_FAILED):
        return True
    return any(
        failure["tool_name"] == call.tool
        and parse_if_json(failure.get("tool_args")) in (call.args, None)
        and failure["failure"]["message"] in result
        for failure in failures
    )
