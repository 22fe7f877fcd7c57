"""The manifest and the events as JSON that every reader takes to mean the same, with the required fields."""

import json
import math
import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import rfc8785

from assay_core.commands.evidence import contract
from assay_core.commands.evidence.contract import Fault, digest, require_equal

_MANIFEST_FIELDS = {
    **dict.fromkeys(("bundle_id", "run_root", "run_id"), str),
    "event_count": int,
    "producer": {"name": str, "version": str},
    "algorithms": {"canon": str, "hash": str, "root": str},
    "files": {contract.EVENTS: {"path": str, "sha256": str, "bytes": int}},
}
_EVENT_FIELDS = {
    **dict.fromkeys(("specversion", "type", "source", "id", "time", "datacontenttype"), str),
    **dict.fromkeys(("assayrunid", "assayproducer", "assayproducerversion", "assaygit"), str),
    "assayseq": int,
    "assaypii": bool,
    "assaysecrets": bool,
    "data": object,
}
_OPTIONAL_TEXTS = ("subject", "traceparent", "tracestate", "assaypolicyid", "assaysemanticdigest", "assaydigestprofile")
_TYPE_NAMES = {str: "a string", int: "a whole number", bool: "true or false", dict: "an object"}
_TIME = re.compile(r"(\d{4}-\d\d-\d\d)[Tt ](\d\d:\d\d):(?:[0-5]\d|60)(?:\.\d+)?(?:[Zz]|[+-]\d\d:[0-5]\d)")


def read_manifest(data: bytes) -> dict[str, Any]:
    manifest = _parse(data)
    _require_fields(manifest, {"schema_version": int})
    require_equal("ContractSchemaVersion", "the schema version is unknown", 1, manifest["schema_version"])
    _require_fields(manifest, _MANIFEST_FIELDS)
    return manifest


def read_event(line: bytes) -> dict[str, Any]:
    """The event on this line, whose content hash is right."""
    if not line.strip():
        raise Fault("ContractInvalidEvent", "the line is blank")
    event = _parse(line)
    _require_fields(event, _EVENT_FIELDS)
    _require_fields(event, {name: str for name in _OPTIONAL_TEXTS if event.get(name) is not None})
    if not _is_time(event["time"]):
        raise Fault("ContractInvalidJson", "`time` is not an RFC 3339 time", actual=event["time"])
    require_equal("ContractSchemaVersion", "the `specversion` is unknown", "1.0", event["specversion"])
    if event.get("assaycontenthash") is None:
        raise Fault("ContractSchemaVersion", "the event has no `assaycontenthash`")
    content = {name: event[name] for name in ("specversion", "type", "datacontenttype", "data")}
    if event.get("subject") is not None:
        content["subject"] = event["subject"]
    computed = digest(rfc8785.dumps(content))
    require_equal("IntegrityEventHash", "the event does not match its hash", event["assaycontenthash"], computed)
    return event


def _require_fields(record: dict[str, Any], fields: Mapping[str, Any], prefix: str = "") -> None:
    for name, shape in fields.items():
        wanted = dict if isinstance(shape, dict) else shape
        if name not in record:
            raise Fault("ContractInvalidJson", f"`{prefix}{name}` is missing")
        if wanted is not object and type(record[name]) is not wanted:
            raise Fault("ContractInvalidJson", f"`{prefix}{name}` is not {_TYPE_NAMES[wanted]}")
        if wanted is dict:
            _require_fields(record[name], shape, f"{prefix}{name}.")


def _is_time(text: str) -> bool:
    match = _TIME.fullmatch(text)
    try:
        return bool(match and text.isascii() and datetime.fromisoformat(f"{match[1]}T{match[2]}"))
    except ValueError:
        return False


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(pairs) > contract.OBJECT_KEYS:
        raise Fault("ContractInvalidJson", f"an object has more than {contract.OBJECT_KEYS:,} keys")
    value = dict(pairs)
    if len(value) < len(pairs):
        raise Fault("ContractInvalidJson", "an object has the same key twice")
    return value


def _float(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise Fault("ContractInvalidJson", "a number is not finite", actual=text)
    return value


def _integer(text: str) -> int | float:
    value = _float(text)
    if abs(value) < 2**53:
        return int(text)
    # RFC 8785 hashes the nearest double, so the last digits of such a number could change unnoticed.
    if rfc8785.dumps(value) != text.encode():
        raise Fault("ContractInvalidJson", "an integer is too large to be hashed exactly", actual=text)
    return value


# `parse_json` forgives what must be refused here: a BOM, repeated keys, NaN and half a surrogate pair.
_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_float=_float, parse_int=_integer, parse_constant=_float)


def _parse(data: bytes) -> dict[str, Any]:
    try:
        value = _DECODER.decode(data.decode())
        too_deep = data.count(b"[") + data.count(b"{") > contract.JSON_DEPTH and _is_too_deep(value)
        if b"\\ud" in data or b"\\uD" in data:
            json.dumps(value, ensure_ascii=False).encode()
    except RecursionError:
        too_deep = True
    except UnicodeError:
        raise Fault("ContractInvalidJson", "the text is not UTF-8 or holds half a surrogate pair") from None
    except json.JSONDecodeError as error:
        raise Fault("ContractInvalidJson", f"the text is not JSON at character {error.pos + 1}") from None
    if too_deep:
        raise Fault("LimitJsonDepth", f"the JSON is nested more than {contract.JSON_DEPTH} levels deep")
    if not isinstance(value, dict):
        raise Fault("ContractInvalidJson", "the JSON is not an object")
    return value


def _is_too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(contract.JSON_DEPTH):
        children = (child for item in level for child in (item.values() if isinstance(item, dict) else item))
        level = [child for child in children if isinstance(child, dict | list)]
    return bool(level)
