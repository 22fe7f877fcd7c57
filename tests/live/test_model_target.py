import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from model_server import CUT_OFF, DROP, EMPTY, HANG, REFUSAL, Answer, Raw, failure, spent_quota

from assay_core.live.targets import model_target
from assay_core.model.episode import Episode, Message, ToolCall
from assay_core.model.errors import Unmeasured
from assay_core.model.providers import TargetRequest
from assay_core.safety.diagnostics import AssayError


@pytest.fixture
def target(vendor, server):
    return model_target(vendor, TargetRequest("small:v1", server.url(vendor), 30))


def unmeasured(target):
    with pytest.raises(Unmeasured) as caught:
        target("hi")
    return caught.value


def test_answer_becomes_an_episode(target, server):
    server.replies = ["Paris"]
    assert target("Capital?", test_id="geo") == Episode(
        "geo",
        "Capital?",
        "Paris",
        model="small:v1",
        input_tokens=12,
        output_tokens=5,
        messages=[Message("assistant", "Paris")],
    )
    assert server.requests[0].body["messages"] == [{"role": "user", "content": "Capital?"}]


def test_context_reaches_the_model_but_not_the_episodes_prompt(target, server):
    assert target("Why?", context=["one"]).prompt == "Why?"
    assert server.requests[0].user == "<context>\none\n</context>\n\nWhy?"


def test_calls_of_one_reply_are_parallel_and_its_text_is_no_final_answer(target, server):
    server.replies = [Answer("Let me look.", calls=(("find", {"q": 1}), ("pay", {})))]
    episode = target("hi")
    assert episode.response is None
    assert list(episode.calls) == [
        ToolCall("find", {"q": 1}, id="call_0", group=0),
        ToolCall("pay", {}, id="call_1", group=0),
    ]


@pytest.mark.parametrize("vendor", ["openai"], indirect=True)
def test_broken_arguments_stay_unknown(target, server):
    server.replies = [Answer(calls=(("pay", '{"amount": 5'),))]
    (call,) = target("hi").calls
    assert (call.args, call.raw_args) == (None, '{"amount": 5')


def test_rate_limit_is_retried(target, server):
    server.replies = [failure(429), failure(429), "at last"]
    assert target("hi").response == "at last"
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("reply", "code", "requests", "words"),
    [
        (failure(429, "slow down"), "E_RATE_LIMIT", 3, "slow down"),
        (spent_quota, "E_RATE_LIMIT", 1, "is spent"),
        (failure(500, "rate limit timeout"), "E_PROVIDER_5XX", 3, "HTTP 500"),
        (failure(529), "E_PROVIDER_5XX", 3, "HTTP 529"),
        (failure(401, "bad key"), "E_PROVIDER_REFUSED", 1, "bad key"),
        (Raw(b"<h1>Not Found</h1>", 404), "E_PROVIDER_REFUSED", 1, "Not Found"),
        (REFUSAL, "E_PROVIDER_REFUSED", 1, "refused to answer: I cannot help"),
        (EMPTY, "E_PROVIDER_REFUSED", 1, "empty"),
        (Answer(" \n"), "E_PROVIDER_REFUSED", 1, "empty"),
        (CUT_OFF, "E_PROVIDER_REFUSED", 1, "cut off"),
        (Raw(b"<html>"), "E_PROVIDER_REFUSED", 1, "not in the form"),
        (Raw([]), "E_PROVIDER_REFUSED", 1, "not in the form"),
        (Raw({"choices": [], "content": "text"}), "E_PROVIDER_REFUSED", 1, "not in the form"),
        (Answer(7), "E_PROVIDER_REFUSED", 1, "not in the form"),
        (DROP, "E_NETWORK_ERROR", 3, "127.0.0.1"),
    ],
)
def test_failure_is_unmeasured_with_its_code(target, server, reply, code, requests, words):
    server.replies = [reply]
    error = unmeasured(target)
    assert (error.code, len(server.requests)) == (code, requests)
    assert words in str(error)


def test_unknown_stop_reason_is_not_taken_for_a_whole_answer(target, server):
    choice = {"message": {"content": "so far"}, "finish_reason": "abort"}
    blocks = [{"type": "text", "text": "so far"}]
    server.replies = [Raw({"choices": [choice], "content": blocks, "stop_reason": "pause_turn"})]
    assert "cut off" in str(unmeasured(target))


def test_silent_server_is_a_timeout(vendor, server):
    server.replies = [HANG]
    assert unmeasured(model_target(vendor, TargetRequest("m", server.url(vendor), 0.05))).code == "E_TIMEOUT"


def test_threads_get_their_own_answers(target, server):
    server.replies = [lambda request: request.user.upper()]
    prompts = [f"p{number}" for number in range(24)]
    with ThreadPoolExecutor(8) as pool:
        assert [episode.response for episode in pool.map(target, prompts)] == [p.upper() for p in prompts]


def test_key_and_url_come_from_the_environment_and_the_key_is_never_shown(vendor, server, monkeypatch):
    monkeypatch.setenv(f"{vendor.upper()}_BASE_URL", server.url(vendor))
    monkeypatch.setenv(f"{vendor.upper()}_API_KEY", "plain-words-only\n")
    server.replies = [failure(401, "plain-words-only is wrong")]
    error = unmeasured(model_target(vendor, TargetRequest("m", None, 30)))
    headers = server.requests[0].headers
    assert "plain-words-only" in headers.get("authorization", "") + headers.get("x-api-key", "")
    assert str(error).endswith("[MASKED] is wrong")


def test_missing_key_names_its_variable(vendor):
    with pytest.raises(AssayError, match=f"set {vendor.upper()}_API_KEY") as caught:
        model_target(vendor, TargetRequest("m", None, 1))
    assert caught.value.findings[0].code == "E_PROVIDER_SETUP"


def test_missing_extra_is_installed_from_source(vendor, server, monkeypatch):
    monkeypatch.setitem(sys.modules, vendor, None)
    with pytest.raises(AssayError) as caught:
        model_target(vendor, TargetRequest("m", server.url(vendor), 1))
    assert f"pip install '.[{vendor}]'" in caught.value.findings[0].fix


def test_a_model_without_a_name_is_refused(vendor):
    with pytest.raises(AssayError, match="not a model that Assay can call"):
        model_target(vendor, TargetRequest(" ", None, 1))


@pytest.mark.parametrize("url", ["localhost:8080", "http://", "http://localhost:port"])
def test_malformed_base_url_is_refused(vendor, url):
    with pytest.raises(AssayError, match="not an http or https URL"):
        model_target(vendor, TargetRequest("m", url, 1))


def test_importing_the_providers_imports_no_extra():
    script = (
        "import sys; from assay_core.live import embedders, judges, local, store, targets;"
        "print({'openai', 'anthropic', 'numpy', 'onnxruntime', 'huggingface_hub'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
