"""Checks that read embeddings or a judge's verdict from the episode."""

from collections.abc import Iterator
from typing import Any, ClassVar, Self, cast

from attrs import evolve, field

from assay_core.checks.context import CheckContext
from assay_core.checks.protocol import check_class
from assay_core.checks.questions import EmbedderQuestion, JudgeQuestion
from assay_core.model.episode import Episode
from assay_core.model.errors import Ineffective, Invalid
from assay_core.model.finding import Problem, Score


@check_class
class Thresholding:
    max_drop: float | None = None


@check_class
class _Graded:
    thresholding: Thresholding | None = field(default=None, kw_only=True)

    @property
    def max_drop(self) -> float | None:
        return None if self.thresholding is None else self.thresholding.max_drop


@check_class
class SemanticSimilarity(_Graded):
    """The cosine of the response's and the reference's embeddings reaches `min_score`."""

    provider: ClassVar[str] = "embedder"

    semantic_similarity_to: str = field(metadata={"aliases": ("text",)})
    min_score: float = field(default=0.8, metadata={"aliases": ("threshold",)})

    def __attrs_post_init__(self) -> None:
        if self.min_score <= -1:
            raise Ineffective("no cosine is below this `min_score`", fix="write a bar such as 0.8")
        if self.min_score > 1:
            raise Invalid("`min_score` is above 1, which no cosine reaches", fix="write a bar such as 0.8")

    def questions(self, episode: Episode) -> list[EmbedderQuestion]:
        return [EmbedderQuestion(episode.require_response(), self.semantic_similarity_to)]

    def check(self, episode: Episode) -> Iterator[Problem | Score]:
        (question,) = self.questions(episode)
        score = question.similarity(episode)
        yield Score(score)
        if score + 1e-6 < self.min_score:
            message = f"similarity {score:.3f} is below {self.min_score}"
            yield Problem(message, expected=question.reference, actual=question.response)


@check_class
class _Judged(_Graded):
    name: ClassVar[str]

    min_score: float = field(default=0.8, kw_only=True)
    rubric_version: str = field(default="v1", kw_only=True)
    context: tuple[str, ...] = field(default=(), kw_only=True, metadata={"internal": True})

    def criteria(self) -> str:
        raise NotImplementedError

    def prepare(self, context: CheckContext) -> Self:
        if not 0 <= self.min_score <= 1:
            raise Invalid("`min_score` must be from 0 to 1", key="min_score", fix="write a bar such as 0.8")
        return cast(Self, evolve(cast(Any, self), context=context.context))

    def questions(self, episode: Episode) -> list[JudgeQuestion]:
        question = JudgeQuestion(
            name=self.name,
            criteria=self.criteria(),
            prompt=episode.prompt,
            response=episode.require_response(),
            context=self.context,
            rubric_version=self.rubric_version,
        )
        return [question]

    def check(self, episode: Episode) -> Iterator[Problem | Score]:
        (question,) = self.questions(episode)
        passed, score, rationale, version = question.ruling(episode)
        why = f": {rationale}" if rationale else ""
        if passed is None:
            yield Problem(f"the judge abstained{why}", code="E_JUDGE_UNCERTAIN", actual=question.response)
            return
        yield Score(score)
        if not passed or score + 1e-9 < self.min_score:
            how = f"scored {score:.2f}, below {self.min_score}" if passed else f"failed it, with score {score:.2f}"
            yield Problem(f"the judge {how}{why}", expected=question.criteria, actual=question.response)
        if version not in (None, self.rubric_version):
            message = f"the verdict is of rubric {version}, but the check asks for {self.rubric_version}"
            yield Problem(message, severity="warning", code="W_RECORDING_STALE")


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
