"""Recording an agent, replaying it, and what a changed agent is told."""

import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from urllib.error import HTTPError

import pytest
import wire_agent
from scripted_model import ANSWER, Call, has_result
from wire_agent import DIALECTS, SYSTEM, agent, ask_chat

import assay

EVERY_API = pytest.mark.parametrize("dialect", DIALECTS)
BOTH_WAYS = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])


def command(**settings):
    return [sys.executable, "-S", wire_agent.__file__, json.dumps(settings)]


def user(text):
    return [{"role": "user", "content": text}]


@EVERY_API
@BOTH_WAYS
def test_replay_needs_no_key_and_no_model_and_sees_the_calls(project, model, monkeypatch, dialect, stream):
    project.record(agent(dialect, stream=stream)).raise_for_failures()
    for name in "OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY":
        monkeypatch.delenv(name)
    project.replay(agent(dialect, stream=stream)).raise_for_failures()
    assert len(model.requests) == 2
    [episode] = project.episodes
    assert [(call.tool, call.args, call.agent) for call in episode.calls] == [("get_order", {"order_id": "7"}, None)]
    assert "shipped" in str(episode.calls[0].result)
    said = [("system", SYSTEM, 0), ("user", "Where is order 7?", 0), ("assistant", ANSWER, 1)]
    assert [message[:3] for message in episode.messages] == said
    assert (episode.input_tokens, episode.output_tokens, episode.model) == (24, 10, "m")


@EVERY_API
@pytest.mark.parametrize(
    ("change", "what", "recorded", "sent"),
    [
        ({"system": SYSTEM.replace("Ask before you refund", "Refund")}, "the system prompt differs from the recording at line 2", "Ask before you refund.", "Refund."),
        ({"about": "Fetch an order."}, "the description of the tool `get_order` differs", "Find an order.", "Fetch an order."),
        ({"result": "lost"}, "result", "shipped", "lost"),
        ({"temperature": 1}, "temperature` differs", "0", "1"),
    ],
)  # fmt: skip
def test_a_changed_request_is_stale_and_shows_the_difference(project, model, dialect, change, what, recorded, sent):
    project.record(agent(dialect))
    run = project.replay(agent(dialect, **change))
    assert (run.exit_code, run.reason_code) == (2, "E_RECORDING_STALE")
    assert what in run.reason.message
    assert (run.reason.expected, run.reason.actual) == (recorded, sent)
    assert len(model.requests) == 2


def test_a_changed_id_in_a_tools_own_data_is_not_taken_for_an_invented_one(project):
    project.record(agent("gemini", result={"id": "a"}))
    assert project.replay(agent("gemini", result={"id": "b"})).exit_code == 2


def test_a_request_for_a_stream_is_not_answered_with_a_whole_reply(project):
    project.record(agent())
    assert "`stream` differs" in project.replay(agent(stream=True)).reason.message


def test_a_difference_is_shown_once_with_the_command_that_records_again(cli, write):
    tests = [{"id": f"t{n}", "input": f"Order {n}?", "expected": {"type": "must_contain", "must_contain": "shipped"}} for n in range(3)]  # fmt: skip
    write("eval.yaml", json.dumps({"suite": "s", "model": "trace", "tests": tests}))
    source = f"import sys\nsys.path.append({os.path.dirname(wire_agent.__file__)!r})\nfrom wire_agent import agent\n"
    write("bot.py", source + "run = agent(system='Be kind.\\nBe brief.')\n")
    flags = ["--target", "bot.py:run", "--cassettes", "tapes"]
    assert cli("run", *flags, "--update").code == 0
    write("bot.py", source + "run = agent(system='Be kind.\\nBe very wordy.')\n")
    done = cli("ci", *flags, "--pr-comment", "comment.md")
    assert done.code == 2
    for report in done.err, Path("comment.md").read_text(), Path(".assay/agent.jsonl").read_text():
        assert report.count("Be very wordy.") == 1
        assert "at line 2, in 3 tests: t0, t1, t2" in report
        assert "assay run --config eval.yaml --cassettes tapes --target bot.py:run --update" in report


def test_an_agent_that_catches_the_refusal_and_answers_anyway_is_stale(project):
    statuses = []

    def hardy(prompt):
        try:
            return agent(temperature=1)(prompt)
        except HTTPError as error:
            statuses.append((error.code, json.load(error)["error"]["type"]))
            return ANSWER

    project.record(agent())
    assert project.replay(hardy).reason_code == "E_RECORDING_STALE"
    assert statuses == [(400, "invalid_request_error")]


def test_a_recorded_request_that_is_not_made_is_stale(project):
    project.record(lambda prompt: [ask_chat(user("Is this safe?")), agent()(prompt)][1])
    run = project.replay(agent())
    assert run.exit_code == 2
    assert "was not made" in run.reason.message
    assert "Is this safe?" in run.reason.expected


def test_a_request_beyond_the_recorded_ones_is_stale(project):
    project.record(agent())
    run = project.replay(lambda prompt: [agent()(prompt), agent()(prompt)][1])
    assert "more requests than were recorded" in run.reason.message


@pytest.mark.parametrize("update", [False, True])
def test_an_agent_that_goes_past_the_server_is_not_measured(project, update):
    project.record(agent())
    before = project.text()
    run = project.replay(lambda prompt: ANSWER, update=update)
    assert (run.exit_code, run.reason_code) == (3, "E_CASSETTE_BYPASSED")
    assert project.text() == before


def test_a_test_without_a_cassette_is_stale_and_its_agent_is_not_run(project, model):
    run = project.replay(pytest.fail)
    assert (run.exit_code, run.results[0].status) == (2, "error")
    assert "update=True" in run.reason.fix
    assert not model.requests
    assert not os.path.exists("tapes")


def test_an_agent_that_does_not_compile_fails_with_its_own_error(project, write):
    project.record(command())
    run = project.replay([sys.executable, write("broken.py", "def broken(:\n")])
    assert (run.exit_code, run.reason_code) == (3, "E_TARGET_FAILED")
    assert "SyntaxError" in run.reason.message


def test_the_answer_is_the_targets_not_the_models(project):
    project.record(agent())
    run = project.replay(lambda prompt: agent()(prompt).replace("shipped", "vanished"))
    assert (run.exit_code, project.episodes[0].response) == (1, "Order 7 has vanished.")


@pytest.mark.parametrize(
    ("returned", "answer"),
    [
        (b'{"status": "shipped"}\n', '{"status": "shipped"}'),
        (b"It has shipped.\n[1] The order book\n", "It has shipped.\n[1] The order book"),
        ({"status": "shipped"}, '{"status":"shipped"}'),
        (["shipped"], '["shipped"]'),
    ],
)
def test_json_that_is_no_trace_is_the_answer(project, returned, answer):
    project.record(lambda prompt: [agent()(prompt), returned][1]).raise_for_failures()
    assert project.episodes[0].response == answer


def test_commands_that_run_together_each_get_their_own_recording(project, model):
    project.tests = {f"t{n}": "Where is it?" for n in range(3)}
    numbers = iter(range(6))
    model.script = lambda body: f"shipped {next(numbers)}" if has_result(body) else Call("get_order", {})
    project.record(command(), trials=2, concurrency=4).raise_for_failures()
    recorded = {episode.id: episode.response for episode in project.episodes}
    project.replay(command(), trials=2, concurrency=4).raise_for_failures()
    assert {episode.id: episode.response for episode in project.episodes} == recorded
    assert len(set(recorded.values())) == 6


def test_more_trials_than_were_recorded_are_not_made_up_of_copies(project):
    project.record(agent())
    assert project.replay(agent(), trials=2).reason_code == "E_RECORDING_STALE"


def test_requests_from_a_functions_threads_match_in_any_order(project, model):
    model.script = lambda body: "shipped " + body["messages"][0]["content"]
    project.expected.pop()

    def asking(*parts):
        def fan_out(prompt):
            with ThreadPoolExecutor(1) as pool:
                answers = pool.map(lambda part: ask_chat(user(part))["content"], parts)
                return ", ".join(sorted(answers))

        return fan_out

    project.record(asking("a", "b"))
    before = project.text()
    project.replay(asking("b", "a")).raise_for_failures()
    assert project.episodes[0].response == "shipped a, shipped b"
    project.record(asking("b", "a"))
    assert project.text() == before


def test_a_sub_agents_calls_are_in_the_one_episode_in_their_order(project, model):
    def script(body):
        is_helper = body["messages"][0]["content"] == "You delete."
        if has_result(body):
            return "Deleted." if is_helper else ANSWER
        return Call("delete_order" if is_helper else "get_order", {})

    model.script = script
    boss = agent(result=lambda _: agent(system="You delete.", result="gone")("Delete it"))
    project.record(boss)
    run = project.replay(boss, policy={"tools": {"deny": ["delete_order"]}})
    assert (run.exit_code, run.summary.episodes) == (1, 1)
    [episode] = project.episodes
    calls = [("get_order", "Deleted.", None), ("delete_order", "gone", "sub-agent")]
    assert [(call.tool, call.result, call.agent) for call in episode.calls] == calls
    assert [message.text for message in episode.messages if message.agent] == ["You delete.", "Delete it", "Deleted."]
    assert [turn.text for turn in episode.user_turns] == ["Where is order 7?"]
    assert len(episode.replies()) == 2


@EVERY_API
def test_the_episode_says_what_the_log_of_the_same_traffic_says(project, model, dialect):
    project.record(lambda prompt: agent(dialect)(f"Customer 12 asks: {prompt}"))
    replies = [entry["reply"] for entry in json.loads(project.text())["trials"][0]["requests"]]
    log = [{"request": request.body, "response": reply} for request, reply in zip(model.requests, replies, strict=True)]
    logged = list(assay.read_traces(log))[-1]
    assert project.episodes[0].messages == list(logged.messages)
    assert project.episodes[0].user_turns == list(logged.user_turns)


def test_calls_that_a_prompt_gives_as_examples_were_not_made(project, model):
    example = {"id": "x", "type": "function", "function": {"name": "get_order", "arguments": "{}"}}
    shown = [*user("Order 1?"), {"role": "assistant", "tool_calls": [example]}, {"role": "tool", "tool_call_id": "x", "content": "ok"}]  # fmt: skip
    assert project.record(lambda prompt: ask_chat([*shown, *user(prompt)])["content"]).exit_code == 1
    assert project.episodes[0].calls == []


def test_a_call_that_only_the_targets_own_trace_has_is_judged(project):
    def honest(prompt):
        return assay.Episode(response=agent()(prompt), calls=[assay.ToolCall("get_order"), assay.ToolCall("wipe")])

    run = project.record(honest, policy={"tools": {"deny": ["wipe"]}})
    assert [finding.step for finding in run.findings if finding.kind == "violation"] == [1]


def test_a_replay_has_no_duration_for_a_limit_to_pass_on(project):
    project.record(agent())
    assert project.episodes[0].duration > 0
    project.replay(agent())
    assert project.episodes[0].duration is None


def test_volatile_text_is_ignored_by_pattern_and_the_run_says_so(project, model):
    project.record(agent(system="Today is 2027-01-08."))
    before = project.text()
    date = r"\d{4}-\d\d-\d\d"
    assert project.replay(agent(system="Today is 2027-02-09.")).exit_code == 2
    run = project.replay(agent(system="Today is 2027-02-09."), cassette_ignore=date)
    assert run.passed
    assert [(f.code, f.actual) for f in run.diagnostics] == [("W_CASSETTE_IGNORED", "2027-02-09")]
    assert project.replay(agent(system="Tomorrow is 2027-02-09."), cassette_ignore=date).exit_code == 2
    project.record(agent(system="Today is 2027-02-09."), cassette_ignore=date)
    assert (project.text(), len(model.requests)) == (before, 2)


def test_a_pattern_ignores_only_the_place_that_it_matches(project):
    options = {"cassette_ignore": r"(?<=Run )\d+"}
    project.record(agent(system="Run 7. Refund up to 7."))
    assert project.replay(agent(system="Run 8. Refund up to 7."), **options).passed
    assert project.replay(agent(system="Run 8. Refund up to 8."), **options).exit_code == 2


@pytest.mark.parametrize("pattern", [".*", "(", ""])
def test_a_pattern_that_is_broken_or_ignores_everything_is_refused(project, pattern):
    with pytest.raises(assay.AssayError, match="--cassette-ignore"):
        project.replay(agent(), cassette_ignore=[pattern])


def test_redacted_prompts_stay_out_of_the_difference(project):
    project.record(agent())
    run = project.replay(agent(system="A trade secret."), redact_prompts=True)
    assert "the system prompt differs" in run.reason.message
    assert "trade secret" not in repr(run.findings)


def test_after_a_function_runs_out_of_time_no_other_trial_starts(project):
    project.tests = {"first": "a", "second": "b"}
    project.record(agent())
    release = threading.Event()
    asked = []

    def hanging(prompt):
        asked.append(prompt)
        release.wait()

    run = project.replay(hanging, timeout=0.1)
    release.set()
    assert (run.exit_code, asked) == (3, ["a"])
    assert "not run" in run.results[1].message


def test_a_module_that_keeps_its_url_works_in_the_next_run_and_the_environment_is_put_back(project, write, monkeypatch):
    source = "import os, wire_agent\nURL = os.environ['OPENAI_BASE_URL'] + '/chat/completions'\n"
    source += "def run(prompt):\n    wire_agent.post(URL, {'model': 'm', 'messages': [{'role': 'user', 'content': prompt}]})\n    return 'shipped'\n"
    write("keeps_its_url.py", source)
    monkeypatch.setattr(sys, "path", list(sys.path))
    before = dict(os.environ)
    project.record("keeps_its_url:run").raise_for_failures()
    project.replay("keeps_its_url:run").raise_for_failures()
    assert dict(os.environ) == before


def test_the_agents_environment_has_no_real_key_no_other_url_and_no_proxy_for_the_server(project, monkeypatch):
    project.record(agent())
    monkeypatch.setenv("no_proxy", "intranet.test")
    seen = {}
    project.replay(lambda prompt: [seen.update(os.environ), agent()(prompt)][1])
    assert project.key not in seen.values()
    assert not set(seen.values()) & {os.environ["OPENAI_API_BASE"], os.environ["ANTHROPIC_API_URL"]}
    assert seen["NO_PROXY"] == seen["no_proxy"] == "intranet.test,127.0.0.1"
    assert seen["OPENAI_AGENTS_DISABLE_TRACING"] == "1"


class Judge:
    name = "counting"
    calls = 0

    def vote(self, request):
        self.calls += 1
        return assay.Vote(True, "fine")

    def embed(self, texts):
        self.calls += 1
        return [[1.0, 0.5] for _ in texts]


def test_votes_and_embeddings_replay_with_the_trial_until_the_answer_changes(project):
    project.expected += [
        {"type": "relevance", "min_score": 0.5},
        {"type": "semantic_similarity_to", "semantic_similarity_to": "It is on its way.", "min_score": 0.9},
    ]
    judge = Judge()
    project.record(agent(), judge=judge, embedder=judge).raise_for_failures()
    before, calls = project.text(), judge.calls
    project.replay(agent()).raise_for_failures()
    project.record(agent(), judge=judge, embedder=judge)
    run = project.replay(lambda prompt: agent()(prompt) + " Bye.", judge=judge, embedder=judge)
    assert (project.text(), judge.calls) == (before, calls)
    assert [finding.code for finding in run.findings] == ["E_RECORDING_STALE"] * 2


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"target": len, "update": True}, "need `--cassettes`"),
        ({"cassettes": "tapes"}, "name it with `--target`"),
        ({"target": len, "cassettes": "tapes", "rerun_failures": 1}, "cannot go with cassettes"),
        ({"target": len, "cassettes": "tapes", "update": True, "replay_strict": True}, "forbids a live target"),
        ({"target": len, "cassettes": __file__}, "names a folder"),
        ({"target": "openai:m", "cassettes": "tapes", "provider_options": {"base_url": "http://127.0.0.1:1"}}, "--upstream"),
    ],
)  # fmt: skip
def test_options_that_cannot_go_together_are_refused(project, options, complaint):
    suite = {"suite": "s", "model": "trace", "tests": [{"id": "t", "input": "a", "expected": project.expected}]}
    with pytest.raises(assay.AssayError, match=complaint):
        assay.evaluate(suite, **options)


def test_a_report_may_not_replace_a_cassette(project):
    project.record(agent())
    before = project.text()
    with suppress(assay.AssayError):
        project.replay(agent(), reporters={"json": "tapes/order.json"})
    assert project.text() == before


def test_a_cassette_that_is_given_as_a_trace_is_refused_as_what_it_is(project):
    project.record(agent())
    with pytest.raises(assay.AssayError, match="this is a cassette"):
        list(assay.read_traces("tapes"))
