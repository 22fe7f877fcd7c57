"""From paths, mappings and loaded policies to one `Policy`."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from assay_core.model.finding import Finding
from assay_core.model.location import Location
from assay_core.parsing.documents import load_document
from assay_core.parsing.errors import Errors
from assay_core.parsing.nodes import Document, Map, Seq, from_memory
from assay_core.parsing.scalars import Text
from assay_core.policy.dialects import PolicyPart, RuleTypes, unique
from assay_core.policy.operand import Aliases
from assay_core.policy.policy import Policy
from assay_core.policy.rules.base import Rule
from assay_core.safety.diagnostics import AssayError
from assay_core.safety.files import StrPath, display_path

PolicyLike = StrPath | Mapping[str, Any] | Sequence[Any] | Policy


def read_policy(policy: PolicyLike, rule_types: RuleTypes) -> Policy:
    """One policy with the rules of all that is given. Raises `AssayError` with every error."""
    if isinstance(policy, Policy):
        return policy
    sources: list[Map | Seq] = []
    faults: list[Finding] = []
    loaded_types: dict[str, type[Rule]] = {}
    for part in policies_in(policy):
        if isinstance(part, Policy):
            sources += part.sources
            loaded_types.update(part.rule_types)
            continue
        try:
            sources.append(_read(part))
        except AssayError as error:
            faults += error.findings
    if faults:
        raise AssayError(faults)
    return compile_policy(sources, {**rule_types, **loaded_types} if loaded_types else rule_types)


def policies_in(given: PolicyLike) -> list[PolicyLike]:
    """The policies of a list of them, each file once. A list of rules or of tools' names is one policy."""
    if not isinstance(given, list | tuple) or isinstance(given, Seq) or not _lists_policies(given):
        return [given]
    distinct: dict[object, PolicyLike] = {}
    for part in given:
        distinct.setdefault(os.path.realpath(part) if isinstance(part, str | os.PathLike) else id(part), part)
    return list(distinct.values())


def _lists_policies(items: Sequence[Any]) -> bool:
    if any(isinstance(item, Mapping) and isinstance(item.get("type"), str) for item in items):
        return False
    has_file_name = any(str(item).lower().endswith((".yaml", ".yml", ".json")) for item in items)
    return has_file_name or any(isinstance(item, os.PathLike | Mapping | list | Policy) for item in items)


def _read(policy: Any) -> Map | Seq:
    if isinstance(policy, Map | Seq):
        return policy
    if isinstance(policy, str | os.PathLike):
        file = display_path(policy)
        node = load_document(policy, "E_POLICY_PARSE")
    else:
        file = "<policy>"
        node = from_memory(policy, Document(file, "E_POLICY_PARSE"))
    if not isinstance(node, Map | Seq):
        fix = "write a mapping with `tools`, `schemas` or `sequences`"
        raise AssayError.of("E_POLICY_PARSE", f"{file} holds no policy", Location(file, 1), fix=fix)
    return node


def compile_policy(sources: Sequence[Map | Seq], rule_types: RuleTypes, aliases: Aliases | None = None) -> Policy:
    """One policy with the rules of every source. Aliases, lists and `on_error` hold only in their own.

    `aliases` are for a source that is a bare list of rules.
    """
    errors = Errors()
    parts = [PolicyPart(node, rule_types, errors, aliases) for node in sources]
    errors.raise_any()
    rules: dict[str, Rule] = {}
    used_types: dict[str, type[Rule]] = {}
    for part in parts:
        used_types.update(part.used_types)
        for rule in part.rules:
            rule_id = unique(rule.id, rules)
            rules[rule_id] = rule if rule_id == rule.id else rule.but(id=Text(rule_id))
    return Policy(
        rules.values(),
        sources[0].at(),
        name=" + ".join(part.name for part in parts if part.name),
        version=next((part.version for part in parts if part.version), ""),
        aliases=[part.aliases for part in parts],
        sources=sources,
        toothless=[node for node, part in zip(sources, parts, strict=True) if not part.rules],
        notices=[notice for part in parts for notice in part.notices],
        rule_types=used_types,
        recipe=(compile_policy, (sources, used_types, aliases)),
    )
