"""smolagents: a `RunResult`, or the steps in an agent's memory."""

from typing import Any

from assay_core.model.episode import Episode, ToolCall
from assay_core.model.location import Location
from assay_core.traces.frameworks.run import Run, stop_reason_in, words_in
from assay_core.traces.frameworks.shapes import Entries, Record, placed

# It stays among the calls, as in the spans: it is a tool that runs, and one's own may take its place.
_ANSWER_TOOL = "final_answer"
# How smolagents reports the answer of a managed agent, and its failure.
_MANAGED = ("final answer from your managed agent '{}'", "request to team member '{}'")


def read(fields: Record, steps: Entries, location: Location) -> Episode:
    run = Run()
    for step, place in steps:
        if "task" in step:
            run.user(step["task"])
        elif "step_number" in step:
            _action(run, step, place)
        elif "plan" in step:
            run.think(step["plan"])
        elif "system_prompt" in step:
            run.system(step["system_prompt"])
        elif step.keys() == {"output"}:
            run.conclude(step["output"])
        else:
            run.warn("a step of an unknown shape was not read", place)
        run.use(step.get("token_usage"))
    run.conclude(fields.get("output"))
    if "state" in fields:
        run.cut_short = fields["state"] != "success"
    return run.close(fields, location, "output", "token_usage")


def _action(run: Run, step: Record, place: Location) -> None:
    run.end_reply()
    reply = step.get("model_output_message") or {}
    run.cut_short = not step.get("is_final_answer")
    if step.get("code_action"):
        run.warn("the agent's code calls its tools, which no step records: check the run's spans instead", place)
    else:
        run.say(words_in(step.get("model_output")))
    # A step that failed has no `tool_calls` of its own.
    listed = placed(reply.get("tool_calls"), place.child("model_output_message", "tool_calls"))
    calls = []
    for entry, at in listed or placed(step.get("tool_calls"), place.child("tool_calls")):
        named = entry.get("function") or entry
        calls.append(run.call(named["name"], named.get("arguments") or {}, entry.get("id"), at))
    run.replied(stop_reason_in(reply.get("raw")))
    outcome = step.get("observations") or ""
    if error := step.get("error"):
        outcome = error["message"] if type(error) is dict else error
        _fail(calls, outcome)
    else:
        _observe(calls, outcome)
    for number, call in enumerate(calls, len(run.calls) - len(calls)):
        if any(words.format(call.tool) in outcome for words in _MANAGED):
            run.delegated(call.tool, place, step=number)
    if step.get("is_final_answer"):
        run.conclude(_answer(step, calls))


def _fail(calls: list[ToolCall], message: str) -> None:
    """One error stands for the whole step, and the results of its other calls are lost."""
    named = [call for call in calls if f"'{call.tool}' with arguments {call.args}" in message]
    for call in named or calls:
        call.result = message
        call.is_error = True


def _observe(calls: list[ToolCall], observations: str) -> None:
    """A step's results are joined by line breaks, in the order of the calls' ids."""
    for call in calls:
        call.is_error = False
    results = [observations] if len(calls) == 1 else observations.split("\n")
    if len(results) == len(calls):
        for call, result in zip(sorted(calls, key=lambda call: call.id or ""), results, strict=True):
            call.result = result


def _answer(step: Record, calls: list[ToolCall]) -> Any:
    for call in calls:
        if call.tool == _ANSWER_TOOL:
            return call.args.get("answer", call.args) if type(call.args) is dict else call.args or call.raw_args
    return step.get("action_output")
