import math

import pytest
from builders import refusal
from hypothesis import given
from hypothesis import strategies as st

import assay
from assay_core.parsing.documents import load_document
from assay_core.parsing.nodes import Document
from assay_core.parsing.yaml import parse_yaml


def parse(text):
    return parse_yaml(Document("f.yaml", "E_CFG_PARSE", text))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[(word, word) for word in ("no", "on", "1:30", "2024-13-45", "1_000", "0b1")],
        ("012", 12),
        ("0o17", 15),
        ("0x1F", 31),
        ("1e-3", 0.001),
        ("-.inf", -math.inf),
        ("~", None),
        ("", None),
        ("True", True),
        ("'1'", "1"),
        ("!!str 1", "1"),
        ("!!int '1'", 1),
    ],
)
def test_scalars_follow_yaml_1_2(text, value):
    found = parse(f"k: {text}")["k"]
    assert (found, type(found)) == (value, type(value))


def test_keys_are_text_and_know_their_place():
    node = parse("a:\n  on: 1\n  1.10: 2\n")["a"]
    assert list(node) == ["on", "1.10"]
    assert str(node.at("1.10")) == "f.yaml:3:3"


def test_items_and_merged_keys_know_their_place():
    node = parse("a: &a {x: 1}\nb:\n  <<: *a\n  y: [p, {q: 2}]\n")["b"]
    places = node.at("x"), node.at("y"), node["y"].at(1), node["y"][1].at("q")
    assert [(p.line, p.column) for p in places] == [(1, 8), (4, 3), (4, 10), (4, 11)]


def test_a_key_written_three_times_is_traced_to_the_first():
    second, third = refusal(parse, "b: 0\na: 1\na: 2\na: 3\n")
    assert second.message == third.message == "duplicate key `a`, first on line 2"


def test_every_duplicate_key_is_refused_naming_both_lines():
    first, second = refusal(parse, "a: 1\nb: 1\na: 2\nb: 2\n")
    assert (first.location.line, second.location.line) == (3, 4)
    assert "first on line 1" in first.message


def test_merge_keys_give_way_to_own_keys_and_to_earlier_sources():
    node = parse("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc:\n  x: 3\n  <<: [*a, *b]\n")
    assert node["c"] == {"x": 3, "y": 1, "z": 2}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("a: !!python/object/apply:os.getcwd []", "tag"),
        ("a: &a [*a]", "no finished anchor"),
        ("a: 1\n---\nb: 2", "second YAML document"),
        ('a: "\\d"', "single quotes"),
        ("a:\n\tb: 1", "tabs"),
        ("a: [1", "not valid YAML"),
        ("a: \x00", "not valid YAML"),
        ("[a]: 1", "key must be text"),
        ("<<: 1", "takes a mapping"),
    ],
)
def test_bad_yaml_names_its_cause(text, said):
    assert said in str(refusal(parse, text)[0])


def test_depth_and_alias_expansion_are_limited():
    bomb = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
    chain = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 200))
    for text in "[" * 30_000, bomb, chain:
        assert refusal(parse, text)[0].code == "E_LIMIT"


@pytest.mark.parametrize("saved", [b"\xef\xbb\xbfa: [1]\n", b"a:\r\n  - 1\r\n", b"\n\na: [1]", b"---\na: [1]\n---\n"])
def test_files_as_people_save_them_read_alike(saved, write):
    assert load_document(write("f.yaml", saved), "E_CFG_PARSE") == {"a": [1]}


@pytest.mark.parametrize("encoding", ["utf-16", "latin-1"])
def test_another_encoding_is_named(encoding, write):
    assert "not UTF-8" in refusal(load_document, write("f.yaml", "a: é".encode(encoding)), "E_CFG_PARSE")[0].message


def test_a_json_file_is_read_as_json_with_places(write):
    node = load_document(write("f.json", b'\xef\xbb\xbf{\n\t"a": "\\ud83d\\ude00",\n\t"b": [{"c": 1}]}'), "E_CFG_PARSE")
    assert node == {"a": "😀", "b": [{"c": 1}]}
    assert node["b"][0].at("c").line == 3
    assert "duplicate" in refusal(load_document, write("g.json", '{"a": 1, "a": 2}'), "E_CFG_PARSE")[0].message


PIECES = [
    *"-:[]{},#&*!|>'\"\n\n  ?",
    "a",
    "1",
    "<<",
    "&a",
    "*a",
    "!!int",
    "---",
    "\t",
    "tests",
    "suite",
    "type",
    "deny",
]


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_text_gives_a_value_or_an_error_with_a_place(text):
    try:
        outcome = parse(text)
    except assay.AssayError as error:
        outcome = [finding.location.file for finding in error.findings]
        assert set(outcome) == {"f.yaml"}
    assert isinstance(outcome, dict | list | str | int | float | None)
