"""Spans out of OTLP/JSON, Tempo, Jaeger and the flat dumps of SDKs, all in one shape."""

from collections.abc import Iterator
from typing import Any

from assay_core.model.location import Location
from assay_core.parsing.json import parse_if_json
from assay_core.traces.fields import first_of, instant
from assay_core.traces.spans.span import Span

_LEVELS = (
    *("resourceSpans", "resource_spans", "batches", "scopeSpans", "scope_spans"),
    *("instrumentationLibrarySpans", "spans", "data", "trace", "result"),
)
_TRACE_KEYS = ("traceId", "trace_id", "traceID", "context.trace_id")
_DROP_COUNTS = (
    *("droppedAttributesCount", "dropped_attributes_count", "otel.dropped_attributes_count"),
    *("droppedEventsCount", "dropped_events_count", "otel.dropped_events_count"),
)


def _is_span(value: dict[str, Any]) -> bool:
    if "operationName" in value:
        return True
    return "name" in value and ("attributes" in value or "spanId" in value or "span_id" in value or "context" in value)


def raw_spans(value: Any, path: tuple[str | int, ...] = ()) -> Iterator[tuple[tuple[str | int, ...], Any]]:
    """Each span as it was written, with its path."""
    if type(value) is list:
        for index, entry in enumerate(value):
            yield from raw_spans(entry, (*path, index))
    elif type(value) is dict:
        if path[-2:-1] == ("spans",) or ("spans" not in value and _is_span(value)):
            yield path, value
        else:
            for key in _LEVELS:
                if key in value:
                    yield from raw_spans(value[key], (*path, key))


def is_envelope(record: Any) -> bool:
    """Whether the record holds spans, or is an export batch that happens to have none."""
    if type(record) is list:
        return bool(record) and type(record[0]) is dict and _is_span(record[0]) and is_envelope(record[0])
    if type(record) is not dict:
        return False
    if type(record.get("resourceSpans")) is list:
        return True
    path, first = next(raw_spans(record), ((), None))
    return first is not None and (bool(path) or "attributes" in first or bool(trace_of(first)))


def trace_of(raw: dict[str, Any]) -> str:
    context = raw["context"] if type(raw.get("context")) is dict else raw
    return _id(first_of(raw, *_TRACE_KEYS) or first_of(context, *_TRACE_KEYS), 32) or ""


def to_span(raw: dict[str, Any], place: Location) -> Span:
    attributes = attributes_of(raw)
    context = raw["context"] if type(raw.get("context")) is dict else raw
    parent = first_of(raw, "parentSpanId", "parent_span_id", "parent_id", "parentId", "parent")
    if type(parent) is dict:
        parent = parent.get("span_id")
    if "operationName" in raw:
        parent = next((ref.get("spanID") for ref in raw.get("references") or ()), raw.get("parentSpanID"))
        start: int | None = int(raw["startTime"]) * 1000
        end: int | None = (int(raw["startTime"]) + int(raw.get("duration") or 0)) * 1000
    else:
        start = instant(first_of(raw, "startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime"))
        end = instant(first_of(raw, "endTimeUnixNano", "end_time_unix_nano", "end_time", "endTime"))
    events = [
        (str(event.get("name", event.get("event_name"))), attributes_of(event))
        for event in first_of(raw, "events", "span_events") or ()
    ]
    own_id = first_of(raw, "spanId", "span_id", "spanID", "context.span_id") or context.get("span_id")
    return Span(
        trace=trace_of(raw),
        id=_id(own_id, 16),
        parent=_id(parent, 16),
        name=str(first_of(raw, "name", "operationName") or ""),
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


def attributes_of(raw: dict[str, Any]) -> dict[str, Any]:
    given = first_of(raw, "attributes", "tags") or {}
    if type(given) is list:
        attributes = {entry["key"]: _value(entry.get("value")) for entry in given}
    else:
        attributes = _flattened(given)
    # MLflow writes every value as JSON, text too.
    if str(attributes.get("mlflow.spanType")).startswith('"'):
        return {key: parse_if_json(value) for key, value in attributes.items()}
    return attributes


def _flattened(given: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Attributes by their dotted names: Phoenix nests them."""
    flat = {}
    nested = bool(prefix) or type(given.get("openinference")) is dict or type(given.get("gen_ai")) is dict
    for key, value in given.items():
        flat[prefix + key] = value
        if nested and type(value) is dict:
            flat |= _flattened(value, f"{prefix}{key}.")
    return flat


def _value(value: Any) -> Any:
    if type(value) is not dict:
        return value
    for kind, inner in value.items():
        if kind in ("intValue", "int_value"):
            return int(inner)
        if kind in ("arrayValue", "array_value"):
            return [_value(entry) for entry in inner.get("values") or ()]
        if kind in ("kvlistValue", "kvlist_value"):
            return {entry["key"]: _value(entry.get("value")) for entry in inner.get("values") or ()}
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
    if type(value) is int:
        return f"{value:0{digits}x}" if value else None
    text = str(value or "").removeprefix("0x")
    if text.endswith("="):
        from binascii import a2b_base64

        text = a2b_base64(text).hex()
    return None if not text or text == "0" * digits else text
