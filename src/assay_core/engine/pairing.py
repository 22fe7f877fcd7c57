"""Which tests an episode belongs to."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from assay_core.engine.judged import Judged
from assay_core.model.episode import Episode, bare_prompt
from assay_core.model.finding import Problem
from assay_core.parsing.json import as_text
from assay_core.parsing.spelling import Suggester
from assay_core.safety.credentials.stand_ins import shape, stand_ins_of

if TYPE_CHECKING:
    from assay_core.suite.model import Test


def _text(value: Any) -> str:
    return as_text(int(value) if isinstance(value, float) and value.is_integer() else value)


def _field(episode: Episode, path: str) -> str | None:
    if path == "prompt":
        return bare_prompt(episode.prompt)
    if not path.startswith("meta."):
        return getattr(episode, path)  # type: ignore[no-any-return]
    value: Any = episode.meta
    for part in [path[5:]] if path[5:] in episode.meta else path[5:].split("."):
        value = value.get(part) if isinstance(value, dict) else None
    return None if value is None else _text(value)


def _prompt_of(episode: Episode) -> str | None:
    """The prompt that tests find an episode by. Upstream gives bare calls the prompt "ignore"."""
    return "ignore" if episode.prompt is None and episode.calls else episode.prompt


class Pairing:
    """Indexes tests by what selects their episodes, so that pairing costs the same for any suite size."""

    def __init__(self, tests: Sequence[Test]) -> None:
        self._by_id = {test.id: test for test in tests if test.checks}
        self._by_match: dict[tuple[str, ...], dict[tuple[str | None, ...], list[Test]]] = {}
        self._by_first_turn: dict[str, list[Test]] = {}
        self.by_prompt: dict[str | None, list[Test]] = {}
        for test in self._by_id.values():
            if test.match:
                values = tuple(
                    _text(value).strip() if path == "prompt" else _text(value) for path, value in test.match.items()
                )
                self._by_match.setdefault(tuple(test.match), {}).setdefault(values, []).append(test)
            elif test.turns:
                self._by_first_turn.setdefault(test.turns[0].strip(), []).append(test)
            elif test.goes_by_prompt:
                self.by_prompt.setdefault(test.prompt, []).append(test)

    def tests_of(self, episode: Episode) -> tuple[Sequence[Test], Sequence[Test]]:
        """The tests that take the episode whatever else the traces hold, by `match` or by its id; and
        those that have its prompt, which take it unless they have episodes of their own.
        """
        prompt = self._real_prompt(episode)
        if self._by_first_turn and (conversations := self._conversations(episode, prompt)):
            return [*conversations, *self._owners(episode, prompt)], ()
        may_be_owned = self._by_match or episode.id in self._by_id or "test_id" in episode.meta
        return self._owners(episode, prompt) if may_be_owned else (), self.by_prompt.get(prompt, ())

    def _conversations(self, episode: Episode, prompt: str | None) -> list[Test]:
        """The tests with the episode's turns. One that was cut short is a trial of those that begin like it."""
        known = stand_ins_of(episode)

        def comparable(texts: Iterable[str]) -> list[str]:
            return [known.swapped(text.strip()) if known else text.strip() for text in texts]

        said = comparable(turn.text for turn in episode.turns())
        tests = self._by_first_turn.get((prompt or "").strip(), [])
        if episode.marks.get("live"):
            tests = [test for test in tests if test.id == episode.meta.get("test_id")]
        length = None if episode.complete else len(said)
        return [test for test in tests if comparable(test.turns[:length]) == said]

    def _real_prompt(self, episode: Episode) -> str | None:
        """The episode's prompt as the suite has it: but for white space around it, and stand-ins for credentials."""
        prompt = _prompt_of(episode)
        if prompt is None or prompt in self.by_prompt or not self._by_id:
            return prompt
        bare = prompt.strip()
        if known := stand_ins_of(episode):
            alike = self._by_shape.get(shape(bare), ())
            bare = next((real for real in alike if known.swapped(real) == known.swapped(bare)), bare)
        return self._by_bare_text.get(bare, prompt)

    @cached_property
    def _by_bare_text(self) -> dict[str, str]:
        """The tests' prompts, by their text without white space around it."""
        tests = sorted(self._by_id.values(), key=lambda test: test.goes_by_prompt)
        return {test.prompt.strip(): test.prompt for test in tests if test.prompt is not None}

    @cached_property
    def _by_shape(self) -> dict[str, list[str]]:
        by_shape: dict[str, list[str]] = {}
        for prompt in filter(None, self._by_bare_text):
            by_shape.setdefault(shape(prompt), []).append(prompt)
        return by_shape

    def _owners(self, episode: Episode, prompt: str | None) -> list[Test]:
        owners: list[Test] = []
        for paths, tests in self._by_match.items():
            owners += tests.get(tuple([_field(episode, path) for path in paths]), ())
        named = episode.meta.get("test_id")
        for name in (episode.id,) if named is None else dict.fromkeys((episode.id, _text(named))):
            test = self._by_id.get(name)
            if test is None or (test.turns and not test.match) or any(owner is test for owner in owners):
                continue
            is_its_prompt = bare_prompt(test.prompt) == bare_prompt(prompt)
            if episode.marks.get("live"):
                belongs = name == named and is_its_prompt
            else:
                belongs = not test.match and (test.prompt is None or is_its_prompt)
            if belongs:
                owners.append(test)
        return owners


class Claims:
    """Which tests take each judged episode. That is certain only once every episode has been added."""

    def __init__(self, pairing: Pairing) -> None:
        self._pairing = pairing
        self._owning: set[str] = set()
        self._by_prompt: dict[str | None, list[Judged]] = {}
        self._sharers: dict[str | None, list[str]] = {}

    def add(self, judged: Judged) -> None:
        self._owning.update(judged.owners)
        if judged.prompt is not None:
            self._by_prompt.setdefault(judged.prompt, []).append(judged)

    def _takes_by_prompt(self, test: Test) -> bool:
        return test.id not in self._owning and test.goes_by_prompt

    def _sharers_of(self, prompt: str | None) -> list[str]:
        if prompt not in self._sharers:
            tests = self._pairing.by_prompt.get(prompt, ())
            self._sharers[prompt] = [test.id for test in tests if self._takes_by_prompt(test)]
        return self._sharers[prompt]

    def tests_of(self, judged: Judged) -> list[str]:
        return [*judged.owners, *self._sharers_of(judged.prompt)]

    def shared_with(self, test: Test) -> Sequence[Judged]:
        """The episodes that the test takes by their prompt."""
        return self._by_prompt.get(test.prompt, ()) if self._takes_by_prompt(test) else ()

    def left_over(self) -> Iterator[Judged]:
        """The episodes with the prompt of tests which all turned out to have episodes of their own."""
        for prompt, episodes in self._by_prompt.items() if self._owning else ():
            if not self._sharers_of(prompt):
                yield from (judged for judged in episodes if not judged.owners)

    def untried(self, selected: Mapping[str, Test]) -> Iterator[tuple[Judged, Test]]:
        """The trials that were put off, since another test owns the episode, and turn out to be needed."""
        for prompt, episodes in self._by_prompt.items() if self._owning else ():
            tests = [selected[name] for name in self._sharers_of(prompt) if name in selected]
            yield from ((judged, test) for judged in episodes for test in tests if test.id not in judged.trials)

    def release(self, test: Test) -> None:
        """Tests are closed in order, so after the last with a prompt its episodes can leave memory."""
        if test.prompt in self._by_prompt and self._pairing.by_prompt[test.prompt][-1] is test:
            del self._by_prompt[test.prompt]


def trace_miss(test: Test, suggester: Suggester | None) -> Problem:
    """The problem of a test that took no episode. Without a suggester, prompts are not to be shown."""
    fix = near = None
    if test.match:
        wanted = "matches " + ", ".join(f"{key}: {value}" for key, value in test.match.items())
    elif test.turns:
        wanted = f"has this test's {len(test.turns)} user turns, and no other"
        fix = "record the whole conversation as one episode, with the turns as the test words them"
    elif test.prompt is None:
        wanted = f"has the id `{test.id}`"
        fix = "give the episode this id, or give the test an `input` or a `match`"
    elif suggester is None:
        wanted = "has this test's prompt"
    else:
        wanted = f"has the prompt {test.prompt!r}"
        near = suggester.nearest(test.prompt[:1000])
        fix = near and f"did you mean {near!r}? Make the test's prompt and the trace's the same"
    return Problem(f"no episode {wanted}", fix=fix, code="E_TRACE_MISS", unmeasured=True, actual=near)
