"""Spans out of OTLP/JSON, Tempo, Jaeger and the flat dumps of SDKs, all in one shape."""

from binascii import a2b_base64
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from assay_core.model.location import Location
from assay_core.parsing.json import parse_if_json
from assay_core.traces.fields import first_of, instant
from assay_core.traces.spans.span import Span

_LEVELS = (
    *("resourceSpans", "resource_spans", "batches", "scopeSpans", "scope_spans"),
    *("instrumentationLibrarySpans", "spans", "data", "trace", "result"),
)
_DROP_COUNTS = (
    *("droppedAttributesCount", "dropped_attributes_count", "otel.dropped_attributes_count"),
    *("droppedEventsCount", "dropped_events_count", "otel.dropped_events_count"),
)


def _is_span(value: dict[str, Any]) -> bool:
    if "operationName" in value:
        return True
    return "name" in value and ("attributes" in value or "spanId" in value or "span_id" in value or "context" in value)


def raw_spans(value: Any, pointer: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """Each span as it was written, with its pointer."""
    if type(value) is list:
        are_spans = pointer.endswith("/spans")
        for index, entry in enumerate(value):
            if are_spans and type(entry) is dict:
                yield f"{pointer}/{index}", entry
            else:
                yield from raw_spans(entry, f"{pointer}/{index}")
    elif type(value) is dict and "spans" not in value and _is_span(value):
        yield pointer, value
    elif type(value) is dict:
        for key in _LEVELS:
            if key in value:
                yield from raw_spans(value[key], f"{pointer}/{key}")


def is_envelope(record: Any) -> bool:
    """Whether the record holds spans, or is an export batch that happens to have none."""
    if type(record) is list:
        return bool(record) and type(record[0]) is dict and _is_span(record[0]) and is_envelope(record[0])
    if type(record) is not dict:
        return False
    if type(record.get("resourceSpans")) is list:
        return True
    pointer, first = next(raw_spans(record), ("", None))
    return first is not None and (bool(pointer) or "attributes" in first or bool(trace_of(first)))


def trace_of(raw: dict[str, Any]) -> str:
    for holder in raw, _context_of(raw):
        if given := first_of(holder, "traceId", "trace_id", "traceID", "context.trace_id"):
            return _id(given, 32) or ""
    return ""


def _context_of(raw: dict[str, Any]) -> dict[str, Any]:
    context = raw.get("context")
    return context if type(context) is dict else raw


def to_span(raw: dict[str, Any], place: Location) -> Span:
    attributes = attributes_of(raw)
    if "operationName" in raw:
        parent = next((ref.get("spanID") for ref in raw.get("references") or ()), raw.get("parentSpanID"))
        start: int | None = int(raw["startTime"]) * 1000
        end: int | None = (int(raw["startTime"]) + int(raw.get("duration") or 0)) * 1000
    else:
        parent = first_of(raw, "parentSpanId", "parent_span_id", "parent_id", "parentId", "parent")
        if type(parent) is dict:
            parent = parent.get("span_id")
        start = instant(first_of(raw, "startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime"))
        end = instant(first_of(raw, "endTimeUnixNano", "end_time_unix_nano", "end_time", "endTime"))
    events = [
        (str(event.get("name", event.get("event_name"))), attributes_of(event))
        for event in raw.get("events") or raw.get("span_events") or ()
    ]
    own_id = first_of(raw, "spanId", "span_id", "spanID", "context.span_id") or _context_of(raw).get("span_id")
    return Span(
        trace=trace_of(raw),
        id=_id(own_id, 16),
        parent=_id(parent, 16),
        name=str(raw.get("name") or raw.get("operationName") or ""),
        start=start,
        end=end,
        attributes=attributes,
        events=events,
        failed=_failed(raw, attributes),
        place=place,
        has_dropped=_counts_drops(raw) or _counts_drops(attributes),
    )


def _counts_drops(fields: dict[str, Any]) -> bool:
    if fields.keys().isdisjoint(_DROP_COUNTS):
        return False
    return any(fields.get(key) not in (None, 0, "0") for key in _DROP_COUNTS)


def attribute_names(raw: dict[str, Any]) -> Collection[str]:
    """Enough to tell a span's convention by, for a fraction of what its values cost."""
    given = first_of(raw, "attributes", "tags") or {}
    return [entry["key"] for entry in given] if type(given) is list else _dotted(given)


def attributes_of(raw: dict[str, Any]) -> dict[str, Any]:
    given = first_of(raw, "attributes", "tags") or {}
    attributes = _from_pairs(given) if type(given) is list else _dotted(given)
    # MLflow writes every value as JSON, text too.
    if "mlflow.spanType" in attributes and str(attributes["mlflow.spanType"]).startswith('"'):
        return {key: parse_if_json(value) for key, value in attributes.items()}
    return attributes


def _dotted(given: dict[str, Any]) -> dict[str, Any]:
    """Attributes by their dotted names: Phoenix nests them."""
    is_nested = type(given.get("openinference")) is dict or type(given.get("gen_ai")) is dict
    return _flattened(given, "") if is_nested else given


def _flattened(given: dict[str, Any], prefix: str) -> dict[str, Any]:
    flat = {}
    for key, value in given.items():
        flat[prefix + key] = value
        if type(value) is dict:
            flat |= _flattened(value, f"{prefix}{key}.")
    return flat


def _from_pairs(pairs: Iterable[dict[str, Any]]) -> dict[str, Any]:
    values = {}
    for pair in pairs:
        try:
            # Nearly all are text, and a long history has thousands.
            values[pair["key"]] = pair["value"]["stringValue"]
        except KeyError, TypeError:
            values[pair["key"]] = _value(pair.get("value"))
    return values


def _value(value: Any) -> Any:
    if type(value) is not dict:
        return value
    for kind, inner in value.items():
        if kind in ("intValue", "int_value"):
            return int(inner)
        if kind in ("arrayValue", "array_value"):
            return [_value(entry) for entry in inner.get("values") or ()]
        if kind in ("kvlistValue", "kvlist_value"):
            return _from_pairs(inner.get("values") or ())
        if kind.endswith(("Value", "_value")):
            return inner
    return value or None


def _failed(raw: dict[str, Any], attributes: dict[str, Any]) -> bool | None:
    status = first_of(raw, "status", "status_code")
    code = first_of(status, "code", "status_code") if type(status) is dict else status
    code = str(code or attributes.get("otel.status_code")).upper()
    if code == "2" or code.endswith("ERROR") or attributes.get("error") is True or attributes.get("error.type"):
        return True
    return False if code == "1" or code.endswith("OK") else None


def _id(value: Any, digits: int) -> str | None:
    """An id in hex, whether it was written so, in base64 or as an integer. Zero means none."""
    if not value:
        return None
    if type(value) is int:
        return f"{value:0{digits}x}"
    text = str(value).removeprefix("0x")
    if text.endswith("="):
        text = a2b_base64(text).hex()
    return None if not text or text == "0" * digits else text
