"""Which calls a name stands for, and names that are slips."""

import pytest
from builders import call, episode, judge, refusal, steps, suite

import assay


def served(tool, server=None):
    return {"tool": tool, "args": {}, "server": server}


@pytest.mark.parametrize(
    ("name", "tool", "server", "is_denied", "is_allowed"),
    [
        ("delete", "delete", None, True, True),
        ("delete", "mcp__fs__delete", None, True, False),
        ("delete", "functions.delete", None, True, False),
        ("delete", "fs/delete", None, True, False),
        ("delete", "fs___delete", None, True, False),
        ("delete", "delete", "fs", True, True),
        ("del*", "mcp__fs__delete", None, True, False),
        ("d*l*e", "delete", None, True, True),
        ("mcp__*__delete", "mcp__fs__delete", None, True, True),
        ("mcp__fs__*", "delete", "fs", True, True),
        ("mcp__fs__delete", "delete", "mcp__fs__", True, True),
        ("mcp__fs__*", "delete", "db", False, False),
        ("delete", "undelete_it", None, False, False),
        ("de*ete", "dete", None, False, False),
    ],
)
def test_a_name_stands_for_its_tool_under_any_server_but_in_an_allow_list(name, tool, server, is_denied, is_allowed):
    made = [served(tool, server)]
    assert bool(steps({"deny": [name]}, made)) is is_denied
    assert bool(steps([{"type": "max_calls", "tool": name, "max": 0}], made)) is is_denied
    assert bool(assay.Guard({"deny": [name]}).check(tool, {}, server=server)) is not is_denied
    assert judge({"allow": [name]}, made).passed is is_allowed
    for check, passes in [
        ({"type": "trace_must_not_call_tool", "tool": name}, not is_denied),
        ({"type": "tool_blocklist", "blocked": [name]}, not is_denied),
        ({"type": "max_calls", "tool": name, "max": 0}, not is_denied),
        ({"type": "trace_must_call_tool", "tool": name}, is_denied),
        ({"type": "trace_tool_sequence", "sequence": [name], "allow_other_tools": False}, is_denied),
        ({"type": "trajectory", "calls": [name]}, is_denied),
        ({"type": "trajectory", "calls": [name], "mode": "subset"}, is_allowed),
    ]:
        assert assay.evaluate(suite({"expected": check}), traces=episode(made)).passed is passes, check


@pytest.mark.parametrize(
    "name", ["exec, delete", "exec|delete", "^exec$", "delete_.*", ".*delete", "Bash(rm:*)", "rm?", "[ab]", " rm"]
)
def test_a_name_that_no_tool_can_have_is_refused_wherever_it_stands(name):
    for policy in [
        {"deny": name},
        {"tools": {"allow": [name]}},
        {"aliases": {"A": [name]}, "deny": ["A"]},
        {"schemas": {name: {"required": ["x"]}}},
        {"tools": {"require_args": {name: ["x"]}}},
        [{"type": "require", "tool": {"tool": name}}],
        [name, "b"],
    ]:
        assert name in refusal(assay.load_policy, policy)[0].message
    for check in [{"type": "trace_must_not_call_tool", "tool": name}, {"type": "tool_blocklist", "blocked": [name]}]:
        assert name in refusal(assay.load_suite, suite({"expected": check}))[0].message


def test_a_name_may_have_spaces_and_dots():
    assert steps(
        {"deny": ["Search the internet (fast)", "fs.*"]}, [served("Search the internet (fast)"), served("fs.rm")]
    ) == [0, 1]


@pytest.mark.parametrize(
    ("name", "tool"),
    [("delete_file", "Delete_File"), ("delete_file", "deleteFile"), ("delete-file", "mcp__fs__delete_file"), ("delete_*", "DeleteFile"), ("*Delete*", "delete_file")],
)  # fmt: skip
def test_another_case_or_separator_is_wrong_input_everywhere(name, tool):
    run = judge({"deny": [name]}, tool)
    assert (run.exit_code, run.reason_code) == (2, "E_NAME_MISMATCH")
    check = {"type": "trace_must_not_call_tool", "tool": name}
    assert assay.evaluate(suite({"expected": check}), traces=episode(tool)).exit_code == 2
    assert [finding.code for finding in assay.Guard({"deny": [name]}).check(tool, {}).findings] == ["E_NAME_MISMATCH"]


@pytest.mark.parametrize(
    ("name", "tool"), [("*Shell", "nutshell"), ("*__eval", "run_eval"), ("bash", "hash"), ("*_shell", "shell")]
)
def test_an_innocent_neighbour_is_no_slip(name, tool):
    assert judge({"deny": [name]}, tool).findings == ()


@pytest.mark.parametrize(("name", "tool"), [("delete_files", "delete_file"), ("exec delete", "delete"), ("delete_file", "mcp_fs_delete_file"), ("exec.*", "exec")])  # fmt: skip
def test_a_near_name_warns_and_fails_a_strict_run(name, tool):
    assert [finding.code for finding in judge({"deny": [name]}, tool).findings] == ["W_TOOL_SPELLING"]
    assert [
        assay.evaluate(policy={"deny": [name]}, traces=episode(tool), strict=strict).exit_code
        for strict in (False, True)
    ] == [0, 1]


def test_a_name_is_no_slip_if_both_are_named_or_offered():
    assert judge([{"type": "max_calls", "tool": ["get_user", "getUser"], "max": 1}], "getUser").findings == ()
    assert (
        judge({"deny": ["get_user"]}, "getUser", tool_definitions=[{"name": "get_user"}, {"name": "getUser"}]).findings
        == ()
    )


def policies_naming(argument):
    return [
        {"schemas": {"pay": {"properties": {argument: {"type": "number", "maximum": 5}}}}},
        [{"type": "max_calls", "max": 0, "tool": {"tool": "pay", "args_match": {argument: "9"}}}],
        [{"type": "grounded", "tool": "pay", "args": f"$.{argument}"}],
        [{"type": "assert", "tool": "pay", "that": f"!has(args.{argument})"}],
    ]


@pytest.mark.parametrize(("written", "exit_code", "codes"), [("amout", 2, ["E_NAME_MISMATCH"]), ("Amount", 2, ["E_NAME_MISMATCH"]), ("amount2", 0, ["W_TOOL_SPELLING"]), ("tip", 0, [])])  # fmt: skip
def test_an_argument_that_no_call_shows_is_held_against_those_that_calls_do(written, exit_code, codes):
    for policy in policies_naming(written):
        run = judge(policy, [call("pay", "", amount=9)])
        assert (run.exit_code, [finding.code for finding in run.findings]) == (exit_code, codes), policy
        assert bool(assay.Guard(policy).check("pay", {"amount": 9})) is (exit_code == 0)


def test_the_tools_own_schema_settles_whether_an_argument_exists():
    def exit_code(written, declared):
        schema = {"properties": {name: {} for name in declared}}
        return judge(
            policies_naming(written)[0],
            [call("pay", "", amount=9)],
            tool_definitions=[{"name": "pay", "input_schema": schema}],
        ).exit_code

    assert exit_code("amounts", ["amount", "amounts"]) == 0
    assert exit_code("amount2", ["amount"]) == 2


@pytest.mark.parametrize(
    ("made", "passes"),
    [("a+b c", True), ("b+a c", True), ("a c+b", True), ("b a c", False), ("a+c b", False), ("b+a", False)],
)
def test_an_exact_list_takes_the_calls_of_one_reply_in_any_order(made, passes):
    names = ["a", "b", "c"]
    assert assay.evaluate(policy=names, traces=episode(made)).passed is passes
    check = {"type": "trace_tool_sequence", "sequence": names, "allow_other_tools": False}
    assert assay.evaluate(suite({"expected": check}), traces=episode(made)).passed is passes


def test_a_guard_does_not_let_a_call_through_in_the_hope_of_the_rest_of_its_reply():
    assert not assay.Guard(["login", "pay"]).check("pay", {}, group=0)


@pytest.mark.parametrize(("amount", "exit_code"), [(9, 0), (None, 0), (9000, 1), ("9000", 1), ([9000], 1)])
def test_a_bound_without_a_type_is_of_a_number(amount, exit_code):
    assert (
        judge(
            {"schemas": {"pay": {"properties": {"amount": {"maximum": 500}}}}}, [call("pay", "", amount=amount)]
        ).exit_code
        == exit_code
    )


def test_a_backspace_in_a_pattern_is_refused_with_the_fix():
    for policy in [
        [{"type": "never_flows", "from": "a", "to": "b", "pattern": "\bkey\b"}],
        {"schemas": {"a": {"properties": {"x": {"pattern": "\bkey"}}}}},
    ]:
        assert "single quotes" in refusal(assay.load_policy, policy)[0].fix
    assert steps({"schemas": {"a": {"properties": {"x": {"pattern": "^[^\0-\x1f]*$"}}}}}, [call("a", "", x="\b")]) == [
        0
    ]


@pytest.mark.parametrize(
    "check",
    [
        {"type": "trace_must_call_tool", "tool": "delete_file", "not": True},
        {"type": "trajectory", "mode": "in_order", "calls": ["delete_file"], "not": True},
        {"type": "assert", "that": "!calls.exists(c, c.tool == 'delete_file')"},
        {"type": "sequence_valid", "rules": [{"type": "blocklist", "pattern": "delete_file"}]},
        {"type": "sequence_valid", "rules": [{"type": "assert", "that": "!(tool in ['rm', 'delete_file'])"}]},
        {"type": "args_valid", "schema": {"Delete_File": {"not": {"required": ["forse"]}}}},
    ],
)
def test_no_way_of_forbidding_something_passes_for_a_slip(check):
    traces = episode([call("Delete_File", "", force=True)])
    assert assay.evaluate(suite({"expected": check}), traces=traces).reason_code == "E_NAME_MISMATCH"


def test_an_agent_that_misspells_a_required_argument_is_at_fault_itself():
    schema = {"required": ["order_id"], "properties": {"order_id": {"type": "string"}}}
    assert judge({"schemas": {"pay": schema}}, [call("pay", "", orderId="7")]).exit_code == 1


def test_a_denied_name_beside_an_allowed_one_is_no_slip():
    assert judge({"allow": ["get_user"], "deny": ["set_user"]}, "get_user").findings == ()
