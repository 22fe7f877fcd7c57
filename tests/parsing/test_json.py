import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import assay
from assay_core.parsing.json import parse_json


@given(st.integers(min_value=10**18, max_value=10**30), st.integers(0, 8), st.sampled_from([1, -1]))
@example(9_999_999_999_999_999_999, 0, -1)
def test_a_long_integer_stays_exact_wherever_it_stands(size, offset, sign):
    value = {"x" * offset: [sign * size]}
    for text in json.dumps(value), json.dumps(value, separators=(",", ":")):
        found = assay.parse_json(text)["x" * offset][0]
        assert (found, type(found)) == (sign * size, int)
    assert repr(assay.parse_json(str(sign * size))) == repr(sign * size)


@pytest.mark.parametrize("number", [2**63 - 1, 2**64 - 1, 2**64, 10**30, -(2**63), -(2**63) - 1, -(10**30)])
@pytest.mark.parametrize("around", ["{}", " {}", "[{}]", "[1,\n{}]", '{{"n":{}}}'])
def test_an_integer_is_exact_at_the_edges_of_64_bits(number, around):
    text = around.format(number)
    assert repr(parse_json(text)) == repr(json.loads(text))
