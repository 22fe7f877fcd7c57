"""What a rule is: a frozen class whose fields are its YAML keys, and a state for each episode."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self, cast, dataclass_transform

import attrs
from attrs import define, field

from assay_core.model.episode import ToolCall
from assay_core.model.errors import Unmeasured
from assay_core.model.finding import Problem
from assay_core.model.location import Location
from assay_core.parsing.regex import Pattern
from assay_core.parsing.scalars import Share, Text
from assay_core.parsing.structure import config_class
from assay_core.policy.history import History
from assay_core.policy.operand import EVERY_TOOL, Aliases, Calls, Operand, argument, comparable

if TYPE_CHECKING:
    from assay_core.policy.facts import Facts

# A rule at one step: in words, and as the `context` of `explain`'s JSON.
Wording = tuple[str, dict[str, Any] | None]

SEQUENCE_VIOLATION = "E_SEQUENCE_VIOLATION"


class Origin(NamedTuple):
    """Where a rule came from. The loader fills it in.

    `own_id` is its id in its file alone: keys are made of it, so that another policy does not move them.
    `listed` marks the rules under `sequences`. `rests_on` is empty unless the rule was read from a file.
    """

    type: str = ""
    own_id: str = ""
    listed: bool = False
    rests_on: tuple[Location, ...] = ()
    allows_errors: bool = False


class RuleState:
    """What one rule remembers of one episode. A rule that remembers nothing is its own state.

    Whatever cannot be told from the trace is said in one way: by raising `Unmeasured`. `check` reads all that
    `count` will need, since a `Guard` can refuse a call only before it is counted.
    """

    __slots__ = ()

    def check(self, history: History, step: int, call: ToolCall) -> Iterable[Problem] | None:
        """What is wrong with making this call. It changes nothing, so a refused call leaves no trace."""
        return None

    def count(self, history: History, step: int, call: ToolCall) -> None:
        """Remember that the call was made."""

    def check_deadline(self, history: History, step: int, call: ToolCall) -> Iterable[Problem] | None:
        """As `check`, for any call from the step given to `history.set_deadline` on."""
        return None

    def pass_deadline(self, history: History, step: int) -> None:
        """As `count`, after `check_deadline`."""

    def finish(self, history: History) -> Iterable[Problem] | None:
        """What is wrong now that the episode has ended. It is not asked of one that was cut short."""
        return None

    def describe(self, history: History, step: int, call: ToolCall) -> Hashable:
        """For `explain`: how the rule stands after this call. Either text, or a value for `Rule.put_in_words`."""
        return "holds"


@dataclass_transform()
def state_class[T](cls: type[T]) -> type[T]:
    """A state is made for each rule of each episode, and is never compared or printed."""
    return define(cls, eq=False, repr=False, weakref_slot=False, match_args=False)


@config_class
class Rule(RuleState):
    """The base of every rule. A subclass adds its YAML keys as fields, and overrides what it needs."""

    # What `describe` depends on. `explain` asks again only when that may have changed.
    described_by: ClassVar[Literal["memory", "call", "step"]] = "step"

    id: Text = Text("")
    message: str | None = None
    severity: Literal["error", "warning"] = "error"
    max_rate: Share | None = None
    location: Location | None = field(default=None, metadata={"place": True})
    origin: Origin = field(default=Origin(), metadata={"internal": True})

    def start(self) -> RuleState:
        """A new state, for one episode."""
        return self

    def validate(self) -> None:
        """Raise `Invalid`, or `Ineffective` if the rule could never fire. By now its aliases are expanded."""

    def default_id(self) -> str:
        return "_".join([self.origin.type, *(operand.label for operand in self.operands())])

    def judged_calls(self) -> Sequence[Calls]:
        """The calls that `check` is shown."""
        return (EVERY_TOOL,)

    def counted_calls(self) -> Sequence[Calls]:
        """The calls that `count` is shown."""
        return (EVERY_TOOL,)

    def subject(self) -> Calls | None:
        """The calls without which the rule has nothing to judge; None if every episode exercises it."""
        return None

    def awaited_calls(self) -> Calls | None:
        """The calls whose absence breaks the rule. While one may have gone unseen, a breach is not certain."""
        return None

    def first_deadline(self) -> int | None:
        return None

    def named_tools(self) -> Sequence[str]:
        """The names and patterns that the rule mentions, for `coverage`."""
        return [name for operand in self.operands() for name in operand.tools if name != "*"]

    def spelt_tools(self) -> Sequence[str]:
        """Those that are held against the calls' names, to find slips."""
        return self.named_tools()

    def named_arguments(self) -> Sequence[tuple[Calls, Collection[str]]]:
        """The arguments whose absence the rule would not report, with the calls that should have them."""
        return [(operand, operand.arguments) for operand in self.operands() if operand.arguments]

    def heeds_outcomes(self) -> bool:
        """Whether it matters to `count` that a call failed. A `Guard` learns that late, and then counts again."""
        return any(operand.reads_outcome for operand in self.operands())

    def forbidden_tools(self) -> Sequence[str]:
        """Those of them that the rule exists to stop."""
        return ()

    def guarded_pattern(self) -> Pattern | None:
        """What matches this is a secret, and no report may show it."""
        return None

    def put_in_words(self, description: Any) -> Wording:
        return str(description), None

    def context_at_end(self, cause: int | None, steps: int) -> dict[str, Any] | None:
        """The `context` of a failure that `finish` reported, if it is not that of the last step."""
        return None

    def operands(self) -> list[Operand]:
        values = self._values().values()
        members = [member for value in values for member in (value if isinstance(value, tuple) else (value,))]
        return [member for member in members if isinstance(member, Operand)]

    def with_aliases(self, aliases: Aliases) -> Self:
        def expand(value: Any) -> Any:
            if type(value) is tuple:
                return tuple(map(expand, value))
            return value.expand(aliases) if isinstance(value, Operand) else value

        if not aliases:
            return self
        return self.but(**{name: expand(value) for name, value in self._values().items()})

    def with_facts(self, facts: Facts) -> Self:
        """The rule, given the `facts` of its file."""
        return self

    def but(self, **changes: Any) -> Self:
        """A copy with these fields changed."""
        return type(self)(**self._values() | changes)

    def _values(self) -> dict[str, Any]:
        declared = attrs.fields(cast(Any, type(self)))
        return {each.alias: getattr(self, each.name) for each in declared if each.init}


@config_class
class CallRule(Rule):
    """A rule that judges each call by itself."""

    described_by = "memory"

    def counted_calls(self) -> Sequence[Calls]:
        return ()


def same_value(call: ToolCall, name: str | None) -> str | None:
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


def for_value(name: str | None, value: str | None) -> str:
    return "" if name is None else f" for {name}={value}"
