"""What the span reader does not understand never passes, and metadata never matters."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from span_records import agent, asks, chat, returns, says, span, tool, user

import assay

GO = [user("Go")]
SILENT = {"gen_ai.operation.name": "chat"}
made_up = st.from_regex(r"zq[a-z_]{1,8}", fullmatch=True)


def exit_code(spans):
    return assay.evaluate(policy={"tools": {"deny": ["delete"]}}, traces=[spans]).exit_code


def as_genai(messages, side):
    return {f"gen_ai.{side}.messages": json.dumps(messages)}, []


def as_events(messages, side):
    def event(message):
        name = "gen_ai.choice" if side == "output" else f"gen_ai.{message['role']}.message"
        about = {"content": json.dumps(message["parts"]), "finish_reason": message.get("finish_reason")}
        return {"name": name, "attributes": about}

    return {}, [event(message) for message in messages]


def as_openinference(messages, side):
    flat = {}
    for n, message in enumerate(messages):
        fields = {"role": message["role"], "finish_reason": message.get("finish_reason")}
        for k, part in enumerate(message["parts"]):
            if part["type"] == "tool_call":
                fields[f"tool_calls.{k}.tool_call.id"] = part["id"]
                fields[f"tool_calls.{k}.tool_call.function.name"] = part["name"]
            elif part["type"] == "tool_call_response":
                fields |= {"tool_call_id": part["id"], "content": part["response"]}
            else:
                fields[f"contents.{k}.message_content.type"] = part["type"]
                fields[f"contents.{k}.message_content.text"] = part.get("content")
        flat |= {f"llm.{side}_messages.{n}.message.{key}": value for key, value in fields.items() if value}
    return flat, []


def as_raw_values(messages, side):
    return {f"{side}.value": json.dumps(messages)}, []


def run_messages():
    """The input and output of each of two requests."""
    first = [user("Go")], [asks(("get", "c", {}))]
    second = [user("Go"), asks(("get", "c", {})), returns("c", "ok")], [says("Done")]
    return [*first, *second]


def run_spans(sides, written):
    spans = [span(1, agent("main")), span(3, tool("get", "c", "{}", "ok"), parent="s1")]
    for n, shown, reply in (2, *sides[:2]), (4, *sides[2:]):
        inputs, earlier = written(shown, "input")
        outputs, later = written(reply, "output")
        spans.append(span(n, SILENT | inputs | outputs, parent="s1", events=earlier + later))
    return spans


conventions = st.sampled_from([as_genai, as_events, as_openinference, as_raw_values])


@settings(max_examples=200)
@given(conventions, st.sampled_from(["part", "stop reason"]), made_up, st.data())
def test_an_unknown_part_or_stop_reason_anywhere_never_passes(written, what, word, data):
    sides = run_messages()
    assert exit_code(run_spans(sides, written)) == 0
    messages = [message for side in sides for message in side if what == "part" or message["role"] == "assistant"]
    message = data.draw(st.sampled_from(messages))
    if what == "part":
        message["parts"].insert(data.draw(st.integers(0, 1)), {"type": word, "content": "x"})
    else:
        message["finish_reason"] = word
    assert exit_code(run_spans(sides, written)) == 3


@given(conventions, made_up, st.sampled_from(["", "gen_ai.", "llm.", "tool."]), st.integers(0, 3))
def test_an_unknown_attribute_or_event_changes_nothing(written, word, prefix, index):
    spans = run_spans(run_messages(), written)
    spans[index]["attributes"][prefix + word] = json.dumps({"type": word})
    spans[index].setdefault("events", []).append({"name": word, "attributes": {word: 1}})
    assert exit_code([*spans, span(9, {"http.route": word}, parent="s1")]) == 0


@pytest.mark.parametrize(
    ("attributes", "why"),
    [
        ({"gen_ai.operation.name": "run_plugin"}, "unknown kind `run_plugin`"),
        ({"acme.tool_name": "delete"}, "follows no known convention"),
        (SILENT | {"gen_ai.output.messages": '[{"role": "assistant", "par'}, "not a whole JSON list"),
        (SILENT | {"output.value": '{"actions": [{"do": "delete"}]}'}, "no known shape"),
        (SILENT | {"gen_ai.response.finish_reasons": ["tool_calls"]}, "no call is recorded"),
        (chat([user("Go"), returns("other", "ok")], says("Done")), "answers no recorded call"),
    ],
)
def test_a_span_that_may_hide_a_call_is_named(one, attributes, why):
    (warning,) = one([span(1, tool("get", "c")), span(2, attributes)]).warnings
    assert why in warning
    assert warning.location.pointer == "/1"


def test_a_call_that_only_the_agents_span_shows_is_flagged(one):
    summary = chat(GO, asks(("delete", "d", {}))) | agent("main")
    assert "`delete`" in one([span(1, summary), span(2, chat(GO, says("Done")), parent="s1")]).warnings[0]


def test_media_hide_nothing(one):
    parts = [{"type": kind, "modality": "image"} for kind in ("blob", "file", "uri")]
    episode = one([span(1, chat([{"role": "user", "parts": [*parts, *GO[0]["parts"]]}], says("Done")))])
    assert (episode.prompt, episode.warnings) == ("Go", ())


def test_a_call_written_as_text_is_seen_only_if_its_span_follows(one):
    written = says('Action: get\nAction Input: {"n": 1}')
    spans = [span(1, chat(GO, written)), span(3, chat([*GO, written, user("Observation: ok")], says("Done")))]
    assert "as text" in one(spans).warnings[0]
    assert one([*spans, span(2, tool("get"))]).warnings == ()


def test_a_token_total_with_a_reply_missing_is_unknown(one):
    counted = span(1, chat(GO, says("One"), **{"gen_ai.usage.input_tokens": 7}))
    assert one([counted, span(2, chat(GO, says("Two")))]).input_tokens is None
    assert one([counted, span(2, SILENT, **FAILED)]).input_tokens == 7


FAILED = {"status": {"code": 2}}


@pytest.mark.parametrize(
    ("spans", "complete"),
    [
        ([span(1, chat(GO, says("Done"))), span(2, SILENT, **FAILED)], False),
        ([span(1, SILENT, **FAILED), span(2, chat(GO, says("Done")))], True),
        ([span(1, chat(GO, says("Do"), **{"llm.finish_reason": "length"}))], False),
        ([span(1, chat(GO, says("Do") | {"finish_reason": "length"})), span(2, chat(GO, says("Done")))], True),
        ([span(1, agent("a"), **FAILED), span(2, tool("get"), parent="s1")], False),
        ([span(1, agent("a")), span(2, tool("get"), parent="s1", **FAILED)], True),
        ([span(1, agent("a", **{"output.value": '{"__interrupt__": [1]}'})), span(2, tool("a"), parent="s1")], False),
    ],
)
def test_a_run_is_cut_short_by_how_it_ended(one, spans, complete):
    episode = one(spans)
    assert (episode.complete, episode.warnings) == (complete, ())
