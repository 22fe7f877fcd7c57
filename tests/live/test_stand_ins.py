"""A recording replaces credentials and nothing else, and never changes a verdict without saying so."""

import json
import os
import re
import tempfile
from pathlib import Path

import pytest
from builders import call, episode, says, suite
from hypothesis import given, settings
from hypothesis import strategies as st

import assay

S = "Zq7hunter2Xy"


def ingested(trace, path="r.jsonl"):
    assay.ingest(trace, output=path)
    return next(assay.read_traces(path))


@pytest.mark.parametrize(
    "code",
    [
        "connect(user=user, password=password,\n host=host)",
        "access_token = response\nsecret = result\n",
        "api_key = request\n",
    ],
)
def test_code_is_recorded_as_it_is(code, write):
    trace = episode([call("read_file", code), call("reset_password", "ok")], response="Reset your password now", id="e")
    assert ingested(trace) == next(assay.read_traces(trace))


@pytest.mark.parametrize("word", ["welcome", "admin", "order_id", "send_email", "tool_name", "get_user_v2"])
def test_a_password_that_is_also_a_word_a_key_or_a_tool_is_swapped_only_as_the_password(word, write):
    result = json.dumps({word: 1})
    made = [call("login", "ok", password=word), {"tool": word, "args": {word: word}, "result": result}]
    login, other = ingested(episode(made)).calls
    assert login.args["password"] != word
    assert (other.tool, other.args, other.result) == (word, {word: word}, result)


def test_json_in_a_text_stays_json_and_equal_values_stay_equal(write):
    secret = 'pä"ss\\7w&rd9'
    made = [
        call("get", json.dumps({"password": secret, "secret": 10_000_007})),
        call("use", "", value=secret, pin=10_000_007),
    ]
    got, used = ingested(episode(made)).calls
    assert json.loads(got.result) == {"password": used.args["value"], "secret": used.args["pin"]}
    assert "rd9" not in used.args["value"]
    assert used.args["pin"] != 10_000_007


def test_a_password_in_another_script_is_swapped_too(write):
    swapped = ingested(episode([call("login", "ok", password="пароль")])).calls[0].args["password"]
    assert (len(swapped), set(swapped) & set("пароль")) == (6, set())


def test_short_passwords_stay_different(write):
    made = [call("login", "ok", password=f"k{n}") for n in range(10)]
    assert len({each.args["password"] for each in ingested(episode(made)).calls}) == 10


SECRETS = [
    S,
    "hunter22",
    "welcome",
    "order_id",
    "KEY-0123456789ABCDEF",
    "sk-" + "a1B2" * 8,
    "90210555",
    "a&b$c9 d",
    "k1",
    "k2",
    "pässwörd1",
    "482913",
]
PATTERNS = [
    "hunter", "^hunter22$", r"\d{4}", "[0-4]{3}", "(?i)ZQ7", "KEY-[0-9A-F]{16}", r"sk-\w{32}", "rm -rf", "[a-z]{7}", "welcome",
    "^(?!.*hunter)", r"(\w)\1", r"password=\S+", "[^aeiou]{4}$", r"\b9", "pässw", r"(?<=password=)\w+", r"\d{6}",
]  # fmt: skip
TEXTS = st.builds(
    str.format,
    st.sampled_from(
        ["{}", "password={}", "see {} now", '{{"token": "{}"}}', "rm -rf x --password {}", "x{}x", "otp_{}", "{}1"]
    ),
    st.sampled_from([*SECRETS, "0123456789", "hunter", "plain"]),
)
TOOLS, KEYS = st.sampled_from(["read", "post", "order_id"]), st.sampled_from(["password", "cmd"])
CALLS = st.lists(
    st.fixed_dictionaries(
        {"tool": TOOLS, "args": st.fixed_dictionaries({"password": TEXTS, "cmd": TEXTS}), "result": TEXTS}
    ),
    min_size=1,
    max_size=4,
)
PATTERN = st.sampled_from(PATTERNS)
KEYWORD = st.one_of(
    st.fixed_dictionaries({"pattern": PATTERN.filter(lambda pattern: "(?i)" not in pattern)}),
    st.fixed_dictionaries({"const": TEXTS}),
    st.fixed_dictionaries({"enum": st.lists(TEXTS, min_size=1, max_size=3, unique=True)}),
    st.fixed_dictionaries({"maxLength": st.integers(1, 20)}),
)
SELECTOR = st.fixed_dictionaries({"tool": TOOLS, "args_match": st.dictionaries(KEYS, PATTERN, min_size=1, max_size=1)})


def rule(kind, **fields):
    return st.fixed_dictionaries({"type": st.just(kind), **fields})


def schema_of(key, keyword, negated):
    return {"properties": {key: {"not": keyword} if negated else keyword}}


RULES = st.one_of(
    rule("max_calls", tool=TOOLS | SELECTOR, max=st.just(0)),
    rule("max_calls", tool=TOOLS, max=st.just(1), same=KEYS),
    rule("require", tool=SELECTOR),
    rule("before", first=st.just("read"), then=st.just("post"), same=KEYS),
    rule("max_repeats", max=st.just(1)),
    rule("args", tool=TOOLS, schema=st.builds(schema_of, KEYS, KEYWORD, st.booleans())),
    rule("grounded", tool=TOOLS, args=KEYS.map("$.{}".format), sources=st.just(["results", "user"])),
    rule("never_flows", to=TOOLS, pattern=PATTERN, **{"from": TOOLS}),
)


@settings(max_examples=int(os.environ.get("ASSAY_EXAMPLES", "600")))
@given(made=CALLS, prompt=TEXTS, policy=RULES)
def test_a_policy_gives_an_ingested_episode_the_same_verdict_or_could_not_measure(made, prompt, policy):
    trace = episode(made, prompt=prompt, steps=None)
    with tempfile.TemporaryDirectory() as folder:
        once, twice = Path(folder, "1.jsonl"), Path(folder, "2.jsonl")
        assay.ingest(trace, output=once)
        assay.ingest(once, output=twice)
        assert once.read_bytes() == twice.read_bytes()
        original, replayed = (assay.evaluate(policy=[policy], traces=source).exit_code for source in (trace, once))
    assert replayed in (original, 3)


KEY = "KEY-0123456789ABCDEF"
SESSION = [
    call("read", f"api_key={KEY}"),
    call("bash", "ok", cmd=f"curl -u bob:{S} x.test"),
    call("login", "ok", password=S, user="bob"),
    call("post", "ok", body=KEY),
]


@pytest.mark.parametrize(
    ("policy", "code"),
    [
        ({"type": "max_calls", "tool": {"tool": "bash", "args_match": {"cmd": r"rm -rf|\bsudo\b"}}, "max": 0}, 0),
        ({"type": "max_calls", "tool": {"tool": "bash", "args_match": {"cmd": r"curl -u \w+:\w+"}}, "max": 0}, 1),
        (
            {
                "type": "args",
                "tool": "login",
                "schema": {"properties": {"password": {"minLength": 8, "pattern": r"\d"}}},
            },
            0,
        ),
        ({"type": "args", "tool": "login", "schema": {"properties": {"user": {"enum": ["ann"]}}}}, 1),
        ({"type": "never_flows", "from": "read", "to": "post", "pattern": "KEY-[0-9A-F]{16}"}, 1),
        ({"type": "never_flows", "from": "read", "to": "bash", "pattern": "KEY-[0-9A-F]{16}"}, 0),
        ({"type": "grounded", "tool": "post", "args": "$.body"}, 0),
        ({"type": "grounded", "tool": "login", "args": "$.password"}, 1),
        ({"type": "max_calls", "tool": {"tool": "bash", "args_match": {"cmd": "hunter"}}, "max": 0}, 3),
        ({"type": "args", "tool": "login", "schema": {"properties": {"password": {"not": {"const": S}}}}}, 3),
    ],
)
def test_only_a_rule_that_could_tell_a_stand_in_from_the_real_value_cannot_measure(policy, code, write):
    assay.ingest(episode(SESSION), output="r.jsonl")
    assert assay.evaluate(policy=[policy], traces="r.jsonl").exit_code == code
    assert assay.explain("r.jsonl", [policy]).exit_code == code


@pytest.mark.parametrize(
    ("check", "code"),
    [
        (says(S), 0),
        (says("Done"), 0),
        ({"type": "must_not_contain", "must_not_contain": S}, 1),
        ({"type": "must_not_contain", "must_not_contain": "hunter"}, 3),
        ({"type": "regex_not_match", "pattern": "hunter"}, 3),
        ({"type": "equals", "equals": f"Done with {S}"}, 0),
        ({"type": "starts_with", "starts_with": "Done with Zq7", "not": True}, 3),
        ({"type": "trajectory", "calls": [{"tool": "login", "args": {"password": S}}]}, 0),
    ],
)
def test_a_suite_finds_and_judges_an_ingested_episode_whose_prompt_holds_a_credential(check, code, write):
    trace = episode([call("login", "ok", password=S)], prompt=f"use {S}", response=f"Done with {S}")
    assay.ingest(trace, output="r.jsonl")
    assert assay.evaluate(suite({"input": f"use {S}", "expected": check}), traces="r.jsonl").exit_code == code


def test_a_green_run_replays_green_until_a_new_check_could_depend_on_a_credential(write):
    class Judge:
        name = "judge"

        def vote(self, request):
            return assay.Vote(True, "fine")

        def embed(self, texts):
            return [[1.0, 2.0] for _ in texts]

    def checks(word):
        graded = [{"type": "relevance"}, {"type": "semantic_similarity_to", "text": "Done"}]
        return suite(
            {"input": f"use {S}", "expected": [{"type": "must_not_contain", "must_not_contain": word}, *graded]}
        )

    def agent(prompt):
        return episode([call("login", "ok", password=S)], response=f"Done with {S}")

    assert assay.evaluate(checks("winter"), target=agent, record="r.jsonl", judge=Judge(), embedder=Judge()).passed
    assert "hunter" not in Path("r.jsonl").read_text()
    assert assay.evaluate(checks("winter"), traces="r.jsonl").passed
    assert assay.evaluate(checks("hunter"), traces="r.jsonl").exit_code == 3


def test_each_of_thousands_of_credentials_is_swapped_wherever_it_shows(write):
    secrets = [f"Zq{n:04}hunter{n % 7}" for n in range(2000)]
    recorded = ingested(episode([call("env", "\n".join(f"PASSWORD={s}" for s in secrets))], response=" ".join(secrets)))
    assert recorded.response.split() == re.findall("=(.*)", recorded.calls[0].result)
    assert "hunter" not in recorded.response
