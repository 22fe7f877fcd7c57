"""What no output of a run may show: credentials, what a rule guards, and prompts if they are redacted."""

from collections.abc import Collection
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from assay_core.model.episode import Episode, bare_prompt
from assay_core.safety.credentials.in_data import may_hold_credential, secrets_in
from assay_core.safety.masking import Hidden

if TYPE_CHECKING:
    from assay_core.policy.policy import Policy
    from assay_core.suite.model import Suite, Test


class _Search(NamedTuple):
    """What one episode has to hide. It `is_quiet` if, its instructions aside, it shows no sign of a credential."""

    episode: Episode | None
    hidden: Hidden
    secrets: Collection[str] = ()
    is_quiet: bool = True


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
                contexts.setdefault(None if test.match else bare_prompt(test.prompt), []).extend(test.context)
        # By the prompt of the episodes that may quote them; under None, those that any episode may.
        self._contexts = {prompt: Hidden(texts) for prompt, texts in contexts.items()}
        self._latest = _Search(None, self._given)
        self._hidden_with: tuple[Hidden | None, Test | None, Hidden] = None, None, self._given

    def hidden(self, episode: Episode | None, test: Test | None = None) -> Hidden:
        hidden = self._given if episode is None else self._searched(episode).hidden
        if test is None or not self.redacts:
            return hidden
        cached_hidden, cached_test, with_test = self._hidden_with
        if hidden is not cached_hidden or test is not cached_test:
            with_test = Hidden([test.prompt or "", *test.turns, *test.context], hidden)
            self._hidden_with = hidden, test, with_test
        return with_test

    def is_plain(self, episode: Episode) -> bool:
        """Whether, its instructions aside, no part of the episode holds anything to hide. That is true of most."""
        search = self._searched(episode)
        return search.is_quiet and not search.hidden

    def secrets_in_prompt(self, episode: Episode) -> Collection[str]:
        """A password in a prompt may be known for one only by the argument that it was then passed as."""
        if not (episode.prompt and episode.calls):
            return ()
        return [secret for secret in self._searched(episode).secrets if secret in episode.prompt] or ()

    def _searched(self, episode: Episode) -> _Search:
        # It is read once: in a live run, another thread may replace it at any moment.
        search = self._latest
        if search.episode is not episode:
            search = self._latest = self._search(episode)
        return search

    def _search(self, episode: Episode) -> _Search:
        messages = episode.recorded_messages
        has_instructions = bool(messages) and messages[0].role == "system"
        contents = episode.contents(first_message=1 if has_instructions else 0)
        # Part by part, so that a word such as "password" in a message does not have every result searched.
        parts = list(filter(may_hold_credential, contents))
        secrets = set[str]().union(*map(secrets_in, parts))
        if has_instructions:
            secrets |= _secrets_in_instructions(messages[0].text)
        texts = self._texts_to_redact(episode)
        if not texts and not secrets:
            return _Search(episode, self._given, is_quiet=not parts)
        contexts = [self._contexts[key] for key in {bare_prompt(episode.prompt), None} & self._contexts.keys()]
        return _Search(episode, Hidden(texts, self._given, *contexts, secrets=secrets), secrets, not parts)

    def _texts_to_redact(self, episode: Episode) -> set[str]:
        texts = set()
        if self.redacts:
            texts.add(episode.prompt or "")
            texts.update(turn.text for turn in episode.user_turns)
            texts.update(message.text for message in episode.recorded_messages if message.role != "assistant")
        if self._guarding is not None:
            texts.update(self._guarding.secrets_in(episode.contents()))
        return texts


# Every episode of a run repeats them, and they often speak of passwords and keys.
_secrets_in_instructions = lru_cache(maxsize=32)(secrets_in)
