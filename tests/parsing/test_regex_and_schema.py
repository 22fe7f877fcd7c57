import re
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from builders import episode, suite
from hypothesis import given
from hypothesis import strategies as st

import assay
from assay_core.parsing.regex import Pattern
from assay_core.parsing.schema import Schema


@pytest.mark.parametrize(
    ("pattern", "flags", "text", "found"),
    [
        ("^a$", "", "a\n", False), ("^a$", "", "a", True), ("^a$", "m", "a\nb", True), ("(?m)^a$", "", "b\na\n", True),
        ("(?i:a)$", "", "a\n", False), (r"[$]\$", "", "$$", True), (r"a\z", "", "a\n", False),
        (r"(?<n>a)\p{L}", "", "aé", True), ("[[:alpha:]]", "", "é", False), ("[[:alpha:]]", "", "e", True),
        ("a(?i)b", "", "aB", True), ("a(?i)b", "", "AB", False), (r"\x{e9}", "", "é", True),
        (r"\<cat\>", "", "a cat.", True), (r"\<cat\>", "", "concat", False), (r"\bcafé\b", "", "un café!", True),
        ("ß", "i", "SS", False), ("a.b", "s", "a\nb", True),
    ],
)  # fmt: skip
def test_patterns_mean_what_they_mean_in_rust(pattern, flags, text, found):
    assert (Pattern(pattern, flags).search(text) is not None) is found


_GROUPED = st.recursive(
    st.sampled_from(["a", "b", "ab", ".", "[(b]", "[^a]", r"\(", r"\\", r"\w"]),
    lambda inner: (
        st.builds("({}|{}){}".format, inner, inner, st.sampled_from(["", "?", "+", "{2}"]))
        | st.builds("{}({})".format, inner, inner)
    ),
    max_leaves=5,
)


@given(_GROUPED, st.text("ab(\\?|", max_size=6))
def test_groups_match_as_they_do_in_the_standard_library(pattern, text):
    assert (Pattern(pattern).search(text) is None) is (re.search(pattern, text) is None)


@pytest.mark.parametrize("pattern", [r"(a|b)\1", r"(a|b)\g<1>", r"(x)?(?<n>a|b)(?P=n)", r"(a)?(?(1)a|bb)"])
def test_a_reference_still_finds_its_group(pattern):
    assert Pattern(pattern).find_all("ab bb") == ["bb"]


def test_an_error_is_placed_in_the_pattern_as_it_was_written():
    with pytest.raises(assay.Invalid, match="at position 6"):
        Pattern("(a)(b))")


@pytest.mark.parametrize("pattern", ["", "(", "(?U)a*", "[a&&b]", "((a{999}){999}){999}"])
def test_a_pattern_that_cannot_be_honoured_is_refused(pattern):
    with pytest.raises(assay.Invalid):
        Pattern(pattern)


SLOW, TRAP = r"^(a|a|aa)+\1b$", "a" * 60 + "!b"


def test_running_out_of_time_is_never_no_match_and_gives_up_that_pattern_alone(monkeypatch):
    monkeypatch.setattr("assay_core.safety.limits.REGEX_SECONDS", 0.05)
    given = suite(
        {"id": "slow", "expected": {"type": "regex_not_match", "pattern": SLOW}},
        {"id": "other", "expected": {"type": "regex_match", "pattern": "b$"}},
    )

    run = assay.evaluate(given, traces=[episode(response=TRAP)] * 60)

    assert (run.exit_code, {(f.test, f.code) for f in run.findings}) == (3, {("slow", "E_REGEX_TIMEOUT")})
    assert ["earlier" in finding.message for finding in run.findings] == [False] + [True] * 59
    assert assay.evaluate(given, traces=episode(response="b")).passed


def test_slow_searches_that_all_finish_are_no_error():
    check = {"type": "regex_not_match", "pattern": "(?=.*refund)(?=.*approved)", "flags": ["i", "s"]}
    assert assay.evaluate(suite({"expected": check}), traces=[episode(response="we shipped it " * 600)] * 60).passed


def test_workers_give_up_on_a_pattern_where_a_serial_run_does(write, monkeypatch):
    monkeypatch.setattr("assay_core.safety.limits.REGEX_SECONDS", 0.05)
    monkeypatch.setattr("assay_core.engine.workers._SHARE_FILES", 1)
    for n, text in enumerate(["x", TRAP, "x", "aab", "x"]):
        write(f"t/{n}.jsonl", [episode(response=text)])
    given = suite({"expected": {"type": "regex_not_match", "pattern": SLOW}})
    with ThreadPoolExecutor(2) as pool:
        spread = assay.evaluate(given, traces="t", executor=pool)
    assert [finding.episode for finding in spread.findings] == [f"t/{n}.jsonl:1" for n in range(1, 5)]
    assert spread.findings == assay.evaluate(given, traces="t").findings


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"not": {"pattern": "(?=.*rm)(?=.*-rf)"}}, "x " * 100_000),
        ({"pattern": "(?=.*rm)(?=.*-rf)"}, "x " * 100_000),
        ({"propertyNames": {"not": {"pattern": "(?=.*rm)(?=.*-rf)"}}}, {"x " * 100_000: 1}),
        ({"patternProperties": {"(?=.*rm)(?=.*-rf)": False}}, {"x " * 100_000: 1}),
    ],
    ids=["not", "plain", "names", "keys"],
)
def test_a_pattern_in_a_schema_has_a_time_limit(schema, value, monkeypatch):
    monkeypatch.setattr("assay_core.safety.limits.REGEX_SECONDS", 0.02)
    with pytest.raises(assay.Unmeasured) as caught:
        Schema(schema).errors(value)
    assert caught.value.code == "E_REGEX_TIMEOUT"


@pytest.mark.parametrize(
    ("pattern", "matches", "misses"),
    [
        (r"^\d$", "3", "٣"), (r"^\w$", "a", "é"), (r"^[\W]$", "é", "_"), (r"^\s$", "\ufeff", "\x85"), (r"^.$", "é", "\r"),
        (r"a\b", "aé", "ab"), (r"^a$", "a", "a\n"), (r"^(?<x>.)\k<x>$", "aa", "ab"), (r"^[^]$", "\n", ""), (r"\cJ", "\n", "J"),
        (r"^\p{L}$", "é", "1"), (r"^[\d.]+$", "1.5", "1,5"),
    ],
)  # fmt: skip
def test_a_schema_pattern_with_lookaround_still_follows_ecma_262(pattern, matches, misses):
    schema = Schema({"pattern": f"(?!zz){pattern}"})
    (error,) = schema.errors(misses)
    assert (schema.errors(matches), error.keyword, error.constraint) == ([], "pattern", f"(?!zz){pattern}")


def test_a_schema_never_fetches(tmp_path):
    (tmp_path / "s.json").write_text("{}")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        url = f"http://127.0.0.1:{server.getsockname()[1]}/s.json"
        for schema in ({"$ref": url}, {"$schema": url, "type": "object"}, {"$ref": (tmp_path / "s.json").as_uri()}):
            with pytest.raises(assay.Invalid):
                Schema(schema)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_format_is_checked_only_in_the_old_drafts():
    email = {"type": "string", "format": "email"}
    assert Schema(email).errors("x") == []
    assert Schema(email | {"$schema": "http://json-schema.org/draft-07/schema#"}).errors("x")[0].keyword == "format"


@pytest.mark.parametrize("value", [float("nan"), float("inf"), "abc...[TRUNCATED]"])
def test_a_value_that_the_validator_would_wave_through_is_not_measured(value):
    with pytest.raises(assay.Unmeasured):
        Schema({"properties": {"n": {"maximum": 5, "maxLength": 99}}}).errors({"n": value})


def test_an_integer_past_64_bits_is_compared():
    assert Schema({"maximum": 5}).errors(10**30)[0].constraint == 5


@pytest.mark.parametrize(
    ("schema", "constrains"),
    [
        ({}, False), (True, False), ({"description": "x", "properties": {"a": {}}, "required": []}, False),
        ({"$ref": "#"}, False), ({"$ref": "#/$defs/a", "$defs": {"a": {"$ref": "#/$defs/a"}}}, False),
        ({"additionalProperties": True}, False), (False, True), ({"maximum": 0}, True), ({"maximum": 1}, True),
        ({"$ref": "#/$defs/a", "$defs": {"a": {"type": "string"}}}, True), ({"additionalProperties": False}, True),
    ],
)  # fmt: skip
def test_a_schema_knows_whether_it_can_refuse_anything(schema, constrains):
    assert Schema(schema).constrains is constrains


def test_a_mistyped_keyword_is_refused_but_a_property_may_have_any_name():
    with pytest.raises(assay.Invalid, match="maximun"):
        Schema({"properties": {"n": {"maximun": 5}}})
    assert Schema({"properties": {"maximun": {"type": "string"}}}).constrains
