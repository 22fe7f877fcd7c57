from pathlib import Path

import pytest
from builders import episode, suite

import assay

SIMILAR = {"type": "semantic_similarity_to", "text": "ref"}
RELEVANT = {"type": "relevance"}
PASSED = {"passed": True, "score": 1}


def marks(**sections):
    return {"meta": {"assay": sections}}


@pytest.mark.parametrize(
    ("check", "record", "code"),
    [
        (RELEVANT, {}, "E_REPLAY_STRICT_MISSING"),
        (RELEVANT, marks(judge={"relevance": PASSED, "relevance:of another answer": PASSED}), "E_RECORDING_STALE"),
        (SIMILAR, marks(embeddings={"response": [1]}), "E_REPLAY_STRICT_MISSING"),
        (SIMILAR, marks(embeddings={"reference": [1]}), "E_REPLAY_STRICT_MISSING"),
        (SIMILAR, marks(embeddings={"response": [1], "reference": [1, 0]}), "E_EMB_DIMS"),
        (SIMILAR, marks(embeddings={"response": [0], "reference": [1]}), "E_EMB_DIMS"),
        (SIMILAR, marks(embeddings={"response": 1, "reference": [1]}), "E_EMB_DIMS"),
        (SIMILAR, marks(embeddings={"response": [float("nan")], "reference": [1]}), "E_EMB_DIMS"),
    ],
)
def test_missing_or_unusable_recorded_data_is_wrong_input_that_on_error_does_not_excuse(check, record, code):
    run = assay.evaluate(suite({"expected": check, "on_error": "allow"}), traces=episode(**record))
    assert (run.exit_code, run.reason_code) == (2, code)


def test_recorded_vectors_hold_only_for_the_answer_that_they_were_made_from(write):
    class Constant:
        name = "constant"

        def embed(self, texts):
            return [[1.0] for _ in texts]

    given = suite({"expected": [SIMILAR, SIMILAR | {"text": "second"}]})
    assay.evaluate(given, target=lambda _: "first answer", embedder=Constant(), record=write("t.jsonl", ""))
    assert assay.evaluate(given, traces="t.jsonl").exit_code == 0
    edited = write("edited.jsonl", Path("t.jsonl").read_bytes().replace(b"first answer", b"other answer"))
    assert assay.evaluate(given, traces=edited).reason_code == "E_RECORDING_STALE"
