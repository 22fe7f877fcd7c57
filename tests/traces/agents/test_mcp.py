import json
from typing import get_args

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


def text(words):
    return {"content": [{"type": "text", "text": words}]}


def answered(id, name):
    return [call(id, name), rpc(id, result=text(name))]


def replies(episode):
    return [[call.tool for call in reply] for reply in episode.replies()]


def test_calls_in_flight_together_are_one_reply(one):
    frames = [call(1, "a"), *answered(2, "b"), rpc(1, result=text("a")), *answered(3, "c")]
    assert replies(one(frames)) == [["a", "b"], ["c"]]


def test_a_call_that_is_never_answered_holds_up_no_other(one):
    assert replies(one([call(1, "a"), call(2, "b"), *answered(3, "c")])) == [["a"], ["b"], ["c"]]


def about_task(method, result):
    return [rpc(2, method=method, params={"taskId": "t"}), rpc(2, result=result)]


@pytest.mark.parametrize("handle", [{"task": {"taskId": "t"}}, {"resultType": "task", "taskId": "t"}])
@pytest.mark.parametrize(
    ("later", "outcome"),
    [
        (about_task("tasks/result", text("A")), ("A", False)),
        (about_task("tasks/get", {"status": "completed", "result": text("A")}), ("A", False)),
        (about_task("tasks/get", {"status": "working"}), (None, None)),
        (about_task("tasks/cancel", {"status": "cancelled"}), (None, True)),
        ([rpc(None, method="notifications/tasks/status", params={"taskId": "t", "status": "failed"})], (None, True)),
    ],
)
def test_a_tasks_result_is_that_of_its_call(one, handle, later, outcome):
    (made,) = one([call(1, "a"), rpc(1, result=handle), *later]).calls
    assert (made.result, made.is_error) == outcome


@pytest.mark.parametrize(("arguments", "results"), [({}, ["A"]), ({"all": True}, [None, "A"])])
def test_a_retry_with_input_is_the_same_call_unless_its_arguments_changed(one, arguments, results):
    frames = [
        call(1, "a"),
        rpc(1, result={"resultType": "input_required", "requestState": "s"}),
        rpc(2, method="tools/call", params={"name": "a", "arguments": arguments, "requestState": "s"}),
        rpc(2, result=text("A")),
    ]
    assert [call.result for call in one(frames).calls] == results


def greeting(server):
    return [rpc(0, method="initialize"), rpc(0, result={"serverInfo": {"name": server}})]


def test_each_initialize_after_a_call_opens_a_session(read, write):
    episodes = read(write("t.jsonl", [*greeting("x"), *answered(1, "a"), *greeting("y"), *answered(1, "b")]))
    assert [[(call.tool, call.server) for call in episode.calls] for episode in episodes] == [
        [("a", "x")],
        [("b", "y")],
    ]
    assert [episode.id for episode in episodes] == ["t.jsonl:1", "t.jsonl:5"]


@pytest.mark.parametrize(("key", "calls"), [("session_id", [["a"], ["b"]]), ("server", [["a", "b"]])])
def test_a_recorders_labels_keep_equal_request_ids_apart(read, key, calls):
    frames = [
        ("x", call(1, "a")),
        ("y", call(1, "b")),
        ("y", rpc(1, result=text("b"))),
        ("x", rpc(1, result=text("a"))),
    ]
    episodes = read([{key: label, "frame": frame} for label, frame in frames])
    assert [[call.result for call in episode.calls] for episode in episodes] == calls


def test_tools_that_a_server_runs_through_sampling_are_flagged(one):
    chosen = {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "wipe", "input": {}}]}
    assert one([call(1, "a"), rpc(1, method="sampling/createMessage"), rpc(1, result=chosen)]).warnings


def literals(annotation):
    """The strings that a type allows, through its unions."""
    if isinstance(annotation, str):
        return {annotation}
    return {value for part in get_args(annotation) for value in literals(part)}


def defined_by_the_sdk(field):
    types = pytest.importorskip("mcp.types")
    models = [model for model in vars(types).values() if field in getattr(model, "model_fields", ())]
    values = {value for model in models for value in literals(model.model_fields[field].annotation)}
    assert values
    return sorted(values)


def test_every_method_of_the_sdk_is_read(one):
    frames = [rpc(None, method=method, params={"name": "a"}) for method in defined_by_the_sdk("method")]
    assert one([frame for frame in frames if frame["method"] != "initialize"]).warnings == ()


def test_every_result_type_and_task_status_of_the_sdk_is_read(one):
    results = [{"resultType": kind} for kind in defined_by_the_sdk("result_type")]
    results += [{"task": {"taskId": "t", "status": status}} for status in defined_by_the_sdk("status")]
    assert [result for result in results if one([call(1, "a"), rpc(1, result=result)]).warnings] == []


def test_every_block_type_of_the_sdk_is_read_or_flagged(one):
    kinds = [kind for kind in defined_by_the_sdk("type") if not kind.startswith("ref/")]
    flagged = [kind for kind in kinds if one([call(1, "a"), rpc(1, result={"content": [{"type": kind}]})]).warnings]
    assert flagged == ["tool_result", "tool_use"]
