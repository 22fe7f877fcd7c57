"""Which tests an episode belongs to."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from assay_core.model.episode import Episode
from assay_core.model.masking import with_stand_ins
from assay_core.parsing.json import as_text

if TYPE_CHECKING:
    from assay_core.suite.model import Test


def _text(value: Any) -> str:
    return as_text(int(value) if isinstance(value, float) and value.is_integer() else value)


def _field(episode: Episode, path: str) -> str | None:
    if not path.startswith("meta."):
        return getattr(episode, path)  # type: ignore[no-any-return]
    value: Any = episode.meta
    for part in [path[5:]] if path[5:] in episode.meta else path[5:].split("."):
        value = value.get(part) if isinstance(value, dict) else None
    return None if value is None else _text(value)


def prompt_of(episode: Episode) -> str | None:
    """The prompt that tests find an episode by. Upstream gives bare calls the prompt "ignore"."""
    return "ignore" if episode.prompt is None and episode.calls else episode.prompt


class Pairing:
    """Indexes tests by what selects their episodes, so that pairing costs the same for any suite size."""

    def __init__(self, tests: Sequence["Test"]) -> None:
        self._by_id = {test.id: test for test in tests if test.checks}
        self._by_match: dict[tuple[str, ...], dict[tuple[str | None, ...], list[Test]]] = {}
        self.by_prompt: dict[str | None, list[Test]] = {}
        for test in self._by_id.values():
            if test.match:
                values = tuple(_text(value) for value in test.match.values())
                self._by_match.setdefault(tuple(test.match), {}).setdefault(values, []).append(test)
            elif test.prompt is not None:
                self.by_prompt.setdefault(test.prompt, []).append(test)

    def owners(self, episode: Episode) -> list["Test"]:
        """The tests that take the episode whatever else the traces hold: by `match`, or by its id."""
        owners: list[Test] = []
        for paths, tests in self._by_match.items():
            owners += tests.get(tuple([_field(episode, path) for path in paths]), ())
        named = episode.meta.get("test_id")
        for name in (episode.id,) if named is None else dict.fromkeys((episode.id, _text(named))):
            test = self._by_id.get(name)
            if test is None or any(owner is test for owner in owners):
                continue
            if episode.recorded("live"):
                # A recording holds stand-ins for the credentials in its prompt.
                belongs = name == named and episode.prompt in (test.prompt, with_stand_ins(test.prompt))
            else:
                belongs = not test.match and test.prompt in (None, prompt_of(episode))
            if belongs:
                owners.append(test)
        return owners

    def sharing_prompt(self, episode: Episode) -> Sequence["Test"]:
        """The tests that take the episode unless they have episodes of their own."""
        return self.by_prompt.get(prompt_of(episode), ())
