import gzip
import io
import tarfile

import pytest

from assay_core.api import AssayError, verify_evidence
from assay_core.commands.evidence import contract


@pytest.mark.parametrize("format", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_each_tar_dialect_is_read_from_a_trickling_pipe(bundles, format):
    data = io.BytesIO(bundles.pack(bundles.members(), format=format, mtime=1.5) + bytes(100))

    class Pipe:
        def read(self, size):
            return data.read(min(size, 7))

    assert verify_evidence(Pipe()).event_count == 3


@pytest.mark.parametrize(
    ("names", "code"),
    [
        ([], "ContractMissingFile"),
        (["manifest.json"], "ContractMissingFile"),
        (["events.ndjson", "manifest.json"], "ContractFileOrder"),
        (["manifest.json", "manifest.json"], "ContractDuplicateFile"),
        (["manifest.json", "events.ndjson", "events.ndjson"], "ContractDuplicateFile"),
        (["manifest.json", "events.ndjson", "notes.txt"], "ContractUnexpectedFile"),
        (["../manifest.json"], "SecurityPathTraversal"),
        (["/manifest.json"], "SecurityPathTraversal"),
        (["a" * 257], "LimitPathLength"),
        (["a" * 100_000], "LimitPathLength"),
    ],
)
def test_only_the_two_members_in_order(bundles, fault, names, code):
    content = dict(bundles.members())
    assert fault(bundles.pack([(name, content.get(name, b"")) for name in names])) == code


@pytest.mark.parametrize(
    ("attributes", "code"),
    [
        ({"type": tarfile.SYMTYPE}, "ContractUnexpectedFile"),
        ({"pax_headers": {"path": "other"}}, "ContractUnexpectedFile"),
        ({"pax_headers": {"size": "1"}}, "IntegrityTar"),
    ],
)
def test_member_that_would_unpack_as_something_else(bundles, fault, attributes, code):
    assert fault(bundles.pack(bundles.members(), format=tarfile.PAX_FORMAT, **attributes)) == code


def test_file_cut_anywhere_is_caught(bundles, fault):
    data = bundles.build()
    assert {fault(data[:size]) for size in range(len(data))} == {"IntegrityGzip"}


def test_broken_layers(bundles, fault):
    tar, data = bundles.tar(bundles.members()), bundles.build()
    assert fault(tar) == "IntegrityGzip"
    assert fault(data[:-8] + bytes(4) + data[-4:]) == "IntegrityGzip"
    assert fault(data + data) == "IntegrityGzip"
    assert fault(gzip.compress(b"words" * 200)) == "IntegrityTar"
    assert fault(gzip.compress(tar[:600])) == "IntegrityTar"
    assert fault(gzip.compress(tar + tar)) == "IntegrityTar"


@pytest.mark.parametrize(("name", "mib"), [("manifest.json", 10), ("events.ndjson", 500)])
def test_large_member_is_refused_by_its_header(bundles, fault, name, mib):
    header = tarfile.TarInfo(name)
    header.size = (mib << 20) + 1
    tar = bundles.tar(bundles.members())
    assert fault(gzip.compress(tar[: tar.rindex(name.encode() + b"\0")] + header.tobuf())) == "LimitFileSize"


def test_large_file_is_refused_unread(tmp_path):
    with open(tmp_path / "big.tar.gz", "wb") as file:
        file.truncate((100 << 20) + 1)
    with pytest.raises(AssayError, match="LimitBundleBytes"):
        verify_evidence(tmp_path / "big.tar.gz")


def test_streams_keep_to_the_limits(bundles, fault, monkeypatch):
    monkeypatch.setattr(contract, "BUNDLE_BYTES", 1 << 20)
    monkeypatch.setattr(contract, "INFLATED_BYTES", 1 << 20)
    assert fault(bundles.build() + bytes(1 << 20)) == "LimitBundleBytes"
    assert fault(gzip.compress(bundles.tar(bundles.members()) + bytes(1 << 20))) == "LimitDecodeBytes"
