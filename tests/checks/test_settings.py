import pytest

NEEDS_ID = {"type": "object", "required": ["id"]}
SIMILAR = {"type": "semantic_similarity_to", "text": "ref"}
RELEVANT = {"type": "relevance"}


@pytest.mark.parametrize(
    ("check", "section"),
    [
        ({"type": "max_calls", "max": 2**32 - 1}, "expected"),
        ({"type": "length", "max": 2**32 - 1}, "expected"),
        ({"type": "edit_distance", "reference": "a", "max": 2**32 - 1}, "expected"),
        ({"type": "edit_distance", "reference": "a", "min_score": 1.5}, "expected"),
        ({"type": "number", "equals": 1, "relative_tolerance": -0.5}, "expected"),
        (RELEVANT | {"min_score": -0.5}, "expected"),
        (SIMILAR | {"min_score": 1.5}, "expected"),
        ({"type": "tool_output_valid", "schemas": {"a": NEEDS_ID, "b": {"type": "objekt"}}}, "expected"),
        ({"type": "args_valid", "schema": 3}, "expected"),
        ([{"type": "args_valid", "tool": "a", "test_args": {}, "policy": {}}], "assertions"),
        ([{"type": "args_valid", "tool": "a", "test_args": None, "policy": NEEDS_ID}], "assertions"),
        ([{"type": "sequence_valid", "test_trace_raw": [{"tool": "a"}, {}], "policy": {"regex": "a"}}], "assertions"),
    ],
)
def test_a_setting_that_is_out_of_range_or_would_check_nothing_is_refused(refusal, check, section):
    assert refusal(check, section).code in ("E_CFG_PARSE", "E_CANNOT_FAIL", "E_SCHEMA_COMPILE")
