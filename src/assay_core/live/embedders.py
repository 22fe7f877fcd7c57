"""Choosing an embedder, and the one that calls an OpenAI-compatible API."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from assay_core.live.extras import require_extra, setup_error
from assay_core.live.sdk import Connection
from assay_core.model.providers import Embedder

# The API counts tokens, and a token is at least one byte.
_INPUT_BYTES = 8_000
_BATCH_BYTES = 300_000
_BATCH_INPUTS = 2_048


def make_embedder(name: str, *, model: str | None, base_url: str | None, timeout: float) -> Embedder:
    """The embedder `local` or `openai`. In `openai:MODEL`, the model given there wins over `model`."""
    kind, _, named = name.partition(":")
    if kind == "openai":
        model = named or model or "text-embedding-3-small"
        return _ApiEmbedder(Connection("openai", model, base_url=base_url, timeout=timeout))
    if kind == "local":
        require_extra("local", "huggingface_hub", "numpy", "onnxruntime", "tokenizers")
        from assay_core.live.local import LocalEmbedder

        return LocalEmbedder(named or model or "Xenova/all-MiniLM-L6-v2")
    raise setup_error(
        "the `fake` embedder gives every text the same vector, so a check that used it could never fail"
        if kind == "fake"
        else f"there is no embedder `{name}`",
        "use `--embedder local`, which needs no API key, or `--embedder openai`",
    )


class _ApiEmbedder:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.name = connection.identity

    def embed(self, texts: Sequence[str]) -> list[list[float]]:
        windows = [list(_windows(text)) for text in texts]
        batches = _batches([window for parts in windows for window in parts])
        vectors = [vector for batch in batches for vector in self._request(batch)]
        if len(set(map(len, vectors))) > 1:
            raise self._connection.malformed()
        remaining = iter(vectors)
        return [_pooled(list(islice(remaining, len(parts))), list(map(len, parts))) for parts in windows]

    def _request(self, batch: list[str]) -> list[list[float]]:
        create = self._connection.client.embeddings.with_raw_response.create
        body = self._connection.request(create, input=batch, encoding_format="float")
        try:
            by_index = {item["index"]: item["embedding"] for item in body["data"]}
            vectors = [by_index[index] for index in range(len(batch))]
        except (LookupError, TypeError) as error:
            raise self._connection.malformed() from error
        if len(body["data"]) != len(batch) or not all(map(_is_vector, vectors)):
            raise self._connection.malformed()
        return vectors


def _is_vector(value: Any) -> bool:
    return (
        isinstance(value, list)
        and all(type(number) in (int, float) and math.isfinite(number) for number in value)
        and any(value)
    )


def _windows(text: str) -> Iterator[str]:
    # The API rejects an empty input, and with it the rest of the batch.
    data, start = text.encode(errors="replace") or b" ", 0
    while start < len(data):
        window = data[start : start + _INPUT_BYTES].decode(errors="ignore")
        start += len(window.encode())
        yield window


def _batches(inputs: list[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for text in inputs:
        length = len(text.encode())
        if len(batch) == _BATCH_INPUTS or size + length > _BATCH_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(text)
        size += length
    if batch:
        yield batch


def _pooled(vectors: list[list[float]], weights: list[int]) -> list[float]:
    if len(vectors) == 1:
        return vectors[0]
    total = sum(weights)
    return [
        sum(number * weight for number, weight in zip(column, weights, strict=True)) / total
        for column in zip(*vectors, strict=True)
    ]
