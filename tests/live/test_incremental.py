from builders import episode, suite

import assay

GOOD, BAD, UNANSWERED = episode(), episode(response="no"), episode("a", response=None)


def only(run):
    (result,) = run.results
    return result


def test_incremental_skips_only_a_test_whose_every_trial_passed_before(tmp_path):
    def status(*traces):
        return only(assay.evaluate(suite(), traces=list(traces), incremental=True, db=tmp_path / "store.db")).status

    assert [status(BAD), status(BAD), status(GOOD), status(GOOD)] == ["fail", "fail", "pass", "skipped"]
    assert [status(GOOD, episode(response="ok then")), status(GOOD, BAD)] == ["pass", "fail"]
