"""Whether an evidence bundle is whole and agrees with its own hashes."""

import os
from collections.abc import Callable
from hashlib import sha256
from typing import IO, Any

from attrs import field, frozen

from assay_core.commands.evidence import contract
from assay_core.commands.evidence.archive import Archive, require_bundle_size
from assay_core.commands.evidence.contract import EVENTS, MANIFEST, Fault, require_equal
from assay_core.commands.evidence.records import read_event, read_manifest
from assay_core.model.location import Location
from assay_core.safety.diagnostics import AssayError, diagnostic
from assay_core.safety.files import StrPath, display_path
from assay_core.safety.masking import presentable

Bundle = StrPath | IO[bytes]
EventVisitor = Callable[[dict[str, Any], Location], None]


@frozen
class Verification:
    """A bundle that verified. Nothing in it is signed: compare `run_root` with a value that you trust."""

    run_id: str
    run_root: str
    event_count: int
    manifest: dict[str, Any] = field(repr=False, hash=False)


def verify_evidence(bundle: Bundle) -> Verification:
    """Verify a bundle, given as a path or a binary file.

    The first fault raises `AssayError`, whose finding has upstream's code for it as its `rule`.
    """
    return read_bundle(bundle, lambda event, location: None)


def read_bundle(bundle: Bundle, visit: EventVisitor) -> Verification:
    """Verify a bundle and show each event to `visit`. No event can be trusted until this returns."""
    reader = _Reader(display_path(bundle) if isinstance(bundle, str | os.PathLike) else None, visit)
    try:
        if not isinstance(bundle, str | os.PathLike):
            return reader.read(bundle)
        with open(bundle, "rb") as file:
            require_bundle_size(os.fstat(file.fileno()).st_size)
            return reader.read(file)
    except OSError as error:
        message = f"the bundle cannot be read: {error.strerror or error}"
        raise AssayError.of("E_PATH_NOT_FOUND", message, reader.whole) from error
    except Fault as fault:
        finding = diagnostic(
            "E_EVIDENCE_INVALID",
            f"{fault.code}: {fault}",
            reader.place,
            fix="have the producer write smaller bundles" if fault.code.startswith("Limit") else None,
            rule=fault.code,
            expected=presentable(fault.expected),
            actual=presentable(fault.actual),
        )
        raise AssayError([finding]) from None


class _Reader:
    """`place` follows the reading, so that a fault is reported where it was met."""

    def __init__(self, path: str | None, visit: EventVisitor) -> None:
        self.place = self.whole = Location(path) if path else None
        self._prefix, self._visit = f"{path}/" if path else "", visit

    def read(self, source: IO[bytes]) -> Verification:
        archive = Archive(source)
        data = archive.read(archive.open(MANIFEST))
        self.place = Location(self._prefix + MANIFEST)
        manifest = read_manifest(data)
        _require_count(manifest["event_count"])
        listed = manifest["files"][EVENTS]
        require_equal("ContractMissingFile", "the manifest lists another file", EVENTS, listed["path"])

        self.place = self.whole
        size = archive.open(EVENTS)
        require_equal("IntegrityFileSizeMismatch", f"{EVENTS} is not of the listed size", listed["bytes"], size)
        count, file_hash, root = self._events(archive, size, manifest["run_id"])
        self.place = self.whole
        archive.finish()

        self.place = Location(self._prefix + MANIFEST)
        require_equal("ContractSequenceGap", "the number of events differs", manifest["event_count"], count)
        if not count:
            raise Fault("ContractInvalidEvent", "the bundle holds no event")
        stated = "sha256:" + listed["sha256"].removeprefix("sha256:")
        require_equal("IntegrityManifestHash", f"{EVENTS} does not match its hash", stated, file_hash)
        require_equal("IntegrityRunRootMismatch", "the events give another root", manifest["run_root"], root)
        require_equal("ContractBundleIdMismatch", "`bundle_id` is not the root", root, manifest["bundle_id"])
        return Verification(manifest["run_id"], root, count, manifest)

    def _events(self, archive: Archive, size: int, run_id: str) -> tuple[int, str, str]:
        file_hash, root, source, count = sha256(), sha256(), None, 0
        self.place = place = Location(self._prefix + EVENTS, 1)
        for line in archive.lines(size):
            _require_count(count + 1)
            event = read_event(line)
            source = source or event["source"]
            _require_place_in_run(event, count, run_id, source)
            file_hash.update(line)
            root.update(f"{event['assaycontenthash']}\n".encode())
            self._visit(event, place)
            count += 1
            self.place = place = Location(place.file, count + 1)
        return count, f"sha256:{file_hash.hexdigest()}", f"sha256:{root.hexdigest()}"


def _require_count(count: int) -> None:
    if count > contract.EVENT_COUNT:
        raise Fault("LimitTotalEvents", f"the bundle has more than {contract.EVENT_COUNT:,} events")


def _require_place_in_run(event: dict[str, Any], index: int, run_id: str, source: str) -> None:
    code = "ContractSequenceGap" if index else "ContractSequenceStart"
    require_equal(code, "`assayseq` is out of order", index, event["assayseq"])
    require_equal("ContractRunIdMismatch", "the event is of another run", run_id, event["assayrunid"])
    if ":" in run_id:
        raise Fault("ContractInvalidEvent", "the run id holds a colon", actual=run_id)
    require_equal("ContractInvalidEvent", "`id` is not the run id and `assayseq`", f"{run_id}:{index}", event["id"])
    require_equal("ContractInvalidEvent", "`source` differs from the first event's", source, event["source"])
    if source.find(":") < 1:
        raise Fault("ContractInvalidEvent", "`source` is not a URI", actual=source)
