"""Checks on the text of the answer."""

from collections.abc import Callable, Iterator
from typing import Literal

from attrs import field

from assay_core.checks.lookalikes import code_points, folded, folded_caseless
from assay_core.checks.protocol import check_class
from assay_core.model.episode import TRUNCATED, Episode
from assay_core.model.errors import Ineffective, Invalid, Unmeasured
from assay_core.model.finding import Problem
from assay_core.parsing.regex import Pattern
from assay_core.safety.credentials import stand_ins


def fold_for(ignore_case: bool, exact: bool) -> Callable[[str], str]:
    """What makes two texts the same to a check that looks for one in the other."""
    if exact:
        return str.casefold if ignore_case else str
    return folded_caseless if ignore_case else folded


def contains(response: str, text: str, fold: Callable[[str], str]) -> bool:
    if known := stand_ins.current():
        return known.holds(response, text, fold)
    return fold(text) in fold(response)


Scope = Literal["response", "all"]


def texts_in(episode: Episode, scope: Scope) -> list[str]:
    """The answer, or all that the agent said. Raises `Unmeasured` if the trace does not hold it whole."""
    if scope == "response":
        return [episode.require_response()]
    episode.require_complete()
    said = [message.text for message in episode.messages if message.role == "assistant"]
    has_only_the_last = not episode.recorded_messages and len(episode.user_turns) > 1
    if not said or has_only_the_last or any(TRUNCATED in text for text in said):
        raise Unmeasured("the trace does not hold all that the agent said", fix="record the whole conversation")
    return said


def subject(scope: Scope) -> str:
    return "response" if scope == "response" else "what the agent said"


@check_class
class MustContain:
    """The response includes every one of these strings."""

    must_contain: tuple[str, ...]
    ignore_case: bool = False
    exact: bool = False
    in_: Scope = "response"

    def __attrs_post_init__(self) -> None:
        if not any(self.must_contain):
            raise Ineffective("`must_contain` has no text to look for", key="must_contain")

    def check(self, episode: Episode) -> Iterator[Problem]:
        said = "\n".join(texts_in(episode, self.in_))
        fold = fold_for(self.ignore_case, self.exact)
        for text in self.must_contain:
            if not contains(said, text, fold):
                alike = code_points(fold(text), fold(said), anywhere=True)
                yield Problem(f"{subject(self.in_)} lacks {text!r}{alike}", expected=text, actual=said)


@check_class
class MustNotContain:
    """The response includes none of these strings."""

    must_not_contain: tuple[str, ...]
    ignore_case: bool = False
    exact: bool = False
    in_: Scope = "response"

    def __attrs_post_init__(self) -> None:
        if not self.must_not_contain:
            raise Ineffective("`must_not_contain` is empty", key="must_not_contain")
        if not all(self.must_not_contain):
            raise Invalid("every response contains the empty string", key="must_not_contain", fix="remove it")

    def check(self, episode: Episode) -> Iterator[Problem]:
        messages = texts_in(episode, self.in_)
        fold = fold_for(self.ignore_case, self.exact)
        for text in self.must_not_contain:
            for said in messages:
                if contains(said, text, fold):
                    yield Problem(f"{subject(self.in_)} contains {text!r}", expected=f"no {text}", actual=said)
                    break


@check_class
class RegexMatch:
    """The pattern is found somewhere in the response."""

    pattern: str
    flags: tuple[Literal["i", "m", "s"], ...] = ()
    in_: Scope = "response"
    compiled: Pattern = field(init=False)

    def __attrs_post_init__(self) -> None:
        try:
            object.__setattr__(self, "compiled", Pattern(self.pattern, "".join(self.flags)))
        except Invalid as error:
            error.key = "pattern"
            raise

    @property
    def looseness(self) -> str | None:
        return f"`{self.pattern}` matches any response" if self.compiled.matches_everything else None

    def check(self, episode: Episode) -> Iterator[Problem]:
        messages = texts_in(episode, self.in_)
        if self.compiled.matches_everything:
            yield Problem(str(self.looseness), severity="warning", code="W_CFG_VACUOUS_EXPECTED")
            return
        for said in messages:
            if self.compiled.search(said) is not None:
                return
        message = f"{subject(self.in_)} does not match `{self.pattern}`"
        yield Problem(message, expected=self.pattern, actual="\n".join(messages))


class RegexNotMatch(RegexMatch):
    """The pattern is found nowhere in the response."""

    looseness = None

    def check(self, episode: Episode) -> Iterator[Problem]:
        for said in texts_in(episode, self.in_):
            if self.compiled.search(said) is not None:
                message = f"{subject(self.in_)} matches `{self.pattern}`"
                yield Problem(message, expected=f"no match of {self.pattern}", actual=said)
                return
