import io
import json
from hashlib import sha256

import pytest

from assay_core.api import AssayError, lint_evidence

KEY = "sk-" + "a1B2" * 6
PERSONAL = {"assaypii": True, "subject": "ann"}
SEEN = {"schema": "assay.denied_call_observation.v0", "call": {"tool_name": "pay", "target_digest": "d1"}}
DENIED = {
    "schema": "assay.enforcement_decision.v0",
    "decision": "deny",
    "tool": {"name": "pay"},
    "action": {"target_digest": "d1"},
}


@pytest.fixture
def lint(bundles):
    return lambda *changes, **options: lint_evidence(io.BytesIO(bundles.of(*changes)), **options)


def rules(report):
    return [finding.rule.removeprefix("ASSAY-") for finding in report.findings]


@pytest.mark.parametrize("name", ["test-bundle.tar.gz", "promptfoo-receipt.tar.gz"])
def test_upstream_bundles_are_clean(shared, name):
    report = lint_evidence(shared / "corpus/evidence" / name, fail_on="info")
    assert (report.findings, report.exit_code) == ((), 0)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"subject": "task-1 on a disk-image in Slovakia"}, []),
        ({"subject": f"https://example.com?k={KEY}"}, ["W003", "W001"]),
        ({"subject": KEY, "assaysecrets": True}, ["W001"]),
        ({"data": {"rows": [{"log": f"line\n{KEY}"}]}}, ["W003", "W001"]),
        ({"data": {"password": "hunter2hunter2"}}, ["W003", "W001"]),
        ({"tracestate": KEY}, ["W003", "W001"]),
        (PERSONAL, ["W002"]),
        (PERSONAL | {"subject": ""}, []),
        ({"source": "http://example.com"}, ["I001"]),
        ({"source": "https://example.com"}, []),
        ({"data": DENIED | {"approval_retained_view": "encrypted"}}, ["W005"]),
        ({"data": DENIED | {"approval_retained_view": "structured_meta_jcs"}}, []),
        ({"data": {"approval_retained_view": "encrypted"}}, []),
    ],
)
def test_rules_for_one_event(lint, changes, expected):
    assert rules(lint(changes)) == expected


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ([SEEN], ["W004"]),
        ([SEEN, DENIED], []),
        ([DENIED, SEEN], []),
        ([SEEN, DENIED | {"decision": "allow"}], ["W004"]),
        ([SEEN, DENIED | {"action": {"target_digest": "d2"}}], ["W004"]),
        ([SEEN, DENIED | {"tool": {"name": "other"}}], ["W004"]),
        ([SEEN | {"call": {"tool_name": "pay", "target_digest": None}}], []),
    ],
)
def test_observed_denial_needs_its_decision(lint, data, expected):
    assert rules(lint(*({"data": item} for item in data))) == expected


@pytest.mark.parametrize(
    ("fail_on", "codes"),
    [("error", [1, 0, 0]), ("warn", [1, 1, 0]), ("warning", [1, 1, 0]), ("info", [1, 1, 1]), ("none", [0, 0, 0])],
)
def test_threshold(lint, fail_on, codes):
    events = {"subject": KEY}, PERSONAL, {"source": "demo:x"}
    assert [lint(event, fail_on=fail_on).exit_code for event in events] == codes


def test_short_list_keeps_the_failing_finding_and_the_whole_count(lint):
    report = lint(*[PERSONAL] * 5, {"subject": KEY}, max_results=1)
    assert (rules(report), report.omitted, report.exit_code) == (["W003"], 6, 1)
    assert report.to_dict()["summary"] == {"total": 7, "errors": 1, "warnings": 6, "infos": 0}


@pytest.mark.parametrize("options", [{"max_results": 0}, {"fail_on": "fatal"}])
def test_wrong_options_are_refused(lint, options):
    with pytest.raises(AssayError, match="E_INVALID_ARGS"):
        lint({}, **options)


def test_report_cannot_be_asserted_by_accident(lint):
    with pytest.raises(TypeError, match="passed"):
        bool(lint({"subject": KEY}))


def test_json_has_upstreams_shape(lint):
    document = lint({}, PERSONAL).to_dict()
    (entry,) = document["findings"]
    assert (document["verified"], document["bundle_meta"]["event_count"]) == (True, 2)
    assert (entry["rule_id"], entry["severity"]) == ("ASSAY-W002", "Warn")
    assert entry["location"] == {"seq": 1, "line": 2, "event_type": "demo.ping"}
    assert entry["fingerprint"] == "sha256:" + sha256(b"ASSAY-W002:1:2").hexdigest()


def test_secret_is_not_repeated(lint):
    report = lint({"subject": KEY, "type": KEY, KEY: 1})
    assert "API key in `subject`" in report.findings[0].message
    assert KEY not in json.dumps(report.to_dict()) + repr(report)


def test_keys_follow_content_and_not_position(lint):
    event = PERSONAL | {"data": {}}
    first, second = lint({}, event, event).findings
    assert lint(event).findings[0].key == first.key != second.key
