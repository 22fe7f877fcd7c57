"""Whatever the reader of a framework or a platform does not know, wherever it is, a deny rule does not pass."""

import json

import pytest
from framework_records import ARGS, RUNS, UI_CALL
from hypothesis import given, settings
from hypothesis import strategies as st
from platform_records import langfuse, langsmith, mlflow, nested_runs, observations_alone, openai_traces

import assay

CALL = {"toolCallId": "c", "toolName": "refund", "input": ARGS}
RECORDS = {name: record for name, (record, _, _) in RUNS.items()}
RECORDS["vercel-ai steps"] = [
    {
        "finishReason": "tool-calls",
        "content": [CALL | {"type": "tool-call"}, CALL | {"type": "tool-result", "output": 1}],
    },
    {"finishReason": "stop", "content": [{"type": "text", "text": "Done."}]},
]
RECORDS["vercel-ai state"] = [
    {"role": "assistant", "parts": [UI_CALL, {"type": "text", "text": "Hi", "state": "done"}]}
]
for export in langfuse, observations_alone, langsmith, nested_runs, mlflow, openai_traces:
    RECORDS[export.__name__] = export()
RECORDS["nested_runs"]["status"] = "success"
# The keys that say what a part is, and those that say how something ended.
KINDS = ("type", "kind", "part_kind", "block_type", "role", "run_type", "mlflow.spanType")
ENDS = ("finish_reason", "finishReason", "stop_reason", "state", "status")
# A span that only holds others hides nothing, whatever its kind; nor does a tool's type, or how a seen call ended.
HARMLESS = ("SPAN", "chain", '"AGENT"', "agent", "function", "output-available")


def is_payload(value):
    """What a tool returned, a user attached or a later event repeats holds no call."""
    is_result = "toolResult" in value or value.get("role") == "tool" or value.get("run_type") == "tool"
    return is_result or value.get("kind") == "binary" or value.get("partial")


def spots(value):
    """Each key to change and each place in a list to fill, with what holds it."""
    if isinstance(value, dict) and not is_payload(value):
        for key, item in value.items():
            if key in (*KINDS, *ENDS) and isinstance(item, str) and item not in HARMLESS:
                yield value, key
            yield from spots(item)
    elif isinstance(value, list) and all(isinstance(item, dict) for item in value):
        # A span of no kind, such as that of an HTTP request, is ordinary.
        if not any("span_id" in item for item in value):
            yield from [(value, index) for index in range(len(value) + 1)]
        for item in value:
            yield from spots(item)


def exit_code(record):
    try:
        return assay.evaluate(policy={"deny": ["wipe"]}, traces=record, autoload=False).exit_code
    except assay.AssayError as error:
        return error.exit_code


@pytest.mark.parametrize("name", RECORDS)
@settings(max_examples=4, deadline=None)
@given(word=st.from_regex(r"zq[a-z]{1,5}(_call|-part|Event|Message)?", fullmatch=True), keyed=st.booleans())
def test_an_unknown_part_or_ending_never_passes(name, word, keyed):
    text = json.dumps(RECORDS[name])
    assert exit_code(json.loads(text)) == 0
    for number in range(len(list(spots(json.loads(text))))):
        record = json.loads(text)
        holder, where = list(spots(record))[number]
        if isinstance(holder, dict):
            holder[where] = word
        else:
            holder.insert(where, {word: {"what": "wipe"}} if keyed else {"type": word, "what": "wipe"})
        assert exit_code(record) != 0, (where, holder)
