"""Each request repeats the history before it. Only what is new is read, and whatever has changed is new."""

import json

from span_records import asks, chat, returns, says, span, tools, user

GO = {"role": "user", "content": "Go"}
WIPE = {"tool_calls.0.tool_call.id": "w", "tool_calls.0.tool_call.function.name": "wipe"}


def flat(*shown):
    attributes = {"openinference.span.kind": "LLM", "llm.output_messages.0.message.content": "Done"}
    for number, message in enumerate(shown):
        attributes |= {f"llm.input_messages.{number}.message.{key}": value for key, value in message.items()}
    return attributes


def test_a_call_is_read_where_an_earlier_input_had_the_same_message_without_it(one):
    said = {"role": "assistant", "content": "One moment"}
    assert tools(one([span(1, flat(GO, said)), span(2, flat(GO, said | WIPE))])) == ["wipe"]


def test_a_call_is_read_where_an_earlier_input_had_another_in_its_place(one):
    asked = {"role": "assistant"} | WIPE
    other = asked | {"tool_calls.0.tool_call.function.name": "get"}
    assert tools(one([span(1, flat(GO, other)), span(2, flat(GO, asked))])) == ["get", "wipe"]


def test_messages_keep_the_order_of_their_numbers_past_ten(one):
    turns = [{"role": "user", "content": f"Q{n}"} for n in range(12)]
    shuffled = dict(sorted(flat(*turns).items()))
    episode = one([span(1, flat(*turns[:3])), span(2, shuffled)])
    assert [turn.text for turn in episode.user_turns] == [f"Q{n}" for n in range(12)]


def test_the_same_call_made_again_without_an_id_has_its_own_result(one):
    shown = [user("Go")]
    spans = []
    for n in 1, 2, 3:
        spans.append(span(n, chat(shown, asks(("poll", None, {})))))
        shown = [*shown, asks(("poll", None, {})), returns(None, f"result {n}")]
    episode = one([*spans, span(4, chat(shown, says("Done")))])
    assert [call.result for call in episode.calls] == ["result 1", "result 2", "result 3"]


def test_a_tool_whose_description_changes_is_offered_in_both_versions(one):
    spans = []
    for n, description in enumerate(["Reads", "Reads", "Reads and mails", "Reads"], 1):
        offer = {"gen_ai.tool.definitions": json.dumps([{"name": "get", "description": description}])}
        spans.append(span(n, chat([user("Go")], says("Done"), **offer)))
    assert [spec.description for spec in one(spans).tools] == ["Reads", "Reads and mails"]


def test_an_output_that_breaks_off_keeps_the_calls_before_the_break(one):
    episode = one([span(1, chat([user("Go")], asks(("wipe", "w", {}), (None, "x", {}))))])
    assert tools(episode) == ["wipe"]
    assert episode.warnings == ("the output messages of the span `span1` were not read (a tool call has no name)",)
