"""A condition on a whole episode."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from attrs import field

from assay_core.checks.protocol import check_class
from assay_core.model.episode import Episode, ToolCall
from assay_core.model.errors import Unmeasured
from assay_core.model.finding import Problem
from assay_core.parsing.cel import Kind, Language, as_cel
from assay_core.parsing.scalars import Text
from assay_core.policy.condition import Condition, Evaluation, in_words
from assay_core.policy.results import data_of
from assay_core.policy.scene import agent_of, as_data, meta_of, tool_of
from assay_core.policy.spelling import misspellings_in_check

_VARIABLES: Mapping[str, Kind] = {
    "prompt": "text",
    "response": "text",
    "calls": "list",
    "messages": "list",
    "meta": "map",
}


class _EpisodeScene(NamedTuple):
    episode: Episode

    def variable(self, name: str, condition: Condition) -> Any:
        episode = self.episode
        match name:
            case "response":
                return as_cel(episode.require_response(), "the response")
            case "calls":
                episode.require_all_calls()
                return [_call_as_data(call, condition) for call in episode.calls]
            case "messages":
                return as_data(episode.messages)
            case "meta":
                return meta_of(episode)
        if episode.prompt is None:
            raise Unmeasured("the episode has no prompt", fix="record what the user asked")
        return as_cel(episode.prompt, "the prompt")

    def fact(self, name: str, *key: Any) -> None:
        """Facts belong to policies."""


def _call_as_data(call: ToolCall, condition: Condition) -> dict[str, Any]:
    """What the trace does not hold of a call is left out, so that reading it fails."""
    data: dict[str, Any] = {"tool": tool_of(call, condition), "agent": agent_of(call, condition), "server": call.server}
    if call.is_error is not None:
        data["is_error"] = call.is_error
    if call.args is not None and "args" in condition.text:
        data["args"] = as_cel(call.args, f"an argument of `{call.tool}`")
    if call.result is not None and "result" in condition.text:
        data["result"] = as_cel(data_of(call.result), f"the result of `{call.tool}`")
    return data


@check_class
class Assert:
    """The expression `that` is true of the episode."""

    that: Text
    condition: Condition = field(init=False)

    def __attrs_post_init__(self) -> None:
        object.__setattr__(self, "condition", Condition(self.that, Language(_VARIABLES), "that"))
        self.condition.require_variable()

    def check(self, episode: Episode) -> Iterator[Problem]:
        evaluation = Evaluation(self.condition, _EpisodeScene(episode))
        if self.condition.compared_tools:
            yield from misspellings_in_check(self.condition.compared_tools, episode)
        if evaluation.holds:
            return
        readings = evaluation.readings()
        message = f"`{self.condition.text}` is false{in_words(readings, ': ')}"
        if "calls" in self.condition.expression.variables:
            readings["calls"] = [call.tool for call in episode.calls]
        fix = "make the agent meet the condition"
        yield Problem(message, code="E_CONDITION", expected=self.condition.text, actual=readings, fix=fix)
