"""What all rules share."""

from typing import Any, ClassVar, Literal, Self, cast

import attrs
from attrs import field

from assay_core.model.episode import ToolCall
from assay_core.model.errors import Unmeasured
from assay_core.model.location import Location
from assay_core.parsing.json import dumps
from assay_core.parsing.structure import Text, config_class
from assay_core.policy.monitor import Wiring
from assay_core.policy.operand import Aliases, Operand, argument

# Stands for the value of a call whose `same` argument is unknown.
UNKNOWN = object()


@config_class
class Rule:
    """A rule under `sequences`. Its fields are its YAML keys."""

    type: ClassVar[str]
    id: Text | None = None
    message: str | None = None
    severity: Literal["error", "warning"] = "error"
    location: Location | None = field(default=None, metadata={"place": True})

    def default_id(self) -> str:
        raise NotImplementedError

    def wire(self, on: Wiring) -> None:
        """Give the rule's checks, updates and memory to the program. Raise `Invalid` if it cannot fire."""
        raise NotImplementedError

    def operands(self) -> list[Operand]:
        values = [getattr(self, f.name) for f in attrs.fields(cast(Any, type(self)))]
        return [
            v for value in values for v in (value if isinstance(value, tuple) else (value,)) if isinstance(v, Operand)
        ]

    def forbids(self) -> Operand | None:
        """The calls that the rule exists to stop."""
        return None

    def with_aliases(self, aliases: Aliases) -> Self:
        if not aliases:
            return self

        def expand(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(map(expand, value))
            return value.expand(aliases) if isinstance(value, Operand) else value

        expanded: Self = attrs.evolve(
            cast(Any, self), **{f.alias: expand(getattr(self, f.name)) for f in attrs.fields(cast(Any, type(self)))}
        )
        return expanded


def same_value(call: ToolCall, name: str | None) -> Any:
    """What a rule with `same` files this call under. Raises `Unmeasured` if the call lacks the argument."""
    if name is None:
        return None
    value = argument(call, name)
    if value is None:
        raise Unmeasured(
            f"`{call.tool}` has no argument `{name}`, by which the rule tells calls apart",
            fix=f"make the agent send `{name}`, or correct `same` in the rule",
        )
    return comparable(value)


def value_or_unknown(call: ToolCall, name: str | None) -> Any:
    try:
        return same_value(call, name)
    except Unmeasured:
        return UNKNOWN


def comparable(value: Any) -> str:
    """A value as text, so that the id 7 is the same as "7" and 7.0."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else dumps(value, sort_keys=True)


def for_value(name: str | None, value: Any) -> str:
    return "" if name is None else f" for {name}={value}"
