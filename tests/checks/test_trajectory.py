from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assay_core.checks.matching import Wanted

MODES = ("strict", "in_order", "unordered", "subset", "superset")


def trajectory(calls, mode="strict", **fields):
    return {"type": "trajectory", "calls": list(calls), "mode": mode, **fields}


def call(tool="a", group=None, **args):
    return {"tool": tool, "args": args} | ({} if group is None else {"group": group})


@pytest.mark.parametrize(
    ("wanted", "made", "passing"),
    [
        ("ab", "ab", MODES),
        ("ab", "ba", ("unordered", "subset", "superset")),
        ("ab", "acb", ("in_order", "superset")),
        ("aa", "a", ("subset",)),
        ("a", "aa", ("in_order", "superset")),
        ("a", "", ("subset",)),
        ("a", "b", ()),
        ("aba", "aab", ("unordered", "subset", "superset")),
        ([["a", "b"], "c"], "bac", MODES),
        ([["a", "b"], "c"], "acb", ("unordered", "subset", "superset")),
    ],
)
def test_each_mode_accepts_what_it_says(judge, wanted, made, passing):
    statuses = {mode: judge(trajectory(wanted, mode), tool_calls=list(made)).status for mode in MODES}

    assert statuses == {mode: "pass" if mode in passing else "fail" for mode in MODES}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("wanted", "made", "exact", "subset"),
    [
        ({"city": "Paris"}, {"city": "Paris", "request_id": "r"}, "fail", "pass"),
        ({"o": [{"n": 1}]}, {"o": [{"n": 1.0, "m": 2}]}, "fail", "pass"),
        ({"n": 1, "m": 2}, {"m": 2.0, "n": 1}, "pass", "pass"),
        ({"n": [1]}, {"n": [True]}, "fail", "fail"),
        ({"n": False}, {"n": 0}, "fail", "fail"),
        ({"n": None}, {}, "fail", "fail"),
        ({"n": [1]}, {"n": [1, 2]}, "fail", "fail"),
        ({}, {"n": 1}, "fail", "pass"),
        ({"n": 1}, "{", "error", "error"),
        ({"s": "abc"}, {"s": "ab...[TRUNCATED]"}, "error", "error"),
        ({"s": "abc"}, {"s": "x...[TRUNCATED]"}, "fail", "fail"),
        ({"n": 1}, {"n": 1, "s": "x...[TRUNCATED]"}, "fail", "pass"),
    ],
)
def test_arguments_are_compared_as_asked(judge, mode, wanted, made, exact, subset):
    def status(**fields):
        check = trajectory([{"tool": "a", "args": wanted}], mode, **fields)
        return judge(check, tool_calls=[{"tool": "a", "args": made}]).status

    assert [status(), status(args="subset"), status(args="ignore")] == [exact, subset, "pass"]
    assert status(args="ignore", args_by_tool={"a": "subset"}) == subset


@pytest.mark.parametrize(
    ("check", "made", "message", "step"),
    [
        (
            trajectory(["b", call(q={"x/y": "a"})]),
            ["b", call(q={"x/y": "b"})],
            'call 1 (`a`), argument /q/x~1y: expected "a", found "b"',
            1,
        ),
        (trajectory([call(q=1)], "superset"), ["b", call()], "call 1 (`a`), argument /q: expected 1, found nothing", 1),
        (trajectory([call(q=1)], "in_order"), [call(q=True)], "call 0 (`a`), argument /q: expected 1, found true", 0),
        (trajectory("ab"), ["a", "c", "d"], "call 1 is `c`, where `b` was expected", 1),
        (trajectory("a", "subset"), ["a", "a"], "call 1 (`a`) is beyond the expected calls", 1),
        (trajectory("aba", "in_order"), ["a", "a", "b"], "no `a` follows the `b` at index 2", None),
        (
            trajectory("aa", "unordered"),
            ["a"],
            "a call of `a` is missing: the tool was called 1 times, and 2 are listed",
            None,
        ),
    ],
)
def test_finding_shows_the_first_divergence(judge, check, made, message, step):
    assert [(f.message, f.step) for f in judge(check, tool_calls=made).findings] == [(message, step)]


@pytest.mark.parametrize("mode", ["strict", "in_order"])
@pytest.mark.parametrize("listed", ["ab", "ba"])
def test_calls_of_one_reply_satisfy_no_order(judge, mode, listed):
    reply = [call(tool, group=0) for tool in listed]

    result = judge(trajectory("ab", mode), tool_calls=reply)

    assert result.status == "fail"
    assert "came in one reply with the `a`" in result.message
    assert judge(trajectory([["a", "b"]], mode), tool_calls=reply).status == "pass"


def test_general_entry_gives_way_to_a_particular_one(judge):
    check = trajectory([call(x=1), call(y=1), call(z=1)], "unordered", args="subset")

    assert judge(check, tool_calls=[call(x=1, y=1, z=1), call(x=1, y=1), call(x=1)]).status == "pass"


@pytest.mark.parametrize(
    ("mode", "made", "status"),
    [
        ("strict", "ab", "error"),
        ("strict", "a", "error"),
        ("strict", "c", "fail"),
        ("in_order", "ab", "pass"),
        ("in_order", "b", "error"),
        ("superset", "ba", "pass"),
        ("unordered", "b", "error"),
        ("subset", "a", "error"),
        ("subset", "c", "fail"),
    ],
)
def test_episode_cut_short_is_judged_only_where_the_rest_cannot_matter(judge, mode, made, status):
    assert judge(trajectory("ab", mode), tool_calls=list(made), complete=False).status == status


def test_known_divergence_excuses_neither_another_value_nor_a_later_one(judge):
    check = trajectory([call(n=500), "b"])
    episodes = [call(n=600), "b"], [call(n=60_000), "b"], [call(n=600), "b", "wipe"], [call(n=600)]

    assert len({judge(check, tool_calls=calls).findings[0].key for calls in episodes}) == 4


def test_secret_argument_is_not_shown(judge):
    (finding,) = judge(trajectory([call(password="a b")]), tool_calls=[call(password="c d")]).findings

    assert "/password" in finding.message
    assert "c d" not in repr(finding)


@pytest.mark.parametrize(
    ("check", "words"),
    [
        (trajectory("", "in_order"), "never fail"),
        (trajectory("", "superset"), "never fail"),
        (trajectory("a", args_by_tool={"b": "ignore"}), "unknown tool `b`"),
        (trajectory([{"tool": "a", "arguments": {}}]), "unknown key `arguments`"),
        (trajectory([call(s="a...[TRUNCATED]")]), "was cut"),
        (trajectory([""]), "empty"),
        (trajectory([[]]), "empty"),
        (trajectory([7]), "found a number"),
    ],
)
def test_wrong_setting_is_refused(refusal, check, words):
    assert words in refusal(check).message


@pytest.mark.parametrize("args", ["exact", "subset"])
@pytest.mark.parametrize("kinds", [1, 3000])
def test_long_episode_takes_a_linear_number_of_comparisons(judge, monkeypatch, args, kinds):
    compared, fits = [], Wanted.fits
    monkeypatch.setattr(Wanted, "fits", lambda *given: compared.append(None) or fits(*given))
    calls = [call(same="x", n=n % kinds) for n in range(3000)]

    result = judge(trajectory(calls, "superset", args=args), tool_calls=["b", *reversed(calls)])

    assert result.status == "pass"
    assert len(compared) < 2 * len(calls)


def by_trying_everything(stages, made, mode):
    """Each mode as it is defined, for subset arguments. A call's `group` is its moment."""
    wanted = [(n, entry) for n, stage in enumerate(stages) for entry in stage]
    if mode in ("strict", "unordered") and len(wanted) != len(made):
        return False
    if mode == "subset":
        pairings = (list(zip(some, made, strict=True)) for some in permutations(wanted, len(made)))
    else:
        pairings = (list(zip(wanted, some, strict=True)) for some in permutations(made, len(wanted)))
    return any(
        all(w["tool"] == c["tool"] and w["args"].items() <= c["args"].items() for (_, w), c in pairs)
        and (
            mode not in ("strict", "in_order")
            or all(c["group"] < d["group"] for (n, _), c in pairs for (m, _), d in pairs if n < m)
        )
        for pairs in pairings
    )


@pytest.mark.parametrize("mode", MODES)
def test_verdict_agrees_with_trying_every_pairing(judge, mode):
    args = st.dictionaries(st.sampled_from("xy"), st.just(2))
    calls = st.fixed_dictionaries({"tool": st.sampled_from("aaab"), "args": args})

    @settings(max_examples=200)
    @given(st.lists(st.lists(calls, min_size=1, max_size=3), min_size=1, max_size=2), st.data())
    def agree(stages, data):
        size = sum(map(len, stages))
        count = data.draw(st.sampled_from([size, size, size - 1, min(size + 1, 6)]))
        drawn = data.draw(st.lists(st.tuples(calls, st.integers(0, 4)), min_size=count, max_size=count))
        made = [c | {"group": group} for c, group in sorted(drawn, key=lambda pair: pair[1])]

        status = judge(trajectory(stages, mode, args="subset"), tool_calls=made).status

        assert status == ("pass" if by_trying_everything(stages, made, mode) else "fail")

    agree()
