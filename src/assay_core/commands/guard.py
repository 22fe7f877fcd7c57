"""`Guard`: the policy engine inside an agent's tool loop."""

from collections.abc import Sequence
from typing import Any

from assay_core.commands.load import load_policy
from assay_core.engine.findings import Drafter
from assay_core.engine.hiding import Hider
from assay_core.model.episode import Episode, ToolCall, Turn
from assay_core.model.finding import Finding, KeyCounter
from assay_core.policy.loader import PolicyLike
from assay_core.policy.policy import Policy
from assay_core.safety.credentials.in_data import secrets_in
from assay_core.safety.masking import Hidden
from assay_core.traces.fields import set_args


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


class Guard:
    """Checks calls as they happen. Use one for each episode, from one thread at a time.

    A refused call does not count as made. A call that cannot be measured is refused.
    """

    def __init__(
        self, policy: PolicyLike, *, prompt: str | None = None, plugins: Sequence[object] = (), autoload: bool = True
    ) -> None:
        if not isinstance(policy, Policy):
            policy = load_policy(policy, plugins=plugins, autoload=autoload)
        self._calls: list[ToolCall] = []
        self._turns: list[Turn] = []
        self.episode = Episode("guard", prompt, calls=self._calls, user_turns=self._turns)
        self._monitor = policy.monitor(self.episode)
        self._hider = _GrowingHider(policy)
        self._drafter = Drafter(None, policy, self._hider)
        self._keys = KeyCounter()
        # Once a rule has failed to count a call, it cannot vouch for any other.
        self._lost_count: Verdict | None = None
        if prompt is not None:
            self.user(prompt)

    def user(self, text: str) -> None:
        """Note a user turn, for `grounded` rules with `sources: [user]`."""
        self._turns.append(Turn(text, len(self._calls)))
        self._hider.unread.append(text)

    def check(self, tool: str, args: Any = None, *, group: int | None = None) -> Verdict:
        """Whether the call may be made. `args` may be JSON text; calls of one reply share a `group`."""
        monitor = self._monitor
        if monitor.has_ended:
            raise RuntimeError("this Guard has finished: make a new one for the next episode")
        if self._lost_count is not None:
            return self._lost_count
        call = ToolCall(tool, group=group)
        set_args(call, dict(args) if hasattr(args, "keys") else args)
        step = len(self._calls)
        self._calls.append(call)
        self._hider.unread.append(call.raw_args if call.args is None else call.args)
        is_counted = False
        try:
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
                self._calls.pop()

    def record(self, verdict: Verdict, result: Any, *, is_error: bool = False) -> None:
        """Hand in the result of an allowed call. That of a refused one is dropped: it was never made."""
        if verdict.step is None:
            return
        call = self._calls[verdict.step]
        if hasattr(result, "model_dump"):
            result = result.model_dump()
        # A tool that returned nothing has a known result, which a missing one is not.
        call.result = "" if result is None else result
        call.is_error = is_error or isinstance(result, BaseException)
        self._monitor.history.late.append(verdict.step)
        self._hider.unread.append(call.result)

    def finish(self) -> Verdict:
        """End the episode. False if a rule such as `require` is left unmet."""
        self._monitor.finish()
        if self._lost_count is not None:
            return self._lost_count
        is_met = not self._monitor.has_errors
        return Verdict(is_met, self._findings(), None)

    def _findings(self) -> list[Finding]:
        drafts = [self._drafter.violation(breach, self.episode) for breach in self._monitor.breaches]
        self._monitor.breaches.clear()
        return [draft.finding(self.episode.prompt or "", self._keys) for draft in drafts]
