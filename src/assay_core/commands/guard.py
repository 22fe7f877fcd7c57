"""`Guard`: the policy engine inside an agent's tool loop."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from attrs import evolve

from assay_core.commands.load import load_policy, read_traces
from assay_core.engine.findings import Drafter
from assay_core.engine.hiding import Hider
from assay_core.model.episode import CALLS_HIDDEN, Episode, Message, ToolCall, Turn
from assay_core.model.finding import Finding, KeyCounter
from assay_core.policy.loader import PolicyLike
from assay_core.policy.monitor import Breach, Monitor
from assay_core.policy.policy import Policy
from assay_core.policy.spelling import mismatches_of_call
from assay_core.safety.credentials.in_data import secrets_in
from assay_core.safety.diagnostics import AssayError
from assay_core.safety.masking import Hidden
from assay_core.traces.chat.returned import outcome_of
from assay_core.traces.fields import set_args
from assay_core.traces.objects import as_json_data


class Verdict:
    """The answer to `Guard.check`: true when the call may be made. An allowed call can have warnings."""

    __slots__ = ("allowed", "findings", "step")

    def __init__(self, allowed: bool, findings: Sequence[Finding], step: int | None) -> None:
        self.allowed = allowed
        self.findings = findings
        self.step = step

    @property
    def reason(self) -> str:
        """Why, in words that can go back to the model as the tool's result."""
        return "; ".join(finding.message for finding in self.findings)

    def __bool__(self) -> bool:
        return self.allowed

    def __repr__(self) -> str:
        return f"<Verdict {'allowed' if self.allowed else 'refused'} {self.reason!r}>"


class _GrowingHider(Hider):
    """For an episode that grows: each part is searched for what to hide once, when a finding needs it."""

    def __init__(self, policy: Policy) -> None:
        super().__init__(None, policy)
        self._policy = policy
        self._so_far = Hidden()
        self.unread: list[Any] = []

    def hidden(self, episode: Episode | None, test: Any = None) -> Hidden:
        self._so_far.add(self._policy.secrets_in(self.unread), secrets_in(self.unread))
        self.unread.clear()
        return self._so_far


def _conversation_in(history: Any, plugins: Sequence[object], autoload: bool) -> Episode:
    if isinstance(history, list | tuple) and not history:
        return Episode()
    first, *others = read_traces(history, plugins=plugins, autoload=autoload)
    if others:
        message = f"`history` holds {len(others) + 1} conversations"
        raise AssayError.of(
            "E_INVALID_ARGS", message, first.location, fix="give the one that this Guard is to continue"
        )
    for hidden in first.blind_spots():
        fix = "give a history that holds every call, or keep the Guard itself: it pickles"
        raise AssayError.of(CALLS_HIDDEN, hidden.message, hidden.related or first.location, fix=fix)
    return first


class Guard:
    """Checks calls as they happen. Use one for each episode, from one thread at a time. It can be pickled.

    A refused call does not count as made. A call that cannot be measured is refused.
    `history` is the conversation so far, in any format that Assay reads; its calls count as made.
    """

    def __init__(
        self,
        policy: PolicyLike,
        *,
        prompt: str | None = None,
        history: Any = None,
        meta: Mapping[str, Any] | None = None,
        plugins: Sequence[object] = (),
        autoload: bool = True,
    ) -> None:
        if not isinstance(policy, Policy):
            policy = load_policy(policy, plugins=plugins, autoload=autoload)
        earlier = Episode() if history is None else _conversation_in(history, plugins, autoload)
        if meta:
            earlier = evolve(earlier, meta=earlier.meta | as_json_data(meta))
        self._start(policy, earlier)
        if prompt is not None:
            self.user(prompt)

    def _start(self, policy: Policy, earlier: Episode) -> None:
        self._policy = policy
        self._calls = list(earlier.calls)
        self._turns = list(earlier.turns())
        self._messages = list(earlier.messages)
        self.episode = evolve(
            earlier,
            id="guard",
            calls=self._calls,
            user_turns=self._turns,
            messages=self._messages,
            response=None,
            complete=True,
        )
        self._hider = _GrowingHider(policy)
        self._hider.unread += earlier.contents()
        self._drafter = Drafter(None, policy, self._hider)
        self._keys = KeyCounter()
        # Our number for each of the caller's groups since the user last spoke, so that callers may reuse theirs.
        self._groups: dict[Hashable, int] = {}
        self._group_count = max([call.group + 1 for call in earlier.calls if call.group is not None], default=0)
        # Once a rule has failed to count a call, it cannot vouch for any other.
        self._lost_count: Verdict | None = None
        self._monitor = self._caught_up()
        self._is_stale = False
        self._refused: ToolCall | None = None

    def _caught_up(self) -> Monitor:
        """A monitor that has counted the calls so far."""
        monitor = self._policy.monitor(self.episode)
        monitor.history.is_growing = True
        monitor.advance(0, self._calls)
        monitor.breaches.clear()
        return monitor

    def _current(self) -> Monitor:
        if self._is_stale and not self._monitor.has_ended:
            stale_messages = self._monitor.history.stale_messages
            self._monitor = self._caught_up()
            self._monitor.history.stale_messages = stale_messages
            self._is_stale = False
        return self._monitor

    def __getstate__(self) -> tuple[Any, ...]:
        return self._policy, self.episode, self._groups, self._lost_count, self._monitor.has_ended

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        policy, episode, groups, lost_count, has_ended = state
        self._start(policy, episode)
        self._groups = groups
        self._group_count = max([self._group_count, *(group + 1 for group in groups.values())])
        self._lost_count = lost_count
        self._monitor.has_ended = has_ended

    def user(self, text: str) -> None:
        """Note what the user said."""
        self._note(Message("user", text, len(self._calls)))
        if self.episode.prompt is None:
            self.episode.prompt = text
        self._turns.append(Turn(text, len(self._calls)))
        self._groups.clear()

    def assistant(self, text: str | None, *, agent: str | None = None) -> None:
        """Note what the agent said. Give a reply's text before its calls."""
        self._leave_refused_reply()
        if text:
            self._note(Message("assistant", text, len(self._calls), agent))

    def _leave_refused_reply(self) -> None:
        """A refused call is not counted, so nothing else parts its reply's text from that of the next."""
        if self._refused is not None:
            self._current().history.stale_messages = len(self._messages)
            self._refused = None

    def _note(self, message: Message) -> None:
        if not isinstance(message.text, str):
            raise TypeError(f"give the text that was said, not a {type(message.text).__name__}")
        self._messages.append(message)
        self._hider.unread.append(message.text)

    def check(
        self,
        tool: str,
        args: Any = None,
        *,
        group: Hashable | None = None,
        agent: str | None = None,
        server: str | None = None,
    ) -> Verdict:
        """Whether the call may be made. `args` may be JSON text; calls of one reply share a `group`."""
        monitor = self._current()
        if monitor.has_ended:
            raise RuntimeError("this Guard has finished: make a new one for the next episode")
        if self._lost_count is not None:
            return self._lost_count
        if group is not None and group not in self._groups:
            self._groups[group] = self._group_count
            self._group_count += 1
        call = ToolCall(tool, group=self._groups.get(group), agent=agent, server=server)
        if self._refused is not None and (call.group is None or call.group != self._refused.group):
            self._leave_refused_reply()
        set_args(call, args if args is None or isinstance(args, str) else as_json_data(args))
        step = len(self._calls)
        self._calls.append(call)
        self._hider.unread.append(call.recorded_args)
        is_counted = False
        try:
            for mismatch in mismatches_of_call(self._policy, self.episode, step):
                monitor.breaches.append(Breach(None, mismatch, False))
            is_counted = monitor.advance(step, (call,), may_refuse=True)
            if not monitor.breaches:
                return Verdict(True, (), step)
            if not monitor.has_errors:
                return Verdict(True, self._findings(), step)
            refusal = Verdict(False, self._findings(), None)
            if is_counted:
                self._lost_count = refusal
            return refusal
        finally:
            if not is_counted:
                self._refused = self._calls.pop()

    def record(self, verdict: Verdict, result: Any, *, is_error: bool = False) -> None:
        """Hand in the result of an allowed call. That of a refused one is dropped: it was never made."""
        if verdict.step is None:
            return
        call = self._calls[verdict.step]
        had_failed = bool(call.is_error)
        outcome = outcome_of(result, is_error or isinstance(result, BaseException))
        # A tool that returned nothing has a known result, which a missing one is not.
        call.result = "" if outcome.value is None else outcome.value
        call.is_error = bool(outcome.failed)
        self._monitor.history.late.append(verdict.step)
        self._hider.unread.append(call.result)
        if call.is_error != had_failed and self._policy.heeds_outcome_of(call.full_tool):
            self._is_stale = True

    def finish(self) -> Verdict:
        """End the episode. False if a rule such as `require` is left unmet."""
        monitor = self._current()
        monitor.finish()
        if self._lost_count is not None:
            return self._lost_count
        is_met = not monitor.has_errors
        return Verdict(is_met, self._findings(), None)

    def _findings(self) -> list[Finding]:
        drafts = [self._drafter.violation(breach, self.episode) for breach in self._monitor.breaches]
        self._monitor.breaches.clear()
        return [draft.finding(self.episode.prompt or "", self._keys) for draft in drafts]
