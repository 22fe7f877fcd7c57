"""Small inputs for tests."""

import subprocess
import sys

import pytest

import assay


def calls(text):
    """`a b+c` is a call of a, then b and c in one reply."""
    return [
        {"tool": tool, "args": {}, **({"group": n} if "+" in reply else {})}
        for n, reply in enumerate(text.split())
        for tool in reply.split("+")
    ]


def call(tool, result=None, **args):
    return {"tool": tool, "args": args, "result": result}


def episode(made="", prompt="p", response="ok", **fields):
    return {
        "prompt": prompt,
        "response": response,
        "tool_calls": calls(made) if isinstance(made, str) else made,
        **fields,
    }


def says(text="ok"):
    return {"type": "must_contain", "must_contain": [text]}


def suite(*tests, **keys):
    """Each test is given the id `t`, the prompt `p` and a check for `ok` unless it has its own."""
    return {
        "suite": "s",
        "tests": [{"id": "t", "input": "p", "expected": says()} | test for test in tests or [{}]],
        **keys,
    }


def judge(policy, made, **fields):
    """A policy's run on one episode. A list stands for the policy's `sequences`."""
    policy = {"sequences": policy} if isinstance(policy, list) else policy
    return assay.evaluate(policy=policy, traces=episode(made, **fields), allow_no_calls=True)


def steps(policy, made, kind="violation", **fields):
    return [finding.step for finding in judge(policy, made, **fields).findings if finding.kind == kind]


def statuses(run):
    return {result.id: result.status for result in run.results}


def refusal(function, *args, **options):
    """The findings of the `AssayError` that the call raises."""
    with pytest.raises(assay.AssayError) as caught:
        function(*args, **options)
    return caught.value.findings


def process(*words, **options):
    """The command line in a process of its own."""
    return subprocess.run([sys.executable, "-m", "assay", *words], capture_output=True, text=True, **options)


def git(*words, **options):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "core.autocrlf=false"]
    return subprocess.run(["git", *identity, *words], check=True, capture_output=True, **options)


def apply(patch):
    git("apply", "--unidiff-zero", "-", input=patch.encode())


def only(run):
    (result,) = run.results
    return result


def judged(score, **verdict):
    return episode(meta={"assay": {"judge": {"relevance": {"passed": True, "score": score} | verdict}}})


def relevance(**fields):
    return {"type": "relevance", "min_score": 0.1} | fields
