"""Limits on what an episode may use. A figure that the trace lacks is unknown, not zero."""

from collections.abc import Iterator
from typing import Literal

from assay_core.checks.assertions import steps_of
from assay_core.checks.protocol import check_class
from assay_core.model.episode import Episode
from assay_core.model.errors import Ineffective, Invalid, Unmeasured
from assay_core.model.finding import Problem
from assay_core.parsing.scalars import Count
from assay_core.policy.names import ToolName
from assay_core.policy.spelling import misspellings_in_check


def _require_reachable(limit: float, key: str) -> None:
    if limit >= 2**32 - 1:
        raise Ineffective(f"`{key}` is too large to be reached", key=key)


@check_class
class MaxTokens:
    """The episode uses at most `max` tokens: in all, or only those `of` the input or the output."""

    max: Count
    of: Literal["total", "input", "output"] = "total"

    def __attrs_post_init__(self) -> None:
        _require_reachable(self.max, "max")

    def check(self, episode: Episode) -> Iterator[Problem]:
        sides = {"input": episode.input_tokens, "output": episode.output_tokens}
        counted = [side for side in sides if self.of in ("total", side)]
        known = {side: n for side in counted if (n := sides[side]) is not None and n >= 0}
        # One side alone may be over the limit, whatever the other was.
        if (used := sum(known.values())) > self.max:
            what = f"{used} tokens" if len(known) == 2 else f"{used} {next(iter(known))} tokens"
            message = f"the episode used {what}; the limit is {self.max}"
            yield Problem(message, expected=f"at most {self.max}", actual=used, value=used)
        elif lacking := [side for side in counted if side not in known]:
            raise Unmeasured(
                f"the episode does not record its {' and '.join(lacking)} tokens", fix="record the model's token usage"
            )


@check_class
class MaxLatency:
    """The episode takes at most `max_seconds`."""

    max_seconds: float

    def __attrs_post_init__(self) -> None:
        _require_reachable(self.max_seconds, "max_seconds")
        if self.max_seconds <= 0:
            raise Invalid("`max_seconds` must be above 0", key="max_seconds", fix="write a time such as 2.5")

    def check(self, episode: Episode) -> Iterator[Problem]:
        seconds = episode.duration
        if seconds is None or not seconds >= 0:
            raise Unmeasured("the episode does not record how long it took", fix="record timestamps or a `duration`")
        if seconds > self.max_seconds:
            message = f"the episode took {seconds:.10g} s; the limit is {self.max_seconds:.10g} s"
            yield Problem(message, expected=f"at most {self.max_seconds} s", actual=seconds, value=seconds)


@check_class
class MaxCalls:
    """The episode makes at most `max` calls; with `tool`, a name or `*` pattern, of that tool."""

    max: Count
    tool: ToolName | None = None

    def __attrs_post_init__(self) -> None:
        _require_reachable(self.max, "max")

    def check(self, episode: Episode) -> Iterator[Problem]:
        steps = range(len(episode.calls)) if self.tool is None else steps_of(self.tool, episode)
        if self.tool is not None and not steps:
            yield from misspellings_in_check([self.tool], episode)
        if len(steps) > self.max:
            what = f"{len(steps)} calls" + (f" of `{self.tool}`" if self.tool else "")
            yield Problem(
                f"the episode made {what}; the limit is {self.max}",
                code="E_TRACE_ASSERT_FAIL",
                step=steps[self.max],
                expected=f"at most {self.max}",
                actual=len(steps),
                value=len(steps),
            )
