import gzip
import io
import json
import tarfile
from hashlib import sha256

import pytest

from assay_core.api import AssayError, verify_evidence


def _digest(text):
    return "sha256:" + sha256(text if isinstance(text, bytes) else text.encode()).hexdigest()


class Bundles:
    """Writes bundles without Assay's code. Sorted JSON is canonical for the plain values used here."""

    def event(self, seq=0, **changes):
        event = {
            "specversion": "1.0",
            "type": "demo.ping",
            "source": "urn:demo",
            "id": f"run:{seq}",
            "time": "2026-01-05T10:00:00Z",
            "datacontenttype": "application/json",
            "data": {"n": seq},
            "assayrunid": "run",
            "assayseq": seq,
            "assayproducer": "demo",
            "assayproducerversion": "1",
            "assaygit": "unknown",
            "assaypii": False,
            "assaysecrets": False,
        } | changes
        content = {name: event[name] for name in ("specversion", "type", "datacontenttype", "data")}
        content |= {"subject": event["subject"]} if event.get("subject") is not None else {}
        canonical = json.dumps(content, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        return {"assaycontenthash": _digest(canonical)} | event

    def members(self, events=None, *, edit=lambda lines: lines, **changes):
        """The manifest fits the events' file as it is after `edit`."""
        events = [self.event(seq) for seq in range(3)] if events is None else events
        lines = edit(b"".join(json.dumps(event).encode() + b"\n" for event in events))
        root = _digest("".join(f"{event['assaycontenthash']}\n" for event in events))
        manifest = {
            "schema_version": 1,
            "bundle_id": root,
            "run_root": root,
            "run_id": "run",
            "event_count": len(events),
            "producer": {"name": "demo", "version": "1"},
            "algorithms": {"canon": "jcs-rfc8785", "hash": "sha256", "root": "flat"},
            "files": {"events.ndjson": {"path": "events.ndjson", "sha256": _digest(lines), "bytes": len(lines)}},
        } | changes
        return [("manifest.json", json.dumps(manifest).encode()), ("events.ndjson", lines)]

    def tar(self, members, format=tarfile.GNU_FORMAT, **attributes):
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w", format=format) as archive:
            for name, data in members:
                header = tarfile.TarInfo(name)
                for attribute, value in {"size": len(data), **attributes}.items():
                    setattr(header, attribute, value)
                archive.addfile(header, io.BytesIO(data))
        return buffer.getvalue()

    def pack(self, members, **options):
        return gzip.compress(self.tar(members, **options))

    def build(self, events=None, **options):
        return self.pack(self.members(events, **options))

    def of(self, *changes):
        """A sound bundle with one event for each mapping of changed fields."""
        return self.build([self.event(seq, **fields) for seq, fields in enumerate(changes)])


@pytest.fixture
def bundles():
    return Bundles()


@pytest.fixture
def fault():
    """Upstream's code for what is wrong with these bytes."""

    def fault(data):
        with pytest.raises(AssayError) as caught:
            verify_evidence(io.BytesIO(data))
        (finding,) = caught.value.findings
        assert (finding.code, caught.value.exit_code) == ("E_EVIDENCE_INVALID", 2)
        assert finding.message.startswith(finding.rule)
        return finding.rule

    return fault
