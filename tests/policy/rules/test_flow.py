import pytest
from builders import call, judge, steps

from assay_core.safety import limits

ONCE = {"type": "max_calls", "tool": "a", "max": 1}
FLOWS = {"type": "never_flows", "from": "read", "to": "post", "pattern": "KEY-[0-9]"}


def free_text(tool, text):
    return {"tool": tool, "args": text, "free_text": True}


def verdict(policy, made, **fields):
    """The calls that broke a rule, and those that could not be measured."""
    findings = judge(policy, made, **fields).findings
    return tuple([f.step for f in findings if f.kind == kind] for kind in ("violation", "unverified"))


def test_a_search_that_is_out_of_time_does_not_clear_a_flow(monkeypatch):
    monkeypatch.setattr(limits, "REGEX_SECONDS", 0.02)
    slow, text = r"^(a|a|aa)+\1b$", "a" * 60 + "!b"
    assert verdict([FLOWS | {"pattern": slow}], [call("read", text), call("post", body=text)]) == ([], [1])
    run = judge([ONCE | {"tool": {"tool": "a", "args_match": {"path": slow}}, "max": 0}], [call("a", path=text)])
    assert (run.exit_code, run.reason_code) == (3, "E_REGEX_TIMEOUT")


@pytest.mark.parametrize(
    "sent", [{"b": "KEY-7"}, {"b": '{"k": "\\u004bEY-7"}'}, {"b": '{"\\u004bEY-7": 1}'}, {'["\\u004bEY-7"]': 1}]
)
def test_a_flow_is_found_in_json_inside_an_argument(sent):
    assert steps([FLOWS], [call("read", {"key": "KEY-7"}), call("post", **sent)]) == [1]


def test_a_flow_pattern_may_span_a_key_and_its_value():
    made = [call("read", {"pin": 1234}), call("post", pin=1234)]
    assert steps([FLOWS | {"pattern": '"pin": ?[0-9]+'}], made) == [1]


@pytest.mark.parametrize("sent", ["K007", "K007 x", "x K007"])
def test_a_flow_is_found_among_many_guarded_texts(sent):
    many = " ".join(f"K{n:03}" for n in range(100))
    made = [call("read", many), free_text("post", "K777"), free_text("post", sent)]
    assert verdict([FLOWS | {"pattern": "K[0-9]{3}"}], made) == ([2], [])


def test_an_escaped_flow_at_the_very_end_is_found_among_many_guarded_texts():
    many = " ".join(f"K{n:03}" for n in range(100))
    assert steps([FLOWS | {"pattern": "K[0-9]{3}"}], [call("read", many), free_text("post", '"\\u004b007"')]) == [1]
