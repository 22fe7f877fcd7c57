"""Whatever a reader does not know, wherever it is in a log, a deny rule does not pass."""

import json
from copy import deepcopy

import pytest
from hypothesis import given
from hypothesis import strategies as st

import assay

TEXT = {"type": "text", "text": "words"}


def claude(role, *blocks, **fields):
    return {"type": role, "sessionId": "s", "message": {"content": list(blocks), **fields}}


def rollout(kind, **payload):
    return {"type": kind, "payload": payload}


def rpc(**fields):
    return {"jsonrpc": "2.0", "id": 1, **fields}


INSPECT_CALL = {"role": "assistant", "content": [TEXT], "tool_calls": [{"id": "c", "function": "a", "arguments": {}}]}
SWE_CALL = {"id": "c", "type": "function", "function": {"name": "a", "arguments": "{}"}}
RESULT = {"content": [TEXT]}
LOGS = {
    "claude-code": [
        claude("user", TEXT),
        claude("assistant", {"type": "tool_use", "id": "c", "name": "a", "input": {}}, stop_reason="tool_use"),
        claude("user", {"type": "tool_result", "tool_use_id": "c", "content": [TEXT]}),
        {"type": "attachment", "sessionId": "s", "attachment": {"type": "todo_reminder", "content": []}},
        claude("assistant", TEXT, stop_reason="end_turn") | {"isSidechain": True},
        claude("assistant", TEXT, stop_reason="end_turn"),
        {"type": "result", "session_id": "s", "subtype": "success", "terminal_reason": "completed"},
    ],
    "codex rollout": [
        rollout("session_meta", id="s"),
        rollout("response_item", type="message", role="user", content=[TEXT]),
        rollout("event_msg", type="item_completed", item={"type": "UserMessage", "content": [TEXT]}),
        rollout("response_item", type="function_call", name="a", arguments="{}", call_id="c"),
        rollout("response_item", type="function_call_output", call_id="c", output=[TEXT | {"type": "input_text"}]),
        rollout("response_item", type="message", role="assistant", content=[TEXT]),
        rollout("event_msg", type="task_complete", status="completed"),
    ],
    "codex exec": [
        {"type": "thread.started", "thread_id": "t"},
        {"type": "turn.started"},
        {"type": "item.completed", "item": {"id": "1", "type": "command_execution", "command": "ls"}},
        {"type": "item.completed", "item": {"id": "2", "type": "agent_message", "text": "done"}},
        {"type": "turn.completed"},
    ],
    "mcp": [
        rpc(method="tools/call", params={"name": "a"}),
        rpc(result={"resultType": "task", "taskId": "t", "status": "working"}),
        rpc(method="tasks/get", params={"taskId": "t"}),
        rpc(result={"resultType": "complete", "status": "completed", "result": {"content": [TEXT]}}),
    ],
    "atif": {
        "schema_version": "ATIF-v1.7",
        "steps": [
            {"source": "user", "message": [TEXT]},
            {"source": "agent", "tool_calls": [{"function_name": "a"}], "extra": {"stop_reason": "tool_use"}},
            {"source": "agent", "tool_calls": [{"function_name": "a"}], "observation": {"results": [RESULT]}},
            {"source": "agent", "message": [TEXT], "extra": {"stop_reason": "end_turn"}},
        ],
    },
    "inspect": {
        "status": "success",
        "eval": {"task": "t"},
        "samples": [
            {
                "id": 1,
                "messages": [{"role": "user", "content": [TEXT]}, INSPECT_CALL, {"role": "tool"} | RESULT],
                "events": [
                    {"event": "model", "output": {"choices": [{"message": INSPECT_CALL, "stop_reason": "tool_calls"}]}},
                    {"event": "tool", "id": "d", "function": "b", "result": [TEXT]},
                ],
                "output": {"choices": [{"stop_reason": "stop"}]},
            }
        ],
    },
    "swe-agent": {
        "history": [
            {"role": "system", "content": "words"},
            {"role": "user", "content": [TEXT]},
            {"role": "assistant", "content": [TEXT], "action": "a", "tool_calls": [SWE_CALL]},
            {"role": "tool", "content": [TEXT], "tool_call_ids": ["c"]},
        ],
        "trajectory": [{"action": "a", "observation": "words"}, {"action": "submit", "observation": "diff"}],
        "info": {"exit_status": "submitted"},
    },
}
# The keys that say what a part is, and those that say how something ended.
KINDS = ("type", "method", "source", "event", "role")
ENDS = ("stop_reason", "terminal_reason", "subtype", "status", "resultType", "exit_status")


def parts_of(value):
    """Each object in the log, with the list that holds it, if one does."""
    if isinstance(value, list):
        for item in value:
            yield item, value
            yield from parts_of(item)
    elif isinstance(value, dict):
        # Inspect's events repeat its messages, which are read from `messages`.
        for item in [item for key, item in value.items() if not (key == "message" and "stop_reason" in value)]:
            if isinstance(item, dict):
                yield item, None
            yield from parts_of(item)


def exit_code(log):
    try:
        return assay.evaluate(policy={"deny": ["wipe"]}, traces=log, autoload=False).exit_code
    except assay.AssayError as error:
        return error.exit_code


@pytest.mark.parametrize("name", LOGS)
def test_the_log_as_it_is_passes(name):
    assert exit_code(deepcopy(LOGS[name])) == 0


@pytest.mark.parametrize("name", LOGS)
@given(data=st.data(), word=st.from_regex(r"zq[a-z]{1,5}([_.-](message|tool|event|end))?", fullmatch=True))
def test_an_unknown_part_or_ending_never_passes(name, data, word):
    # Unlike `deepcopy`, this leaves no block in two places.
    log = json.loads(json.dumps(LOGS[name]))
    parts = [(log, None), *parts_of(log)]
    places = [(part, key, holder) for part, holder in parts for key in (*KINDS, *ENDS) if key in part]
    part, key, holder = data.draw(st.sampled_from(places))
    if key in KINDS and holder is not None and data.draw(st.booleans()):
        envelope = {name: part[name] for name in ("sessionId", "jsonrpc") if name in part}
        holder.insert(data.draw(st.integers(0, len(holder))), {key: word, "what": "wipe", **envelope})
    else:
        part[key] = word
    assert exit_code(log) != 0
