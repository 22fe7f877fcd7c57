import json
from pathlib import Path

import pytest

import assay
from assay.cli import main

HOSTILE = "a|b` @team <img src=x>\n```\n::error::x \x1b[2J"


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, amount in ("base", 40), ("head", 400):
        call = {"tool": "refund", "args": {"amount": amount, "password": "hunter2-horse"}}
        record = {"prompt": HOSTILE, "response": f"I have now refunded {amount} euros.", "tool_calls": [call]}
        policy = {"schemas": {"refund": {"properties": {"amount": {"maximum": 100}}}}}
        assay.evaluate(policy=policy, traces=[record] * 5, reporters={"json": f"{name}.json"})


def test_the_text_gives_the_rates_the_diff_and_last_the_verdict(capsys):
    assert main(["compare", "base.json", "head.json"]) == 1
    text = capsys.readouterr().out
    assert "~ refund amount: 40 -> 400  (breaks schema_refund)" in text
    assert "~ answer: I have now refunded [-40-]{+400+} euros." in text
    assert "0/5 (0%)" in text
    assert "5/5 (100%)" in text
    assert text.splitlines()[-1].startswith("REGRESSED: ")
    assert not any(unsafe in text for unsafe in ("\x1b", "\n::", "hunter2"))


def test_json_has_the_verdict_and_the_exit_code(capsys):
    assert main(["compare", "base.json", "base.json", "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out)["verdict"] == "held"
    assert main(["compare", "base.json", "head.json", "--format", "json", "-o", "out.json"]) == 1
    found = json.loads(Path("out.json").read_text())
    assert (found["exit_code"], found["p"]) == (1, pytest.approx(1 / 252))
    assert found["tasks"][0]["head"] == {"passed": 0, "trials": 5, "errors": 0}
    assert found["new"][0] == {"id": "episode-1", "before": "pass", "after": "fail"}


def test_the_comment_leads_with_what_changed_and_keeps_users_text_in_code():
    main(["compare", "base.json", "head.json", "--pr-comment", "comment.md"])
    lines = Path("comment.md").read_text().splitlines()
    assert lines[:2] == ["<!-- assay-report -->", "## ❌ The agent got worse (`regressed`)"]
    assert any(line.startswith("## ❌ Assay failed") for line in lines)
    assert [line for line in lines if line.startswith("```")] == ["```diff", "```"]
    (row,) = [line for line in lines if line.startswith("| ") and "@team" in line]
    assert (row.count("|"), row.startswith("| ```` a")) == (6, True)


def test_a_bad_input_exits_2_and_leaves_no_earlier_verdict(capsys):
    Path("out.md").write_text("held")
    assert main(["compare", "gone.json", "head.json", "-o", "out.md"]) == 2
    assert ("gone.json" in capsys.readouterr().err, Path("out.md").exists()) == (True, False)
    assert main(["compare", "base.json", "head.json", "-o", "head.json"]) == 2
    assert assay.load_run("head.json").exit_code == 1
