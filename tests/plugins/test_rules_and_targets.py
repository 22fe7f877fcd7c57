"""Rules, targets and judged checks that a plugin adds."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import attrs
import pytest
from builders import call, episode, refusal, statuses, suite

import assay


@attrs.frozen
class NoEmptyArgs(assay.Rule):
    tool: assay.Operand

    def judged_calls(self):
        return [self.tool]

    def check(self, history, step, call):
        if not call.require_args():
            yield assay.Problem("no arguments")


@attrs.frozen
class Miscounts(assay.Rule):
    def count(self, history, step, call):
        raise KeyError(call.tool)


@attrs.frozen
class Polite:
    def questions(self, episode):
        return [assay.JudgeQuestion("polite", "It is polite.", episode.prompt, episode.require_response())]

    def check(self, episode):
        for question in self.questions(episode):
            if not question.ruling(episode).passed:
                yield assay.Problem("rude")


PLUGINS = [
    SimpleNamespace(
        assay_register_rules=lambda: {"filled": NoEmptyArgs, "miscounts": Miscounts, "not_a_rule": Polite},
        assay_register_checks=lambda: {"polite": Polite},
        assay_register_targets=lambda: {"echo": lambda request: lambda prompt: f"{request.name} {prompt}"},
    )
]
FILLED = {"aliases": {"Money": ["pay"]}, "sequences": [{"type": "filled", "tool": "Money", "message": "Say what"}]}


def test_a_rule_gets_aliases_an_id_a_message_and_its_call():
    (finding,) = assay.evaluate(policy=FILLED, traces=episode("get pay"), plugins=PLUGINS).findings
    assert (finding.rule, finding.message, finding.step, finding.kind) == (
        "filled_money",
        "Say what (no arguments)",
        1,
        "violation",
    )


def test_a_rule_runs_in_workers_in_a_check_and_in_explain(write):
    write("t.jsonl", [episode("pay")])
    checked = suite({"expected": {"type": "args_valid", "schema": FILLED}})
    with ThreadPoolExecutor(1) as pool:
        run = assay.evaluate(checked, policy=FILLED, traces="t.jsonl", plugins=PLUGINS, executor=pool)
    assert [finding.kind for finding in run.findings] == ["failure", "violation"]
    assert assay.explain("t.jsonl", FILLED, plugins=PLUGINS).episodes[0].steps[0].verdict == "blocked"


def test_a_rule_that_lacks_its_data_or_crashes_is_not_measured():
    unknown = assay.evaluate(policy=FILLED, traces=episode([{"tool": "pay", "args": None}]), plugins=PLUGINS)
    crashed = assay.evaluate(policy=[{"type": "miscounts"}], traces=episode([call("pay")]), plugins=PLUGINS)
    assert (unknown.reason_code, crashed.reason_code, crashed.exit_code) == ("E_UNMEASURED", "E_CHECK_CRASHED", 3)


def test_a_guard_whose_rule_lost_count_refuses_from_then_on():
    guard = assay.Guard([{"type": "miscounts"}], plugins=PLUGINS)
    assert not any([guard.check("a", {}), guard.check("b", {}), guard.finish()])


def test_a_class_that_is_no_rule_is_refused():
    assert refusal(assay.load_policy, [{"type": "not_a_rule"}], plugins=PLUGINS)[0].code == "E_PLUGIN"


def test_the_schema_for_editors_knows_the_rule():
    assert (
        "filled" in assay.config_schema("policy", plugins=PLUGINS)["definitions"]["rule"]["properties"]["type"]["enum"]
    )


def test_a_target_is_made_by_its_prefix():
    assert statuses(assay.evaluate(suite(), target="echo:ok", plugins=PLUGINS)) == {"t": "pass"}


@pytest.mark.parametrize(("passed", "status"), [(True, "pass"), (False, "fail")])
def test_a_check_uses_the_judge_and_replays_its_votes(passed, status, tmp_path):
    judge = SimpleNamespace(name="j", vote=lambda request: assay.Vote(passed and request.criteria == "It is polite."))
    checked = suite({"expected": {"type": "polite"}})
    run = assay.evaluate(checked, traces=episode(), judge=judge, record=tmp_path / "r.jsonl", plugins=PLUGINS)
    replayed = assay.evaluate(checked, traces=tmp_path / "r.jsonl", plugins=PLUGINS)
    assert (statuses(run), statuses(replayed), run.plan.calls) == ({"t": status}, {"t": status}, {"judge": 3})


def test_a_mistyped_provider_option_is_refused():
    (finding,) = refusal(assay.evaluate, suite(), traces=episode(), provider_options={"judge_modle": "m"})
    assert "did you mean `judge_model`" in finding.message
