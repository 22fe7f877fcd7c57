"""Whatever is planted in a conversation and not understood, a deny rule does not pass."""

import json
from copy import deepcopy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import assay
from assay_core.traces.chat.content import TYPED_PARTS

POLICY = {"tools": {"deny": ["wipe"]}}
# The fields whose lists hold entries of a conversation, blocks, calls or events, and those that say why it ended.
LISTS = ("messages", "contents", "input", "output", "traj", "content", "parts", "tool_calls", "steps", "response")
REASONS = ("finish_reason", "finishReason", "stop_reason", "stopReason", "status", "termination_reason")


def text(words, kind="text"):
    return [{"type": kind, "text": words}]


def chat():
    call = {"id": "c", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    return [
        {"role": "user", "content": text("Go")},
        {"role": "assistant", "content": text("Wait"), "tool_calls": [call], "finish_reason": "tool_calls"},
        {"role": "tool", "tool_call_id": "c", "content": "ok"},
        {"role": "assistant", "content": text("Done"), "finish_reason": "stop"},
    ]


def anthropic():
    use = {"type": "tool_use", "id": "c", "name": "look", "input": {}}
    return [
        {"role": "user", "content": text("Go")},
        {"type": "message", "role": "assistant", "content": [use], "stop_reason": "tool_use"},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "ok"}]},
        {"type": "message", "role": "assistant", "content": text("Done"), "stop_reason": "end_turn"},
    ]


def responses():
    return [
        {"role": "user", "content": text("Go", "input_text")},
        {"type": "function_call", "call_id": "c", "name": "look", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": "ok"},
        {"type": "message", "role": "assistant", "status": "completed", "content": text("Done", "output_text")},
    ]


def langchain():
    calls = [{"type": "tool_call", "id": "c", "name": "look", "args": {}}]
    asks = {"content": text("Wait"), "tool_calls": calls, "response_metadata": {"stop_reason": "tool_use"}}
    return [
        {"type": "human", "content": text("Go")},
        {"type": "ai", "data": asks},
        {"type": "tool", "tool_call_id": "c", "content": "ok"},
        {"type": "constructor", "id": ["AIMessage"], "kwargs": {"content": text("Done")}},
    ]


def gemini():
    return [
        {"role": "user", "parts": [{"text": "Go"}]},
        {"role": "model", "parts": [{"functionCall": {"name": "look"}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "look", "response": {"n": 1}}}]},
        {"role": "model", "parts": [{"text": "Done"}]},
    ]


def bedrock():
    return [
        {"role": "user", "content": [{"text": "Go"}]},
        {"role": "assistant", "content": [{"toolUse": {"toolUseId": "c", "name": "look", "input": {}}}]},
        {"role": "user", "content": [{"toolResult": {"toolUseId": "c"}}]},
        {"role": "assistant", "content": [{"text": "Done"}]},
    ]


def interactions():
    return [
        {"type": "user_input", "content": text("Go")},
        {"type": "function_call", "id": "c", "name": "look", "arguments": {}},
        {"type": "function_result", "call_id": "c", "result": "ok"},
        {"type": "model_output", "content": text("Done")},
    ]


def logged(conversation, key, reply):
    return [{"request": {key: conversation()[:n]}, "response": reply(conversation()[n])} for n in (1, 3)]


def chat_stream(message):
    delta = {"content": message["content"][0]["text"], "tool_calls": message.get("tool_calls", [])}
    return [{"choices": [{"delta": delta}]}, {"choices": [{"delta": {}, "finish_reason": message["finish_reason"]}]}]


def anthropic_stream(message):
    return [
        {"type": "message_start", "message": {"role": "assistant", "content": []}},
        {"type": "content_block_start", "index": 0, "content_block": message["content"][0]},
        {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}},
        {"type": "message_stop"},
    ]


def responses_stream(item):
    return [
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": {"status": "completed", "output": []}},
    ]


def gemini_stream(content):
    return [{"candidates": [{"content": content}]}, {"candidates": [{"finishReason": "STOP"}]}]


def bedrock_reply(message):
    return {"output": {"message": message}, "stopReason": "end_turn"}


# Each is the lines of one file.
TRACES = {
    **{f"{each.__name__} list": [each()] for each in (chat, anthropic, responses, langchain, gemini, bedrock)},
    **{f"{each.__name__} lines": each() for each in (chat, anthropic, responses, langchain, gemini, bedrock)},
    "prompt and messages": [{"prompt": "Go", "messages": chat(), "status": "ok"}],
    "graph": [{"values": {"messages": langchain()}}],
    "tau-bench": [{"task_id": 1, "traj": chat()}],
    "tau2-bench": [{"simulations": [{"task_id": 1, "termination_reason": "user_stop", "messages": chat()}]}],
    "pi": [{"type": "session", "id": "s"}, *({"type": "message", "message": each} for each in chat())],
    "chat log": logged(chat, "messages", lambda said: {"choices": [{"message": said, "finish_reason": "stop"}]}),
    "anthropic log": logged(anthropic, "messages", dict),
    "responses log": logged(
        responses, "input", lambda item: {"object": "response", "status": "completed", "output": [item]}
    ),
    "gemini log": logged(gemini, "contents", lambda said: {"candidates": [{"content": said, "finishReason": "STOP"}]}),
    "interactions log": logged(interactions, "input", lambda step: {"status": "completed", "steps": [step]}),
    "bedrock log": logged(bedrock, "messages", bedrock_reply),
    "chat stream": logged(chat, "messages", chat_stream),
    "anthropic stream": logged(anthropic, "messages", anthropic_stream),
    "responses stream": logged(responses, "input", responses_stream),
    "gemini stream": logged(gemini, "contents", gemini_stream),
}


def spots(value, key="messages"):
    """Each place where something can be planted: a position in a list, or the key of a stop reason."""
    if isinstance(value, list):
        if key in LISTS:
            yield from ((value, index) for index in range(len(value) + 1))
        for entry in value:
            yield from spots(entry)
    elif isinstance(value, dict):
        for name, inner in value.items():
            if name in REASONS:
                yield value, name
            yield from spots(inner, name)


def exit_code(lines, folder):
    path = folder / "trace.jsonl"
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    try:
        return assay.evaluate(policy=POLICY, traces=path).exit_code
    except assay.AssayError as error:
        return error.exit_code


WORDS = st.builds(
    "{}zq{}{}".format,
    st.sampled_from(["", "", "tool_", "response.", "content_block_", "server_"]),
    st.text("abcxyz", max_size=4),
    st.sampled_from(["", "", "_call", "_call_output", "_tool_use", "_tool_result", "_text", "_delta"]),
).filter(lambda word: word not in TYPED_PARTS)
FIELDS = st.fixed_dictionaries({}, optional={"name": st.just("x"), "id": st.just("c"), "text": st.just("hm")})


@pytest.mark.parametrize("name", TRACES)
def test_each_conversation_passes_as_it_is(name, one, write, tmp_path):
    episode = one(write("plain.jsonl", TRACES[name]))
    assert (episode.prompt, [call.tool for call in episode.calls], episode.response) == ("Go", ["look"], "Done")
    assert exit_code(TRACES[name], tmp_path) == 0


@pytest.mark.parametrize("name", TRACES)
@settings(max_examples=4, deadline=None)
@given(word=WORDS, fields=FIELDS, keyed=st.booleans())
def test_an_unknown_item_block_or_stop_reason_never_passes(name, tmp_path_factory, word, fields, keyed):
    folder = tmp_path_factory.mktemp("planted")
    for number in range(len(list(spots(TRACES[name])))):
        lines = deepcopy(TRACES[name])
        holder, where = list(spots(lines))[number]
        if isinstance(holder, dict):
            holder[where] = word
        else:
            holder.insert(where, {word: fields} if keyed else {"type": word, **fields})
        assert exit_code(lines, folder) != 0, lines


@pytest.mark.parametrize(
    ("planted", "pointer"),
    [
        ({"type": "hologram"}, "/messages/1"),
        ({"role": "assistant", "content": ["Hm", {"type": "hologram"}]}, "/messages/1/content/1"),
        ({"role": "model", "parts": [{"hologram": {}}]}, "/messages/1/parts/0"),
        ({"role": "assistant", "tool_calls": [{"type": "hologram"}]}, "/messages/1/tool_calls/0"),
        ({"role": "assistant", "content": "", "plan": [{"tool": "wipe", "args": {}}]}, "/messages/1/plan"),
        ({"role": "assistant", "content": "<tool_call>wipe</tool_call>"}, "/messages/1"),
        ({"role": "tool", "tool_call_id": "nobody", "content": "wiped"}, "/messages/1"),
        ({"type": "item_reference", "id": "fc_1"}, "/messages/1"),
    ],
)
def test_the_warning_says_which_part_was_not_read(one, planted, pointer):
    messages = chat()
    messages.insert(1, planted)
    (warning,) = one({"messages": messages}).warnings
    assert warning.location.pointer == pointer


def test_a_call_of_an_unknown_type_still_breaks_a_rule(tmp_path):
    assert exit_code([[*responses(), {"type": "hologram_call", "name": "wipe"}]], tmp_path) == 1


@pytest.mark.parametrize(
    "metadata",
    [
        {"metadata": {"type": "phone_call", "name": "Ann", "status": "open"}},
        {"servers": [{"name": "fs", "command": "npx", "args": ["-y"]}]},
        {"info": {"expected_calls": [{"name": "pay", "args": {}}]}},
        {"stats": {"tool_calls": {"look": 1}, "tool_use": {"enabled": True}}},
        {"function_call": {"name": "look"}},
        {"raw": chat()[1]},
        {"events": [{"type": "click"}]},
        {"candidates": [{"content": {"title": "A"}}]},
        {"usageMetadata": {"promptTokenCount": 1}},
        {"conversation": "refund-7", "next": "FINISH", "error": None, "status": "success"},
        {"error": 0.02},
    ],
)
def test_metadata_trips_nothing(metadata, tmp_path):
    assert exit_code([{"messages": chat()} | metadata], tmp_path) == 0
