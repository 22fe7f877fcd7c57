import json

import pytest

import assay
from assay_core.parsing.jsonpath import JsonPath

ITEMS = [False, 0, "", None, "@", [0]]


# RFC 9535, 2.3.5.2: an existence test is true if the query selects a node, whatever its value.
@pytest.mark.parametrize(
    ("path", "selected"),
    [
        ("$[?@]", ITEMS), ("$[? @ ]", ITEMS), ("$[?!@]", []), ("$[?@ && @ != null]", [False, 0, "", "@", [0]]),
        ("$[?@[?@]]", [[0]]), ("$[?count(@) == 1]", ITEMS), ("$[?value(@) == 0]", [0]), ("$[?'@' == @]", ["@"]),
        ("$[?length(@) == 0]", [""]),
    ],
)  # fmt: skip
def test_the_current_node_exists_whatever_its_value(path, selected):
    assert json.dumps(JsonPath(path).values(ITEMS)) == json.dumps(selected)


def test_the_root_is_refused_only_in_a_filter_inside_a_filter():
    assert JsonPath("$.a[?@.b][?@ == $.z]").values({"a": [{"b": 1}], "z": 1}) == [1]
    with pytest.raises(assay.Invalid, match="inside a filter"):
        JsonPath("$.a[?@[?@ == $.z]]")


@pytest.mark.parametrize(
    ("a", "b", "is_equal"),
    [([0], [False], False), ({"x": [True]}, {"x": [1]}, False), ({"x": 1, "y": True}, {"y": True, "x": 1.0}, True)],
)
def test_a_boolean_is_no_number_inside_a_list_or_an_object(a, b, is_equal):
    assert bool(JsonPath("$[?@.a == @.b]").values([{"a": a, "b": b}])) is is_equal
    assert bool(JsonPath("$[?value(@.a) != @.b]").values([{"a": a, "b": b}])) is not is_equal
