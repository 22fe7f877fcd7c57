"""What the loopback server refuses."""

import json
import os
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from wire_agent import agent


def send(path="{own}/chat/completions", body=b'{"model": "m", "messages": []}', method="POST", headers=None):
    """Sends one request to the trial's own server."""
    url = urlsplit(os.environ["OPENAI_BASE_URL"])
    connection = HTTPConnection(url.hostname, url.port, timeout=5)
    connection.request(method, path.format(own=url.path), body, headers or {})
    response = connection.getresponse()
    return response.status, json.load(response)["error"]["message"]


def during_a_trial(project, **request):
    answers = []
    run = project.record(lambda prompt: [answers.append(send(**request)), agent()(prompt)][1])
    return run, *answers[0]


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        ({"path": "/openai/chat/completions"}, 404),
        ({"headers": {"host": "rebound.invalid"}}, 403),
        ({"headers": {"origin": "null"}}, 403),
        ({"method": "GET", "path": "{own}/models", "body": None}, 404),
    ],
)
def test_a_stranger_is_refused_and_changes_no_verdict(project, model, request_, status):
    run, answered, _ = during_a_trial(project, **request_)
    assert (answered, run.passed, len(model.requests)) == (status, True, 2)


@pytest.mark.parametrize(
    ("request_", "complaint"),
    [
        ({"path": "{own}/files"}, "/openai/files"),
        ({"path": "{own}/../chat/completions"}, "cannot hold"),
        ({"body": b"[]"}, "not a JSON object"),
        ({"body": None, "headers": {"transfer-encoding": "chunked"}}, "chunked"),
        ({"body": None, "headers": {"content-length": str(2**30)}}, "128 MiB"),
    ],
)
def test_a_request_that_no_cassette_can_hold_is_not_forwarded_and_never_green(project, model, request_, complaint):
    run, status, message = during_a_trial(project, **request_)
    assert (status, run.exit_code, len(model.requests)) == (400, 3, 2)
    assert complaint in message
    assert complaint in run.reason.message


def test_the_server_is_not_its_own_upstream(project):
    urls = []
    project.record(lambda prompt: [urls.append(os.environ["OPENAI_BASE_URL"]), agent()(prompt)][1])
    assert "own server" in project.record(agent(temperature=1), upstream=urls[0]).reason.message
