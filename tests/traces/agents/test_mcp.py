import json

import pytest


def rpc(id, **fields):
    return {"jsonrpc": "2.0", "id": id, **fields}


def call(id, name):
    return rpc(id, method="tools/call", params={"name": name})


SESSION = [
    call(0, "a"),
    call("0", "b"),
    rpc(0, method="sampling/createMessage"),
    rpc(0, result={"role": "assistant", "content": {"type": "text", "text": "sampled"}}),
    {"jsonrpc": "2.0", "method": "notifications/progress"},
    rpc("0", error={"code": -1}),
    rpc(0, result={"content": [{"type": "text", "text": "A"}]}),
]


@pytest.mark.parametrize(
    "records",
    [
        SESSION,
        [SESSION[:2], *SESSION[2:]],
        [{"frame": frame} for frame in SESSION],
        [{"frame": json.dumps(frame)} for frame in SESSION],
        [{"messages": [{"payload": frame} for frame in SESSION]}],
    ],
)
def test_replies_find_their_calls_in_any_wrapping(one, write, records):
    calls = one(write("t.jsonl", records)).calls
    assert [(c.tool, c.args, c.result, c.is_error) for c in calls] == [
        ("a", {}, "A", False),
        ("b", {}, {"code": -1}, True),
    ]


def test_pairs_with_schemas_and_structured_results(one):
    listed = {"tools": [{"name": "a", "inputSchema": {"type": "object"}}]}
    pairs = [
        {"request": rpc(1, method="tools/list"), "response": rpc(1, result=listed)},
        {"request": call(2, "a"), "response": rpc(2, result={"structuredContent": {"n": 1}, "isError": True})},
    ]
    episode = one({"interactions": pairs})
    assert episode.tools[0].schema == {"type": "object"}
    assert (episode.calls[0].result, episode.calls[0].is_error) == ({"n": 1}, True)


def test_other_json_rpc_is_refused(refused):
    assert "no MCP request" in refused([rpc(1, method="turn/start")]).message
