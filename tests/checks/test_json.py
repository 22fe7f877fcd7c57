import pytest

OBJECT = {"type": "object", "required": ["a"]}
EMAIL = {"type": "string", "format": "email"}


def path(source, **fields):
    return {"type": "json_path", "path": source, **fields}


@pytest.mark.parametrize(
    ("given", "passing", "failing"),
    [
        ({"type": "json_schema", "json_schema": '{"required": ["a"]}'}, ['{"a": 1}'], ["{}", 'x {"a": 1}']),
        ({"type": "json_schema", "json_schema": "{}"}, ["1", "null"], ["", "NaN", "{'a': 1}"]),
        ({"type": "json_schema", "json_schema": {"type": "integer"}}, ["1"], ["true", '"1"']),
        ({"type": "json_schema", "json_schema": EMAIL}, ['"no address"'], ["1"]),
        (
            {"type": "json_schema", "json_schema": EMAIL | {"$schema": "http://json-schema.org/draft-07/schema#"}},
            ['"a@example.com"'],
            ['"no address"'],
        ),
        ({"type": "is_json"}, ["{}", " 1\n", '"NaN"'], ["", "[NaN]", "[1,]", "{} {}", "```json\n{}\n```"]),
        (
            {"type": "contains_json"},
            ['Here:\n```json\n{"a": "}"}\n```', '{oops} ["a"]', "[" * 5 + ' x {"a": 1}', "{x " * 9000 + "{}"],
            ["42", "see [1] and [2, 3]", "- [ ] do", '{"a": {"b": 1}, ', '{"a": NaN}', "[x" * 50_000],
        ),
        ({"type": "contains_json", "schema": OBJECT}, ['{"b": 1} {"a": 1}'], ['{"b": {"a": 1}}', "none"]),
        ({"type": "contains_json", "schema": {"required": ["a"]}}, ['{"a": 1}'], ["{} as in [1]"]),
        ({"type": "contains_json", "schema": {"type": "array"}}, ["ids: [1, 2]"], ["{}"]),
        (path("$.a"), ['{"a": null}', '{"a": false}'], ["{}", "a", '"{\\"a\\": 1}"']),
        (path("$.a", equals=None), ['{"a": null}'], ["{}", '{"a": 0}']),
        (path("$.a", equals=1), ['{"a": 1.0}'], ['{"a": true}', '{"a": "1"}', '{"a": [1]}']),
        (path("$.a", equals=[{"b": False}]), ['{"a": [{"b": false}]}'], ['{"a": [{"b": 0}]}', '{"a": []}']),
        (path("$", equals={"a": 1}), ['{"a": 1}'], ['{"a": 1, "b": 2}']),
        (path("$[*].ok", equals=True), ['[{"ok": true}]'], ['[{"ok": true}, {"ok": false}]', "[]"]),
        (path("$[?@.ok == true]"), ['[{"ok": true}]'], ['[{"ok": 1}]']),
        (
            {"type": "number", "path": "$..n", "equals": 1, "tolerance": 0.5},
            ['{"n": 1.5}'],
            ['{"n": true}', '{"n": "1"}', '[{"n": 1}, {"n": 2}]', "{}", "1 x"],
        ),
    ],
)
def test_check_tells_answers_apart(judge, given, passing, failing):
    assert [judge(given, text).status for text in passing] == ["pass"] * len(passing)
    assert [judge(given, text).status for text in failing] == ["fail"] * len(failing)
    assert judge(given, None).status == "error"


@pytest.mark.parametrize(
    "given",
    [
        path("$.a", equals="abc"),
        {"type": "number", "path": "$.a", "equals": 1},
        {"type": "contains_json", "schema": OBJECT},
        {"type": "json_schema", "json_schema": OBJECT},
    ],
)
def test_value_that_was_cut_cannot_be_measured(judge, given):
    assert judge(given, '{"a": "ab...[TRUNCATED]"}').status == "error"


def test_json_too_deep_to_read_is_not_a_pass(judge):
    assert judge({"type": "contains_json", "not": True}, "[" * 200_000 + "]" * 200_000).status == "error"


def test_path_finding_gives_both_values_and_keys_on_the_actual_one(judge):
    known, worse = (judge(path("$.n", equals=5), f'{{"n": {n}}}').findings[0] for n in (6, 600))

    assert known.message == "`$.n`: expected 5, found 6"
    assert known.key != worse.key


@pytest.mark.parametrize("source", ["$.password", "$['password']", "$"])
def test_value_under_a_secret_name_is_not_shown(judge, source):
    (finding,) = judge(path(source, equals=1), '{"password": "a b c"}').findings

    assert "a b c" not in repr(finding)


def test_schema_file_wins_over_the_inline_schema(judge, write):
    write("s.json", '{"type": "array"}')
    given = {"type": "json_schema", "json_schema": "{}", "schema_file": "s.json"}

    assert [judge(given, text).status for text in ("[]", "{}")] == ["pass", "fail"]


@pytest.mark.parametrize(
    ("given", "code"),
    [
        ({"type": "json_schema"}, "E_CANNOT_FAIL"),
        ({"type": "json_schema", "json_schema": "{"}, "E_SCHEMA_COMPILE"),
        ({"type": "json_schema", "json_schema": '{"type": "nope"}'}, "E_SCHEMA_COMPILE"),
        ({"type": "json_schema", "json_schema": {"$ref": "other.json"}}, "E_SCHEMA_COMPILE"),
        ({"type": "json_schema", "schema_file": "absent.json"}, "E_PATH_NOT_FOUND"),
        ({"type": "contains_json", "schema": {"requried": ["a"]}}, "E_SCHEMA_COMPILE"),
        (path("a.b"), "E_CFG_PARSE"),
        (path("$.a", equals="a...[TRUNCATED]"), "E_CFG_PARSE"),
    ],
)
def test_wrong_setting_is_refused(refusal, given, code):
    assert refusal(given).code == code
