"""No flag is dropped, and only a flag makes `ci` spend a key."""

import json
import pickle
from pathlib import Path

import pytest
from builders import call, episode, refusal, suite

import assay


@pytest.fixture(autouse=True)
def _project(write):
    write("t.jsonl", [episode("a b")])
    write("a.yaml", "deny: [a]")
    write("b.yaml", "deny: [b]")
    write("other.yaml", "deny: [other]")


@pytest.mark.parametrize("command", ["run", "ci", "explain", "coverage"])
def test_every_policy_applies(command, cli):
    def code(*policies):
        return cli(command, "--trace-file=t.jsonl", *[f"--policy={name}.yaml" for name in policies]).code

    assert [code("a", "other"), code("other", "a"), code("other", "other")] == [1, 1, 0]


@pytest.mark.parametrize("command", ["validate", "doctor", "mutate"])
def test_every_policy_is_loaded(command, cli, write):
    write("broken", "deny: [")
    done = cli(command, "--trace-file=t.jsonl", "--policy=broken", "--policy=other.yaml")
    assert (done.code, "E_POLICY_PARSE" in done.out + done.err) == (2, True)


def test_every_policy_applies_in_pytest(pytester):
    pytester.makefile(".yaml", a="deny: [a]", other="deny: [other]")
    pytester.makefile(".jsonl", t=json.dumps(episode("a")))
    words = "--assay-policy=a.yaml", "--assay-policy=other.yaml", "--assay-traces=t.jsonl"
    pytester.runpytest_subprocess(*words).assert_outcomes(failed=1)


@pytest.mark.parametrize(
    "policies",
    [["a.yaml", "b.yaml"], (Path("a.yaml"), {"deny": ["b"]}), [{"deny": ["a"]}, assay.load_policy({"deny": ["b"]})]],
)
def test_the_library_takes_a_list_of_policies(policies):
    loaded = pickle.loads(pickle.dumps(assay.load_policy(policies)))
    for policy in policies, loaded:
        findings = assay.evaluate(policy=policy, traces="t.jsonl").findings
        assert [(finding.rule, finding.step) for finding in findings] == [("deny_list", 0), ("deny_list_2", 1)]
        assert not assay.Guard(policy).check("b")


def test_a_list_of_names_or_of_rules_is_still_one_policy():
    assert assay.evaluate(policy=["a", "b"], traces="t.jsonl").passed
    assert assay.evaluate(policy=[{"type": "require", "tool": "a"}], traces="t.jsonl").passed


def test_the_report_names_every_policy_file():
    run = assay.evaluate(policy=["a.yaml", "b.yaml", "./a.yaml"], traces="t.jsonl")
    assert [given.path for given in run.plan.inputs] == ["a.yaml", "b.yaml", "t.jsonl"]
    assert run.plan.rerun(run.findings[0]).startswith("assay run --policy a.yaml --policy b.yaml ")
    assert [finding.related[0].file for finding in run.findings] == ["a.yaml", "b.yaml"]


def test_a_findings_key_does_not_depend_on_the_other_policies():
    def keys(*policies):
        return {finding.step: finding.key for finding in assay.evaluate(policy=policies, traces="t.jsonl").findings}

    assert keys("a.yaml", "b.yaml") == keys("b.yaml", "a.yaml") == keys("a.yaml") | keys("b.yaml")


def test_what_one_policy_allows_or_excuses_does_not_weaken_another():
    strict = {"sequences": [{"id": "r", "type": "args", "tool": "a", "schema": {"required": ["x"]}}]}
    lenient = strict | {"on_error": "allow"}
    unparsed = episode([{"tool": "a", "args": '{"x": '}])
    assert assay.evaluate(policy=[lenient], traces=unparsed).exit_code == 0
    assert assay.evaluate(policy=[lenient, strict], traces=unparsed).exit_code == 3
    assert assay.evaluate(policy=[{"allow": ["a", "b"]}, {"allow": ["a"]}], traces=episode([call("b")])).exit_code == 1
    assert refusal(assay.evaluate, policy=["a.yaml", {"name": "empty"}], traces="t.jsonl")[0].code == "E_CANNOT_FAIL"


@pytest.mark.parametrize(
    "line",
    [
        "run --config a --config b", "ci --junit a --junit=b", "run --jobs 1 --jobs 2", "run --record a --record a",
        "explain -t t.jsonl -p a.yaml -f json --format html", "gate --baseline a --baseline b", "validate a --config b",
        "trace ingest --input t.jsonl --output a --output b", "evidence lint x --fail-on warn --fail-on none",
        "init --pack default --preset hardened", "run --report junit=a --report-option junit.dialect=xsd --report-option junit.dialect=default",
    ],
)  # fmt: skip
def test_an_option_of_one_value_is_refused_twice(line, cli):
    done = cli(*line.split())
    assert (done.code, "given twice" in done.err) == (2, True)


@pytest.fixture
def asked(monkeypatch, write):
    """The prompts sent to a stand-in for the model that the suite names."""
    prompts = []

    def model(prompt):
        prompts.append(prompt)
        return "ok"

    monkeypatch.setattr("assay_core.live.targets.model_target", lambda *_, **__: model)
    write("eval.yaml", json.dumps(suite({"trials": 5}, {"id": "u"}, model="openai:big")))
    return prompts


def test_ci_calls_the_suites_model_only_when_a_flag_asks(asked, cli):
    done = cli("ci")
    assert (done.code, asked) == (2, [])
    assert "--target openai:big" in done.err
    assert (cli("ci", "--target", "openai:big").code, len(asked)) == (0, 6)


def test_run_says_how_many_calls_it_is_about_to_make(asked, cli):
    assert "About to make up to 6 calls to the target\n" in cli("run").err
    assert len(asked) == 6
    assert "up to 12 calls to the target" in cli("run", "--trials=3", "--rerun-failures=1").err


def test_ci_takes_no_judge_from_the_environment(cli, write, monkeypatch):
    class Judge:
        name = "judge"

        def vote(self, request):
            return assay.Vote(True, "fine")

    monkeypatch.setenv("VERDICT_JUDGE", "openai")
    monkeypatch.setattr("assay_core.live.judges.make_judge", lambda *_, **__: Judge())
    write("eval.yaml", json.dumps(suite({"expected": {"type": "relevance"}}, traces="t.jsonl")))
    assert "E_REPLAY_STRICT_MISSING" in cli("ci").err
    done = cli("run")
    assert (done.code, "up to 3 calls to the judge" in done.err) == (0, True)
