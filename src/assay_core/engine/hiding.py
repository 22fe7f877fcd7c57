"""What no output of a run may show: credentials, what a rule guards, and prompts if they are redacted."""

from collections.abc import Collection
from functools import lru_cache
from typing import TYPE_CHECKING

from attrs import evolve

from assay_core.model.episode import Episode
from assay_core.safety.credentials.in_data import may_hold_credential, secrets_in
from assay_core.safety.masking import Hidden

if TYPE_CHECKING:
    from assay_core.policy.policy import Policy
    from assay_core.suite.model import Suite, Test


class Hider:
    """`secrets` are the credentials that the run itself was given."""

    def __init__(
        self, suite: Suite | None, policy: Policy | None, redacts: bool = False, secrets: Collection[str] = ()
    ) -> None:
        self.redacts = redacts
        self._guarding = policy if policy and policy.guarded else None
        self._given = Hidden(secrets=secrets)
        # Whether anything is hidden beside an episode's own credentials.
        self.hides_more = bool(secrets or redacts or self._guarding)
        contexts: dict[str | None, list[str]] = {}
        for test in suite.tests if suite and redacts else ():
            if test.context:
                contexts.setdefault(None if test.match else _bare(test.prompt), []).extend(test.context)
        # By the prompt of the episodes that may quote them; under None, those that any episode may.
        self._contexts = {prompt: Hidden(texts) for prompt, texts in contexts.items()}
        self._hidden_for: tuple[Episode | None, Hidden] = None, self._given
        self._quiet: Episode | None = None
        self._hidden_with: tuple[Hidden | None, Test | None, Hidden] = None, None, self._given

    def hidden(self, episode: Episode | None, test: Test | None = None) -> Hidden:
        # Each is read once: in a live run, another thread may replace it at any moment.
        cached, hidden = self._hidden_for
        if episode is not cached:
            hidden = self._given if episode is None else self._hidden_in(episode)
            self._hidden_for = episode, hidden
        if test is None or not self.redacts:
            return hidden
        cached_hidden, cached_test, with_test = self._hidden_with
        if hidden is not cached_hidden or test is not cached_test:
            with_test = Hidden([test.prompt or "", *test.turns, *test.context], hidden)
            self._hidden_with = hidden, test, with_test
        return with_test

    def is_plain(self, episode: Episode) -> bool:
        """Whether, its instructions aside, no part of the episode holds anything to hide. That is true of most."""
        return not self.hidden(episode) and self._quiet is episode

    def _hidden_in(self, episode: Episode) -> Hidden:
        texts = []
        if self.redacts:
            texts += [episode.prompt or "", *(turn.text for turn in episode.user_turns)]
            texts += [message.text for message in episode.recorded_messages if message.role != "assistant"]
        if self._guarding is not None:
            texts += self._guarding.secrets_in(episode.contents())
        secrets, is_quiet = _secrets_of(episode)
        if is_quiet:
            self._quiet = episode
        if not texts and not secrets:
            return self._given
        contexts = [self._contexts[key] for key in {_bare(episode.prompt), None} & self._contexts.keys()]
        return Hidden(set(texts), self._given, *contexts, secrets=secrets)


def _bare(prompt: str | None) -> str | None:
    """Pairing ignores white space around a prompt."""
    return prompt and prompt.strip()


def _secrets_of(episode: Episode) -> tuple[set[str], bool]:
    """Its credentials, and whether a quick look at all but its instructions found no sign of any."""
    secrets = set[str]()
    messages = episode.recorded_messages
    if messages and messages[0].role == "system":
        secrets |= _secrets_in_instructions(messages[0].text)
        episode = evolve(episode, messages=messages[1:])
    contents = episode.contents()
    if not may_hold_credential(contents):
        return secrets, True
    # Part by part, so that a word such as "password" in a message does not have every result searched.
    return secrets.union(*map(secrets_in, contents)), False


# Every episode of a run repeats them, and they often speak of passwords and keys.
_secrets_in_instructions = lru_cache(maxsize=32)(secrets_in)


def secrets_in_prompt(episode: Episode) -> Collection[str]:
    """A password in a prompt may be known for one only by the argument that it was then passed as."""
    if not (episode.prompt and episode.calls):
        return ()
    return [secret for secret in _secrets_of(episode)[0] if secret in episode.prompt] or ()
