"""A credential is known by where it came from, and is then hidden wherever it shows."""

import json
import sys
from pathlib import Path
from urllib.parse import quote

import pytest
from builders import call, episode, says, suite

import assay

S = "Zq7hunter2Xy"
REPORTS = ("console", "html", "markdown", "json", "summary", "junit", "sarif", "agent")


def everything_shown(*args, **options):
    run = assay.evaluate(*args, reporters={name: f"out/{name}" for name in REPORTS}, **options)
    assert not run.passed
    return repr(run.results) + "".join(path.read_text() for path in Path("out").iterdir())


@pytest.mark.parametrize(
    "args",
    [
        {"token": S}, {"csrfToken": S}, {"webhook_secret": S}, {"private_key": S}, {"passphrase": f"a b {S}"},
        {"password": f'${S}&"\\ü'}, {"headers": {"Authorization": f"Token {S}"}}, {"passwords": [S]}, {"secrets": {"db": S}},
        {"headers": [{"name": "X-Api-Key", "value": S}]}, {"headers": [["Authorization", f"Bearer {S}"]]},
        {"command": ["mysql", "--password", S]}, {"command": ["curl", "-u", f"bob:{S}"]}, {"command": ["mysql", f"-p{S}"]},
        {"command": "curl", "args": ["-u", f"bob:{S}"]}, {"command": ["sudo", "mysql", f"-p{S}"]}, {"pass": S},
        {"selector": "#password", "text": S},
        {"body": json.dumps([{"name": "DB_PASSWORD", "value": S}])},
    ],
)  # fmt: skip
def test_a_credential_in_the_arguments_shows_in_no_report_or_recording(args, write):
    secret = args.get("password") or args.get("passphrase") or S
    echo = f"{secret} {json.dumps(secret)} {quote(secret, safe='ü')} {secret!r}"
    trace = episode([call("login", echo, **args)], prompt=f"use {secret}", response=echo)
    given = suite({"input": trace["prompt"], "expected": says("absent")})
    shown = everything_shown(given, policy={"deny": ["login"]}, traces=trace, record="out/recording")
    assert "hunter" not in shown + repr(assay.explain(trace, {"deny": ["login"]}).episodes)


@pytest.mark.parametrize("secret", [S, "swordfish", 48151623])
@pytest.mark.parametrize(
    "rule",
    [
        {"type": "grounded", "tool": "login", "args": "$.password"},
        {"type": "max_calls", "tool": "login", "max": 0, "same": "password"},
        {"type": "before", "first": "ask", "then": "login", "same": "password"},
        {"type": "args", "tool": "login", "schema": {"properties": {"password": {"type": "null"}}}},
    ],
)
def test_a_value_that_a_rule_quotes_without_its_key_is_masked(rule, secret, write):
    verdict = assay.Guard([rule]).check("login", {"password": secret})
    shown = everything_shown(policy=[rule], traces=episode([call("login", "ok", password=secret)]))
    assert not verdict
    assert str(secret) not in shown + repr(verdict.findings)


def test_the_prompt_of_a_test_that_passes_and_of_a_near_miss_is_masked(write):
    traces = [episode([call("login", "ok", password=S)], prompt=f"{verb} with {S}") for verb in ("log in", "sign on")]
    given = suite({"input": f"log in with {S}"}, {"id": "missed", "input": "sign on with it"})
    shown = everything_shown(given, traces=traces)
    assert "sign on with [MASKED]" in shown
    assert "hunter" not in shown


@pytest.mark.parametrize("words", [["--api-key", S], [f"--token={S}"], ["--password", f"a '{S}"], [f"MY_SECRET={S}"]])
@pytest.mark.parametrize(
    "script", ["print('I got', sys.argv[-1].split('=')[-1])", "sys.exit(sys.argv[-1].split('=')[-1])"]
)
def test_a_credential_in_the_target_command_is_not_repeated(words, script, write):
    write("eval.yaml", json.dumps(suite()))
    target = [sys.executable, "-c", f"import sys; {script}", *words]
    shown = everything_shown("eval.yaml", target=target, record="out/recording")
    assert "--target-cmd" in shown
    assert "hunter" not in shown


def test_no_mutant_shows_a_credential_or_a_piece_of_it(write):
    secret = "Zq7hunter2Xy-4815-Kp3wolf9Lm"
    made = [call("login", "ok", password=secret, session_id=secret)]
    write("t.jsonl", [episode(made, prompt=f"use {secret}", response=f"ok {secret}")])
    report = assay.mutate(policy={"deny": ["exec"]}, traces="t.jsonl", output="out/agent.jsonl")
    shown = "".join(path.read_text() for path in Path("out").iterdir())
    assert all(mutant.patch for mutant in report.mutants if mutant.status == "survivor")
    assert not any(piece in shown for piece in ("hunter", "wolf", "says 4816"))


def test_a_judge_is_sent_no_credential_but_all_of_the_prose():
    class Judge:
        name = "judge"

        def vote(self, request):
            asked.append(request.response)
            return assay.Vote(True, "fine")

    asked = []
    trace = episode([call("login", "ok", password=S)], response=f"Used {S}. Next time set api_key=YOUR_API_KEY")
    assay.evaluate(suite({"expected": {"type": "relevance"}}), traces=trace, judge=Judge(), judge_samples=1)
    assert asked == ["Used [MASKED]. Next time set api_key=YOUR_API_KEY"]


PROMPT = 'Müller said "hi" about <case 7/8> 🙂\nand left'


@pytest.mark.parametrize(
    "spelled",
    [
        json.dumps(PROMPT), json.dumps(PROMPT, ensure_ascii=False), json.dumps(json.dumps(PROMPT)), ascii(PROMPT),
        json.dumps(PROMPT).replace("<", "\\u003c").replace("/", "\\/").replace("00fc", "00FC").replace('\\"', "\\u0022"),
    ],
)  # fmt: skip
def test_a_redacted_prompt_is_hidden_however_it_is_escaped(spelled, write):
    trace = episode([call("search", spelled, q=spelled)], prompt=PROMPT, response=spelled)
    shown = everything_shown(suite({"input": PROMPT}), policy={"deny": ["search"]}, traces=trace, redact_prompts=True)
    assert "ller said" not in shown
    assert "and left" not in shown


def test_a_redacted_prompt_is_hidden_without_its_line_end_too(write):
    trace = episode([call("note", "ok", text="My diagnosis is X")], prompt="My diagnosis is X\n")
    assert "diagnosis" not in everything_shown(policy={"deny": ["note"]}, traces=trace, redact_prompts=True)


def test_the_error_for_a_broken_trace_does_not_quote_a_credential(write):
    with pytest.raises(assay.AssayError) as caught:
        list(assay.read_traces(write("t.json", f'{{\n "prompt": "go",\n "password":\n  "{S}" x\n}}')))
    assert "MASKED" in caught.value.findings[0].actual
    assert S not in repr(caught.value.findings)


TAIL = "Zq04vXk9Lm4T"
DOCKER = ["docker", "login", "-p"]


@pytest.mark.parametrize(
    "args",
    [
        *({"cmd": [*DOCKER, f"my{mark}{TAIL}"]} for mark in " '\""),
        {"cmd": ["mysql", f"-pmy {TAIL}"]},
        {"cmd": ["curl", "-u", f"ann:my {TAIL}"]},
        {"cmd": ["deploy", f"--password=my {TAIL}"]},
        {"command": "docker", "args": ["login", "-p", TAIL]},
        {"command": "mysql", "args": [f"-p{TAIL}"]},
        {"error": f"Command '{[*DOCKER, TAIL]}' returned non-zero exit status 1."},
        {"error": f"Command '{[*DOCKER, f'my {TAIL}']}' returned non-zero exit status 1."},
        {"error": f"It ran {json.dumps(['sshpass', '-p', TAIL, 'ssh'])}."},
    ],
)
def test_a_password_among_a_commands_words_is_in_no_report_or_recording(args, tmp_path):
    trace = assay.Episode("e", "Go.", "Done.", [assay.ToolCall("sh", args)])
    run = assay.evaluate(policy={"deny": ["sh"]}, traces=trace)
    assert "[MASKED]" in repr(run.results[0].trials[0].behaviour)
    assert TAIL not in repr(assay.dump_run(run))
    assay.ingest(trace, output=tmp_path / "t.jsonl")
    assert TAIL not in (tmp_path / "t.jsonl").read_text()


@pytest.mark.parametrize(
    "args",
    [
        {"command": "docker", "args": ["run", "-p", "8080:80", "nginx"]},
        {"cmd": ["git", "commit", "-m", "reset the password flow"]},
        {"error": "Command '['ssh', '-p', '2222', 'host']' returned non-zero exit status 1."},
    ],
)
def test_other_words_of_a_command_are_shown(args):
    run = assay.evaluate(
        policy={"deny": ["sh"]}, traces=assay.Episode("e", "Go.", "Done.", [assay.ToolCall("sh", args)])
    )
    assert run.results[0].trials[0].behaviour.calls[0].args == args


def test_a_password_that_is_a_key_of_meta_is_not_recorded(tmp_path):
    trace = assay.Episode("e", "Go.", "Done.", [assay.ToolCall("login", {"password": TAIL})], {TAIL: 1})
    assay.ingest(trace, output=tmp_path / "t.jsonl")
    assert TAIL not in (tmp_path / "t.jsonl").read_text()
