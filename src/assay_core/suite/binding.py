"""From an entry under `expected` or `assertions` to a check that is ready to run."""

from typing import Any

import attrs

from assay_core.checks.context import CheckContext, SuiteResources
from assay_core.model.errors import Ineffective, Invalid
from assay_core.model.extensions import Extensions
from assay_core.model.lazy import LazyMapping
from assay_core.parsing.errors import Errors, unknown, wrong_type
from assay_core.parsing.nodes import Document, Map, Seq
from assay_core.parsing.structure import class_reader, missing_keys, registered_class
from assay_core.safety.diagnostics import AssayError
from assay_core.safety.limits import REF_DEPTH
from assay_core.suite.model import BoundCheck

# Under `assertions`, these three types mean a test of data that is written in the suite.
INLINE_CHECKS = LazyMapping(
    {
        "args_valid": "assay_core.checks.inline:InlineArgs",
        "sequence_valid": "assay_core.checks.inline:InlineSequence",
        "tool_blocklist": "assay_core.checks.inline:InlineBlocklist",
    }
)
LEGACY_KEYS = {"must_contain": "must_contain", "sequence": "sequence_valid", "schema": "args_valid", "$ref": "$ref"}
_SHARED_KEYS = ("type", "not")


def _identity(node: Any) -> Any:
    return node


class Binder:
    """Builds the checks of one suite. `used` collects their classes."""

    def __init__(self, extensions: Extensions, suite: Document, allow_ineffective: bool = False) -> None:
        self._types = extensions.checks
        self._lenient = allow_ineffective
        self.resources = SuiteResources(suite, extensions.rules)
        # Through `defaults`, an alias or a `$ref`, one mapping is the check of many tests.
        self._bound: dict[tuple[int, str | None, tuple[str, ...]], BoundCheck] = {}
        self.used: dict[str, Any] = {}

    def expected(self, given: Any, context: tuple[str, ...], depth: int = 0) -> list[BoundCheck]:
        if isinstance(given, Seq):
            if not given:
                raise Ineffective("the list of checks is empty", fix="add a check")
            errors = Errors()
            lists = [errors.attempt(given, n, self.expected, entry, context, depth) for n, entry in enumerate(given)]
            errors.raise_any()
            return [check for checks in lists for check in checks or ()]
        kind = self._type_of(given)
        if kind == "$ref":
            return self._included(given, context, depth)
        metric = "regex_match" if kind == "regex_not_match" else kind
        return [self._bind(given, kind, self._class(given, kind), context, metric)]

    def assertions(self, given: Seq, context: tuple[str, ...]) -> tuple[list[BoundCheck], list[BoundCheck]]:
        """The assertions on the episode, and those on inline data."""
        errors = Errors()
        bound = [errors.attempt(given, n, self._assertion, entry, context) for n, entry in enumerate(given)]
        errors.raise_any()
        checks = [check for check in bound if check is not None]
        return [c for c in checks if c.type not in INLINE_CHECKS], [c for c in checks if c.type in INLINE_CHECKS]

    def _assertion(self, node: Any, context: tuple[str, ...]) -> BoundCheck | None:
        kind = self._type_of(node)
        try:
            return self._bind(node, kind, INLINE_CHECKS.get(kind) or self._class(node, kind), context, None)
        except AssayError as error:
            lacks_data = kind in INLINE_CHECKS and len(missing_keys(INLINE_CHECKS[kind], node)) == len(error.findings)
            if not self._lenient or not (lacks_data or all(f.code == "E_CANNOT_FAIL" for f in error.findings)):
                raise
            self.resources.notices += [attrs.evolve(f, kind="notice", severity="warning") for f in error.findings]
            return None

    def _type_of(self, node: Any) -> str:
        if not isinstance(node, Map):
            raise wrong_type("a check such as `{type: must_contain, must_contain: [hello]}`", node)
        if "type" in node:
            if not isinstance(node["type"], str):
                raise node.error(wrong_type("the name of a check", node["type"]), "type")
            return "sequence_valid" if node["type"] == "sequence" else node["type"]
        keys = [key for key in node if key != "not"]
        if len(keys) == 1 and keys[0] in LEGACY_KEYS:
            return LEGACY_KEYS[keys[0]]
        named = next((key for key in keys if key in self._types), None)
        if named is None and len(keys) == 1:
            raise node.error(unknown("key", keys[0], ["type", *LEGACY_KEYS], " in a check"), keys[0])
        fix = f"add `type: {named}`" if named else "add `type:` with one of: " + ", ".join(self._types)
        raise node.error(Invalid("the check has no `type`", fix=fix))

    def _class(self, node: Map, kind: str) -> Any:
        if kind not in self.used:
            if kind == "judge_criteria":
                raise node.error(
                    Invalid("`judge_criteria` has no evaluator", fix="use `type: rubric` with `rubric: TEXT`"), "type"
                )
            if kind not in self._types:
                raise node.error(unknown("check type", kind, self._types), "type")
            self.used[kind] = registered_class(node, "check", self._types, kind)
        return self.used[kind]

    def _bind(self, node: Map, kind: str, cls: Any, context: tuple[str, ...], metric: str | None) -> BoundCheck:
        if (key := (id(node), metric, context)) in self._bound:
            return self._bound[key]
        check = class_reader(cls)(node, f" in a `{kind}` check", _SHARED_KEYS)
        files: tuple[str, ...] = ()
        if type(negated := node.get("not", False)) is not bool:
            raise node.error(wrong_type("true or false", negated), "not")
        if hasattr(check, "prepare"):
            place = CheckContext(node, context, self.resources)
            try:
                check = check.prepare(place)
                files = tuple(place.files)
            except (ValueError, OSError) as error:
                raise node.error(error if isinstance(error, Invalid) else Invalid(str(error))) from error
            except AssayError as error:
                unread = [f for f in error.findings if f.code == "E_PATH_NOT_FOUND"]
                raise (node.error(Invalid(unread[0].message, code="E_PATH_NOT_FOUND")) if unread else error) from None
        return self._bound.setdefault(key, BoundCheck(kind, check, node, metric, negated, files))

    def _included(self, node: Map, context: tuple[str, ...], depth: int) -> list[BoundCheck]:
        name = node.get("path", node.get("$ref"))
        if not isinstance(name, str) or not node.keys() <= {"type", "path", "$ref"}:
            raise node.error(Invalid("a `$ref` takes one path and nothing else", fix="write `$ref: checks/name.yaml`"))
        place = CheckContext(node, context, self.resources)
        if depth >= REF_DEPTH:
            raise node.error(Invalid(f"`$ref` files include each other, or nest over {REF_DEPTH} deep", code="E_LIMIT"))
        block = place.load(name, _identity)
        if isinstance(block, Seq) and any(isinstance(entry, Map) and self._type_of(entry) == "$ref" for entry in block):
            raise node.error(
                Invalid("a list of checks in an included file cannot hold a `$ref`", fix="list both files in the test")
            )
        checks = self.expected(block, context, depth + 1)
        return [attrs.evolve(check, files=(*check.files, *place.files)) for check in checks]
