"""A cassette gives back what was put in it, and a merged stream says what its pieces said."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from wire_agent import agent

import assay
from assay_core.live.cassettes.credentials import concealed
from assay_core.live.cassettes.deltas import merged
from assay_core.live.cassettes.exchanges import Exchange, Reply, Request, Track
from assay_core.live.cassettes.files import read_cassette, write_cassette
from assay_core.parsing.json import dumps

KEYS = st.sampled_from(["$use", "$lines", "$is", "tools", "system", "content", "role", "input", "messages", "a"])
LEAVES = st.sampled_from([None, True, 1, 1.0, 2**70, "", "system", "a\nb\r\n", "tools-1", "\u2028x"])
VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3), max_leaves=6
)
HISTORIES = st.lists(st.sampled_from([{"a": 1}, {"a": True}, {"role": "system", "content": "x\ny"}]), max_size=4)


@st.composite
def exchanges(draw):
    body = draw(st.dictionaries(KEYS, VALUES, max_size=3)) | draw(st.dictionaries(KEYS, HISTORIES, max_size=2))
    request = Request("openai", draw(st.sampled_from(["/responses", "/chat/completions"])), {}, body)
    return Exchange(request, Reply(draw(VALUES)))


def test_any_requests_and_replies_come_back_as_they_were(tmp_path):
    @given(st.lists(exchanges(), max_size=5))
    def check(written):
        write_cassette(tmp_path / "t.json", "t", [Track(written)])
        [track] = read_cassette(tmp_path / "t.json")
        assert [(request.key, dumps(reply.body)) for request, reply in track.exchanges] == [
            (request.key, dumps(reply.body)) for request, reply in written
        ]

    check()


def test_what_a_vendor_encrypted_is_stored_as_it_is():
    item = {"type": "reasoning", "encrypted_content": "gAAAAAB-ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8-x"}
    echo = Exchange(Request("openai", "/responses", {}, {"input": [item]}), Reply({}))
    assert concealed([echo], known=(), stand_ins=())[0] != [echo]
    both = [Exchange(Request("openai", "/responses", {}, {}), Reply({"output": [item]})), echo]
    assert concealed(both, known=(), stand_ins=()) == (both, [])


def chunk(*calls, **delta):
    return {"choices": [{"index": 0, "delta": delta | ({"tool_calls": list(calls)} if calls else {})}]}


def piece(index, arguments, id=None, name=None):
    return {"index": index, "id": id, "function": {"name": name, "arguments": arguments}}


def test_parallel_calls_whose_pieces_take_turns_are_joined_apart():
    stream = [
        chunk(piece(0, "", "a", "f")),
        chunk(piece(1, "[", "b", "g")),
        chunk(piece(0, "{")),
        chunk(piece(1, "]")),
        chunk(piece(0, "}")),
    ]
    assert merged(stream) == [chunk(piece(0, "{}", "a", "f")), chunk(piece(1, "[]", "b", "g"))]


def test_calls_that_all_have_the_index_zero_stay_apart():
    stream = [
        chunk(piece(0, "{", "a", "f")),
        chunk(piece(0, "}", "a")),
        chunk(piece(0, "[", "b", "g")),
        chunk(piece(0, "]")),
    ]
    assert merged(stream) == [chunk(piece(0, "{}", "a", "f")), chunk(piece(0, "[]", "b", "g"))]


def test_reasoning_is_not_joined_to_the_answer():
    stream = [chunk(reasoning_content="Hm"), chunk(reasoning_content="m."), chunk(content="Ye"), chunk(content="s.")]
    assert merged(stream) == [chunk(reasoning_content="Hmm."), chunk(content="Yes.")]


def test_gemini_text_after_a_call_stays_after_it():
    def part(**fields):
        return {"candidates": [{"content": {"parts": [fields]}}]}

    stream = [part(text="a"), part(text="b"), part(functionCall={"name": "f"}), part(text="c"), part(text="d")]
    assert merged(stream) == [part(text="ab"), part(functionCall={"name": "f"}), part(text="cd")]


def test_a_cassette_of_version_1_replays_with_its_stream_stand_in_votes_and_embeddings(repository):
    samples = repository / "tests" / "samples"
    helper = agent(result="api_key=Xk29fjq7LmQ4")
    target = agent("anthropic", stream=True, result=lambda _: helper("Check the depot"))
    run = assay.evaluate(samples / "eval-cassettes.yaml", target=target, cassettes=samples / "cassettes-v1")
    assert (run.exit_code, run.summary.calls) == (0, 2)
    # The cosine of (3, 4) and (1, 0).
    assert run.results[0].scores == {"must_contain": 1, "semantic_similarity_to": pytest.approx(0.6), "rubric": 1}
