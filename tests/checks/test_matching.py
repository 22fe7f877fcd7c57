from itertools import combinations_with_replacement, permutations

import pytest
from builders import call, episode


def made(calls, **fields):
    return {"tool_calls": episode(calls)["tool_calls"], **fields}


def unknown(tool):
    return {"tool": tool, "args": None}


def trajectory(mode, *calls, **fields):
    return {"type": "trajectory", "mode": mode, "calls": list(calls), **fields}


def wanted(tool, **args):
    return {"tool": tool, "args": args}


@pytest.mark.parametrize(
    ("check", "calls", "step", "expected"),
    [
        (trajectory("strict", ["a", "b"]), "x y", 0, "a"),
        (trajectory("strict", ["a", "b", "c"]), "a", None, "b"),
        (trajectory("strict", "a"), "a x+y", 1, None),
        (trajectory("strict", "a"), "a+x+y", 1, None),
        (trajectory("unordered", "a"), "x a y", 0, None),
        (trajectory("unordered", "b", wanted("a", x=1)), "a", 0, "a"),
        (trajectory("superset", wanted("a", x=1), wanted("b", x=1)), "b a", 1, "a"),
        (trajectory("in_order", [wanted("a", x=1), wanted("b", x=1)]), "b a", 1, "a"),
        (trajectory("in_order", "a", ["b", "c"]), "a+b", 1, "b"),
        (trajectory("in_order", "a", "b"), "a+x", None, "b"),
        (trajectory("in_order", "a", "a"), "a", None, "a"),
    ],
)
def test_a_trajectory_blames_the_first_divergence(judge, check, calls, step, expected):
    (finding,) = judge(check, **made(calls)).findings
    assert (finding.code, finding.step) == ("E_TRACE_ASSERT_FAIL", step)
    assert (finding.expected["tool"] if isinstance(finding.expected, dict) else None) == expected


def test_a_trajectory_blames_the_call_whose_unknown_arguments_matter(judge):
    check = trajectory("strict", "a", "b", wanted("a", x=1), wanted("a", x=2))
    (finding,) = judge(check, **made([unknown("a"), call("b"), unknown("a"), unknown("a")])).findings
    assert (finding.kind, finding.step) == ("unverified", 2)


def test_a_trajectory_moves_earlier_pairs_aside_but_never_uses_a_call_twice(judge):
    shapes = [dict.fromkeys(keys, 2) for keys in ("xy", "x", "y", "xz")]
    for keys in "xyz", "xyyy", "xxyyy":
        check = trajectory("superset", *[wanted("a", **{key: 2}) for key in keys], args="subset")
        for sent in combinations_with_replacement(shapes, len(keys)):
            fits = any(all(key in args for key, args in zip(keys, order, strict=True)) for order in permutations(sent))
            status = judge(check, **made([call("a", **args) for args in sent])).status
            assert status == ("pass" if fits else "fail"), (keys, sent)
