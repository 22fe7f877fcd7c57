"""The keys of a policy file: the union of upstream's dialects."""

from typing import Any, Literal

from assay_core.parsing.scalars import Count, Text
from assay_core.parsing.structure import Raw, config_class

# Only upstream's live proxy reads these.
UNENFORCED = ("tool_pins", "signatures", "discovery", "runtime_monitor", "kill_switch")
UNENFORCED_UNDER_TOOLS = (
    *("approval_required", "approval_required_classes"),
    *("restrict_scope", "restrict_scope_classes", "restrict_scope_contract"),
    *("redact_args", "redact_args_classes", "redact_args_contract"),
)


@config_class
class ToolsSection:
    allow: tuple[Text, ...] | None = None
    deny: tuple[Text, ...] = ()
    allow_classes: tuple[Text, ...] | None = None
    deny_classes: tuple[Text, ...] = ()
    require_args: dict[str, tuple[Text, ...]] | None = None
    arg_constraints: dict[str, Raw] | None = None


@config_class
class Enforcement:
    unconstrained_tools: Literal["warn", "deny", "allow"] = "allow"


@config_class
class Limits:
    max_requests_total: Count | None = None
    max_tool_calls_total: Count | None = None


@config_class
class PolicyFile:
    version: Text | None = None
    name: Text | None = None
    description: Any = None
    metadata: Any = None
    tools: Raw | None = None
    allow: tuple[Text, ...] | None = None
    deny: tuple[Text, ...] = ()
    aliases: dict[str, tuple[Text, ...]] | None = None
    tool_classes: dict[str, tuple[Text, ...]] | None = None
    schemas: dict[str, Raw] | None = None
    constraints: Raw | None = None
    enforcement: Enforcement | None = None
    limits: Limits | None = None
    facts: dict[str, Raw] | None = None
    sequences: tuple[Raw, ...] = ()
    on_error: Literal["block", "allow"] | None = None
