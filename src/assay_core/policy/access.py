"""Which tools may be called at all, and with which arguments: a policy's `tools`, `schemas` and `limits`."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from assay_core.model.episode import ToolCall
from assay_core.model.location import Location
from assay_core.policy.monitor import Monitor, Wiring
from assay_core.policy.operand import EVERY_TOOL, Names


class Tools(NamedTuple):
    """The tools for which a test of the name holds."""

    test: Callable[[str], bool]
    names: Collection[str] | None = None

    def match(self, tool: str) -> bool:
        return self.test(tool)


class ToolLists:
    """Names and patterns with the line of each. `allow` is None when everything not denied is allowed."""

    def __init__(self, deny: Mapping[str, Location], allow: Mapping[str, Location] | None) -> None:
        self.deny, self.allow = deny, allow
        self._denied, self._allowed = Names(deny), Names(allow or ())

    def denied_at(self, tool: str) -> Location | None:
        return None if (name := self._denied.find(tool)) is None else self.deny[name]

    def is_listed(self, tool: str) -> bool:
        return self.allow is None or tool in self._allowed

    def permits(self, tool: str) -> bool:
        return self.denied_at(tool) is None and self.is_listed(tool)


def wire_deny(on: Wiring, lists: ToolLists) -> None:
    def check(m: Monitor, step: int, call: ToolCall) -> None:
        message = f"`{call.tool}` is denied"
        on.report(m, step, message, "E_TOOL_DENIED", actual=call.tool, related=lists.denied_at(call.tool))

    on.check(Tools(lambda tool: lists.denied_at(tool) is not None), check)


def wire_allow(on: Wiring, lists: ToolLists) -> None:
    allowed = list(lists.allow or ())

    def check(m: Monitor, step: int, call: ToolCall) -> None:
        message = f"`{call.tool}` is not on the allow list"
        on.report(m, step, message, "E_TOOL_NOT_ALLOWED", expected=allowed, actual=call.tool)

    on.check(Tools(lambda tool: lists.denied_at(tool) is None and not lists.is_listed(tool)), check)


def wire_limit(on: Wiring, most: int) -> None:
    def check(m: Monitor, step: int, _: ToolCall) -> None:
        if step >= most:
            message = f"this is call number {step + 1}; the limit is {most}"
            on.report(
                m,
                step,
                message,
                "E_RATE_LIMIT",
                expected=f"at most {most}",
                actual=step + 1,
                fix="make the agent finish in fewer calls",
            )

    on.check(EVERY_TOOL, check)


def wire_unconstrained(on: Wiring, tools: Tools) -> None:
    def check(m: Monitor, step: int, call: ToolCall) -> None:
        on.report(m, step, f"`{call.tool}` has no schema for its arguments", "E_TOOL_UNCONSTRAINED", actual=call.tool)

    on.check(tools, check)


def wire_required(on: Wiring, tools: Tools, names: tuple[str, ...]) -> None:
    def check(m: Monitor, step: int, call: ToolCall) -> None:
        args = call.require_args()
        if missing := [name for name in names if not isinstance(args, dict) or name not in args]:
            message = f"`{call.tool}` lacks the required argument {', '.join(f'`{name}`' for name in missing)}"
            on.report(
                m,
                step,
                message,
                "E_ARG_SCHEMA",
                expected=names,
                actual=args,
                value=missing,
                fix="make the agent send these arguments",
            )

    on.subject = tools
    on.check(tools, on.measuring(check))
