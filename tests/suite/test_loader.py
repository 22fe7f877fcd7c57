import collections
import dataclasses
import enum
import os
import pickle

import attrs
import pytest
from builders import episode, refusal, says, statuses, suite

import assay


def test_all_errors_of_a_file_come_together_each_with_its_line_and_fix(write):
    write(
        "eval.yaml",
        """
        suite: s
        setings: {}
        tests:
          - id: a
            input: p
            expected: {type: must_contain, must_contains: [x]}
          - id: b
            input:
              prompt: p
              expected: {type: must_contain, must_contain: [x]}
          - id: c
            input: p
          - id: d
            input: p
            expected: {type: regex_mtach, pattern: x}
    """,
    )
    found = [(finding.location.line, finding.fix) for finding in refusal(assay.load_suite, "eval.yaml")]
    assert [line for line, _ in found] == [2, 6, 10, 11, 15]
    for (_, fix), wanted in zip(
        found,
        ["`settings`", "`must_contain`", "same depth as `input:`", "add `expected:`", "`regex_match`"],
        strict=True,
    ):
        assert wanted in fix


@pytest.mark.parametrize(
    ("given", "said"),
    [
        (suite({}, {}), "already used"),
        (suite({"expected": None}), "found nothing"),
        (suite({"expected": []}), "empty"),
        (suite({"expected": {"type": "must_contain", "must_contain": [385]}}), "quotes"),
        (suite({"expected": {"type": "regex_match", "pattern": "a", "flags": ["x"]}}), "unknown value `x`"),
        (suite({"expected": says() | {"not": "false"}}), "true or false"),
        (suite({"min_pass_rate": 0}), "above 0"),
        (suite({"match": {"task": 1}}), "meta.task"),
        (suite(configVersion=2), "0 or 1"),
        (suite(configVersion=1, version=1), "another spelling"),
        (suite(settings={"on_eror": "allow"}), "`on_error`"),
        (suite(settings={"cache": "false"}), "true or false"),
        ({"suite": "s", "tests": []}, "empty"),
        ({"tests": [{"id": "t", "expected": says()}]}, "`suite` is missing"),
        ("suite: s\ntests: []", "not its path"),
    ],
)
def test_a_wrong_suite_is_refused(given, said):
    assert said in "".join(map(str, refusal(assay.load_suite, given)))


def test_ids_and_tags_keep_their_text_and_anchor_holders_are_accepted(write):
    write(
        "eval.yaml",
        """
        x-shared: &shared {input: p, tags: [010, no]}
        definitions: {check: &check {type: must_contain, must_contain: ok}}
        suite: 1.10
        tests:
          - {<<: *shared, id: 1.10, expected: *check}
    """,
    )
    loaded = pickle.loads(pickle.dumps(assay.load_suite("eval.yaml")))
    assert (loaded.name, loaded.tests[0].id, loaded.tests[0].tags) == ("1.10", "1.10", ("010", "no"))
    assert assay.evaluate(loaded, traces=episode()).passed


def test_a_check_that_tests_share_is_prepared_with_the_context_of_each():
    @attrs.frozen
    class Cites:
        def prepare(self, context):
            return Quotes(context.context[0])

    @attrs.frozen
    class Quotes:
        passage: str

        def check(self, episode):
            if self.passage not in episode.response:
                yield assay.Problem("no quote")

    class Plugin:
        def assay_register_checks(self):
            return {"cites": Cites}

    tests = [{"id": text, "input": {"prompt": "p", "context": [text]}} for text in ("ok", "other")]
    given = suite(*tests, defaults={"expected": {"type": "cites"}})
    run = assay.evaluate(given, traces=episode(), plugins=[Plugin()])
    assert [result.status for result in run.results] == ["pass", "fail"]


def test_keys_that_do_nothing_say_so_and_strict_does_not_count_them():
    given = suite(thresholds={"min_score": 1}, settings={"bail_on_first_failure": True, "colour": 1})
    run = assay.evaluate(given, traces=episode(), strict=True)
    assert (run.exit_code, sorted(f.code for f in run.diagnostics)) == (
        0,
        ["W_DEPRECATED", "W_NOT_ENFORCED", "W_NOT_ENFORCED"],
    )
    assert "colour" in refusal(assay.evaluate, given, traces=episode(), deny_deprecations=True)[0].message


def test_files_are_found_beside_the_suite_first_and_flags_override(write):
    write(
        "ci/eval.yaml",
        "suite: s\ntraces: t.jsonl\npolicy: p.yaml\ntests: [{id: t, input: p, expected: {$ref: checks/c.yaml}}]",
    )
    write("ci/checks/c.yaml", "{type: args_valid, policy: inner.yaml}")
    write("inner.yaml", "deny: [b]")
    write("ci/p.yaml", "deny: [x]")
    write("p.yaml", "deny: [a]")
    write("ci/t.jsonl", [episode("a")])
    assert assay.evaluate("ci/eval.yaml").passed
    assert assay.evaluate("ci/eval.yaml", policy="p.yaml").exit_code == 1
    assert assay.evaluate("ci/eval.yaml", traces=episode("b")).exit_code == 1
    write("ci/checks/inner.yaml", "deny: [a]")
    assert assay.evaluate("ci/eval.yaml").exit_code == 1


def test_refs_that_include_each_other_are_refused(write):
    write("a.yaml", "$ref: a.yaml")
    assert refusal(assay.load_suite, suite({"expected": {"$ref": "a.yaml"}}))[0].code == "E_LIMIT"


@pytest.mark.parametrize(
    "key",
    [
        "policy: ../secret.json",
        "policy: link.json",
        "policy: .git/config",
        "traces: ../secret.json",
        "traces: '*.json'",
        "traces: .",
    ],
)
def test_a_suite_cannot_pull_in_a_file_from_outside_the_project(key, write, monkeypatch):
    write("secret.json", "top secret")
    write("project/.git/config", "top secret")
    write("project/eval.yaml", f"suite: s\n{key}\ntests: [{{id: t, input: p, expected: {{must_contain: ok}}}}]")
    monkeypatch.chdir("project")
    os.symlink("../secret.json", "link.json")
    findings = refusal(assay.evaluate, "eval.yaml")
    assert findings[0].code == "E_PATH_OUTSIDE"
    assert "top secret" not in repr(findings)


def test_default_checks_are_added_to_every_test_and_not_inverts_one():
    given = suite({}, {"id": "u", "input": "q"}, defaults={"expected": says("sorry") | {"not": True}})
    assert statuses(assay.evaluate(given, traces=[episode(), episode(prompt="q", response="ok, sorry")])) == {
        "t": "pass",
        "u": "fail",
    }


def test_not_never_turns_unknown_into_a_pass():
    run = assay.evaluate(suite({"expected": says() | {"not": True}}), traces=episode("a", response=None))
    assert (run.exit_code, statuses(run)) == (3, {"t": "error"})


def test_ineffective_assertions_can_be_let_through_but_never_pass():
    given = {
        "suite": "s",
        "tests": [
            {"id": "t", "input": "p", "assertions": [{"type": "trace_must_call_tool", "tool": "a", "min_calls": 0}]}
        ],
    }
    assert refusal(assay.load_suite, given)[0].code == "E_CANNOT_FAIL"
    assert statuses(assay.evaluate(given, traces=episode(), allow_ineffective_assertions=True)) == {"t": "warn"}


def test_nothing_is_coerced_inside_a_type_that_cattrs_reads():
    words = dataclasses.make_dataclass("Words", [("all", list[str]), ("queue", collections.deque[int], ())])
    mine = attrs.make_class("Mine", {"words": attrs.field(type=words)})
    plugin = type("Plugin", (), {"assay_register_checks": lambda self: {"mine": mine}})()

    def load(**given):
        return assay.load_suite(suite({"expected": {"type": "mine", "words": given}}), plugins=[plugin])

    assert load(all="abc").tests[0].checks[0].check.words.all == ["abc"]
    assert "expected text" in refusal(load, all=[1])[0].message
    assert "`words`" in refusal(load, all=[], queue=["1"])[0].message


def test_a_plugins_check_may_have_any_field_that_cattrs_reads():
    fields = {
        "tone": attrs.field(type=enum.Enum("Tone", {"WARM": "warm"})),
        "most": attrs.field(type=int, validator=attrs.validators.gt(0)),
    }
    plugin = type("Plugin", (), {"assay_register_checks": lambda self: {"mine": attrs.make_class("Mine", fields)}})()

    def load(**given):
        return assay.load_suite(suite({"expected": {"type": "mine", **given}}), plugins=[plugin])

    assert load(tone="warm", most=1).tests[0].checks[0].check.tone.name == "WARM"
    assert (
        "cold" in refusal(load, tone="cold", most=1)[0].message,
        "> 0" in refusal(load, tone="warm", most=0)[0].message,
    ) == (True, True)
