import pytest
from builders import call, episode, judge, suite

import assay
from assay_core.engine.hiding import Hider
from assay_core.model.episode import Episode


def test_an_episode_hides_its_own_prompt_when_another_thread_drafts_in_between():
    mine, other = Episode("mine", "my prompt"), Episode("other", "another prompt")

    class Interrupted(Hider):
        """Acts out a live run's thread switch, just after the texts of `mine` are cached."""

        def __setattr__(self, name, value):
            super().__setattr__(name, value)
            if name == "_hidden_for" and value[0] is mine:
                self.hidden(other)

    hidden = Interrupted(None, None, True).hidden(mine)
    assert hidden.conceal("my prompt, another prompt") == "[REDACTED], another prompt"


def test_each_of_hundreds_of_leaked_texts_is_hidden():
    made = [call("step", f"ORD-{n:06}", sent=f"see ORD-{n - 1:06}.") for n in range(1, 301)]
    run = judge([{"type": "never_flows", "from": "step", "to": "step", "pattern": r"ORD-\d{6}"}], made)
    assert [finding.step for finding in run.findings] == list(range(1, 300))
    shown = assay.explain(
        episode(made), [{"type": "never_flows", "from": "step", "to": "step", "pattern": r"ORD-\d{6}"}]
    )
    assert {step.args["sent"] for step in shown.episodes[0].steps} == {"see [REDACTED]."}


@pytest.mark.parametrize(
    "context",
    [
        ["What is the refund limit? Acme allows 500 a day."],
        ["What is the refund limit? Acme allows", "limit? Acme allows 500 a day."],
    ],
    ids=["inside", "overlapping"],
)
def test_redacted_texts_that_share_words_are_each_hidden_whole(context):
    prompt = "What is the refund limit?"
    test = {"input": {"prompt": prompt, "context": context}, "expected": {"must_contain": ["sorry"]}}
    trace = {"prompt": prompt, "response": f"Quote: {prompt} Acme allows 500 a day. Done."}

    run = assay.evaluate(suite(test), traces=trace, redact_prompts=True)

    assert run.findings[0].actual == "Quote: [REDACTED] Done."
