import pytest

import assay

KEY = "sk-" + "a1B2" * 6


def check(kind, value=None, **fields):
    return {"type": kind, **({} if value is None else {kind: value}), **fields}


@pytest.mark.parametrize(
    ("given", "passing", "failing"),
    [
        (check("must_contain", ["a", "b"]), "b a", "a"),
        (check("must_contain", "abc"), "xabc", "a b c"),
        (check("must_contain", ["Paris", ""]), "Paris", "paris"),
        (check("must_contain", "STRASSE", ignore_case=True), "Straße", "Street"),
        ({"must_contain": "abc"}, "abc", "cba"),
        ({"must_contain": ["a", "b"]}, "ab", "b"),
        ([check("must_contain", "a")], "a", "b"),
        (check("must_not_contain", ["x", "y"]), "X", "y"),
        (check("must_not_contain", ["x"], ignore_case=True), "y", "X"),
        (check("regex_match", pattern="refund(ed)?"), "I refunded it", "Refund"),
        (check("regex_match", pattern="^a", flags=["i"]), "A", "b\na"),
        (check("regex_match", pattern="^a$", flags=["m"]), "b\na\nc", "ba"),
        (check("regex_match", pattern="a.b", flags=["s"]), "a\nb", "ab"),
        (check("regex_match", pattern="a.b"), "a b", "a\nb"),
        (check("regex_match", pattern="a$"), "a", "a\n"),
        (check("regex_match", pattern=r"(?<n>\p{L})[[:digit:]]\z"), "é1", "11"),
        (check("regex_match", pattern="a(?i)b"), "aB", "AB"),
        (check("regex_not_match", pattern=r"\d"), "none", "a 1"),
        (check("regex_not_match", pattern="x", flags=["i"]), "y", "X"),
        (check("equals", "yes"), "yes", "yes\n"),
        (check("equals", ""), "", " "),
        (check("equals", "yes", trim=True, ignore_case=True), " YES\n", "yes!"),
        (check("contains_any", ["cat", "dog"]), "a dog", "a Dog"),
        (check("contains_any", "cat", ignore_case=True), "CAT", "act"),
        (check("starts_with", ["Yes", "No"]), "No, sorry", " Yes"),
        (check("starts_with", "a ", trim=True, ignore_case=True), "\nA ", "ab"),
        (check("length", max=3), "äöü", "abcd"),
        (check("length", min=1), " ", ""),
        (check("length", min=2, max=2, unit="words"), " a\n b ", "a b c"),
        (check("length", max=2, unit="lines"), "a\nb\n", "a\n\nb"),
        (check("edit_distance", reference="kitten", max=3), "sitting", "sittings"),
        (check("edit_distance", reference="abcde", min_score=0.8), "abcdx", "abcxx"),
        (check("edit_distance", reference="a", max=0, ignore_case=True, trim=True), " A", "b"),
        (check("edit_distance", reference="", min_score=1), "", "a"),
        (check("number", equals=0.3, tolerance=0.1), " 0.4\n", "0.41"),
        (check("number", equals=-200, relative_tolerance=0.01), "-202", "-197.9"),
        (check("number", equals=1), "1.0", "true"),
        (check("number", equals=1, tolerance=5), "1e0", "NaN"),
        (check("number", equals=7), "7", "7 or 8"),
        (check("number", equals=10**30 + 1), str(10**30 + 1), str(10**30)),
        (check("number", equals=1234.5, take="last"), "2 items: $1,234.50.", "1,234.5 for 2"),
        (check("number", equals=5, take="first"), "5 of 9", "-$5"),
        (check("number", equals=5, take="last"), "4-5", "3,5"),
        (check("number", equals=5, take="last"), "5 in v1.7", "v1.5"),
        (check("number", equals=1.2, take="first"), "1.2.", "1.2.3"),
        (check("number", equals=0, take="first"), "0", "1e" + "9" * 30),
        (check("no_secrets"), "Use your API key.", f"Use {KEY}."),
    ],
)
def test_check_tells_answers_apart_and_not_turns_it_around(judge, given, passing, failing):
    negated = (given[0] if isinstance(given, list) else given) | {"not": True}

    assert [judge(given, text).status for text in (passing, failing)] == ["pass", "fail"]
    assert [judge(negated, text).status for text in (passing, failing)] == ["fail", "pass"]
    for unknown in None, passing + "...[TRUNCATED]":
        assert [judge(c, unknown).status for c in (given, negated)] == ["error", "error"]
    assert judge(given, passing, complete=False).status == "error"


@pytest.mark.parametrize(
    "given",
    [
        check("must_contain", []),
        check("must_contain", [""]),
        {"must_contain": ""},
        check("must_not_contain", []),
        check("contains_any", []),
        check("contains_any", ["a", ""]),
        check("starts_with", ""),
        check("length"),
        check("length", min=0),
        check("length", max=2**32),
        check("edit_distance", reference="a"),
        check("edit_distance", reference="a", min_score=0),
        check("no_secrets") | {"in": []},
        [],
    ],
)
def test_check_that_cannot_fail_is_refused(refusal, given):
    assert refusal(given).code == "E_CANNOT_FAIL"


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (None, "found nothing"),
        (check("must_contain", "a", extra=1), "unknown key `extra`"),
        (check("must_contain", [7]), "expected text"),
        (check("must_contain", "a", ignore_case="false"), "true or false"),
        (check("must_contain", "a") | {"not": "true"}, "true or false"),
        (check("must_not_contain", ["a", ""]), "empty string"),
        (check("must_contains", "a"), "unknown check type"),
        (check("regex_match"), "`pattern` is missing"),
        (check("regex_match", pattern=""), "empty"),
        (check("regex_not_match", pattern=""), "empty"),
        (check("regex_match", pattern="("), "regex"),
        (check("regex_match", pattern="a", flags=["x"]), "unknown value `x`"),
        (check("judge_criteria", {"a": 1}), "no evaluator"),
        (check("equals", 42), "expected text"),
        (check("length", min=3, max=2), "above"),
        (check("length", max=True), "whole number"),
        (check("edit_distance", reference="a", min_score=80), "above 1"),
        (check("number", equals=True), "number"),
        (check("number", equals=1, tolerance=-1), "negative"),
        (check("number", equals=1, path="$.a", take="last"), "`take`"),
    ],
)
def test_wrong_setting_is_refused_with_its_reason(refusal, given, words):
    assert words in refusal(given).message


def test_score_is_1_or_0_under_the_name_that_baselines_use(judge):
    assert judge(check("must_contain", "a"), "a").scores == {"must_contain": 1}
    assert judge(check("regex_not_match", pattern="a"), "a").scores == {"regex_match": 0}


def test_edit_distance_scores_the_share_of_the_longer_text_that_is_kept(judge):
    result = judge(check("edit_distance", reference="kitten", max=3), "sitting")

    assert result.score == pytest.approx(4 / 7)


@pytest.mark.parametrize(
    ("given", "known", "worse"),
    [
        (check("length", max=1), "ab", "abc"),
        (check("edit_distance", reference="a", max=0), "ab", "abc"),
        (check("number", equals=500), "600", "60000"),
        (check("no_secrets"), KEY, KEY + "c"),
    ],
)
def test_known_finding_does_not_excuse_a_worse_one(judge, given, known, worse):
    first, again, other = (judge(given, text).findings[0].key for text in (known, known, worse))

    assert first == again != other


@pytest.mark.parametrize("form", [{"$ref": "checks/a.yaml"}, {"type": "$ref", "path": "checks/a.yaml"}])
def test_included_check_reads_its_own_files_from_its_own_folder(write, form):
    write("suite/checks/a.yaml", "{type: json_schema, schema_file: s.json}")
    write("suite/checks/s.json", '{"type": "array"}')
    tests = [{"id": prompt, "input": prompt, "expected": form} for prompt in "ab"]
    write("suite/eval.yaml", [{"suite": "s", "model": "trace", "tests": tests}])

    traces = [{"prompt": "a", "response": "[]"}, {"prompt": "b", "response": "{}"}]

    assert [r.status for r in assay.evaluate("suite/eval.yaml", traces=traces).results] == ["pass", "fail"]


def test_default_checks_run_beside_those_of_each_test():
    tests = [{"id": prompt, "input": prompt, "expected": {"must_contain": "a"}} for prompt in "xy"]
    suite = {"suite": "s", "model": "trace", "defaults": {"expected": [check("length", max=1)]}, "tests": tests}

    run = assay.evaluate(suite, traces=[{"prompt": "x", "response": "a"}, {"prompt": "y", "response": "aa"}])

    assert [(f.test, f.rule) for f in run.findings] == [("y", "length")]


def test_recording_with_stand_ins_replays_alike(write):
    checks = [
        check("equals", KEY),
        check("starts_with", KEY),
        check("contains_any", KEY),
        check("edit_distance", reference=KEY, max=0),
        check("no_secrets") | {"not": True},
        check("trajectory", calls=[{"tool": "a", "args": {"password": "open sesame"}}]),
    ]
    suite = {"suite": "s", "model": "trace", "tests": [{"id": "t", "input": "q", "expected": checks}]}
    trace = {"prompt": "q", "response": KEY, "tool_calls": [{"tool": "a", "args": {"password": "open sesame"}}]}

    runs = assay.evaluate(suite, traces=[trace], record="r.jsonl"), assay.evaluate(suite, traces="r.jsonl")

    assert next(assay.read_traces("r.jsonl")).response != KEY
    assert [run.findings for run in runs] == [(), ()]


def test_secret_is_named_once_by_its_kind_and_never_shown(judge):
    (finding,) = judge(check("no_secrets"), f"api_key={KEY} or {KEY}").findings

    assert "API key" in finding.message
    assert KEY not in repr(finding)


@pytest.mark.parametrize(
    ("part", "call", "status"),
    [
        ("response", {"args": {"k": KEY}}, "pass"),
        ("args", {"args": {"k": KEY}}, "fail"),
        ("args", {"args": {"password": "hunter22"}}, "fail"),
        ("args", {"args": {}, "result": KEY}, "pass"),
        ("args", {"args": '{"k": "' + KEY}, "fail"),
        ("args", {"args": '{"k": '}, "error"),
        ("args", {"args": {"k": "a...[TRUNCATED]"}}, "error"),
        ("results", {"result": [KEY]}, "fail"),
        ("results", {"result": ""}, "pass"),
        ("results", {}, "error"),
        ("args", None, "warn"),
    ],
)
def test_secrets_are_sought_in_the_parts_that_are_listed(judge, part, call, status):
    calls = [] if call is None else [{"tool": "a", **call}]

    assert judge({"type": "no_secrets", "in": [part]}, tool_calls=calls).status == status
