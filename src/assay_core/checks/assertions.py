"""Upstream's assertions about the calls of a test's episode."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from assay_core.checks.protocol import check_class
from assay_core.model.episode import Episode, tools_of
from assay_core.model.errors import Ineffective, Unmeasured
from assay_core.model.finding import Problem
from assay_core.model.replies import Replies
from assay_core.parsing.scalars import Count
from assay_core.policy.exact import ExactList
from assay_core.policy.names import ToolName, ToolNames, answers_to
from assay_core.policy.spelling import misspellings_in_check

CODE = "E_TRACE_ASSERT_FAIL"


def steps_of(name: str, episode: Episode) -> list[int]:
    """The calls of the tools that answer to a name or pattern."""
    tools = {tool for tool in tools_of(episode.calls) if answers_to(tool, name)}
    return [step for step, call in enumerate(episode.calls) if call.full_tool in tools] if tools else []


@check_class
class MustCallTool:
    """`tool` is called at least `min_calls` times."""

    holds_when_cut_short: ClassVar[bool] = True
    tool: ToolName
    min_calls: Count = Count(1)

    def __attrs_post_init__(self) -> None:
        if self.min_calls == 0:
            raise Ineffective("`min_calls` is 0", key="min_calls", fix="write 1 or more")

    @property
    def awaited_tools(self) -> Sequence[str]:
        return [self.tool]

    def check(self, episode: Episode) -> Iterator[Problem]:
        names = [call.tool for call in episode.calls]
        if names.count(self.tool) < self.min_calls and (count := len(steps_of(self.tool, episode))) < self.min_calls:
            episode.require_all_calls()
            message = f"`{self.tool}` was called {count} times, not at least {self.min_calls}"
            yield Problem(message, code=CODE, expected=self.tool, actual=names)


@check_class
class MustNotCallTool:
    """`tool`, which may be a `*` pattern, is never called."""

    tool: ToolName

    def check(self, episode: Episode) -> Iterator[Problem]:
        steps = steps_of(self.tool, episode)
        for step in steps:
            tool = episode.calls[step].tool
            yield Problem(f"`{tool}` was called", code=CODE, step=step, expected=f"no {self.tool}", actual=tool)
        if not steps:
            yield from misspellings_in_check([self.tool], episode)


@check_class
class ToolSequence:
    """The calls are exactly `sequence`; with `allow_other_tools`, they hold it in this order."""

    sequence: ToolNames
    allow_other_tools: bool

    def __attrs_post_init__(self) -> None:
        if self.allow_other_tools and not self.sequence:
            raise Ineffective("any calls hold the empty sequence", key="sequence", fix="list the tools")

    @property
    def awaited_tools(self) -> Sequence[str]:
        return self.sequence

    def check(self, episode: Episode) -> Iterator[Problem]:
        names = [call.tool for call in episode.calls]
        replies = Replies(episode.calls)
        places = ExactList(self.sequence)
        step = None
        for n, call in enumerate(episode.calls):
            if not self.allow_other_tools:
                place = places.place_for(n, call, replies.of(n))
            elif step is None or replies.precedes(step, n):
                place = places.place_for(places.next, call, (places.next,))
            else:
                continue
            if place is not None:
                places.take(place)
                step = n
            elif not self.allow_other_tools:
                yield Problem(places.misfit(n, call), code=CODE, step=n, expected=self.sequence, actual=names)
                return
        done = places.next
        if done < len(self.sequence):
            episode.require_all_calls()
            after = "is called" if step is None else f"follows the `{names[step]}` at index {step}"
            yield Problem(
                f"no `{self.sequence[done]}` {after}", code=CODE, cause=step, expected=self.sequence, actual=names
            )


@check_class
class MaxSteps:
    """The episode has at most `max` steps. In formats without steps, each call and the answer is one."""

    max: Count

    def __attrs_post_init__(self) -> None:
        if self.max >= 2**32 - 1:
            raise Ineffective("`max` is too large to be reached", key="max")

    def check(self, episode: Episode) -> Iterator[Problem]:
        steps = len(episode.calls) + (episode.response is not None) if episode.steps is None else episode.steps
        # The calls are read first, since a hidden one may be a step too.
        if episode.calls and not steps:
            raise Unmeasured("the episode records calls but no steps", fix="record a `step` event for each step")
        if steps > self.max:
            message = f"the episode took {steps} steps; the limit is {self.max}"
            yield Problem(message, code=CODE, expected=f"at most {self.max}", actual=steps, value=steps)
