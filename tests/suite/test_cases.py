"""One test for each row of a table."""

import pickle

import pytest
from builders import call, episode, refusal, says, statuses, suite

import assay

TEMPLATE = {"id": "status", "input": "Where is {{order}}?", "expected": says("{{ city }}")}
ROWS = [{"order": "007", "city": "Köln, DE"}, {"order": "8", "city": 'The "Hague"'}]
CSV = 'order,city\n007,"Köln, DE"\n8,"The ""Hague"""\n'


def loaded(cases, **keys):
    return assay.load_suite(suite(TEMPLATE | {"cases": cases} | keys))


def status(value, check, response="ok", made=""):
    run = assay.evaluate(suite({"cases": [{"v": value}], "expected": check}), traces=episode(made, response=response))
    return run.results[0].status


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("c.csv", CSV),
        ("c.csv", "\ufeff" + CSV.replace("\n", "\r\n")),
        ("c.csv", CSV.replace("\n", "\r")),
        ("c.csv", CSV.replace("\n", ",,\n").replace("order,", "order , ") + ",,,\n\n"),
        ("c.csv", CSV.replace("007,", " 007 ,").replace("DE", "DE ")),
        ("c.tsv", 'order\tcity\n007\tKöln, DE\n8\t"The ""Hague"""'),
        ("c.jsonl", ROWS),
    ],
)
def test_a_file_as_it_is_saved_gives_a_test_for_each_row(write, name, content):
    write(name, content.encode() if isinstance(content, str) else content)
    for given in loaded(name), pickle.loads(pickle.dumps(loaded(name))), loaded(ROWS):
        traces = [
            episode(prompt="Where is 007?", response="In Köln, DE"),
            episode(prompt="Where is 8?", response="In The Hague"),
        ]
        assert statuses(assay.evaluate(given, traces=traces)) == {"status[1]": "pass", "status[2]": "fail"}


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"order;city\n7;Bonn\n", "semicolons"),
        (b"order\tcity\n7\tBonn\n", "tabs"),
        (CSV.encode("cp1252"), "not UTF-8"),
        (CSV.encode("utf-16"), "not UTF-8"),
        (b"order,city\n7,Bonn, DE\n", "c.csv:2: error[E_CFG_PARSE]: the row has 3 cells"),
        (b'order,city\n7,"Bonn\n', "not valid CSV"),
        (b"order,order\n7,8\n", "two columns"),
        (b"order,City\n7,Bonn\n", "did you mean `City`"),
        (b"order,city\n", "no case"),
        (b"order,city\n7,Bonn\n8,\n", "(case 2, c.csv:3)"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(write, content, said):
    write("c.csv", content)
    assert said in str(refusal(loaded, "c.csv")[0])


@pytest.mark.parametrize("value", ["a.c", "(", "$5+ [x]", "it's \\d", "' || true || '", "{{v}}"])
def test_a_value_stays_text_in_a_pattern_and_in_a_condition(value):
    for check in [
        {"type": "regex_match", "pattern": "^{{v}}$"},
        {"type": "json_schema", "json_schema": {"type": "string", "pattern": "^{{v}}$"}},
        {"type": "assert", "that": "response == '{{v}}'"},
        {"type": "assert", "that": "response == {{v}}"},
        {"type": "assert", "that": "response.matches(r'^{{v}}$')"},
        {"type": "assert", "that": "response.matches('^{{v}}$')"},
    ]:
        wrap = (lambda text: '"' + text.replace("\\", "\\\\") + '"') if check["type"] == "json_schema" else str
        assert [status(value, check, wrap(said)) for said in (value, "abc")] == ["pass", "fail"], check


def test_a_value_is_a_number_only_where_one_is_wanted():
    assert status("2.5", {"type": "number", "equals": "{{v}}"}, "2.5") == "pass"
    assert status("1", {"type": "max_calls", "max": "{{v}}"}, made="a b") == "fail"
    assert status(7, says("{{v}}"), "No. 7") == "pass"
    wanted = {"type": "trajectory", "calls": [{"tool": "a", "args": {"pattern": "{{v}}"}}]}
    assert [status(value, wanted, made=[call("a", pattern=7)]) for value in (7, "7")] == ["pass", "fail"]


def test_the_id_of_the_test_selects_all_its_cases():
    given = loaded(ROWS)
    assert len(assay.evaluate(given, target=str, tests=["status"]).results) == 2
    assert len(assay.evaluate(given, target=str, tests=["status[2]"]).results) == 1
    assert [test.id for test in loaded(ROWS, id="order_{{order}}").tests] == ["order_007", "order_8"]


def test_cases_that_nothing_uses_are_refused():
    assert "uses no value" in refusal(assay.load_suite, suite({"cases": ROWS}))[0].message


@pytest.mark.parametrize("missing", ["null", "NaN"])
def test_a_missing_value_is_refused(write, missing):
    name = write("c.jsonl", f'{{"order": 7, "city": {missing}}}\n')
    with pytest.raises(assay.AssayError, match="`city` has no value"):
        loaded(str(name))


def test_a_key_that_a_line_repeats_is_refused(write):
    name = write("c.jsonl", b'{"order": 7, "city": "Bonn"}\n {"order": 8, "city": "Oslo", "order": 9}\n')
    [finding] = refusal(loaded, name)
    assert (finding.message, finding.location.line) == ("duplicate key `order`", 2)
