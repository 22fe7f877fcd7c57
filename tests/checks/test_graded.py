import pytest

SIMILAR = {"type": "semantic_similarity_to", "semantic_similarity_to": "ref"}


def vectors(response, reference):
    return {"assay": {"embeddings": {"response": response, "reference": reference, "model": "m"}}}


@pytest.mark.parametrize(
    ("given", "response", "status", "score"),
    [
        (SIMILAR, [4, 3], "pass", 0.8),
        (SIMILAR, [3, 4], "fail", 0.6),
        (SIMILAR, [-2, 0], "fail", -1),
        (SIMILAR | {"min_score": 0.6000009}, [3, 4], "pass", 0.6),
        (SIMILAR | {"min_score": 0.600002}, [3, 4], "fail", 0.6),
        ({"type": "semantic_similarity_to", "text": "ref", "threshold": 0.5}, [3, 4], "pass", 0.6),
        (SIMILAR | {"thresholding": {"max_drop": 0.1}}, [1, 0], "pass", 1),
    ],
)
def test_similarity_is_the_cosine_of_the_recorded_vectors(judge, given, response, status, score):
    result = judge(given, meta=vectors(response, [1, 0]))

    assert (result.status, result.score) == (status, pytest.approx(score))


@pytest.mark.parametrize(
    "meta", [{}, vectors([], []), vectors([1], [1, 0]), vectors([0, 0], [1, 0]), vectors([True], [1])]
)
def test_absent_or_unusable_vectors_are_an_error(judge, meta):
    assert judge(SIMILAR, meta=meta).status == "error"


@pytest.mark.parametrize("kind", ["faithfulness", "relevance"])
@pytest.mark.parametrize(
    ("fields", "verdict", "status"),
    [
        ({}, {"passed": True, "score": 0.8}, "pass"),
        ({}, {"passed": True, "score": 0.79}, "fail"),
        ({}, {"passed": True, "score": 0.1}, "fail"),
        ({"min_score": 0.1, "thresholding": {"max_drop": 0.1}}, {"passed": True, "score": 0.1}, "pass"),
        ({}, {"passed": False, "score": 1}, "fail"),
        ({}, {"score": 1}, "fail"),
        ({}, {"score": 0}, "fail"),
        ({}, {"passed": True}, "fail"),
        ({}, {"passed": True, "score": 1, "verdict": "Abstain"}, "fail"),
        ({"not": True}, {"verdict": "Abstain"}, "fail"),
        ({}, {"passed": True, "score": 1, "rubric_version": "v2"}, "warn"),
        ({"rubric_version": "v2"}, {"passed": True, "score": 1, "rubric_version": "v2"}, "pass"),
        ({}, {"passed": "true", "score": 1}, "error"),
        ({}, {"passed": True, "score": True}, "error"),
        ({}, {}, "error"),
        ({}, None, "error"),
    ],
)
def test_recorded_verdict_decides(judge, kind, fields, verdict, status):
    assert judge({"type": kind, **fields}, meta={"assay": {"judge": {kind: verdict}}}).status == status


@pytest.mark.parametrize("key", ["rubric", "criteria"])
def test_rubric_finding_gives_the_rationale(judge, key):
    verdict = {"passed": False, "score": 0, "rationale": "it is curt"}

    result = judge({"type": "rubric", key: "Polite."}, meta={"assay": {"judge": {"rubric": verdict}}})

    assert result.status == "fail"
    assert "it is curt" in result.message


@pytest.mark.parametrize(
    ("given", "code"),
    [
        (SIMILAR | {"min_score": -1}, "E_CANNOT_FAIL"),
        (SIMILAR | {"min_score": 80}, "E_CFG_PARSE"),
        (SIMILAR | {"text": "again"}, "E_CFG_PARSE"),
        ({"type": "semantic_similarity_to"}, "E_CFG_PARSE"),
        ({"type": "relevance", "min_score": 2}, "E_CFG_PARSE"),
        ({"type": "rubric", "rubric": " "}, "E_CANNOT_FAIL"),
    ],
)
def test_wrong_setting_is_refused(refusal, given, code):
    assert refusal(given).code == code
