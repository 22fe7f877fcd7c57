import pytest
from attrs import frozen
from lxml import etree

import assay
from assay.testing import HOSTILE_TEXT, run_check, run_reporter, sample_runs
from assay_core.model.run import STATUSES
from assay_reporters.junit import JUnitReporter


@pytest.fixture(scope="module")
def runs():
    return sample_runs()


def test_samples_have_every_exit_code(runs):
    assert {name: (run.exit_code, run.finished) for name, run in runs.items()} == {
        "passing": (0, True),
        "mixed": (3, True),
        "policy": (1, True),
        "hostile": (1, True),
        "invalid": (2, True),
        "unfinished": (3, False),
    }


def test_mixed_sample_has_a_test_named_after_each_status(runs):
    assert {result.id: result.status for result in runs["mixed"].results} == {s: s for s in STATUSES}


def test_hostile_text_reaches_names_and_findings(runs):
    failure, violation = runs["hostile"].findings

    assert runs["hostile"].plan.suite == failure.test == failure.episode == failure.actual == HOSTILE_TEXT
    assert violation.kind == "violation"


def test_samples_print_nothing_and_leave_no_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    sample_runs()

    assert (list(tmp_path.iterdir()), *capsys.readouterr()) == ([], "", "")


def test_reporter_output_is_returned(runs):
    failures = {n: etree.fromstring(run_reporter(JUnitReporter, run)).get("failures") for n, run in runs.items()}

    assert failures == dict.fromkeys(runs, "1") | {"passing": "0", "invalid": "0"}


def test_reporter_gets_its_options_and_every_event(runs):
    class Reporter:
        def __init__(self, config):
            self.config, self.heard = config, [config.options["title"]]

        def assay_run_started(self, plan):
            self.heard.append("started")

        def assay_finding(self, finding):
            self.heard.append(finding.code)

        def assay_result(self, result):
            self.heard.append(result.id)

        def assay_run_finished(self, run):
            self.config.write(" ".join(self.heard))

    assert run_reporter(Reporter, runs["policy"], title="T") == b"T started reads E_TOOL_DENIED deletes"


def test_exception_of_the_reporter_reaches_the_test(runs):
    class Reporter:
        def assay_result(self, result):
            raise KeyError(result.id)

    with pytest.raises(KeyError, match="pass"):
        run_reporter(lambda config: Reporter(), runs["passing"])


@frozen
class EndsWith:
    text: str

    def check(self, episode):
        if not episode.require_response().endswith(self.text):
            yield assay.Problem("wrong ending")


def test_check_runs_as_it_would_in_a_suite():
    episodes = "Yes.", "Yes", assay.Episode("own id")

    assert [run_check(EndsWith, {"text": "."}, e).status for e in episodes] == ["pass", "fail", "error"]
    assert run_check(EndsWith, {"text": ".", "not": True}, "Yes.").status == "fail"
    with pytest.raises(assay.AssayError, match="expected text"):
        run_check(EndsWith, {"text": 1}, "Yes.")
