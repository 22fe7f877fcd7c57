"""What `--update` forwards, what it writes, and what it keeps out of a cassette."""

import difflib
import json
import os
from contextlib import suppress
from pathlib import Path
from urllib.error import HTTPError

import pytest
from scripted_model import ANSWER, COOKIE, Call, Cut, ScriptedModel, Status, has_result, look_up_and_answer
from wire_agent import DIALECTS, SYSTEM, agent

import assay

EVERY_API = pytest.mark.parametrize("dialect", DIALECTS)
BOTH_WAYS = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])
TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


def retrying(target):
    def run(prompt):
        for _ in range(2):
            with suppress(HTTPError, KeyError):
                if target(prompt) == ANSWER:
                    break
        return ANSWER

    return run


def first(reply):
    replies = [reply]
    return lambda body: replies.pop() if replies else look_up_and_answer(body)


@EVERY_API
@BOTH_WAYS
def test_recording_an_unchanged_agent_again_asks_nothing_and_changes_no_byte(project, model, dialect, stream):
    project.record(agent(dialect, stream=stream))
    before = project.text()
    project.record(agent(dialect, stream=stream))
    assert (project.text(), len(model.requests)) == (before, 2)


@EVERY_API
@BOTH_WAYS
def test_a_one_line_prompt_edit_changes_one_line_beside_the_ids(project, dialect, stream):
    project.record(agent(dialect, stream=stream))
    before = project.text().splitlines()
    project.record(agent(dialect, stream=stream, system=SYSTEM.replace("Ask before you refund", "Refund")))
    changed = [line for line in difflib.ndiff(before, project.text().splitlines()) if line[0] in "+-"]
    edits = [line[0] + line[1:].strip() for line in changed if 'id":' not in line.lower()]
    assert edits == ['-"Ask before you refund.\\n",', '+"Refund.\\n",']


@EVERY_API
@BOTH_WAYS
def test_a_cassette_has_each_text_once_and_no_key_cookie_time_or_address(project, model, dialect, stream):
    project.record(agent(dialect, stream=stream))
    text = project.text()
    assert text.count("You handle orders.") == text.count("Where is order 7?") == text.count("Find an order.") == 1
    assert not [part for part in (project.key, COOKIE, "127.0.0.1", "urllib") if part in text]
    assert not [line for line in text.splitlines() if '"created' in line and not line.endswith(": 0,")]


def test_only_what_is_stale_is_asked_again_and_what_is_not_used_is_dropped(project, model):
    project.record(agent(result="in the van"))
    project.record(agent(result="at the door"))
    assert len(model.requests) == 3
    assert "in the van" not in project.text()
    assert project.replay(agent(result="at the door")).passed


def test_the_clients_key_goes_upstream_as_it_was_sent(project, model):
    for dialect in "chat", "anthropic", "gemini":
        project.record(agent(dialect))
    openai, _, anthropic, _, gemini, _ = model.requests
    assert (openai.path, openai.headers["authorization"]) == ("/v1/chat/completions", f"Bearer {project.key}")
    assert (anthropic.path, anthropic.headers["x-api-key"]) == ("/v1/messages", project.key)
    assert gemini.path == f"/v1beta/models/m:generateContent?key={project.key}"
    assert "authorization" not in anthropic.headers | gemini.headers


def test_a_version_in_the_base_url_is_not_sent_twice(project, model, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url + "/v1/")
    assert project.record(agent("anthropic")).passed


def test_the_flag_names_the_upstream_ahead_of_the_environment(project, model):
    with ScriptedModel() as other:
        assert project.record(agent(), upstream=other.url + "/v1").passed
    assert (len(other.requests), model.requests) == (2, [])


@pytest.mark.parametrize(
    "url", ["ftp://127.0.0.1:{port}", "http://me:pw@127.0.0.1:{port}/v1", "127.0.0.1:{port}", "http://127.0.0.1:x"]
)
def test_an_upstream_that_is_no_plain_url_is_refused(project, model, url):
    run = project.record(agent(), upstream=url.format(port=model.server_port))
    assert (run.reason_code, model.requests) == ("E_PROVIDER_SETUP", [])


def test_a_key_is_not_sent_over_plain_http_to_another_machine(project, model, monkeypatch):
    # Were it sent, it would go to the mock.
    monkeypatch.setenv("http_proxy", model.url)
    run = project.record(agent(), upstream="http://model.invalid/v1")
    assert (run.reason_code, model.requests) == ("E_PROVIDER_SETUP", [])


def test_a_redirect_is_not_followed(project, model):
    with ScriptedModel() as other:
        model.script = lambda _: Status(307, headers=(("location", other.url + "/v1/chat/completions"),))
        assert project.record(agent()).reason_code == "E_PROVIDER_REFUSED"
    assert not other.requests


@BOTH_WAYS
def test_a_compressed_reply_is_stored_as_text(project, model, stream):
    model.compresses = True
    assert project.record(agent(stream=stream)).passed
    assert ANSWER in project.text()


@pytest.mark.parametrize("fault", [Status(429), Status(500), Cut("It has shipped.")], ids=str)
def test_only_the_attempt_that_succeeded_is_kept(project, model, fault):
    model.script = first(fault)
    project.record(retrying(agent(stream=True))).raise_for_failures()
    assert len(json.loads(project.text())["trials"][0]["requests"]) == 2
    assert project.replay(agent(stream=True)).passed


@pytest.mark.parametrize(
    ("status", "code"), [(429, "E_RATE_LIMIT"), (503, "E_PROVIDER_5XX"), (401, "E_PROVIDER_REFUSED")]
)
def test_an_error_that_the_agent_swallows_is_reported_without_the_key_and_keeps_the_old_cassette(
    project, model, status, code
):
    project.record(agent())
    before = project.text()
    model.script = lambda _: Status(status, f"{project.key} will not do")
    run = project.record(retrying(agent(temperature=1)))
    assert (run.reason_code, project.text()) == (code, before)
    assert "will not do" in run.reason.message
    assert project.key not in repr(run.findings)


@pytest.mark.parametrize("dialect", ["chat", "anthropic", "gemini"])
def test_a_cut_stream_is_never_written(project, model, dialect):
    model.script = lambda _: Cut("It has shipped, or has it?")
    assert project.record(agent(dialect, stream=True)).reason_code == "E_NETWORK_ERROR"
    assert not os.path.exists("tapes")


@EVERY_API
def test_a_credential_split_over_a_stream_is_swapped_and_its_echo_still_matches(project, model, dialect):
    model.script = lambda body: f"shipped {TOKEN}" if has_result(body) else Call("get_order", {"note": TOKEN})
    project.record(agent(dialect, stream=True))
    [stand_in] = json.loads(project.text())["trials"][0]["stand_ins"]
    assert f"shipped ghp_{stand_in}" in project.text()
    assert TOKEN[4:10] not in project.text()
    assert project.replay(agent(dialect, stream=True)).passed
    # The first reply is replayed, and so is sent upstream with its stand-in.
    model.script = look_up_and_answer
    project.record(agent(dialect, stream=True, result="late"))
    assert json.loads(project.text())["trials"][0]["stand_ins"] == [stand_in]
    assert project.replay(agent(dialect, stream=True, result="late")).passed


@EVERY_API
@pytest.mark.parametrize("password", ["Xk29fjq7Lm", 90817263])
def test_a_tool_gets_the_real_password_that_the_user_gave(project, model, dialect, password):
    project.tests = {"order": f"Log in with {password} and find order 7"}
    model.script = lambda body: ANSWER if has_result(body) else Call("get_order", {"password": password})
    received = []
    target = agent(dialect, result=lambda args: received.append(args["password"]) or "ok")
    project.record(target)
    assert str(password) not in project.text()
    project.replay(target).raise_for_failures()
    assert received == [password, password]


def test_a_key_that_the_model_repeats_is_not_stored(project, model):
    model.script = lambda body: f"shipped for {project.key}" if has_result(body) else Call("get_order", {})
    project.record(agent(stream=True))
    assert "shipped for" in project.text()
    assert project.key not in project.text()


def test_a_difference_shows_no_credential(project):
    project.record(agent(result="shipped"))
    run = project.replay(agent(result="x" * 230 + f" {TOKEN}"))
    assert run.exit_code == 2
    assert TOKEN[:8] not in repr(run.findings)


def test_ids_that_are_no_file_names_get_files_of_their_own_inside_the_folder(project):
    project.tests = dict.fromkeys(["../up", "a/b", "Order", "order", "nul", "x" * 300, "注文"], "Where is it?")
    project.record(agent()).raise_for_failures()
    assert os.listdir() == ["tapes"]
    assert len({path.name.lower() for path in Path("tapes").iterdir() if path.is_file()}) == 7
    assert project.replay(agent()).passed


def test_a_narrower_run_keeps_the_other_tests_and_trials(project):
    project.tests["other"] = "And order 8?"
    project.record(agent(), trials=2)
    project.record(agent(), trials=1, tests=["order"])
    assert project.replay(agent(), trials=2).passed


@pytest.mark.parametrize(
    "content",
    [
        "<<<<<<< HEAD",
        "[]",
        '{"format": "assay.cassette/2", "trials": []}',
        '{"format": "assay.cassette/1"}',
        '{"format": "assay.cassette/1", "shared": {"a": {"$use": "a"}}, "trials": []}',
        '{"format": "assay.cassette/1", "trials": [{"requests": [{"extends": 0, "reply": {}}]}]}',
        '{"format": "assay.cassette/1", "trials": [{"requests": [{"api": "openai", "path": "/responses"}]}]}',
        '{"format": "assay.cassette/1", "trials": [{"requests": [{"api": "openai", "path": "/responses", "set": 1, "reply": {}}]}]}',
        '{"format": "assay.cassette/1", "trials": [{"requests": [7]}]}',
    ],
)
def test_a_file_that_is_no_cassette_is_named_and_never_replaced(project, write, content):
    write("tapes/order.json", content)
    with pytest.raises(assay.AssayError, match=r"tapes/order.json.*E_CASSETTE_INVALID"):
        project.record(agent())
    assert project.text() == content


def test_a_link_in_the_folder_is_not_written_through(project):
    os.mkdir("tapes")
    os.symlink("../elsewhere", "tapes/order.json")
    with pytest.raises(assay.AssayError, match="not a plain file"):
        project.record(agent())
    assert not os.path.exists("elsewhere")
