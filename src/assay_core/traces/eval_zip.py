"""Inspect's `.eval` files: a zip of a header and one JSON document for each sample."""

from collections.abc import Iterator
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZIP_ZSTANDARD, BadZipFile, ZipFile

from assay_core.model.location import Location
from assay_core.parsing.json import JsonError, parse_json
from assay_core.safety import limits
from assay_core.safety.diagnostics import AssayError
from assay_core.traces.refusals import inflates, most_inflated, too_large

# `zipfile` inflates all of the Zstandard that it reads, whatever size the member claims. Small reads bound that.
_READ_BYTES = 4096


def read_samples(path: str) -> Iterator[tuple[Any, Location]]:
    """Each sample, with the `eval` and `status` of its log."""
    try:
        with ZipFile(path) as archive:
            yield from _samples(archive, path)
    except (BadZipFile, RuntimeError, UnicodeDecodeError) as error:
        raise _broken(Location(path), str(error)) from None


def _samples(archive: ZipFile, path: str) -> Iterator[tuple[Any, Location]]:
    if sum(member.file_size for member in archive.infolist()) > most_inflated(path):
        raise inflates(path)
    # A sample that was tried again is written again under its name.
    names = dict.fromkeys(archive.namelist())
    # The header is written when the eval ends.
    header = _member(archive, "header.json", path) if "header.json" in names else {}
    about = {"eval": header.get("eval") or {}, "status": header.get("status", "started")}
    for name in names:
        if not name.startswith("samples/") or name.endswith("/"):
            continue
        place = Location(path).child(name)
        if name.endswith("/sample.json"):
            raise _broken(place, "its samples are stored in chunks")
        yield _member(archive, name, path) | about, place


def _member(archive: ZipFile, name: str, path: str) -> dict[str, Any]:
    place = Location(path).child(name)
    member = archive.getinfo(name)
    if member.file_size > limits.JSON_RECORD_BYTES:
        raise too_large(place)
    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED, ZIP_ZSTANDARD):
        raise _broken(place, f"{name} is packed in a way that Inspect does not use")
    with archive.open(member) as file:
        text = b"".join(iter(lambda: file.read(_READ_BYTES), b""))
    try:
        document = parse_json(text)
    except JsonError as error:
        raise _broken(place, f"{name} is not valid JSON: {error}") from None
    if type(document) is not dict:
        raise _broken(place, f"{name} is not a JSON object")
    return document


def _broken(place: Location, why: str) -> AssayError:
    fix = "write it again, or convert it with `inspect log convert --to json`"
    return AssayError.of("E_TRACE_INVALID", f"cannot read this as an Inspect log: {why}", place, fix=fix)
