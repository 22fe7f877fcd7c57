"""The Agent Trajectory Interchange Format, which Harbor and Terminal-Bench write."""

from collections.abc import Iterator
from typing import Any

from assay_core.model.episode import Episode, ToolCall
from assay_core.model.location import Location
from assay_core.traces.agents.result_blocks import flag_unknown_blocks
from assay_core.traces.builder import SUB_AGENT, EpisodeBuilder
from assay_core.traces.chat.content import read_blocks
from assay_core.traces.endings import STOP_KEYS, has_died, has_error, is_known_end, is_normal_end
from assay_core.traces.fields import elapsed, first_of, identifier, meta_of, optional, required
from assay_core.traces.results import either, error_flag, unwrap
from assay_core.traces.shapes import unread_calls

_SOURCES = ("system", "user", "agent")
_BLOCKS = ("text", "image", "audio")
# Converters keep the agent's own copy of a step in `extra`.
_READ_KEYS = ("message", "tool_calls", "observation", "extra")


class AtifFormat:
    def recognises(self, record: Any) -> bool:
        return type(record) is dict and str(record.get("schema_version")).startswith("ATIF-v")

    def read(self, record: dict[str, Any], location: Location) -> Iterator[Episode]:
        conversation = EpisodeBuilder()
        steps = required(record, "steps", list)
        agent = record.get("agent") or {}
        totals = record.get("final_metrics") or {}
        conversation.model = agent.get("model_name")
        conversation.offer(agent.get("tool_definitions"))
        _read_steps(conversation, record, location)
        if type(totals.get("total_prompt_tokens")) is int:
            conversation.input_tokens = totals["total_prompt_tokens"]
        if type(totals.get("total_completion_tokens")) is int:
            conversation.output_tokens = totals["total_completion_tokens"]
        if has_died(record) or has_error(record.get("extra") or {}) or _broke_off(steps):
            conversation.complete = False
        if rest := record.get("continued_trajectory_ref"):
            conversation.complete = False
            conversation.warn(f"the trajectory continues in {rest}, which is not part of this episode", location)
        meta = meta_of(record, "steps", "subagent_trajectories")
        episode = conversation.episode(identifier(record, "session_id", "trajectory_id"), meta, location)
        episode.steps = len(steps)
        episode.duration = elapsed(step.get("timestamp") for step in steps)
        yield episode


def _read_steps(conversation: EpisodeBuilder, trajectory: dict[str, Any], place: Location) -> None:
    children = dict(enumerate(trajectory.get("subagent_trajectories") or ()))
    positions = {child.get("trajectory_id"): index for index, child in children.items()}

    def read_child(index: int) -> None:
        if index in children:
            child = children.pop(index)
            parent = conversation.agent
            conversation.agent = identifier(child.get("agent") or {}, "name") or SUB_AGENT
            _read_steps(conversation, child, place.child("subagent_trajectories", index))
            conversation.agent = parent

    for index, step in enumerate(trajectory["steps"]):
        _read_step(conversation, step, place.child("steps", index))
        for reference in (ref for result in _results_of(step) for ref in result.get("subagent_trajectory_ref") or ()):
            if (name := reference.get("trajectory_id")) is not None and name in positions:
                read_child(positions[name])
            else:
                where = identifier(reference, "trajectory_path", "session_id") or "another file"
                why = f"a sub-agent's calls are in {where}, which is not part of this episode"
                conversation.warn(why, place.child("steps", index))
    for index in list(children):
        read_child(index)


def _read_step(conversation: EpisodeBuilder, step: dict[str, Any], place: Location) -> None:
    source = required(step, "source", str)
    if source not in _SOURCES:
        conversation.warn(f"a step from the unknown source `{source}` was not read", place)
    for warning in unread_calls({key: value for key, value in step.items() if key not in _READ_KEYS}):
        conversation.warn(warning, place)
    _read_message(conversation, step, place)
    answer = conversation.response
    listed = place.child("tool_calls")
    calls = [
        conversation.call(call["function_name"], call.get("arguments"), call.get("tool_call_id"), listed, item)
        for item, call in enumerate(optional(step, "tool_calls", list) or ())
    ]
    _read_results(conversation, step, calls, place)
    if source == "agent" or step.get("metrics"):
        conversation.use(step.get("metrics"))
    # A step's message is the answer even beside a call: agents end by calling a tool that says so.
    conversation.response = answer


def _read_message(conversation: EpisodeBuilder, step: dict[str, Any], place: Location) -> None:
    text = step.get("message")
    if type(text) is list:
        text = read_blocks(conversation, text, place.child("message"))
    elif text is not None and type(text) is not str:
        raise TypeError("a step's `message` must be text or a list of blocks")
    conversation.end_reply()
    if step["source"] == "agent":
        conversation.think(optional(step, "reasoning_content", str) or "")
        if conversation.agent is None:
            conversation.response = None
            conversation.model = conversation.model or step.get("model_name")
        conversation.say(text or "")
    elif step["source"] == "user" and text is not None:
        conversation.user(text)
    elif text:
        conversation.system(text)


def _read_results(conversation: EpisodeBuilder, step: dict[str, Any], calls: list[ToolCall], place: Location) -> None:
    for result in _results_of(step):
        content = result.get("content")
        if content is None and result.get("subagent_trajectory_ref"):
            continue
        if type(content) is list:
            flag_unknown_blocks(conversation, content, place, known=_BLOCKS)
        outcome = unwrap(content, either(error_flag(result), error_flag(result.get("extra") or {})))
        if result.get("source_call_id") is not None:
            conversation.result(result["source_call_id"], *outcome)
        elif len(calls) == 1 and calls[0].result is None:
            conversation.result(calls[0].id, *outcome)
        elif not calls and step["source"] == "agent":
            conversation.warn("a step has results but no calls: no rule sees commands in the message text", place)


def _results_of(step: dict[str, Any]) -> list[dict[str, Any]]:
    return (step.get("observation") or {}).get("results") or []


def _broke_off(steps: list[dict[str, Any]]) -> bool:
    """ATIF has no field for a stop reason, so converters put it in a step's `extra`."""
    reasons = [first_of((step.get("extra") or {}) | step, *STOP_KEYS) for step in steps if step["source"] == "agent"]
    if reasons and reasons[-1] and not is_normal_end(reasons[-1]):
        return True
    return not all(map(is_known_end, filter(None, reasons)))
