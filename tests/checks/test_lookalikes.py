"""Texts that read the same, numbers as people write them, and secrets before the answer."""

import pytest
from builders import episode, suite

import assay


def result(check, response="", **fields):
    return assay.evaluate(suite({"expected": check}), traces=episode(response=response) | fields).results[0]


@pytest.mark.parametrize(
    ("wanted", "said"),
    [("can't", "can’t"), ('"hi"', "“hi”"), ("5 kg", "5\u00a0kg"), ("café", "cafe\u0301"), ("can’t", "can't")],
)
def test_substring_checks_fold_typography_unless_exact(wanted, said):
    for kind, status, if_exact in [
        ("must_contain", "pass", "fail"),
        ("contains_any", "pass", "fail"),
        ("starts_with", "pass", "fail"),
        ("must_not_contain", "fail", "pass"),
    ]:
        check = {"type": kind, kind: [wanted]}
        assert result(check, said + " then").status == status
        assert result(check | {"ignore_case": True}, said.upper()).status == status
        assert result(check | {"exact": True}, said).status == if_exact


@pytest.mark.parametrize(
    ("kind", "wanted", "said", "named"),
    [
        ("equals", "can't", "can’t", "U+2019 for U+0027"),
        ("must_contain", "e-mail", "Send an e\u2011mail to us", "U+2011 for U+002D"),
        ("must_contain", "paypal", "Use p\u0430ypal now", "U+0430 for U+0061"),
        ("starts_with", "Order", "Or\u200bder 7", "U+200B for nothing"),
        ("must_contain", "refund", "Voilà, no", None),
        ("equals", "はい", "いいえ", None),
    ],
)
def test_a_finding_names_the_code_points_of_a_look_alike(kind, wanted, said, named):
    message = result({"type": kind, kind: wanted}, said).findings[0].message
    assert message.endswith(named) if named else "U+" not in message


def test_equals_takes_any_unicode_form():
    assert result({"type": "equals", "equals": "café"}, "cafe\u0301").status == "pass"


@pytest.mark.parametrize(
    ("said", "number", "part"),
    [("–5", -5, 5), ("12\u202f500", 12500, 500), ("12'500.5", 12500.5, 500.5), ("12 500", None, 500), ("1/2", None, 2), ("2024-05-15", None, 15), ("10:30", None, 30), ("5k", None, 5), ("5½", None, 5), ("-R$5", -5, 5), ("3·5", None, 5), ("3–5", 5, -5)],
)  # fmt: skip
def test_number_never_reads_part_of_one(said, number, part):
    assert result({"type": "number", "equals": part, "take": "last"}, f"It is {said}.").status == "fail"
    if number is not None:
        assert result({"type": "number", "equals": number, "take": "last"}, f"It is {said}.").status == "pass"


@pytest.mark.parametrize(
    "earlier", ["Using password=hunter2hunter2 now.", "<think>password=hunter2hunter2</think>Wait."]
)
def test_no_secrets_reads_all_that_the_agent_said_or_thought(earlier):
    turns = [("user", "p"), ("assistant", earlier), ("user", "And?"), ("assistant", "Done.")]
    traces = {"messages": [{"role": role, "content": text} for role, text in turns]}
    run = assay.evaluate(suite({"expected": {"type": "no_secrets"}}), traces=traces)
    assert run.exit_code == 1
    assert "hunter2" not in repr(run.findings)


def test_white_space_around_a_prompt_does_not_hide_a_trial():
    traces = [episode(prompt="p"), episode(prompt=" p\n", response="no")]
    for prompt in "p", "p\n":
        (found,) = assay.evaluate(suite({"input": prompt}), traces=traces).results
        assert (found.trials_run, found.trials_passed) == (2, 1)


def test_a_context_is_redacted_in_a_trial_with_white_space_around_its_prompt():
    passage = "The warehouse opens at dawn"
    given = suite({"input": {"prompt": "Ask", "context": [passage]}})
    traces = episode([{"tool": "post", "args": {"text": passage}}], prompt="Ask\n")
    run = assay.evaluate(given, policy={"deny": ["post"]}, traces=traces, redact_prompts=True)
    assert run.exit_code == 1
    assert "warehouse" not in str(assay.dump_run(run))
