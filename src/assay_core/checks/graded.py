"""Checks that read embeddings or a judge's verdict from the episode.

They never call a model. `wants` says what is missing, and a run that has an embedder or a judge stores
it in the episode first, with a digest of what it was computed from.
"""

from collections.abc import Iterator
from math import fsum, hypot
from operator import mul
from typing import Any, ClassVar, NamedTuple

from attrs import field

from assay_core.checks.context import CheckContext
from assay_core.checks.text import check_class
from assay_core.model.credentials.format_1 import digested
from assay_core.model.episode import Episode
from assay_core.model.errors import Ineffective, Invalid, Unmeasured
from assay_core.model.finding import Problem, Score, content_key


def digest(*texts: str | None) -> str:
    """Part of the format of a recording."""
    return content_key(*(digested(text or "") for text in texts))


def _section(episode: Episode, key: str) -> dict[str, Any]:
    found = episode.marks.get(key)
    return found if isinstance(found, dict) else {}


def _absent(episode: Episode, key: str, what: str, stale: bool) -> Unmeasured:
    """Why there is nothing to read: a provider failed, the record is of other input, or there is none."""
    if isinstance(failure := _section(episode, "failures").get(key), dict):
        return Unmeasured(str(failure.get("message")), code=str(failure.get("code")))
    if stale:
        return Unmeasured(
            f"the recorded {what} came from another answer, reference or rubric", code="E_RECORDING_STALE"
        )
    return Unmeasured(f"the episode has no recorded {what}", code="E_REPLAY_STRICT_MISSING")


def note_failure(episode: Episode, key: str, error: Unmeasured) -> None:
    episode.record("failures", _section(episode, "failures") | {key: {"code": error.code, "message": str(error)}})


class WantedVectors(NamedTuple):
    response: str
    reference: str

    @property
    def key(self) -> str:
        return digest(self.response, self.reference)

    def store(self, episode: Episode, model: str, response: list[float], reference: list[float]) -> None:
        known = _section(episode, "embeddings")
        fresh = known.get("model") == model and known.get("response_digest") == digest(self.response)
        references = (known.get("references") or {} if fresh else {}) | {digest(self.reference): reference}
        vectors = {
            "model": model,
            "response": response,
            "response_digest": digest(self.response),
            "references": references,
        }
        episode.record("embeddings", vectors)


class WantedVerdict(NamedTuple):
    name: str
    criteria: str
    prompt: str | None
    response: str
    context: tuple[str, ...]
    rubric_version: str

    @property
    def key(self) -> str:
        return digest(self.name, self.criteria, self.rubric_version, self.prompt, self.response, *self.context)

    def store(self, episode: Episode, verdict: dict[str, Any]) -> None:
        verdict = verdict | {"rubric_version": self.rubric_version}
        episode.record("judge", _section(episode, "judge") | {f"{self.name}:{self.key}": verdict})


@check_class
class Thresholding:
    max_drop: float | None = None


@check_class
class SemanticSimilarity:
    """The cosine of the response's and the reference's embeddings reaches `min_score`."""

    provider: ClassVar[str] = "embedder"
    semantic_similarity_to: str = field(metadata={"aliases": ("text",)})
    min_score: float = field(default=0.8, metadata={"aliases": ("threshold",)})
    thresholding: Thresholding | None = None

    def __attrs_post_init__(self) -> None:
        if self.min_score <= -1:
            raise Ineffective("no cosine is below this `min_score`", fix="write a bar such as 0.8")
        if self.min_score > 1:
            raise Invalid("`min_score` is above 1, which no cosine reaches", fix="write a bar such as 0.8")

    def _vectors(self, episode: Episode, wanted: WantedVectors) -> tuple[Any, Any]:
        known = _section(episode, "embeddings")
        reference = known.get("reference")
        if isinstance(known.get("references"), dict):
            fresh = known.get("response_digest") == digest(wanted.response)
            reference = known["references"].get(digest(wanted.reference)) if fresh else None
        if reference is None or known.get("response") is None:
            raise _absent(episode, wanted.key, "embeddings", "references" in known)
        return known["response"], reference

    def carry_over(self, real: Episode, recorded: Episode) -> None:
        """Stand-ins change the text that the vectors are filed under."""
        vectors = self._vectors(real, WantedVectors(real.require_response(), self.semantic_similarity_to))
        if wanted := self.wants(recorded):
            wanted.store(recorded, _section(real, "embeddings").get("model", ""), *vectors)

    def wants(self, episode: Episode) -> WantedVectors | None:
        wanted = WantedVectors(episode.require_response(), self.semantic_similarity_to)
        try:
            self._vectors(episode, wanted)
        except Unmeasured:
            return wanted
        return None

    def check(self, episode: Episode) -> Iterator[Problem | Score]:
        response = episode.require_response()
        score = _cosine(*self._vectors(episode, WantedVectors(response, self.semantic_similarity_to)))
        yield Score(score)
        if score + 1e-6 < self.min_score:
            message = f"similarity {score:.3f} is below {self.min_score}"
            yield Problem(message, expected=self.semantic_similarity_to, actual=response)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and -1e150 < value < 1e150


def _cosine(a: Any, b: Any) -> float:
    if not all(
        isinstance(vector, list) and set(map(type, vector)) <= {int, float} and _is_number(hypot(*vector))
        for vector in (a, b)
    ):
        raise Unmeasured("the recorded embeddings are not lists of finite numbers", code="E_EMB_DIMS")
    if len(a) != len(b):
        raise Unmeasured(f"the response's vector has {len(a)} dimensions, the reference's {len(b)}", code="E_EMB_DIMS")
    if not (norms := hypot(*a) * hypot(*b)):
        raise Unmeasured("a recorded vector is empty or zero", code="E_EMB_DIMS")
    return max(-1.0, min(1.0, fsum(map(mul, a, b, strict=True)) / norms))


@check_class
class _Judged:
    name: ClassVar[str]
    min_score: float = field(default=0.8, kw_only=True)
    rubric_version: str = field(default="v1", kw_only=True)
    thresholding: Thresholding | None = field(default=None, kw_only=True)

    def criteria(self) -> str:
        raise NotImplementedError

    def prepare(self, context: CheckContext) -> _Verdict:
        if not 0 <= self.min_score <= 1:
            raise Invalid("`min_score` must be from 0 to 1", key="min_score", fix="write a bar such as 0.8")
        return _Verdict(self, context.context, self.thresholding)


class Faithfulness(_Judged):
    """A judge finds the response supported by the test's context."""

    name = "faithfulness"

    def criteria(self) -> str:
        return "Every factual claim in the response is supported by the context, and none contradicts it."


class Relevance(_Judged):
    """A judge finds that the response addresses the prompt."""

    name = "relevance"

    def criteria(self) -> str:
        return "The response addresses what the prompt asks, without evading it or straying from it."


@check_class
class Rubric(_Judged):
    """A judge finds that the response meets these criteria."""

    name = "rubric"
    rubric: str = field(metadata={"aliases": ("criteria",)})

    def criteria(self) -> str:
        return self.rubric

    def __attrs_post_init__(self) -> None:
        if not self.rubric.strip():
            raise Ineffective("the rubric is empty", fix="say what a good answer does")


class _Verdict(NamedTuple):
    settings: _Judged
    context: tuple[str, ...]
    thresholding: Thresholding | None

    @property
    def provider(self) -> str:
        return "judge"

    def _wanted(self, episode: Episode) -> WantedVerdict:
        given, response = self.settings, episode.require_response()
        return WantedVerdict(given.name, given.criteria(), episode.prompt, response, self.context, given.rubric_version)

    def _recorded(self, episode: Episode, wanted: WantedVerdict) -> Any:
        known = _section(episode, "judge")
        # Upstream's records carry no digest, so only ours can be found stale.
        stale = any(key.startswith(f"{wanted.name}:") for key in known)
        verdict = known.get(f"{wanted.name}:{wanted.key}", None if stale else known.get(wanted.name))
        if verdict is None:
            raise _absent(episode, wanted.key, f"`{wanted.name}` verdict", stale)
        return verdict

    def carry_over(self, real: Episode, recorded: Episode) -> None:
        """Stand-ins change the text that the verdict is filed under."""
        if not self.wants(real) and (wanted := self.wants(recorded)):
            wanted.store(recorded, self._recorded(real, self._wanted(real)))

    def wants(self, episode: Episode) -> WantedVerdict | None:
        wanted = self._wanted(episode)
        try:
            verdict = self._recorded(episode, wanted)
        except Unmeasured:
            return wanted
        current = isinstance(verdict, dict) and verdict.get("rubric_version") in (None, wanted.rubric_version)
        return None if current else wanted

    def check(self, episode: Episode) -> Iterator[Problem | Score]:
        wanted = self._wanted(episode)
        verdict, bar = self._recorded(episode, wanted), self.settings.min_score
        verdict = verdict if isinstance(verdict, dict) else {}
        why = f": {verdict['rationale']}" if verdict.get("rationale") else ""
        if str(verdict.get("verdict")).lower() == "abstain":
            yield Problem(f"the judge abstained{why}", code="E_JUDGE_UNCERTAIN", actual=wanted.response)
            return
        score, passed = verdict.get("score", 0), verdict.get("passed", False)
        if verdict.keys().isdisjoint(("score", "passed")) or not (
            _is_number(score) and 0 <= score <= 1 and isinstance(passed, bool)
        ):
            raise Unmeasured(f"the recorded `{wanted.name}` verdict has no `passed` and no `score` from 0 to 1")
        yield Score(float(score))
        if not passed or score + 1e-9 < bar:
            how = f"scored {score:.2f}, below {bar}" if passed else f"failed it, with score {score:.2f}"
            yield Problem(f"the judge {how}{why}", expected=wanted.criteria, actual=wanted.response)
        if (version := verdict.get("rubric_version")) not in (None, wanted.rubric_version):
            message = f"the verdict is of rubric {version}, but the check asks for {wanted.rubric_version}"
            yield Problem(message, severity="warning", code="W_RECORDING_STALE")
