"""Checks are tested as users meet them: written in a suite, and run by `evaluate`."""

import pytest

import assay


def _suite(check, section):
    return {"suite": "s", "model": "trace", "tests": [{"id": "t", "input": "q", section: check}]}


@pytest.fixture
def judge():
    """The result of one check on a trace record with this response and these other fields."""

    def judge(check, response="ok", *, section="expected", **record):
        trace = {"type": "assay.trace", "request_id": "t", "prompt": "q", "response": response, **record}
        (result,) = assay.evaluate(_suite(check, section), traces=[trace], autoload=False).results
        assert "E_CHECK_CRASHED" not in [finding.code for finding in result.findings], result.message
        return result

    return judge


@pytest.fixture
def refusal():
    """The first finding with which a suite that holds this check is refused."""

    def refusal(check, section="expected"):
        with pytest.raises(assay.AssayError) as raised:
            assay.load_suite(_suite(check, section), autoload=False)
        assert raised.value.exit_code == 2
        return raised.value.findings[0]

    return refusal
