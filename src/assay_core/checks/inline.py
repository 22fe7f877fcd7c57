"""Upstream's assertions on data that is written in the suite. They test a policy and need no episode."""

from collections.abc import Iterator
from typing import Any, ClassVar, Literal

from attrs import field

from assay_core.checks.protocol import check_class
from assay_core.model.errors import Ineffective, Invalid
from assay_core.model.finding import Problem
from assay_core.parsing.regex import Pattern
from assay_core.parsing.schema import Schema, list_errors
from assay_core.policy.names import Names, ToolNames


@check_class
class _Inline:
    misplaced_keys: ClassVar[dict[str, str]] = {
        "test_trace": "write the calls under `test_trace_raw`",
        **dict.fromkeys(
            ("blocked", "rules", "sequence", "schema"), "to check the trace, move this check under `expected`"
        ),
    }
    expect: Literal["pass", "fail"] = field(default="pass", kw_only=True)

    def objection(self) -> str | None:
        """Why the policy refuses the data, if it does."""
        raise NotImplementedError

    def check(self, _: object) -> Iterator[Problem]:
        objection = self.objection()
        actual = "pass" if objection is None else "fail"
        if actual != self.expect:
            message = objection or "the policy accepts data that it was expected to refuse"
            yield Problem(message, code="E_POLICY_ASSERT_FAIL", expected=self.expect, actual=actual)


@check_class
class InlineArgs(_Inline):
    """`test_args` satisfies the schema under `policy`."""

    tool: str
    test_args: Any
    policy: dict[str, Any]
    schema: Schema = field(init=False)

    def __attrs_post_init__(self) -> None:
        object.__setattr__(self, "schema", Schema(self.policy.get("schema", self.policy)))
        if not self.tool or self.test_args is None or not self.schema.constrains:
            raise Ineffective("`tool`, `test_args` or the schema is empty")

    def objection(self) -> str | None:
        errors = self.schema.errors(self.test_args)
        return f"the arguments of `{self.tool}` break the schema: {list_errors(errors)}" if errors else None


@check_class
class _RegexPolicy:
    regex: Pattern


@check_class
class InlineSequence(_Inline):
    """The regex is found in the names of `test_trace_raw`, joined by one space."""

    test_trace_raw: tuple[dict[str, Any], ...]
    policy: _RegexPolicy

    def __attrs_post_init__(self) -> None:
        if not self.test_trace_raw:
            raise Ineffective("`test_trace_raw` is empty", key="test_trace_raw")
        if not all(isinstance(name, str) for name in self._names()):
            raise Invalid("a call has no name", key="test_trace_raw", fix="give each call `tool: NAME`")

    def _names(self) -> list[Any]:
        return [call.get("tool", call.get("tool_name")) for call in self.test_trace_raw]

    def objection(self) -> str | None:
        names, regex = " ".join(self._names()), self.policy.regex
        return f"`{names}` does not match `{regex.source}`" if regex.search(names) is None else None


@check_class
class _BlockedPolicy:
    blocked: ToolNames


@check_class
class InlineBlocklist(_Inline):
    """None of `test_tool_calls` is blocked."""

    test_tool_calls: tuple[str, ...]
    policy: _BlockedPolicy

    def __attrs_post_init__(self) -> None:
        if not self.test_tool_calls or not self.policy.blocked:
            raise Ineffective("`test_tool_calls` or `blocked` is empty")

    def objection(self) -> str | None:
        names = Names(self.policy.blocked)
        blocked = [tool for tool in self.test_tool_calls if tool in names]
        return f"`{blocked[0]}` is blocked" if blocked else None
