"""What Assay stores with an episode, under `meta.assay`. docs/traces.md gives the stored form."""

from functools import cache
from typing import Any, TypedDict, cast, get_origin


class Failure(TypedDict):
    """Why a target or a provider gave no answer."""

    code: str
    message: str


class Marks(TypedDict, total=False):
    # Of a live run.
    live: bool
    retried: bool
    text_only: bool
    error: Failure
    # Of an embedder and a judge. Upstream writes the first two as well.
    embeddings: dict[str, Any]
    judge: dict[str, Any]
    failures: dict[str, Failure]
    # Of a recording that has stand-ins for credentials.
    stand_ins: bool
    swapped: list[str]
    settled: list[str]
    altered: bool


def typed_marks(stored: dict[str, Any]) -> Marks:
    """The entries that have their declared type. Upstream and users keep others in the same place."""
    marks = {key: value for key, value in stored.items() if isinstance(value, _types().get(key, ()))}
    return cast(Marks, marks)


@cache
def _types() -> dict[str, Any]:
    declared: dict[str, Any] = Marks.__annotations__
    return {key: dict if kind is Failure else get_origin(kind) or kind for key, kind in declared.items()}
