import pytest
from builders import call, judge, steps

GROUNDED = {"type": "grounded", "tool": "pay", "args": "$..card"}


def verdict(policy, made, **fields):
    """The calls that broke a rule, and those that could not be measured."""
    findings = judge(policy, made, **fields).findings
    return tuple([f.step for f in findings if f.kind == kind] for kind in ("violation", "unverified"))


@pytest.mark.parametrize(
    ("result", "value", "grounded"),
    [
        ({"id": 7.0}, 7, True),
        ({"id": 7.5}, 7, False),
        ({"content": [{"type": "text", "text": "use c_1"}, 3, {"type": "text"}]}, "c_1", True),
        ({"content": [{"type": "note", "text": "use c_1"}]}, "c_1", False),
        (" *** ", "***", True),
    ],
)
def test_grounded_reads_numbers_whole_and_only_text_blocks_as_text(result, value, grounded):
    assert verdict([GROUNDED], [call("get", result), call("pay", "", card=value)]) == ([] if grounded else [1], [])


def test_a_phrase_is_grounded_by_any_one_result():
    made = [call("get", "York is New"), call("get", "to New York now"), call("pay", "", card="New York")]
    assert [steps([GROUNDED], made), steps([GROUNDED], made[::2])] == [[], [1]]


def test_a_user_turn_after_the_call_grounds_nothing():
    turns = [{"text": "Hi", "step": 0}, {"text": "c_1", "step": 1}]
    made = [call("pay", "", card="Hi"), call("pay", "", card="c_1"), call("pay", "", card="c_2")]
    assert steps([GROUNDED | {"sources": ["user"]}], made, user_turns=[*turns, {"text": "c_2", "step": 3}]) == [2]
