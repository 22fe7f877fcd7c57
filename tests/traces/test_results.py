"""Envelopes around a result, and error flags."""

import pytest

from assay_core.traces.results import error_flag, unwrap

TEXT = [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]


@pytest.mark.parametrize(
    ("holder", "failed"),
    [
        ({"is_error": True}, True),
        ({"isError": False}, False),
        ({"error": True}, True),
        ({"error": {"type": "timeout"}}, True),
        ({"error": False}, False),
        ({"error": None}, None),
        ({"success": False}, True),
        ({"status": "failed"}, True),
        ({"status": "success"}, False),
        ({"status": "completed"}, None),
        ({"state": "output-error"}, True),
        ({"outcome": "OUTCOME_DEADLINE_EXCEEDED"}, True),
        ({"is_error": False, "status": "error"}, True),
        ({}, None),
    ],
)
def test_an_error_flag_is_read_under_each_spelling(holder, failed):
    assert error_flag(holder) is failed


@pytest.mark.parametrize(
    ("wrapped", "outcome"),
    [
        (TEXT, ("a\nb", None)),
        ([{"json": {"n": 1}}], ({"n": 1}, None)),
        ({"type": "json", "value": {"n": 1}}, ({"n": 1}, False)),
        ({"type": "content", "value": TEXT}, ("a\nb", False)),
        ({"type": "error-text", "value": "no"}, ("no", True)),
        ({"type": "execution-denied", "reason": "no"}, ("no", True)),
        ({"content": TEXT, "isError": True}, ("a\nb", True)),
        ({"type": "tool", "data": {"content": "no", "status": "error"}}, ("no", True)),
        ({"type": "constructor", "id": ["ToolMessage"], "kwargs": {"content": TEXT}}, ("a\nb", None)),
    ],
)
def test_envelopes_are_taken_off(wrapped, outcome):
    assert unwrap(wrapped) == outcome


@pytest.mark.parametrize(
    "value",
    [
        {"status": "failed", "order": 7},
        {"type": "text", "value": "Name", "required": True},
        {"type": "coupon", "value": 5},
        {"content": TEXT, "structuredContent": {"n": 1}},
        [{"id": 1, "text": "a"}],
        [],
    ],
)
def test_a_tools_own_data_is_left_as_it_is(value):
    assert unwrap(value) == (value, None)
