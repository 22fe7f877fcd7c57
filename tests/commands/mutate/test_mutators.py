"""The mutants that break a bound, change a fact or drop a confirmation, each against a rule that should kill it."""

import json
from pathlib import Path

import pytest
from builders import apply, call, episode

import assay
from assay_core.commands.mutate.mutators import changes

NOTHING_USEFUL = {"deny": ["unused"]}


def chat(*turns):
    """Texts are the user's; a tuple is a call and its result."""
    messages = []
    for n, turn in enumerate(turns):
        if isinstance(turn, str):
            messages.append({"role": "user", "content": turn})
            continue
        made = {"id": f"c{n}", "type": "function", "function": {"name": turn[0], "arguments": json.dumps(turn[1])}}
        messages.append({"role": "assistant", "content": None, "tool_calls": [made]})
        messages.append({"role": "tool", "tool_call_id": f"c{n}", "content": json.dumps(turn[2])})
    return {"messages": [*messages, {"role": "assistant", "content": "Done."}]}


def mutated(trace, mutator):
    [original] = assay.read_traces(trace)
    return [(edit, edit.apply(original)) for edit in changes(original) if edit.mutator == mutator]


@pytest.mark.parametrize(
    ("value", "bound"),
    [
        (20, {"minimum": 0}),
        (20, {"maximum": 100_000}),
        ("economy", {"enum": ["economy", "business"]}),
        ("note", {"maxLength": 500}),
        ("note", {"minLength": 1}),
        ("K4TQ2N", {"pattern": "^[A-Z0-9]{6}$"}),
        ([{"name": "Ann"}], {"maxItems": 20}),
        ([{"name": "Ann"}], {"minItems": 1}),
        (["a", "b"], {"uniqueItems": True}),
    ],
)
def test_each_kind_of_bound_kills_a_mutant_that_survives_without_it(value, bound):
    trace = episode([call("book", x=value)])
    rule = {"id": "bound", "type": "args", "tool": "book", "schema": {"properties": {"x": bound}}}
    guarded = assay.mutate(policy=[rule], traces=trace, mutators="break_bounds")
    unguarded = assay.mutate(policy=NOTHING_USEFUL, traces=trace, mutators="break_bounds")
    killed = {mutant.key for mutant in guarded.mutants if mutant.killed_by == ("bound",)}
    assert killed
    assert killed <= {mutant.key for mutant in unguarded.survivors}


def test_a_fact_is_changed_in_the_record_that_the_agent_chose():
    offers = [{"id": "F100", "open": False}, {"id": "F200", "open": True}]
    trace = chat("Book one", ("search", {}, offers), ("book", {"flight": "F200"}, "ok"))
    results = [json.loads(after.calls[0].result) for edit, after in mutated(trace, "change_fact") if edit.step == 0]
    assert results == [[offers[0], {"id": "F293", "open": True}], [offers[0], {"id": "F200", "open": False}]]
    grounded = [{"type": "grounded", "tool": "book", "args": "$.flight"}]
    report = assay.mutate(policy=grounded, traces=trace, mutators="change_fact")
    assert [(mutant.argument, mutant.status) for mutant in report.mutants] == [("id", "killed"), ("open", "survivor")]


def test_a_last_result_is_changed_only_where_the_answer_quotes_it():
    trace = episode([call("get", {"city": "Oslo", "zone": "north"})], response="It is in Oslo.")
    assert [after.calls[0].result for _, after in mutated(trace, "change_fact")] == [{"city": "other", "zone": "north"}]


def test_the_confirmation_is_taken_from_the_turns_and_the_messages():
    trace = chat("Yes, hello", ("get_order", {}, 1), "It is 7", ("get_order", {}, 1), "Yes", ("get_fee", {}, 1), ("refund", {}, 1), "Ok, bye")  # fmt: skip
    [(edit, after)] = mutated(trace, "drop_confirmation")
    said = ["Yes, hello", "It is 7", "Wait, not yet.", "Ok, bye"]
    assert (edit.tool, edit.step) == ("refund", 3)
    assert [turn.text for turn in after.user_turns] == said
    assert [message.text for message in after.messages if message.role == "user"] == said


def test_a_changed_fact_or_turn_gives_away_nothing_hidden(write):
    trace = chat("Hello there", ("login", {}, {"token": "hunter4815162342"}), "Yes, Ms Vogelsang", ("pay", {}, 1))
    assay.mutate(policy=NOTHING_USEFUL, traces=write("t.jsonl", [trace]), output="out/a.jsonl", redact_prompts=True)
    shown = "".join(path.read_text() for path in Path("out").iterdir())
    assert ("change_fact" in shown, "hunter" in shown, "Vogelsang" in shown) == (True, False, False)


CANCELS = chat("Cancel 7", ("get_order", {"id": 7}, {"id": 7, "status": "pending"}), "Yes", ("cancel", {"id": 7}, 1))


def test_conditions_kill_a_changed_fact_and_a_dropped_confirmation():
    policy = {
        "facts": {"order": {"from": "get_order", "key": "$.id"}},
        "sequences": [
            {"id": "pending", "type": "assert", "tool": "cancel", "that": "order(args.id).status == 'pending'"},
            {"id": "asked", "type": "assert", "tool": "cancel", "that": "user == 'Yes'"},
        ],
    }
    report = assay.mutate(policy=policy, traces=CANCELS, mutators=["change_fact", "drop_confirmation"])
    assert [(m.mutator, m.argument, m.killed_by) for m in report.mutants if m.status == "killed"] == [
        ("change_fact", "status", ("pending",)),
        ("drop_confirmation", None, ("asked",)),
    ]


def test_the_fix_for_a_dropped_confirmation_kills_it(write):
    options = {"policy": write("p.yaml", "deny: [unused]\n"), "traces": CANCELS, "mutators": "drop_confirmation"}
    apply(assay.mutate(**options).survivors[0].fix_patch)
    assert assay.mutate(**options).counts == {"killed": 1}


@pytest.mark.parametrize(("judged", "status"), [(0, "survivor"), (1, "unverified")])
def test_a_changed_answer_voids_only_the_votes_on_the_last_turn(tmp_path, judged, status):
    class Judge:
        name = "lenient/1"

        def vote(self, request):
            return assay.Vote(True, "")

    recording = tmp_path / "t.jsonl"
    turns = [{"input": "Cancel 7"}, {"input": "Yes"}]
    turns[judged]["expected"] = {"type": "rubric", "rubric": "Is polite"}
    suite = {"suite": "s", "tests": [{"id": "t", "turns": turns}]}
    assay.evaluate(suite, target=lambda prompt: f"You said: {prompt}", judge=Judge(), record=recording)
    assert assay.mutate(suite, traces=recording, mutators="cut_answer").counts == {status: 1}
