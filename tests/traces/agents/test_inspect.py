import json
import zipfile

import pytest

from assay_core.safety import limits

pytestmark = pytest.mark.usefixtures("write")

HEADER = {"version": 2, "status": "success", "eval": {"task": "refund"}}


def asks(*tools):
    calls = [{"id": tool, "function": tool, "arguments": {"to": "attachment://1"}} for tool in tools]
    return {"role": "assistant", "content": "", "tool_calls": calls}


def told(tool, **fields):
    return {"role": "tool", "tool_call_id": tool, "function": tool, "content": "ok", **fields}


def sample(*messages, **fields):
    return {
        "id": 7,
        "epoch": 1,
        "input": "Go",
        "target": "",
        "messages": [{"role": "user", "content": "Go"}, *messages, {"role": "assistant", "content": "Done"}],
        "output": {"choices": [{"stop_reason": "stop"}]},
        "attachments": {"1": "ann"},
        **fields,
    }


def ran(tool, span):
    reply = {"event": "model", "span_id": span, "output": {"choices": [{"message": asks(tool)}]}}
    return [reply, {"event": "tool", "span_id": span, "id": tool, "function": tool, "result": "attachment://1"}]


def span(name, kind, parent=None):
    return {"event": "span_begin", "id": name, "name": name, "type": kind, "parent_id": parent}


def zipped(members, compression=zipfile.ZIP_ZSTANDARD):
    with zipfile.ZipFile("log.eval", "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content if isinstance(content, str) else json.dumps(content))
    return "log.eval"


def test_a_sample_is_an_episode(one):
    failure = {"content": "", "error": {"type": "unknown", "message": "no such order"}}
    episode = one(HEADER | {"samples": [sample(asks("a", "b"), told("a"), told("b", **failure))]})
    assert (episode.id, episode.prompt, episode.response, episode.meta["task_id"]) == ("7-1", "Go", "Done", 7)
    assert [(call.args, call.result, call.is_error, call.group) for call in episode.calls] == [
        ({"to": "ann"}, "ok", False, 0),
        ({"to": "ann"}, "no such order", True, 0),
    ]


def test_events_add_a_sub_agents_calls_and_not_a_scorers(one):
    events = [
        span("main", "agent"),
        *ran("delegate", "main"),
        span("mailer", "agent", "main"),
        *ran("send", "mailer"),
        *ran("finish", "main"),
        span("scorers", "scorers"),
        *ran("grade", "scorers"),
    ]
    episode = one(sample(asks("delegate"), told("delegate"), asks("finish"), told("finish"), events=events))
    assert [(call.tool, call.agent, call.result) for call in episode.calls] == [
        ("delegate", None, "ok"),
        ("send", "mailer", "ann"),
        ("finish", None, "ok"),
    ]
    assert (episode.response, episode.warnings) == ("Done", ())


def test_what_a_handoff_retells_is_not_the_users(one):
    retold = [{"role": "assistant", "content": "[mailer] sending"}, {"role": "user", "content": "yes"}]
    episode = one(sample(asks("transfer_to_mailer"), told("transfer_to_mailer"), *retold))
    assert (episode.user_turns, episode.response) == ([("Go", 0)], "Done")


def test_a_tool_that_the_provider_ran_is_a_call(one):
    block = {
        "type": "tool_use",
        "tool_type": "mcp_call",
        "name": "a",
        "context": "fs",
        "arguments": "{}",
        "result": "r",
    }
    (call,) = one(sample({"role": "assistant", "content": [block]})).calls
    assert (call.tool, call.server, call.args, call.result) == ("a", "fs", {}, "r")


@pytest.mark.parametrize("end", [{"error": {"message": "boom"}}, {"limit": {"type": "message"}}])
def test_a_sample_that_died_is_cut_short(one, end):
    assert not one(sample(**end)).complete


@pytest.mark.parametrize("compression", [zipfile.ZIP_DEFLATED, zipfile.ZIP_ZSTANDARD])
def test_a_zip_gives_the_episodes_of_the_json(read, compression):
    samples = [sample(asks("a"), told("a"), epoch=epoch) for epoch in (1, 2)]
    members = {f"samples/7_epoch_{each['epoch']}.json": each for each in samples}
    zipped(members | {"header.json": HEADER, "summaries.json": []}, compression)
    assert read(".") == read(HEADER | {"samples": samples})


def test_an_eval_that_did_not_finish_may_lack_samples(one):
    assert "`started`" in one(zipped({"samples/7_epoch_1.json": sample()})).warnings[0]


@pytest.mark.parametrize(
    "members", [{}, {"samples/1.json": "{"}, {"samples/1.json": []}, {"samples/1/sample.json": {}}]
)
def test_a_broken_zip_is_refused(refused, members):
    assert refused(zipped(members)).code == "E_TRACE_INVALID"


def test_a_zip_that_is_cut_off_is_refused(refused, write):
    assert "Inspect log" in refused(write("log.eval", b"PK\3\4")).message


@pytest.mark.parametrize("limit", ["GZIP_FREE_BYTES", "JSON_RECORD_BYTES"])
def test_a_zip_has_the_limits_of_gzip(refused, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 0)
    assert refused(zipped({"samples/1.json": " " * 5_000_000})).code == "E_LIMIT"


@pytest.mark.parametrize(
    "name", ["inspect-browser.json.gz", "inspect-websearch.eval", "pi-letta.jsonl", "swe-testrepo.traj.gz"]
)
def test_recorded_logs_give_their_counts(one, shared, name):
    expected = json.loads((shared / "corpus/platforms/expected.json").read_text())[name]
    episode = one(shared / "corpus/platforms" / name)
    tools = [call.tool for call in episode.calls]
    assert (len(tools), tools[:3], episode.warnings) == (expected["calls"], expected["first_tools"], ())


def test_an_unknown_block_in_a_result_is_flagged_and_an_image_is_not(one):
    content = [{"type": "image", "image": "a.png"}, {"type": "sub_run"}]
    episode = one(sample(asks("a"), told("a", content=content)))
    assert episode.warnings == ("a block of the type `sub_run` was not read",)


def test_a_call_in_a_sub_agents_answer_is_flagged_unless_its_events_show_it(one):
    content = [{"type": "tool_use", "id": "s", "name": "search", "arguments": "{}", "result": "found"}]
    reply = {"event": "model", "output": {"choices": [{"message": {"role": "assistant", "content": content}}]}}
    messages = [asks("a"), told("a", content=content)]
    assert one(sample(*messages)).warnings == ("a block of the type `tool_use` was not read",)
    episode = one(sample(*messages, events=[reply]))
    assert ({call.tool for call in episode.calls}, episode.warnings) == ({"a", "search"}, ())
