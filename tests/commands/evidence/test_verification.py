import io
import json
import tarfile
from hashlib import sha256
from itertools import permutations

import pytest

from assay_core.api import verify_evidence
from assay_core.commands.evidence import contract

UPSTREAM = {
    "test-bundle.tar.gz": (5, "7a47bb25f2bd8e4ca031033d6c151812188f3b2bb8fa629ed100ea2fa53b7e41"),
    "promptfoo-receipt.tar.gz": (1, "0ce691dd7626b324a5c02def4f0e542db1341c58cdcf8e1b15cd8c38f80897de"),
}
OTHER_HASH = "sha256:" + "0" * 64


def verified(data):
    return verify_evidence(io.BytesIO(data))


@pytest.fixture(params=UPSTREAM)
def upstream(request, shared):
    return shared / "corpus/evidence" / request.param


def unpacked(path):
    with tarfile.open(path) as archive:
        return [(member.name, archive.extractfile(member).read()) for member in archive]


def test_upstream_bundles_verify(upstream):
    count, root = UPSTREAM[upstream.name]
    result = verify_evidence(upstream)
    assert (result.event_count, result.run_root) == (count, f"sha256:{root}")


def test_change_to_any_byte_of_upstreams_events_is_caught(upstream, bundles, fault):
    manifest, (name, lines) = unpacked(upstream)
    changed = (lines[:at] + bytes([lines[at] ^ 1]) + lines[at + 1 :] for at in range(len(lines)))
    codes = {fault(bundles.pack([manifest, (name, data)])) for data in changed}
    assert codes >= {"IntegrityEventHash", "IntegrityManifestHash", "ContractInvalidJson"}


@pytest.mark.parametrize(
    ("field", "code"),
    [
        (b"bundle_id", "ContractBundleIdMismatch"),
        (b"run_root", "IntegrityRunRootMismatch"),
        (b"sha256", "IntegrityManifestHash"),
    ],
)
def test_change_to_a_hash_in_upstreams_manifest_is_caught(upstream, bundles, fault, field, code):
    (name, manifest), events = unpacked(upstream)
    start = b'"%s":"sha256:' % field
    assert fault(bundles.pack([(name, manifest.replace(start, start + b"0")), events])) == code


def test_every_other_order_is_caught_even_when_renumbered(bundles, fault):
    events = [bundles.event(seq) for seq in range(3)]
    root = verified(bundles.build(events)).run_root
    for order in list(permutations(events))[1:]:
        assert fault(bundles.build(order)) in ("ContractSequenceStart", "ContractSequenceGap")
        renumbered = [bundles.event(seq, data=event["data"]) for seq, event in enumerate(order)]
        assert fault(bundles.build(renumbered, run_root=root, bundle_id=root)) == "IntegrityRunRootMismatch"


def test_worked_example_of_the_format(bundles):
    content = "sha256:8a27dd5e3d13d4b6b1a59cf5b76617c24f333b6a099dd322cd019bf8f7bf7ce7"
    result = verified(bundles.of({"data": {"n": 1.0}, "subject": None, "assaycontenthash": content}))
    assert result.run_root == "sha256:2a8faf76415198d5c52c29e2d950afab86df286e1c20b1c1705574299dc0b0c7"


def test_hashes_follow_rfc_8785(bundles):
    data = {"\ufb33": 1e-7, "😀": 10**20, "é": 1e21}
    canonical = (
        '{"data":{"é":1e+21,"😀":100000000000000000000,"\ufb33":1e-7},'
        '"datacontenttype":"application/json","specversion":"1.0","type":"demo.ping"}'
    )
    content = "sha256:" + sha256(canonical.encode()).hexdigest()
    assert verified(bundles.of({"data": data, "assaycontenthash": content})).event_count == 1


@pytest.mark.parametrize("edit", [lambda lines: lines.replace(b"\n", b"\r\n"), bytes.rstrip])
def test_line_ends_may_differ(bundles, edit):
    assert verified(bundles.build(edit=edit)).event_count == 3


def test_file_hash_may_lack_its_prefix_and_unknown_keys_are_ignored(bundles):
    (name, manifest), events = bundles.members([bundles.event(later=1, data=None)], later=1)
    bare = manifest.replace(b'"sha256": "sha256:', b'"sha256": "')
    assert verified(bundles.pack([(name, bare), events])).run_id == "run"


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"assaycontenthash": OTHER_HASH}, "IntegrityEventHash"),
        ({"assaycontenthash": None}, "ContractSchemaVersion"),
        ({"specversion": "2.0"}, "ContractSchemaVersion"),
        ({"assayseq": 2}, "ContractSequenceGap"),
        ({"assayseq": True}, "ContractInvalidJson"),
        ({"assaypii": "false"}, "ContractInvalidJson"),
        ({"subject": 7}, "ContractInvalidJson"),
        ({"time": "2026-02-30T10:00:00Z"}, "ContractInvalidJson"),
        ({"time": "2026-01-05T10:00:00"}, "ContractInvalidJson"),
        ({"assayrunid": "other"}, "ContractRunIdMismatch"),
        ({"id": "run:7"}, "ContractInvalidEvent"),
        ({"source": "urn:other"}, "ContractInvalidEvent"),
        ({"data": 2**53 + 1}, "ContractInvalidJson"),
        ({"data": dict.fromkeys(map(str, range(10_001)))}, "ContractInvalidJson"),
        ({"data": "x" * (1 << 20)}, "LimitLineBytes"),
    ],
)
def test_faulty_event(bundles, fault, changes, code):
    assert fault(bundles.of({}, changes)) == code


@pytest.mark.parametrize("source", ["demo", ":demo", ""])
def test_source_needs_a_scheme(bundles, fault, source):
    assert fault(bundles.of({"source": source})) == "ContractInvalidEvent"


def test_run_id_has_no_colon(bundles, fault):
    event = bundles.event(assayrunid="a:b", id="a:b:0")
    assert fault(bundles.build([event], run_id="a:b")) == "ContractInvalidEvent"


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        (b'{"assayc', b'\xef\xbb\xbf{"assayc', "ContractInvalidJson"),
        (b'"n": 0', b'"n": 9, "n": 0', "ContractInvalidJson"),
        (b'"n": 0', b'"n": NaN', "ContractInvalidJson"),
        (b'"n": 0', b'"n": 1e999', "ContractInvalidJson"),
        pytest.param(b'"n": 0', b'"n": ' + b"9" * 5000, "ContractInvalidJson", id="long integer"),
        pytest.param(b'"n": 0', b'"n": ' + b"[" * 100_000, "LimitJsonDepth", id="deep"),
        (b"unknown", b"\\uD83D", "ContractInvalidJson"),
        (b"unknown", b"\xff", "ContractInvalidJson"),
        (b'"assaygit"', b'"other"', "ContractInvalidJson"),
        (b"\n", b"\n[]\n", "ContractInvalidJson"),
        (b"\n", b"\n\n", "ContractInvalidEvent"),
    ],
)
def test_faulty_json(bundles, fault, old, new, code):
    assert fault(bundles.build(edit=lambda lines: lines.replace(old, new, 1))) == code


def test_depth_of_64_is_the_limit(bundles, fault):
    data = json.loads("[" * 63 + "]" * 63)
    assert verified(bundles.of({"data": data, "other": []})).event_count == 1
    assert fault(bundles.of({"data": [data]})) == "LimitJsonDepth"


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"schema_version": 2}, "ContractSchemaVersion"),
        ({"schema_version": True}, "ContractInvalidJson"),
        ({"files": {}}, "ContractInvalidJson"),
        ({"producer": "demo"}, "ContractInvalidJson"),
        ({"event_count": 2}, "ContractSequenceGap"),
        ({"event_count": 4}, "ContractSequenceGap"),
        ({"event_count": 100_001}, "LimitTotalEvents"),
        (
            {"files": {"events.ndjson": {"path": "events.ndjson", "sha256": OTHER_HASH, "bytes": 1}}},
            "IntegrityFileSizeMismatch",
        ),
    ],
)
def test_faulty_manifest(bundles, fault, changes, code):
    assert fault(bundles.build(**changes)) == code


def test_bundle_without_events_proves_nothing(bundles, fault):
    assert fault(bundles.build([])) == "ContractInvalidEvent"


def test_events_are_counted_whatever_the_manifest_says(bundles, fault, monkeypatch):
    monkeypatch.setattr(contract, "EVENT_COUNT", 2)
    assert fault(bundles.build(event_count=1)) == "LimitTotalEvents"
