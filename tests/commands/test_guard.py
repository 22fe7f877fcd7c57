import pytest

import assay

BEFORE = {"type": "before", "first": "a", "then": "b"}
AFTER = {"type": "after", "trigger": "a", "then": "b"}
ONCE = {"type": "max_calls", "tool": "a", "max": 1}
GROUNDED = {"type": "grounded", "tool": "pay", "args": "$..card"}
SHOP = {
    "version": "1.1",
    "name": "shop",
    "aliases": {"Login": ["login"]},
    "sequences": [{"type": "before", "first": "Login", "then": "pay"}],
}


def test_a_refused_call_does_not_count_as_made():
    guard = assay.Guard(
        {
            "deny": ["login"],
            "sequences": [*SHOP["sequences"], {"type": "max_calls", "tool": "pay", "max": 1}],
            "aliases": {"Login": ["login", "sso"]},
        }
    )
    assert [bool(guard.check(tool, {})) for tool in ("login", "pay", "sso", "pay", "pay")] == [
        False,
        False,
        True,
        True,
        False,
    ]
    assert [made.tool for made in guard.episode.calls] == ["sso", "pay"]


def test_a_guard_refuses_what_it_cannot_measure_and_takes_late_results():
    guard = assay.Guard([{"type": "grounded", "tool": "pay", "args": "$.card"}])
    lookup = guard.check("get", {})
    assert guard.check("pay", {"card": "c1"}).findings[0].kind == "unverified"
    guard.record(lookup, {"card": "c1"})
    assert not guard.check("pay", "{cut")
    assert "c2" in guard.check("pay", {"card": "c2"}).reason
    assert guard.check("pay", '{"card": "c1"}')


def test_a_guard_hides_guarded_text_that_came_before_or_after_its_last_refusal():
    flow = {"type": "never_flows", "from": "read", "to": "post", "pattern": r"(?<=pin )\d+"}
    guard = assay.Guard([flow, {"type": "before", "first": "login", "then": "pay", "same": "pin"}])
    for pin in "1111", "2222":
        guard.record(guard.check("read", {}), f"pin {pin}")
        for sent in pin, "1111":
            assert "for pin=[REDACTED] " in guard.check("pay", {"pin": sent}).reason
    assert "for pin=3333 " in guard.check("pay", {"pin": "3333"}).reason


def test_a_guard_knows_parallel_calls_warnings_and_the_end():
    guard = assay.Guard(
        {
            "sequences": [
                {"type": "before", "first": "a", "then": "b"},
                {"type": "require", "tool": "z"},
                {"type": "blocklist", "pattern": "w", "severity": "warning"},
            ]
        }
    )
    assert [bool(guard.check(tool, {}, group=group)) for tool, group in (("a", 1), ("b", 1), ("b", 2))] == [
        True,
        False,
        True,
    ]
    warned = guard.check("w", {})
    assert (warned.allowed, warned.findings[0].severity) == (True, "warning")
    assert [finding.rule for finding in guard.finish().findings] == ["require_z"]
    with pytest.raises(RuntimeError):
        guard.check("z", {})


def test_a_guard_refuses_a_call_that_breaks_a_warning_rule_and_an_error_rule():
    guard = assay.Guard([BEFORE | {"severity": "warning"}, ONCE | {"tool": "b"}])
    assert [bool(guard.check("b")), bool(guard.check("b"))] == [True, False]


def test_a_guard_starts_a_window_at_the_end_of_the_reply():
    guard = assay.Guard([AFTER | {"within": 2}])
    assert all(guard.check(tool, {}, group=0) for tool in "axxx")
    assert [bool(guard.check(tool, {})) for tool in "xxb"] == [True, False, True]


def test_a_guard_forgets_that_a_result_was_unknown_once_it_is_an_error():
    guard = assay.Guard([GROUNDED])
    pending = guard.check("get", {})
    assert [f.kind for f in guard.check("pay", {"card": "c_1"}).findings] == ["unverified"]
    guard.record(pending, "c_1", is_error=True)
    assert [f.kind for f in guard.check("pay", {"card": "c_1"}).findings] == ["violation"]


@pytest.mark.parametrize(
    "result",
    [
        {"toolResult": {"toolUseId": "1", "status": "error", "content": [{"text": "no"}]}},
        {"toolUseId": "1", "status": "error", "content": [{"text": "no"}]},
        {"functionResponse": {"name": "login", "response": {"error": "no"}}},
        {"type": "tool-result", "output": {"type": "error-text", "value": "no"}},
        {"type": "tool_result", "tool_use_id": "1", "content": "no", "is_error": True},
        {"content": [{"type": "text", "text": "no"}], "isError": True},
    ],
)
def test_a_result_that_is_marked_as_failed_prepares_nothing(result):
    guard = assay.Guard([{"type": "before", "first": "login", "then": "pay"}])
    guard.record(guard.check("login", {}), result)
    assert not guard.check("pay", {})


def test_the_text_of_a_refused_reply_is_not_that_of_the_next():
    guard = assay.Guard([{"type": "assert", "that": "reply.text == ''"}])
    guard.assistant("Paying now.")
    assert [bool(guard.check("pay", {}, group=group)) for group in (0, 0, 1)] == [False, False, True]
