"""Logged exchanges and streamed replies."""

import json

import pytest

USER = {"role": "user", "content": "Go"}
DONE = {"role": "assistant", "content": "Done"}
BUSY = {"status_code": 429, "body": {"error": {"message": "busy"}}}


def asks(call_id="c"):
    return {"role": "assistant", "tool_calls": [{"id": call_id, "function": {"name": "look", "arguments": "{}"}}]}


def result(words="ok", call_id="c"):
    return {"role": "tool", "tool_call_id": call_id, "content": words}


def pair(history, message, **reply):
    usage = {"prompt_tokens": 10, "completion_tokens": 1}
    response = {"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage} | reply
    return {"request": {"messages": history}, "response": response}


def events(*pieces):
    return ": waiting\r\n\r\n" + "".join(f"data: {json.dumps(piece)}\r\n\r\n" for piece in pieces)


def chunk(reason=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": reason}]}


def test_a_retry_makes_up_for_a_failed_request(one):
    failed = {"request": {"messages": [USER, asks(), result()]}, "response": BUSY}
    log = [pair([USER], asks()), failed]
    cut = one(log)
    whole = one([*log, pair([USER, asks(), result()], DONE)])
    assert (cut.complete, cut.warnings) == (False, ())
    assert (whole.complete, whole.response, whole.input_tokens, len(whole.calls)) == (True, "Done", 20, 1)


def test_one_reply_without_usage_makes_the_total_unknown(one):
    assert one([pair([USER], asks()), pair([USER, asks(), result()], DONE, usage=None)]).input_tokens is None


def test_trials_that_run_side_by_side_stay_apart(read):
    log = [pair([USER], asks(name) | {"content": name}) for name in "ab"]
    log += [pair([USER, asks(name), result(name, name)], DONE) for name in "ab"]
    assert [(each.messages[1].text, each.calls[0].result) for each in read(log)] == [("a", "a"), ("b", "b")]


def test_a_history_with_another_answer_is_another_conversation(read):
    other = [USER, DONE | {"content": "No"}, USER]
    assert len(read([pair([USER], DONE), pair(other, DONE)])) == 2


def test_what_a_client_does_not_send_back_is_kept(one):
    searched = {"finishReason": "STOP", "groundingMetadata": {"webSearchQueries": ["q"]}}
    parts = [{"text": "Hm", "thought": True}, {"functionCall": {"name": "look"}}]
    question = {"role": "user", "parts": [{"text": "Go"}]}
    echo = {"role": "model", "parts": [{"functionCall": {"name": "look", "id": "own"}}]}
    answer = {"role": "user", "parts": [{"functionResponse": {"name": "look", "id": "own", "response": {"n": 1}}}]}
    done = {"content": {"parts": [{"text": "Done"}]}, "finishReason": "STOP"}
    episode = one(
        [
            {
                "request": {"contents": [question]},
                "response": {"candidates": [searched | {"content": {"parts": parts}}]},
            },
            {"request": {"contents": [question, echo, answer]}, "response": {"candidates": [done]}},
        ]
    )
    assert [(call.tool, call.result) for call in episode.calls] == [("google_search", None), ("look", {"n": 1})]
    assert (episode.reasoning[0].text, episode.response, episode.warnings) == ("Hm", "Done", ())


def test_replies_that_were_not_logged_are_taken_from_the_history(one):
    history = [USER, asks(), result("1"), asks("d"), result("2", "d"), USER]
    episode = one([pair([USER], asks()), pair(history, DONE)])
    assert [call.result for call in episode.calls] == ["1", "2"]
    assert (episode.user_turns, episode.input_tokens) == ([("Go", 0), ("Go", 2)], None)


def test_streamed_responses_chain_by_their_ids(one):
    def stream(reply_id, item):
        return events({"type": "response.completed", "response": {"id": reply_id, "output": [item]}})

    call = {"type": "function_call", "call_id": "c", "name": "look", "arguments": "{}"}
    second = {"previous_response_id": "r1", "input": [{"type": "function_call_output", "call_id": "c", "output": "1"}]}
    episode = one(
        [
            {"request": {"input": "Go"}, "response": stream("r1", call)},
            {"request": second, "response": BUSY},
            {"request": second, "response": stream("r2", DONE)},
        ]
    )
    assert (episode.calls[0].result, episode.response, episode.complete, episode.warnings) == ("1", "Done", True, ())


@pytest.mark.parametrize("key", ["previous_response_id", "conversation", "cachedContent"])
def test_history_that_the_provider_keeps_may_hide_calls(one, key):
    episode = one({"request": {"input": "Go", key: "x"}, "response": {"object": "response", "output": [DONE]}})
    assert episode.warnings[0].location.pointer == f"/request/{key}"


def test_embeddings_and_token_counts_are_no_conversations(one):
    embeds = {"request": {"input": "Go"}, "response": {"object": "list", "data": [{"embedding": [1]}]}}
    counts = {"request": {"messages": [USER]}, "response": {"input_tokens": 3}}
    assert one([embeds, counts, pair([USER], DONE)]).response == "Done"


def test_a_stream_that_breaks_in_an_event_is_cut_short(one):
    body = events(chunk(content="Do")) + 'data: {"choi'
    assert not one({"request": {"messages": [USER]}, "response": body}).complete


def test_a_streamed_refusal_is_kept(one):
    episode = one([USER, chunk(refusal="I can"), chunk(refusal="not"), chunk("stop")])
    assert (episode.response, episode.complete) == ("I cannot", False)


@pytest.mark.parametrize(
    ("pieces", "calls"),
    [
        ([("a", "pay", '{"n"'), (None, "pay", ":1}")], [("pay", {"n": 1})]),
        ([("a", "pay", ""), (None, "_all", "{}")], [("pay_all", {})]),
        ([(None, "pay", "{}"), (None, "pay", "{}")], [("pay", {})] * 2),
        ([("a", "pay", ""), ("b", "pay", "")], [("pay", {})] * 2),
    ],
)
def test_where_one_streamed_call_ends_and_the_next_begins(one, pieces, calls):
    parts = [{"index": 0, "id": id, "function": {"name": name, "arguments": text}} for id, name, text in pieces]
    episode = one([*(chunk(tool_calls=[part]) for part in parts), chunk("tool_calls")])
    assert [(call.tool, call.args) for call in episode.calls] == calls


def test_geminis_pieces_are_one_reply(one):
    def piece(words, tokens, **more):
        candidate = {"content": {"parts": [{"text": words}]}, **more}
        return {"candidates": [candidate], "usageMetadata": {"candidatesTokenCount": tokens}}

    whole = one([piece("Do", 1), piece("ne", 2, finishReason="STOP")])
    assert (whole.response, whole.output_tokens, whole.complete) == ("Done", 2, True)
    assert not one([piece("Do", 1)]).complete


def test_bedrocks_events_are_one_reply(one):
    pieces = [
        {"messageStart": {"role": "assistant"}},
        {"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": "Wait"}}},
        {"contentBlockStart": {"contentBlockIndex": 1, "start": {"toolUse": {"toolUseId": "c", "name": "pay"}}}},
        {"contentBlockDelta": {"contentBlockIndex": 1, "delta": {"toolUse": {"input": '{"n":1}'}}}},
        {"messageStop": {"stopReason": "tool_use"}},
        {"metadata": {"usage": {"inputTokens": 3, "outputTokens": 2}}},
    ]
    whole = one(pieces)
    cut = one([*pieces[:3], {"throttlingException": {"message": "slow"}}])
    assert (whole.messages[0].text, whole.calls[0].args) == ("Wait", {"n": 1})
    assert (whole.input_tokens, whole.complete) == (3, True)
    assert (cut.calls[0].args, cut.complete) == (None, False)
