"""What a check may ask of a judge or an embedder, and how the answers are kept in an episode.

A check never calls a model. A run that has a judge or an embedder stores the answers first, each under a digest
of what it was computed from.
"""

from math import fsum, hypot
from operator import mul
from typing import Any, NamedTuple

from assay_core.model.episode import Episode
from assay_core.model.errors import Unmeasured
from assay_core.model.finding import content_key
from assay_core.model.marks import Failure
from assay_core.safety.credentials.format_1 import digested


def _digest(*texts: str | None) -> str:
    """Part of the format of a recording."""
    return content_key(*(digested(text or "") for text in texts))


def _absent(episode: Episode, key: str, what: str, *, is_stale: bool) -> Unmeasured:
    """Why there is nothing to read: a provider failed, the record is of other input, or there is none."""
    if isinstance(failure := episode.marks.get("failures", {}).get(key), dict):
        return Unmeasured(str(failure.get("message")), code=str(failure.get("code")))
    if is_stale:
        message = f"the recorded {what} came from another answer, reference or rubric"
        return Unmeasured(message, code="E_RECORDING_STALE")
    return Unmeasured(f"the episode has no recorded {what}", code="E_REPLAY_STRICT_MISSING")


def note_failure(episode: Episode, question: Question, error: Unmeasured) -> None:
    failure = Failure(code=error.code, message=str(error))
    episode.mark(failures=episode.marks.get("failures", {}) | {question.key: failure})


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and -1e150 < value < 1e150


class Vectors(NamedTuple):
    model: str
    response: Any
    reference: Any


class EmbedderQuestion(NamedTuple):
    """How alike are these two texts?"""

    response: str
    reference: str

    def similarity(self, episode: Episode) -> float:
        """The cosine of their embeddings. Raises `Unmeasured` if the episode does not hold them."""
        _, a, b = self.stored(episode)
        if not (_is_vector(a) and _is_vector(b)):
            raise Unmeasured("the recorded embeddings are not lists of finite numbers", code="E_EMB_DIMS")
        if len(a) != len(b):
            message = f"the response's vector has {len(a)} dimensions, the reference's {len(b)}"
            raise Unmeasured(message, code="E_EMB_DIMS")
        if not (norms := hypot(*a) * hypot(*b)):
            raise Unmeasured("a recorded vector is empty or zero", code="E_EMB_DIMS")
        return max(-1.0, min(1.0, fsum(map(mul, a, b, strict=True)) / norms))

    @property
    def key(self) -> str:
        return _digest(self.response, self.reference)

    def is_answered(self, episode: Episode) -> bool:
        try:
            self.stored(episode)
        except Unmeasured:
            return False
        return True

    def stored(self, episode: Episode) -> Vectors:
        known = episode.marks.get("embeddings", {})
        if known.get("response_digest") != _digest(self.response):
            known = _other_answers(known).get(_digest(self.response), known)
        reference = known.get("reference")
        if isinstance(known.get("references"), dict):
            is_fresh = known.get("response_digest") == _digest(self.response)
            reference = known["references"].get(_digest(self.reference)) if is_fresh else None
        if reference is None or known.get("response") is None:
            raise _absent(episode, self.key, "embeddings", is_stale="references" in known)
        return Vectors(known.get("model", ""), known["response"], reference)

    def store(self, episode: Episode, vectors: Vectors) -> None:
        known = episode.marks.get("embeddings", {})
        digest = _digest(self.response)
        # Each turn of a conversation has an answer of its own.
        answers = {}
        if known.get("model") == vectors.model and "response_digest" in known:
            latest = {key: value for key, value in known.items() if key != "other_answers"}
            answers = _other_answers(known) | {known["response_digest"]: latest}
        others = answers.pop(digest, {}).get("references")
        embeddings = {
            "model": vectors.model,
            "response": vectors.response,
            "response_digest": digest,
            "references": (others or {}) | {_digest(self.reference): vectors.reference},
        }
        if answers:
            embeddings["other_answers"] = answers
        episode.mark(embeddings=embeddings)


def _other_answers(embeddings: dict[str, Any]) -> dict[str, dict[str, Any]]:
    stored = embeddings.get("other_answers")
    return {key: entry for key, entry in stored.items() if isinstance(entry, dict)} if isinstance(stored, dict) else {}


def _is_vector(value: Any) -> bool:
    return isinstance(value, list) and set(map(type, value)) <= {int, float} and _is_number(hypot(*value))


class Ruling(NamedTuple):
    """A judge's votes added up. `passed` is None if it abstained, and `score` is the share of votes to pass."""

    passed: bool | None
    score: float
    rationale: str
    rubric_version: str | None


class JudgeQuestion(NamedTuple):
    """Does this response meet the criteria? `name` is the kind of question, such as the check's type."""

    name: str
    criteria: str
    prompt: str | None
    response: str
    context: tuple[str, ...] = ()
    rubric_version: str = "v1"

    def ruling(self, episode: Episode) -> Ruling:
        """The judge's answer. Raises `Unmeasured` if the episode does not hold it."""
        stored = self.stored(episode)
        verdict = stored if isinstance(stored, dict) else {}
        rationale = str(verdict.get("rationale") or "")
        if str(verdict.get("verdict")).lower() == "abstain":
            return Ruling(None, 0.0, rationale, verdict.get("rubric_version"))
        score = verdict.get("score", 0)
        passed = verdict.get("passed", False)
        is_readable = _is_number(score) and 0 <= score <= 1 and isinstance(passed, bool)
        if not is_readable or verdict.keys().isdisjoint(("score", "passed")):
            raise Unmeasured(f"the recorded `{self.name}` verdict has no `passed` and no `score` from 0 to 1")
        return Ruling(passed, float(score), rationale, verdict.get("rubric_version"))

    @property
    def key(self) -> str:
        return _digest(self.name, self.criteria, self.rubric_version, self.prompt, self.response, *self.context)

    def is_answered(self, episode: Episode) -> bool:
        try:
            verdict = self.stored(episode)
        except Unmeasured:
            return False
        return isinstance(verdict, dict) and verdict.get("rubric_version") in (None, self.rubric_version)

    def stored(self, episode: Episode) -> Any:
        known = episode.marks.get("judge", {})
        # Upstream's records carry no digest, so only ours can be found stale.
        has_own = any(key.startswith(f"{self.name}:") for key in known)
        verdict = known.get(f"{self.name}:{self.key}" if has_own else self.name)
        if verdict is None:
            raise _absent(episode, self.key, f"`{self.name}` verdict", is_stale=has_own)
        return verdict

    def store(self, episode: Episode, verdict: Any) -> None:
        entry = {f"{self.name}:{self.key}": verdict | {"rubric_version": self.rubric_version}}
        episode.mark(judge=episode.marks.get("judge", {}) | entry)


Question = JudgeQuestion | EmbedderQuestion
