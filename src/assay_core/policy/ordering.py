"""Rules about the order of calls.

Calls of one model reply are parallel. They never satisfy an ordering for each other, and the verdict does
not depend on the order in which the reply lists them.
"""

from collections import OrderedDict, defaultdict, deque
from functools import partial
from typing import Any

from assay_core.model.episode import ToolCall
from assay_core.model.errors import Ineffective, Invalid, Unmeasured
from assay_core.parsing.structure import Count, Text, config_class
from assay_core.policy.monitor import NEVER, Monitor, Wiring
from assay_core.policy.operand import EVERY_TOOL, Operand
from assay_core.policy.rule import UNKNOWN, Rule, for_value, same_value, value_or_unknown

CODE = "E_SEQUENCE_VIOLATION"


def _require_value(on: Wiring, calls: Operand, same: str | None, *, doubts: bool = False) -> None:
    if same is not None:
        on.check(calls, on.measuring(lambda _m, _step, call: same_value(call, same), doubts=doubts))


@config_class
class Before(Rule):
    """Each `then` call needs an earlier `first` call."""

    type = "before"
    first: Operand
    then: Operand
    same: Text | None = None

    def default_id(self) -> str:
        return f"before_{self.first.label}_then_{self.then.label}"

    def wire(self, on: Wiring) -> None:
        if self.first.covers(self.then):
            raise Ineffective("every `then` call is itself a `first` call", fix="name the tool that must come first")
        firsts, same, first = on.memory(dict), self.same, self.first

        def check(m: Monitor, step: int, call: ToolCall) -> None:
            value = None if same is None else same_value(call, same)
            if m.memory[firsts].get(value, NEVER) >= (step if call.group is None else m.span(step)[0]):
                unprepared(m, step, call, value)

        def unprepared(m: Monitor, step: int, call: ToolCall, value: Any) -> None:
            # A call that is itself a `first` needs no other.
            if first.surely_accepts(call):
                return
            if m.memory[firsts].get(UNKNOWN, NEVER) < step:
                raise Unmeasured(f"an earlier {first} has no readable arguments, so its `{same}` is unknown")
            together = (
                " in an earlier reply; calls of one reply are parallel"
                if call.group is not None
                and any(
                    first.surely_accepts(other) and value_or_unknown(other, same) == value
                    for other in m.calls[m.span(step)[0] : m.span(step)[1] + 1][:50]
                )
                else ""
            )
            message = f"`{call.tool}` was called{for_value(same, value)} without {first} before it{together}"
            fix = f"make the agent call {first} first" + (f", with the same `{same}`" if same else "")
            on.report(
                m,
                step,
                message,
                CODE,
                value=value,
                fix=fix,
                expected=f"{first.label} before {call.tool}",
                actual=f"no earlier {first.label}{for_value(same, value)}",
            )

        def note(m: Monitor, step: int, call: ToolCall) -> None:
            value = None if same is None else value_or_unknown(call, same)
            # A lookup by some other argument says nothing about `same`; one without arguments might.
            if value is not UNKNOWN or not isinstance(call.args, dict) or call.args.get(same) is not None:
                m.memory[firsts].setdefault(value, step)

        def describe(state: tuple[bool, bool]) -> tuple[str, dict[str, Any]]:
            text = f"{first} has been called" if state[0] else f"{self.then} has to wait for {first}"
            return text, {
                "first": first.label,
                "then": self.then.label,
                "first_seen": state[0],
                "is_then_call": state[1],
            }

        on.subject, on.describe, on.varies_with = self.then, describe, "call"
        on.state = lambda m, _, call: (bool(m.memory[firsts]), self.then.surely_accepts(call))
        on.check(self.then, check if same is None else on.measuring(check))
        on.update(first, note)
        on.requires_calls = True


@config_class
class After(Rule):
    """Each `trigger` call needs a `then` call within the next `within` calls."""

    type = "after"
    trigger: Operand
    then: Operand
    within: Count = Count(1)
    same: Text | None = None

    def default_id(self) -> str:
        return f"after_{self.trigger.label}_then_{self.then.label}"

    def wire(self, on: Wiring) -> None:
        if self.within == 0:
            raise Invalid("`within` must be at least 1", key="within", fix="write 1 for the very next call")
        # Unanswered triggers, oldest first: all of them with their values, and their steps by value.
        waiting, by_value = on.memory(OrderedDict), on.memory(partial(defaultdict, deque))
        same, then, within = self.same, self.then, self.within

        def wait(m: Monitor, step: int, call: ToolCall) -> None:
            if (value := None if same is None else value_or_unknown(call, same)) is not UNKNOWN:
                m.memory[waiting][step] = value
                m.memory[by_value][value].append(step)
                if on.index not in m.due:
                    m.schedule(on.index, step + within)

        def answer(m: Monitor, step: int, call: ToolCall) -> None:
            value = None if same is None else value_or_unknown(call, same)
            steps = m.memory[by_value].get(value)
            while steps and steps[0] < (step if call.group is None else m.span(step)[0]):
                m.memory[waiting].pop(steps.popleft(), None)
            if same is not None and not steps:
                m.memory[by_value].pop(value, None)

        def overdue(m: Monitor, step: int) -> list[int]:
            found = []
            for trigger in m.memory[waiting] if m.span(step)[1] == step else ():
                if m.span(trigger)[1] + within > step:
                    break
                found.append(trigger)
            return found

        def report(m: Monitor, step: int, trigger: int, how: str) -> None:
            tool, value = m.calls[trigger].tool, m.memory[waiting][trigger]
            message = f"`{tool}` at call {trigger} was not followed by {then}{for_value(same, value)} {how}"
            fix = f"make the agent call {then} after `{tool}`"
            on.report(
                m,
                step,
                message,
                CODE,
                cause=trigger,
                value=[tool, value],
                fix=fix,
                expected=f"{then.label} within {within} of call {trigger}",
            )

        def check(m: Monitor, step: int, call: ToolCall) -> None:
            for trigger in overdue(m, step):
                if not (then.surely_accepts(call) and value_or_unknown(call, same) == m.memory[waiting][trigger]):
                    report(m, step, trigger, f"within {within} call{'s' * (within > 1)}")

        def expire(m: Monitor, step: int) -> int:
            for trigger in overdue(m, step):
                del m.memory[waiting][trigger]
            return next((trigger + within for trigger in m.memory[waiting]), NEVER)

        def at_end(m: Monitor) -> None:
            for trigger in m.memory[waiting]:
                report(m, trigger, trigger, "before the episode ended")

        def describe(is_waiting: bool) -> tuple[str, dict[str, Any]]:
            text = f"waiting for {then}" if is_waiting else f"no {self.trigger} is waiting for {then}"
            return text, {"trigger": self.trigger.label, "then": then.label, "within": within}

        on.subject, on.describe = self.trigger, describe
        on.state = lambda m, _step, _call: bool(m.memory[waiting])
        _require_value(on, self.trigger, same)
        _require_value(on, then, same, doubts=True)
        on.update(then, answer)
        on.update(self.trigger, wait)
        on.deadline(check, expire)
        on.requires_calls = True
        on.at_end(at_end)


@config_class
class NeverAfter(Rule):
    """No `forbidden` call comes after a `trigger` call, or in the same reply as one."""

    type = "never_after"
    trigger: Operand
    forbidden: Operand
    same: Text | None = None

    def default_id(self) -> str:
        return f"never_after_{self.trigger.label}_forbidden_{self.forbidden.label}"

    def forbids(self) -> Operand:
        return self.forbidden

    def wire(self, on: Wiring) -> None:
        # The first trigger by value, and the forbidden calls so far unblamed by reply and value.
        triggers, alongside, same = on.memory(dict), on.memory(dict), self.same

        def report(m: Monitor, step: int, trigger: int, value: Any) -> None:
            tool, cause = m.calls[step].tool, m.calls[trigger].tool
            when = "in the same reply as" if m.span(step) == m.span(trigger) else "after"
            message = f"`{tool}` was called{for_value(same, value)} {when} `{cause}` at call {trigger}"
            fix = f"stop the agent from calling `{tool}` once it has called `{cause}`"
            on.report(m, step, message, CODE, cause=trigger, value=value, fix=fix, expected=f"no {tool} after {cause}")

        def check(m: Monitor, step: int, call: ToolCall) -> None:
            if m.memory[triggers] and (value := same_value(call, same)) in m.memory[triggers]:
                report(m, step, m.memory[triggers][value], value)

        def check_trigger(m: Monitor, step: int, call: ToolCall) -> None:
            if call.group is not None or same is not None:
                value = same_value(call, same)
                for earlier in m.memory[alongside].get((call.group, value), ()):
                    report(m, earlier, step, value)
                if (call.group, UNKNOWN) in m.memory[alongside]:
                    raise Unmeasured(f"a call of {self.forbidden} in the same reply has no `{same}`")

        def note_trigger(m: Monitor, step: int, call: ToolCall) -> None:
            value = None if same is None else value_or_unknown(call, same)
            m.memory[triggers].setdefault(value, step)
            if call.group is not None:
                m.memory[alongside].pop((call.group, value), None)

        def note_forbidden(m: Monitor, step: int, call: ToolCall) -> None:
            if call.group is not None:
                value = value_or_unknown(call, same)
                if m.memory[triggers].get(value, step) == step:
                    m.memory[alongside].setdefault((call.group, value), []).append(step)

        def describe(triggered: bool) -> tuple[str, dict[str, Any]]:
            text = f"{self.forbidden} is now forbidden" if triggered else f"{self.trigger} has not been called"
            return text, {"trigger": self.trigger.label, "forbidden": self.forbidden.label, "triggered": triggered}

        on.subject, on.describe = self.trigger, describe
        on.state = lambda m, _step, _call: bool(m.memory[triggers])
        on.check(self.forbidden, check if same is None else on.measuring(check))
        on.check(self.trigger, check_trigger if same is None else on.measuring(check_trigger))
        on.update(self.trigger, note_trigger)
        on.update(self.forbidden, note_forbidden)


@config_class
class InOrder(Rule):
    """Once begun, the `tools` are called in this order; if `strict`, with nothing in between."""

    type = "sequence"
    tools: tuple[Operand, ...]
    strict: bool = False

    def default_id(self) -> str:
        return "sequence_" + "_".join(tool.label for tool in self.tools)

    def wire(self, on: Wiring) -> None:
        if len(self.tools) < 2:
            raise Ineffective(
                "a sequence of fewer than two tools has no order", fix="list more tools, or use `require`"
            )
        tools, done = self.tools, on.memory(list)
        members = Operand([choice for tool in tools for choice in tool.choices])
        order = " > ".join(tool.label for tool in tools)

        def is_next(m: Monitor, step: int, call: ToolCall) -> bool:
            steps = m.memory[done]
            return tools[len(steps)].surely_accepts(call) and (not steps or steps[-1] < m.span(step)[0])

        def check(m: Monitor, step: int, call: ToolCall) -> None:
            steps = m.memory[done]
            if len(steps) == len(tools) or is_next(m, step, call):
                return
            # What counts is how far the sequence had got before this reply.
            reached = len(steps) - (bool(steps) and steps[-1] >= m.span(step)[0])
            if bool(steps) if self.strict else any(tool.surely_accepts(call) for tool in tools[reached + 1 :]):
                message = f"`{call.tool}` was called where {tools[reached]} is next in {order}"
                cause = steps[-1] if steps else None
                on.report(
                    m,
                    step,
                    message,
                    CODE,
                    cause=cause,
                    expected=tools[reached].label,
                    actual=call.tool,
                    fix=f"make the agent call {order} in this order",
                )

        def note(m: Monitor, step: int, call: ToolCall) -> None:
            if len(m.memory[done]) < len(tools) and is_next(m, step, call):
                m.memory[done].append(step)

        def at_end(m: Monitor) -> None:
            if 0 < len(steps := m.memory[done]) < len(tools):
                message = f"the episode ended before {tools[len(steps)]}, in the middle of {order}"
                on.report(
                    m,
                    steps[-1],
                    message,
                    CODE,
                    cause=steps[-1],
                    expected=tools[len(steps)].label,
                    fix=f"make the agent finish {order}",
                )

        def describe(progress: int) -> tuple[str, dict[str, Any]]:
            context = {"tools": [tool.label for tool in tools], "strict": self.strict, "progress": progress}
            return f"{progress} of {len(tools)} in {order} done", context

        on.subject, on.describe = tools[0], describe
        on.state = lambda m, _step, _call: len(m.memory[done])
        on.check(EVERY_TOOL if self.strict else members, check)
        on.update(members, note)
        on.update(tools[0], lambda *_: None)  # A selector that matches marks the rule as exercised.
        on.requires_calls = True
        on.at_end(at_end)


@config_class
class ExactOrder(Rule):
    """The calls are exactly these, in this order: upstream's bare list of names."""

    type = "exact"
    names: tuple[Text, ...]

    def default_id(self) -> str:
        return "exact_sequence"

    def wire(self, on: Wiring) -> None:
        names, diverged = self.names, on.memory(list)

        def differs(step: int, call: ToolCall) -> bool:
            return step >= len(names) or names[step] != call.tool

        def report(m: Monitor, step: int | None, message: str) -> None:
            actual = [call.tool for call in m.calls]
            on.report(
                m,
                step,
                message,
                CODE,
                expected=names,
                actual=actual,
                fix="make the agent call exactly these tools, in this order",
            )

        def check(m: Monitor, step: int, call: ToolCall) -> None:
            if not m.memory[diverged] and differs(step, call):
                wanted = f"`{names[step]}`" if step < len(names) else "no more calls"
                report(m, step, f"call {step} is `{call.tool}`, where the sequence has {wanted}")

        def note(m: Monitor, step: int, call: ToolCall) -> None:
            if not m.memory[diverged] and differs(step, call):
                m.memory[diverged].append(step)

        def at_end(m: Monitor) -> None:
            if not m.memory[diverged] and len(m.calls) < len(names):
                report(m, None, f"the calls end where the sequence has `{names[len(m.calls)]}`")

        on.state = lambda m, _step, _call: bool(m.memory[diverged])
        on.describe = lambda left: (
            "the calls have left the sequence" if left else "the calls follow the sequence",
            None,
        )
        on.check(EVERY_TOOL, check)
        on.update(EVERY_TOOL, note)
        on.at_end(at_end)
