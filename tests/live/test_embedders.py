import pytest
from model_server import Raw, letter_counts, spent_quota

from assay_core.live.embedders import make_embedder
from assay_core.model.errors import Unmeasured
from assay_core.safety.diagnostics import AssayError


@pytest.fixture
def embedder(server):
    pytest.importorskip("openai")
    return make_embedder("openai", model=None, base_url=server.url(), timeout=30)


def batches(server):
    return [request.body["input"] for request in server.requests]


def test_vectors_are_matched_by_index(embedder, server):
    assert embedder.embed(["aa", "b", ""]) == [letter_counts(text) for text in ("aa", "b", "")]
    assert batches(server) == [["aa", "b", " "]]
    assert server.requests[0].body["model"] == "text-embedding-3-small"


def test_no_text_needs_no_request(embedder, server):
    assert (embedder.embed([]), server.requests) == ([], [])


def test_batches_keep_to_the_number_of_inputs(embedder, server):
    texts = ["a" * (number % 7 + 1) for number in range(2050)]
    assert embedder.embed(texts) == list(map(letter_counts, texts))
    assert list(map(len, batches(server))) == [2048, 2]


def test_long_text_is_sent_whole_within_the_token_limits(embedder, server):
    text = "a語" * 100_000 + "語"
    assert len(embedder.embed([text])) == 1
    inputs = [window for batch in batches(server) for window in batch]
    assert "".join(inputs) == text
    assert max(len(window.encode()) for window in inputs) <= 8192
    assert max(len("".join(batch).encode()) for batch in batches(server)) <= 300_000


def test_windows_are_pooled_by_length(embedder):
    long, short = embedder.embed(["a" * 8000 + "b" * 2000, "c"])
    assert long[:4] == pytest.approx([1, 8000 * 0.8, 2000 * 0.2, 0])
    assert short == letter_counts("c")


@pytest.mark.parametrize(
    "rows",
    [
        [(0, [1.0])],
        [(0, [1.0]), (0, [1.0])],
        [(0, [1.0]), (1, [1.0]), (1, [2.0])],
        [(0, [1.0]), (1, [1.0, 2.0])],
        [(0, [1.0]), (1, [0.0])],
        [(0, [1.0]), (1, [float("nan")])],
        [(0, [1.0]), (1, "AACAPw==")],
    ],
)
def test_missing_or_broken_vectors_are_unmeasured(embedder, server, rows):
    server.replies = [Raw({"data": [{"index": index, "embedding": vector} for index, vector in rows]})]
    with pytest.raises(Unmeasured, match="not in the form"):
        embedder.embed(["a", "b"])


def test_spent_quota_is_not_retried(embedder, server):
    server.replies = [spent_quota]
    with pytest.raises(Unmeasured) as caught:
        embedder.embed(["a"])
    assert (caught.value.code, len(server.requests)) == ("E_RATE_LIMIT", 1)


@pytest.mark.parametrize(("name", "words"), [("fake", "could never fail"), ("bert", "no embedder `bert`")])
def test_fake_and_unknown_embedders_are_refused(name, words):
    with pytest.raises(AssayError, match=words):
        make_embedder(name, model=None, base_url=None, timeout=1)
