"""The lint rules for the events of a bundle."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from assay_core.model.finding import Severity, content_key
from assay_core.safety.credentials.in_data import credentials_in
from assay_core.safety.credentials.values import Certainty

_DECISION = "assay.enforcement_decision.v0"


class LintRule(NamedTuple):
    severity: Severity
    tags: tuple[str, ...]
    fix: str
    security_severity: str | None = None


RULES = {
    "ASSAY-W001": LintRule(
        "warning", ("security", "secrets"), "revoke the credential, and mask it in the producer", "7.0"
    ),
    "ASSAY-W002": LintRule(
        "warning", ("privacy", "pii"), "leave the subject out of events that hold personal data", "4.0"
    ),
    # Upstream only warns, so that with its default threshold a leaked credential passes.
    "ASSAY-W003": LintRule(
        "error", ("security", "secrets"), "mask the credential in the producer, or set `assaysecrets`", "6.5"
    ),
    "ASSAY-W004": LintRule(
        "warning",
        ("security", "enforcement", "attribution"),
        "have the proxy record its decision under the same tool and target digest",
        "4.0",
    ),
    "ASSAY-W005": LintRule(
        "warning", ("retention", "review", "sufficiency"), "keep the approval as `structured_meta_jcs`"
    ),
    "ASSAY-I001": LintRule("note", ("convention", "format"), "name the producer with a URN or an https URL"),
}


def broken_rules(event: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """The id and message of each rule that the event breaks by itself."""
    if secrets := _secrets(event):
        yield "ASSAY-W001", f"the event may hold a credential: {secrets}"
        if not event["assaysecrets"]:
            yield "ASSAY-W003", f"`assaysecrets` is false, but the event may hold a credential: {secrets}"
    if event["assaypii"] and event.get("subject"):
        yield "ASSAY-W002", "the event is marked as personal data and has a subject"
    if not event["source"].startswith(("urn:", "https://")):
        yield "ASSAY-I001", "`source` starts with neither `urn:` nor `https://`"
    match event["data"]:
        case {"schema": schema, "approval_retained_view": view} if schema == _DECISION:
            if view != "structured_meta_jcs":
                yield "ASSAY-W005", "the decision keeps its approval in a form that a reviewer cannot read"


def _secrets(event: dict[str, Any]) -> str:
    # The flag's own name would have every event searched in full.
    fields = {name: value for name, value in event.items() if name != "assaysecrets"}
    if not any(credentials_in(fields, Certainty.CERTAIN)):
        return ""
    found = (
        f"{each.kind} in `{name}`"
        for name in fields
        for each in credentials_in({name: fields[name]}, Certainty.CERTAIN)
    )
    return ", ".join(dict.fromkeys(found))


def observed_denial(event: dict[str, Any]) -> str | None:
    """A key for the call that this event saw denied. A call without a target digest cannot be matched."""
    match event["data"]:
        case {
            "schema": "assay.denied_call_observation.v0",
            "call": {"tool_name": str(tool), "target_digest": str(target)},
        } if tool and target:
            return content_key(tool, target)
    return None


def decided_denial(event: dict[str, Any]) -> str | None:
    """The same key for the call that this event decided to deny."""
    match event["data"]:
        case {
            "schema": schema,
            "decision": "deny",
            "tool": {"name": str(tool)},
            "action": {"target_digest": str(target)},
        } if schema == _DECISION:
            return content_key(tool, target)
    return None
