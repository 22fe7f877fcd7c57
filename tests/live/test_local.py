import os
from pathlib import Path

import pytest

from assay_core.live.embedders import make_embedder
from assay_core.model.errors import Unmeasured
from assay_core.safety.diagnostics import AssayError

REQUIRED = os.environ.get("ASSAY_REQUIRE_MODEL") == "1"
for module in () if REQUIRED else ("huggingface_hub", "onnxruntime", "tokenizers"):
    pytest.importorskip(module)


def local(model=None):
    return make_embedder("local", model=model, base_url=None, timeout=30)


@pytest.fixture(scope="module")
def embedder():
    embedder = local()
    try:
        embedder.embed(["hello"])
    except Unmeasured as error:
        if REQUIRED or error.code != "E_NETWORK_ERROR":
            raise
        pytest.skip(f"the model hub cannot be reached: {error}")
    return embedder


def similarity(embedder, one, other):
    return sum(a * b for a, b in zip(*embedder.embed([one, other]), strict=True))


def test_scores_are_those_that_sentence_transformers_publishes(embedder):
    # What sentence-transformers prints for these sentences with all-MiniLM-L6-v2.
    weather = "The weather is lovely today."
    assert similarity(embedder, weather, "It's so sunny outside!") == pytest.approx(0.6660, abs=1e-3)
    assert similarity(embedder, weather, "He drove to the stadium.") == pytest.approx(0.1046, abs=1e-3)


def test_end_of_a_long_text_counts(embedder):
    start = "The parcel left our warehouse on Monday. " * 100
    assert similarity(embedder, start, start + "Bake the cake with butter and sugar. " * 100) < 0.9


def test_vector_does_not_depend_on_its_batch(embedder):
    vectors = embedder.embed(["hello", "a much longer text " * 50, "", "half \ud83d"])
    assert vectors[0] == embedder.embed(["hello"])[0]
    assert [sum(x * x for x in vector) for vector in vectors] == pytest.approx([1] * 4)


def test_folder_gives_the_same_vectors(embedder):
    from huggingface_hub import try_to_load_from_cache

    folder = Path(try_to_load_from_cache("Xenova/all-MiniLM-L6-v2", "tokenizer.json")).parent
    assert local(str(folder)).embed(["hello"]) == embedder.embed(["hello"])


def test_folder_is_named_by_content_and_loaded_on_first_use(write):
    write("m/tokenizer.json", "{}")
    write("m/model.onnx", "one")
    before = local("m").name
    write("m/model.onnx", "two")
    assert local("m").name != before
    with pytest.raises(Unmeasured, match="`m` cannot be loaded"):
        local("m").embed(["hello"])


@pytest.mark.parametrize(("model", "words"), [("m", "has no model.onnx"), ("./absent", "is no folder")])
def test_folder_without_a_model_is_a_setup_error(write, model, words):
    write("m/tokenizer.json", "{}")
    with pytest.raises(AssayError, match=words):
        local(model)


def test_failed_download_is_tried_once(monkeypatch):
    tried = []

    def download(model, file):
        tried.append(file)
        raise ConnectionError("no route")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    embedder = local("nobody/nothing")
    for _ in range(2):
        with pytest.raises(Unmeasured, match="no route") as caught:
            embedder.embed(["hello"])
        assert caught.value.code == "E_NETWORK_ERROR"
    assert tried == ["tokenizer.json"]
