"""Hooks in a file of the project: `--plugin`, and pytest's `conftest.py`."""

import json

import pytest
from builders import episode, process, suite

HOOKS = """
import attrs
import assay

@attrs.frozen
class Shouts:
    def check(self, episode):
        if not episode.response.isupper():
            yield assay.Problem("too quiet")

def assay_register_checks():
    return {"shouts": Shouts}
"""


@pytest.fixture(autouse=True)
def _project(write):
    write("eval.yaml", json.dumps(suite({"expected": {"type": "shouts"}}, traces="traces")))
    for n in range(3):
        write(f"traces/{n}.jsonl", [episode()])


@pytest.mark.parametrize("words", [["hooks.py"], ["hooks"], ["hooks.py", "--plugin", "./hooks.py", "--jobs", "2"]])
def test_plugin_loads_a_file_or_module_and_the_rerun_line_repeats_it(write, words):
    write("hooks.py", HOOKS)
    done = process("run", "--plugin", *words)
    assert done.returncode == 1
    assert "too quiet" in done.stdout + done.stderr
    assert f"--plugin {words[0]}" in done.stdout + done.stderr
    assert process("validate", "--plugin", words[0]).returncode == 0


@pytest.mark.parametrize(
    ("text", "said"), [("import sys\nsys.exit(0)", "cannot be imported"), ("x = 1", "has no hook")]
)
def test_a_faulty_plugin_is_wrong_input(write, text, said):
    write("hooks.py", text)
    done = process("run", "--plugin", "hooks.py")
    assert done.returncode == 2
    assert said in done.stdout + done.stderr


def test_pytest_takes_the_hooks_of_conftest(pytester):
    pytester.makeconftest(HOOKS)
    pytester.makefile(".yaml", eval=json.dumps(suite({"expected": {"type": "shouts"}}, traces="t.json")))
    pytester.makefile(".json", t=json.dumps(episode()))
    pytester.makepyfile(
        "def test_loud(assay_check):\n    assay_check({'prompt': 'p', 'response': 'OK'}, {'type': 'shouts'})"
    )
    result = pytester.runpytest_subprocess("--assay", "eval.yaml")
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*too quiet*", "*rerun: assay run * --plugin conftest.py *"])
