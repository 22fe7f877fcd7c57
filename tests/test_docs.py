"""The examples in the README and the docs run, and the docs are complete."""

import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from builders import git
from pages import ROOT, blocks, is_shown, steps

import assay

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCKS = [
    pytest.param(page.name, language, text, id=f"{page.stem}-{n}")
    for page in PAGES
    for n, (language, text) in enumerate(blocks(page, "python|sh|console"))
    # The tutorial has its own test, .ci/run runs the README's set-up commands, and benchmarks are run by hand.
    if page.name != "tutorial.md" and not re.search("python3 -m venv|benchmarks/", text)
]
# Examples that show a red gate.
FAILING = ("traces/broken", "-t traces ", "--min-coverage 80", "&& assay gate")


def prepare(page, request):
    """A project in which the files that the page speaks of exist."""
    airline = ROOT / "examples" / "airline"
    if page in ("init.md", "ci.md"):
        shutil.copytree(airline / "traces" / "good", "runs")
        return
    shutil.copytree(airline, ".", dirs_exist_ok=True)
    if page in ("traces.md", "pytest.md"):
        assay.ingest("traces/good", output="session.jsonl" if page == "traces.md" else "traces/ci.jsonl")
    if page == "evidence.md":
        shutil.copy(request.getfixturevalue("shared") / "corpus" / "evidence" / "test-bundle.tar.gz", "bundle.tar.gz")
    if page in ("agent-report.md", "coding-agents.md"):
        for words in (
            ["init"],
            ["add", "."],
            ["commit", "-m", "start"],
            ["update-ref", "refs/remotes/origin/main", "HEAD"],
        ):
            git(*words)
        assay.evaluate("eval.yaml", reporters={"json": "run.json", "agent": [".assay/agent.jsonl", "base.jsonl"]})
        Path("reports/mutation").mkdir(parents=True)
        Path("a.js").write_text("a + b\n")
        where = '{"start": {"line": 1, "column": 3}, "end": {"line": 1, "column": 4}}'
        mutant = f'{{"id": "1", "mutatorName": "A", "replacement": "-", "status": "Survived", "location": {where}}}'
        Path("reports/mutation/mutation.json").write_text(
            f'{{"schemaVersion": "1", "files": {{"a.js": {{"source": "a + b\\n", "mutants": [{mutant}]}}}}}}'
        )


@pytest.mark.parametrize(("page", "language", "text"), BLOCKS)
def test_example_runs(page, language, text, write, request):
    if language != "python" and (sys.platform == "win32" or ("jq " in text and not shutil.which("jq"))):
        pytest.skip("needs bash and jq")
    prepare(page, request)
    if "--no-config --policy policy.yaml --trace-file runs/" in text:
        write("policy.yaml", "deny: [exec]\n")
    shown = []
    if language == "python":
        command = [
            sys.executable,
            *(["-m", "pytest"] if text.startswith("def test_") else []),
            write("test_example.py", text.encode()),
        ]
    else:
        (step,) = steps(language, text)
        shown = step.shown
        command = ["bash", "-e", "-o", "pipefail", "-c", step.commands]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PATH": path})
    assert done.returncode == int(language != "python" and any(mark in text for mark in FAILING)), (
        done.stdout + done.stderr
    )
    assert is_shown(shown, done.stdout + done.stderr)


def test_the_suites_and_policies_in_the_docs_load(write):
    texts = [text for page in PAGES for _, text in blocks(page, "yaml")]
    suites = [text for text in texts if "suite" in (yaml.safe_load(text) or ())]
    policies = [text for text in texts if "sequences" in (yaml.safe_load(text) or ())]
    assert (len(suites) >= 3, len(policies) >= 1) == (True, True)
    assert all(assay.load_suite(write("eval.yaml", text.encode())).tests for text in suites)
    assert all(assay.load_policy(write("policy.yaml", text.encode())).rules for text in policies)


def test_the_examples_of_checks_load(write):
    write("checks/polite.yaml", "{type: must_contain, must_contain: please}")
    listed, trajectory = (yaml.safe_load(text) for _, text in blocks(ROOT / "docs" / "checks.md", "yaml"))
    tests = [{"id": "listed", "input": "Hi", **listed}, {"id": "trajectory", "input": "Hi", "expected": trajectory}]
    assert len(assay.load_suite({"suite": "s", "tests": tests}).tests) == 2


def test_every_code_is_in_the_table_and_in_the_troubleshooting_page():
    used = {
        code
        for path in (ROOT / "src").rglob("*.py")
        for code in re.findall(r'"([EW]_[A-Z_0-9]{3,})"', path.read_text(encoding="utf-8"))
    }
    assert used <= assay.CODES.keys()
    page = (ROOT / "docs" / "troubleshooting.md").read_text(encoding="utf-8")
    causes = dict(re.findall(r"(?m)^- `([EW]_\w+)`: (.*)$", page))
    assert causes == {name: code.cause for name, code in assay.CODES.items()}


def test_every_public_name_exists_is_typed_and_is_in_the_reference():
    reference = (ROOT / "docs" / "library.md").read_text(encoding="utf-8")
    typed = "".join(
        (ROOT / "src" / path).read_text(encoding="utf-8") for path in ("assay/__init__.py", "assay_core/api.py")
    )
    names = [name for name in assay.__all__ if getattr(assay, name) is not None and name != "__version__"]
    assert [name for name in names if not re.search(rf"\b{name}\b", reference)] == []
    assert {*names, "__version__", "_api"} == set(re.findall(r"import \w+ as (\w+)", typed))


def test_every_public_function_has_a_signature_at_run_time():
    # It has none if an annotation names what is imported only for type checkers.
    functions = [value for name in assay.__all__ if inspect.isfunction(value := getattr(assay, name))]
    assert "traces" in {name for function in functions for name in inspect.signature(function).parameters}


def test_links_between_pages_lead_somewhere():
    broken = []
    for page in [*PAGES, ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *ROOT.glob("examples/*/README.md")]:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#*]*)#?([^)*]*)\)", page.read_text(encoding="utf-8")):
            path = page.parent / target if target else page
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8")) if anchor and path.exists() else []
            if not path.exists() or (
                anchor and anchor not in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
            ):
                broken.append((page.name, target, anchor))
    assert broken == []


def test_the_index_lists_every_page():
    index = (ROOT / "docs" / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in PAGES if page.name != "README.md" and f"]({page.name})" not in index] == []


def test_the_pages_that_code_and_messages_name_exist():
    sources = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "src").rglob("*.py"))
    named = set(re.findall(r"\bdocs/([\w-]+\.md)", sources))
    assert named
    assert named <= {page.name for page in PAGES}
