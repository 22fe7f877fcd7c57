"""`Guard`: the policy engine inside an agent's tool loop."""

from collections.abc import Sequence
from typing import Any

from assay_core.engine.drafts import Drafter
from assay_core.model.credentials.in_data import secrets_in
from assay_core.model.episode import Episode, ToolCall, Turn
from assay_core.model.finding import Finding, KeyCounter
from assay_core.model.masking import Hidden
from assay_core.policy.loader import PolicyLike, load_policy
from assay_core.policy.model import Policy
from assay_core.policy.monitor import Monitor
from assay_core.traces.fields import set_args


class Verdict:
    """The answer to `Guard.check`: true when the call may be made. An allowed call can have warnings."""

    __slots__ = ("allowed", "findings", "step")

    def __init__(self, allowed: bool, findings: Sequence[Finding], step: int | None) -> None:
        self.allowed, self.findings, self.step = allowed, findings, step

    @property
    def reason(self) -> str:
        """Why, in words that can go back to the model as the tool's result."""
        return "; ".join(finding.message for finding in self.findings)

    def __bool__(self) -> bool:
        return self.allowed

    def __repr__(self) -> str:
        return f"<Verdict {'allowed' if self.allowed else 'refused'} {self.reason!r}>"


class _GrowingDrafter(Drafter):
    """For an episode that grows: each part is searched for what to hide once, when a finding needs it."""

    def __init__(self, policy: Policy, prompt: str | None) -> None:
        super().__init__(None, policy, False)
        self._guarded_in, self._so_far = policy.secrets_in, Hidden()
        self.unread: list[Any] = [prompt]

    def hidden(self, episode: Episode | None, test: Any = None) -> Hidden:
        self._so_far.add(self._guarded_in(self.unread), secrets_in(self.unread))
        self.unread.clear()
        return self._so_far


class Guard:
    """Checks calls as they happen. Use one for each episode, from one thread at a time.

    A refused call does not count as made. A call that cannot be measured is refused.
    """

    def __init__(self, policy: PolicyLike, *, prompt: str | None = None) -> None:
        self._policy = load_policy(policy)
        self._calls: list[ToolCall] = []
        self._turns = [] if prompt is None else [Turn(prompt)]
        self._monitor = Monitor(self._policy.program, self._calls, self._turns)
        self._keys, self._drafter = KeyCounter(), _GrowingDrafter(self._policy, prompt)
        self.episode = Episode("guard", prompt, calls=self._calls, user_turns=self._turns)

    def user(self, text: str) -> None:
        """Note a user turn, for `grounded` rules with `sources: [user]`."""
        self._turns.append(Turn(text, len(self._calls)))
        self._drafter.unread.append(text)

    def check(self, tool: str, args: Any = None, *, group: int | None = None) -> Verdict:
        """Whether the call may be made. `args` may be JSON text; calls of one reply share a `group`."""
        monitor, step = self._monitor, len(self._calls)
        if monitor.ended:
            raise RuntimeError("this Guard has finished: make a new one for the next episode")
        if type(args) is dict:
            call = ToolCall(tool, args.copy(), None, None, None, group)
        else:
            call = set_args(ToolCall(tool, group=group), dict(args) if hasattr(args, "keys") else args)
        self._calls.append(call)
        self._drafter.unread.append(call.raw_args if call.args is None else call.args)
        allowed = False
        try:
            allowed = monitor.advance(step, (call,), refuse=True)
            return Verdict(allowed, self._findings() if monitor.breaches else (), step if allowed else None)
        finally:
            if not allowed:
                self._calls.pop()

    def record(self, verdict: Verdict, result: Any, *, is_error: bool = False) -> None:
        """Hand in the result of an allowed call. That of a refused one is dropped: it was never made."""
        if verdict.step is not None:
            call = self._calls[verdict.step]
            # A tool that returned nothing has a known result, which a missing one is not.
            call.result = "" if result is None else result.model_dump() if hasattr(result, "model_dump") else result
            call.is_error = is_error or isinstance(result, BaseException)
            self._monitor.late.append(verdict.step)
            self._drafter.unread.append(call.result)

    def finish(self) -> Verdict:
        """End the episode. False if a rule such as `require` is left unmet."""
        self._monitor.finish()
        findings = self._findings()
        return Verdict(all(finding.severity != "error" for finding in findings), findings, None)

    def _findings(self) -> list[Finding]:
        drafts = [self._drafter.violation(breach, self.episode) for breach in self._monitor.breaches]
        self._monitor.breaches.clear()
        return [draft.finding(self.episode.prompt or "", self._keys) for draft in drafts]
