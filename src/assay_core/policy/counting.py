"""Rules about whether a tool is called, and how often."""

from typing import Any

from assay_core.model.episode import ToolCall
from assay_core.model.errors import Ineffective, Invalid, Unmeasured
from assay_core.model.limits import TRUNCATED
from assay_core.parsing.json import dumps
from assay_core.parsing.structure import Count, Text, config_class
from assay_core.policy.access import Tools
from assay_core.policy.monitor import NEVER, Monitor, Wiring
from assay_core.policy.operand import EVERY_TOOL, Operand
from assay_core.policy.rule import Rule, for_value, same_value, value_or_unknown

CODE = "E_SEQUENCE_VIOLATION"


@config_class
class Require(Rule):
    """`tool` is called at some point."""

    type = "require"
    tool: Operand

    def default_id(self) -> str:
        return f"require_{self.tool.label}"

    def wire(self, on: Wiring) -> None:
        seen, on.requires_calls = on.memory(bool), True

        def note(m: Monitor, _step: int, _call: ToolCall) -> None:
            m.memory[seen] = True

        def at_end(m: Monitor) -> None:
            if not m.memory[seen]:
                message, fix = (f"{self.tool} is required but was never called", f"make the agent call {self.tool}")
                on.report(m, None, message, CODE, fix=fix, expected=f"a call of {self.tool.label}")

        on.state = lambda m, _step, _call: m.memory[seen]
        on.describe = lambda called: (f"{self.tool} has {'' if called else 'not yet '}been called", None)
        on.update(self.tool, note)
        on.at_end(at_end)


@config_class
class Eventually(Rule):
    """`tool` is among the first `within` calls."""

    type = "eventually"
    tool: Operand
    within: Count

    def default_id(self) -> str:
        return f"eventually_{self.tool.label}_{self.within}"

    def wire(self, on: Wiring) -> None:
        if self.within == 0:
            raise Invalid("`within` must be at least 1", key="within", fix="write 1 for the very first call")
        seen, missed, last = on.memory(bool), on.memory(bool), self.within - 1

        def report(m: Monitor, step: int | None) -> None:
            message = f"{self.tool} was not among the first {self.within} calls"
            on.report(
                m,
                step,
                message,
                CODE,
                fix=f"make the agent call {self.tool} earlier",
                expected=f"{self.tool.label} within {self.within} calls",
            )

        def note(m: Monitor, _step: int, _call: ToolCall) -> None:
            if not m.memory[seen]:
                m.memory[seen] = True
                m.schedule(on.index, NEVER)

        def overdue(m: Monitor, step: int) -> bool:
            return step >= last and not (m.memory[seen] or m.memory[missed]) and m.span(step)[1] == step

        def check(m: Monitor, step: int, call: ToolCall) -> None:
            if overdue(m, step) and not self.tool.surely_accepts(call):
                report(m, step)

        def expire(m: Monitor, step: int) -> int:
            if overdue(m, step):
                m.memory[missed] = True
            return NEVER if m.memory[seen] or m.memory[missed] else last

        def at_end(m: Monitor) -> None:
            if not (m.memory[seen] or m.memory[missed]):
                report(m, None)

        called, due = f"{self.tool} has been called", f"{self.tool} is due by call {last}"

        def describe(state: tuple[bool, int]) -> tuple[str, dict[str, Any]]:
            text = called if state[0] else due
            return text, {
                "required_tool": self.tool.label,
                "within": self.within,
                "current_index": state[1],
                "seen": state[0],
            }

        on.state, on.describe = lambda m, step, _: (m.memory[seen], step), describe
        on.varies_with, on.requires_calls = "step", True
        on.update(self.tool, note)
        on.deadline(check, expire, first=last)
        on.at_end(at_end)


@config_class
class MaxCalls(Rule):
    """`tool` is called at most `max` times."""

    type = "max_calls"
    tool: Operand
    max: Count
    same: Text | None = None

    def default_id(self) -> str:
        return f"max_calls_{self.tool.label}_{self.max}"

    def wire(self, on: Wiring) -> None:
        counts, same, most = on.memory(dict), self.same, self.max

        def check(m: Monitor, step: int, call: ToolCall) -> None:
            value = None if same is None else same_value(call, same)
            if (count := m.memory[counts].get(value, 0)) >= most:
                message = f"this is call number {count + 1} of {self.tool}{for_value(same, value)}; the limit is {most}"
                on.report(
                    m,
                    step,
                    message,
                    CODE,
                    value=value,
                    expected=f"at most {most}",
                    actual=count + 1,
                    fix=f"make the agent call {self.tool} less often",
                )

        def count(m: Monitor, _step: int, call: ToolCall) -> None:
            value, seen = None if same is None else value_or_unknown(call, same), m.memory[counts]
            seen[value] = seen.get(value, 0) + 1

        def describe(current: int) -> tuple[str, dict[str, Any]]:
            return f"{current} of at most {most} calls of {self.tool}", {
                "tool": self.tool.label,
                "max": most,
                "current_count": current,
            }

        on.state = lambda m, _, call: m.memory[counts].get(None if same is None else value_or_unknown(call, same), 0)
        on.describe, on.varies_with = describe, None if same is None else "call"
        on.check(self.tool, check if same is None else on.measuring(check))
        on.update(self.tool, count)


@config_class
class MaxRepeats(Rule):
    """The same tool is not called with the same arguments more than `max` times running."""

    type = "max_repeats"
    max: Count
    tool: Operand = EVERY_TOOL

    def default_id(self) -> str:
        return f"max_repeats_{self.max}"

    def wire(self, on: Wiring) -> None:
        if self.max == 0:
            raise Invalid("`max` must be at least 1", key="max", fix="write 1 to forbid any repeat")
        # The latest step, how many equal calls end there, and whether unknown arguments were taken as equal.
        run = on.memory(lambda: (-2, 0, False))

        def extended(m: Monitor, step: int, call: ToolCall) -> tuple[int, int, bool]:
            latest, length, doubtful = m.memory[run]
            if latest != step - 1 or (previous := m.calls[latest]).tool != call.tool:
                return step, 1, False
            if call.args is None or previous.args is None:
                return (step, length + 1, doubtful or call.raw_args is None or call.raw_args != previous.raw_args)
            text, earlier = dumps(call.args, sort_keys=True), dumps(previous.args, sort_keys=True)
            if TRUNCATED in text or TRUNCATED in earlier:
                return step, length + 1, True
            return (step, length + 1, doubtful) if text == earlier else (step, 1, False)

        def check(m: Monitor, step: int, call: ToolCall) -> None:
            _, length, doubtful = extended(m, step, call)
            if length <= self.max:
                return
            if doubtful:
                message = f"`{call.tool}` was called {length} times running, and its whole arguments are unknown"
                on.unmeasured(m, step, Unmeasured(message, fix="record the calls' whole arguments as JSON"))
                return
            message = (
                f"`{call.tool}` was called {length} times running with the same arguments; the limit is {self.max}"
            )
            on.report(
                m,
                step,
                message,
                CODE,
                cause=step - length + 1,
                value=call.args,
                expected=f"at most {self.max}",
                actual=length,
                fix="make the agent stop or change course when a call does not help",
            )

        def note(m: Monitor, step: int, call: ToolCall) -> None:
            m.memory[run] = extended(m, step, call)

        on.subject, on.varies_with = self.tool, "call"
        on.state = lambda m, step, _: m.memory[run][1] if m.memory[run][0] == step else 0
        on.describe = lambda length: (f"{length} of at most {self.max} equal calls running", {"max": self.max})
        on.check(self.tool, check)
        on.update(self.tool, note)


@config_class
class Blocklist(Rule):
    """No tool's name contains `pattern`, a plain substring."""

    type = "blocklist"
    pattern: Text

    def default_id(self) -> str:
        return f"blocklist_{self.pattern}"

    def wire(self, on: Wiring) -> None:
        if not self.pattern:
            raise Ineffective("the pattern is empty", key="pattern", fix="write part of a tool's name")

        def check(m: Monitor, step: int, call: ToolCall) -> None:
            message = f"`{call.tool}` is blocked: its name contains `{self.pattern}`"
            on.report(m, step, message, CODE, actual=call.tool, fix="stop the agent from calling this tool")

        on.describe = lambda _: (f"the name does not contain `{self.pattern}`", None)
        on.check(Tools(lambda tool: self.pattern in tool), check)
