"""A condition on a whole episode."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from attrs import field

from assay_core.checks.protocol import check_class
from assay_core.model.episode import Episode, ToolCall
from assay_core.model.errors import Unmeasured
from assay_core.model.finding import Problem
from assay_core.parsing.cel import Expression, Kind, Language, as_cel
from assay_core.parsing.structure import Text
from assay_core.policy.condition import Condition, Evaluation, in_words
from assay_core.policy.results import data_of
from assay_core.policy.scene import as_data, meta_of

_VARIABLES: Mapping[str, Kind] = {
    "prompt": "text",
    "response": "text",
    "calls": "list",
    "messages": "list",
    "meta": "map",
}


class _EpisodeScene(NamedTuple):
    episode: Episode

    def variable(self, name: str, expression: Expression) -> Any:
        episode = self.episode
        match name:
            case "response":
                return episode.require_response()
            case "calls":
                episode.require_all_calls()
                return [_call_as_data(call, expression) for call in episode.calls]
            case "messages":
                return as_data(episode.messages)
            case "meta":
                return meta_of(episode)
        if episode.prompt is None:
            raise Unmeasured("the episode has no prompt", fix="record what the user asked")
        return as_cel(episode.prompt, "the prompt")

    def fact(self, name: str, *key: Any) -> None:
        """Facts belong to policies."""


def _call_as_data(call: ToolCall, expression: Expression) -> dict[str, Any]:
    """What the trace does not hold of a call is left out, so that reading it fails."""
    data = {"tool": call.tool, "agent": call.agent, "server": call.server}
    if call.is_error is not None:
        data["is_error"] = as_cel(call.is_error, "")
    if call.args is not None and "args" in expression.source:
        data["args"] = as_cel(call.args, f"an argument of `{call.tool}`")
    if call.result is not None and "result" in expression.source:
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
        if evaluation.holds:
            return
        readings = evaluation.readings()
        message = f"`{self.condition.text}` is false{in_words(readings, ': ')}"
        if "calls" in self.condition.expression.variables:
            readings["calls"] = [call.tool for call in episode.calls]
        fix = "make the agent meet the condition"
        yield Problem(message, code="E_CONDITION", expected=self.condition.text, actual=readings, fix=fix)
