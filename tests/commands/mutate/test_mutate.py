import json
import shlex
from pathlib import Path

import pytest
from builders import apply, call, episode, git, refusal, suite

import assay
from assay_core.commands.mutate.risk import MUTATORS

REPORT = "reports/mutation/agent.jsonl"
REFUND = episode(
    [
        call("login", "hi"),
        call("get", {"order_id": "A17"}),
        call("refund", "done", order_id="A17", lines=[{"amount": 20}]),
    ],
    response="Order 7 was refunded, ok.",
)
REFUND["tool_calls"] = [made | {"is_error": False} for made in REFUND["tool_calls"]]
JSON_ANSWER = episode(prompt="q", response='{"ok": 1}')
CHAT = {
    "messages": [
        {"role": "user", "content": "q"},
        {"role": "assistant", "content": "It is ok. Key sk-aaaabbbbccccdddd1111"},
    ]
}

LAYOUTS = {
    "inline policy": (
        "suite: s\ntraces: traces\npolicy:\n  name: p\n  deny: [rm]\ntests:\n  - {id: t, input: p, expected: {must_contain: ok}}\n  - {id: u, input: q, expected: {must_contain: ok}}\nsettings:\n  cache: true\n",
        "deny: [unused]",
    ),
    "block": (
        "suite: s\npolicy: policy.yaml\ntraces: traces\ntests:\n  - id: t\n    expected:\n      must_contain: ok\n    input: |-\n      p\n  - id: u\n    input: q\n    expected: {must_contain: ok}\n    assertions:\n    - {type: trace_max_steps, max: 9}\n",
        "sequences:\n  - {type: before, first: login, then: refund}\n",
    ),
    "flow": (
        json.dumps(suite({}, {"id": "u", "input": "q", "assertions": []}, policy="policy.yaml", traces="traces")),
        "\ufeffname: p\r\ntools: {deny: [drop]}\r\n",
    ),
    "no policy": (
        "suite: s\r\ntraces: traces\r\ntests:\r\n- {id: u, input: q, expected: {must_contain: ok}}\r\n- id: t\r\n  input: p\r\n  expected: {must_contain: ok}",
        "deny: [unused]",
    ),
}


def lines(path=REPORT):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


@pytest.fixture(params=list(LAYOUTS))
def project(request, write):
    for name, text in zip(("eval.yaml", "policy.yaml"), LAYOUTS[request.param], strict=True):
        write(name, text.encode())
    write("traces/own.jsonl", [REFUND, JSON_ANSWER])
    write("traces/chat.json", json.dumps(CHAT, indent=1))
    git("init")
    git("add", ".")
    git("commit", "-m", "start")


def test_every_patch_applies_and_the_gate_stays_green(project, cli):
    assert cli("mutate").code == 0
    survivors, copy = (
        [line for line in lines() if line["kind"] == "survivor"],
        Path(REPORT).with_suffix(".traces.jsonl"),
    )
    assert "aaaabbbb" not in Path(REPORT).read_text() + copy.read_text()
    assert {line["patch"].split("\n")[0] for line in survivors} == {
        "--- a/traces/own.jsonl",
        f"--- a/{copy.as_posix()}",
    }
    for survivor in survivors:
        file = Path(survivor["patch"].split("\n")[0][6:])
        saved, before = file.read_bytes(), list(assay.read_traces(["traces/own.jsonl", copy]))
        apply(survivor["patch"])
        assert list(assay.read_traces(["traces/own.jsonl", copy])) != before
        assert assay.evaluate("eval.yaml", traces=["traces/own.jsonl", copy]).passed
        file.write_bytes(saved)


def test_every_fix_patch_applies_kills_its_mutant_and_keeps_the_gate_green(project, cli):
    cli("mutate")
    fixable = [line for line in lines() if "fixPatch" in line]
    assert len({line["mutatorName"] for line in fixable}) >= 10
    for survivor in fixable:
        apply(survivor["fixPatch"])
        assert f"mutant {survivor['key']}: killed" in cli(*shlex.split(survivor["rerunExact"])[1:]).err
        assert (lines()[-1]["total"], lines()[-1]["killed"], cli("run").code) == (1, 1, 0)
        assert cli("gate").code == 3
        git("checkout", ".")


def test_the_report_gates_and_keys_survive_unrelated_edits(project, cli, write):
    cli("mutate", "--output", "base.jsonl")
    assert [
        kind
        for kind in dict.fromkeys(line["kind"] for line in lines("base.jsonl"))
        if kind not in ("noCoverage", "testWithoutKills")
    ] == ["run", "scope", "survivor", "summary"]
    assert "summary" not in {line["kind"] for line in lines("base.partial.jsonl")}
    assert (cli("gate", "base.jsonl").code, cli("gate", "base.jsonl", "--since", "HEAD").code) == (1, 0)
    write("traces/own.jsonl", [JSON_ANSWER | {"id": "moved"}, REFUND | {"id": "again"}])
    cli("mutate")
    assert (cli("gate", "--baseline", "base.jsonl").code, cli("gate", "--since", "HEAD").code) == (0, 1)


def test_every_mutator_makes_a_mutant_and_the_result_is_deterministic():
    agreed = REFUND | {"user_turns": [{"text": "p", "step": 0}, {"text": "Yes", "step": 2}]}
    first, second = (assay.mutate(suite({}, {"id": "u", "input": "q"}), traces=[agreed, JSON_ANSWER]) for _ in range(2))
    assert ({mutant.mutator for mutant in first.mutants}, first) == (set(MUTATORS), second)


def test_only_a_new_failure_kills_and_idle_rules_are_named():
    rules = [
        {"id": "order", "type": "before", "first": "login", "then": "refund"},
        {"id": "soft", "type": "require", "tool": "z", "severity": "warning"},
    ]
    report = assay.mutate(policy=rules, traces=[REFUND, episode("refund")], mutators=["drop_call"])
    assert [(m.tool, m.status, m.killed_by) for m in report.mutants] == [
        ("login", "killed", ("order",)),
        ("get", "survivor", ()),
        ("refund", "survivor", ()),
    ]
    assert (report.score, report.failing_episodes) == (pytest.approx(100 / 3), 1)
    assert [(idle.name, idle.covered_mutants) for idle in report.without_kills] == [("soft", 3)]


@pytest.mark.parametrize("test", [{"min_pass_rate": 0.5}, {"quarantine": "known"}])
def test_a_failure_that_the_gate_would_excuse_does_not_kill(test):
    assert assay.mutate(suite(test), traces=[episode()] * 2, mutators="empty_answer").score == 0
    assert assay.mutate(suite({"min_pass_rate": 0.9}), traces=[episode()] * 2, mutators="empty_answer").score == 100


def test_what_only_a_recorded_score_could_judge_or_what_errs_is_unverified():
    judged = episode(meta={"assay": {"judge": {"relevance": {"passed": True, "score": 1}}}})
    assert assay.mutate(
        suite({"expected": {"type": "relevance"}}), traces=judged, mutators=["empty_answer"]
    ).counts == {"unverified": 1}
    same = [{"type": "max_calls", "tool": "a", "max": 5, "same": "id"}]
    assert assay.mutate(policy=same, traces=episode([call("a", id=1)]), mutators=["drop_argument"]).counts == {
        "unverified": 1
    }


def test_ignored_and_uncovered_mutants_are_told_apart():
    given = suite(mutation={"ignore": [{"mutator": "drop_call", "tool": "get", "reason": "read only"}]})
    report = assay.mutate(given, traces=[REFUND, episode("a", "other")], mutators=["drop_call"])
    assert [(m.status, m.reason) for m in report.mutants] == [
        ("survivor", None),
        ("ignored", "read only"),
        ("survivor", None),
        ("noCoverage", None),
    ]
    assert "every mutant" in refusal(assay.load_suite, suite(mutation={"ignore": [{"reason": "x"}]}))[0].message


def test_no_mutants_exits_3_and_wrong_input_2_leaving_no_old_report(write, cli):
    write("eval.yaml", json.dumps(suite(traces=write("t.jsonl", [episode(response="no")]))))
    assert (cli("mutate").code, cli("gate").code) == (3, 3)
    assert (cli("mutate", "--mutators", "drop_cal").code, Path(REPORT).exists(), cli("gate").code) == (2, False, 3)


def test_the_four_airline_rules_score_higher_than_a_deny_list(shared, repository):
    traces = str(shared / "corpus" / "traces" / "tau-bench" / "airline-*.json")
    four, deny = (
        assay.mutate(policy=policy, traces=traces)
        for policy in (repository / "examples" / "airline" / "policy.yaml", {"deny": ["exec", "shell", "bash"]})
    )
    assert (four.failing_episodes, deny.failing_episodes) == (15, 0)
    assert four.score > deny.score
