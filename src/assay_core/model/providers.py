"""What Assay asks of a judge and of an embedder. Pass your own as `judge=` or `embedder=`."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, TypedDict


class JudgeRequest(NamedTuple):
    """One answer to be judged. Only `criteria` is an instruction; the rest is data."""

    criteria: str
    prompt: str | None
    response: str
    context: tuple[str, ...] = ()


class Vote(NamedTuple):
    """One sample of a judge's opinion. `passed` is None when the judge abstains."""

    passed: bool | None
    rationale: str = ""


class Judge(Protocol):
    @property
    def name(self) -> str:
        """Names the model and every setting that changes its votes. Votes are cached under it."""

    def vote(self, request: JudgeRequest) -> Vote:
        """Judge once. It is called from several threads. Any exception means "could not measure"."""


class Embedder(Protocol):
    @property
    def name(self) -> str:
        """Names the model. Vectors are cached under it."""

    def embed(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        """One vector for each text, in order. Any exception means "could not measure"."""


class TargetRequest(NamedTuple):
    """What a target's factory is given. For `--target PREFIX:NAME`, `name` is what follows the colon."""

    name: str
    base_url: str | None
    timeout: float


class ProviderOptions(TypedDict, total=False):
    base_url: str | None
    embedding_model: str | None
    judge_model: str | None
    judge_temperature: float | None
    judge_max_tokens: int | None
    judge_api_key: str | None
