"""CEL, through Google's `cel-expr-python`, which is imported only when an expression is compiled."""

import re
from collections.abc import Callable, Collection, Mapping
from contextvars import ContextVar
from functools import cached_property, lru_cache, partial
from math import isfinite
from typing import Any, Literal, NamedTuple

from assay_core.model.episode import TRUNCATED
from assay_core.model.errors import Invalid, Unmeasured
from assay_core.parsing.cel_text import Path, Words
from assay_core.parsing.errors import unknown
from assay_core.parsing.regex import require_no_control_character
from assay_core.parsing.spelling import nearest

Kind = Literal["text", "list", "map", "any"]
# Answers a call of one of the language's own functions, given its name and arguments.
type Answerer = Callable[..., Any]

TAKEN = (
    *("has", "size", "type", "dyn", "int", "uint", "double", "string", "bytes", "bool", "duration", "timestamp"),
    *("sum", "matches", "in", "true", "false", "null"),
)
_METHODS = (
    *("contains", "startsWith", "endsWith", "all", "exists", "exists_one", "map", "filter", "orValue", "hasValue"),
    *("trim", "lowerAscii", "upperAscii", "split", "join", "replace", "substring", "indexOf"),
    *("distinct", "flatten", "sort", "sortBy", "reverse", "slice"),
)
DOUBLES = "numbers from JSON are doubles, and arithmetic does not mix kinds: write `2.0`, or `double(size(x))`"
_EXACT_INTEGERS = 2**53
_FAULT = re.compile(r"ERROR: <input>:(-?\d+):(-?\d+): (.*)")
_MIXED_COMPARISON = re.compile(r"'(_[<>=!]=?_|@in)' applied to '\((double|int), (list\()?(double|int)\)")
_OTHER_LANGUAGES = {
    "and": "&&",
    "or": "||",
    "not": "!",
    "True": "true",
    "False": "false",
    "None": "null",
    "len": "size",
    "lower": "lowerAscii",
    "upper": "upperAscii",
    "strip": "trim",
    "any": "exists",
    "=": "==",
}

_answerer: ContextVar[Answerer] = ContextVar("answerer")


class Failure(NamedTuple):
    """An evaluation that gave no value, in the library's words."""

    message: str


def as_cel(value: Any, what: str) -> Any:
    """A JSON value as CEL maps it. Raises `Unmeasured` if it is cut, or holds a number that compares with nothing."""
    if isinstance(value, str):
        if TRUNCATED in value:
            raise Unmeasured(f"{what} was cut when it was recorded", fix="record it whole")
        # The library ends a text at its first NUL.
        return value.replace("\0", "␀")
    if isinstance(value, dict):
        return {str(key).replace("\0", "␀"): as_cel(item, what) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_cel(item, what) for item in value]
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return float(value) if abs(value) <= _EXACT_INTEGERS else str(value)
    if not isinstance(value, float):
        return str(value)
    if not isfinite(value):
        raise Unmeasured(f"{what} holds NaN or Infinity", fix="send finite numbers")
    return value


def as_json(value: Any) -> Any:
    """The way back: a whole number is shown without its `.0`."""
    if isinstance(value, dict):
        return {str(key): as_json(item) for key, item in sorted(value.items(), key=lambda pair: str(pair[0]))}
    if isinstance(value, list):
        return list(map(as_json, value))
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if isinstance(value, str | int | float | None) else str(value)


def _answer(name: str, *args: Any) -> Any:
    return _answerer.get()(name, *args)


def _sum(values: list[Any]) -> float:
    if any(isinstance(value, bool) or not isinstance(value, int | float) for value in values):
        raise TypeError("`sum` takes a list of numbers")
    from decimal import Decimal

    # As they were written, so that 0.1 and 0.7 make 0.8.
    return float(sum(Decimal(repr(value)) for value in values))


@lru_cache(maxsize=64)
def _environment(variables: tuple[tuple[str, Kind], ...], functions: tuple[tuple[str, bool], ...]) -> Any:
    try:
        from cel_expr_python import cel
        from cel_expr_python.ext import ext_bindings, ext_lists, ext_math, ext_optional, ext_strings
    except ImportError:
        fix = "in Assay's source folder, run `pip install '.[cel]'`; if pip finds no build of it, use Python 3.14"
        raise Invalid("conditions need `cel-expr-python`, which is not installed", fix=fix) from None
    types = cel.Type
    declared = [cel.FunctionDecl("sum", [cel.Overload("sum", types.DOUBLE, [types.LIST], impl=_sum)])]
    for name, takes_key in functions:
        # An overload whose parameter has any type would compile, and never match.
        keys = [[types.STRING], [types.DOUBLE], [types.INT], [types.BOOL]] if takes_key else []
        overloads = [
            cel.Overload(f"{name}/{n}", types.DYN, parameters, impl=partial(_answer, name))
            for n, parameters in enumerate([[], *keys])
        ]
        declared.append(cel.FunctionDecl(name, overloads))
    kinds = {"text": types.STRING, "list": types.LIST, "map": types.Map(types.STRING, types.DYN), "any": types.DYN}
    extensions = [
        cel.CelExtension("assay", declared),
        *(ext_bindings.ExtBindings(), ext_lists.ExtLists(), ext_math.ExtMath()),
        *(ext_optional.ExtOptional(), ext_strings.ExtStrings()),
    ]
    return cel.NewEnv(variables={name: kinds[kind] for name, kind in variables}, extensions=extensions)


def _not_compiled(report: str) -> Invalid:
    if clash := re.search(r"function '(\w+)' declared multiple times", report):
        return Invalid(f"CEL has a function `{clash[1]}` of its own", fix=f"give the fact `{clash[1]}` another name")
    return Invalid(f"the expression cannot be compiled: {report}")


class Language:
    """The names that expressions may use. `functions` says of each whether it may be given a key."""

    def __init__(self, variables: Mapping[str, Kind], functions: Mapping[str, bool] | None = None) -> None:
        self.variables = variables
        self.functions = functions or {}

    def compile(self, source: str) -> Expression:
        """Raises `Invalid`, with the `offset` of the fault."""
        environment = _environment(tuple(self.variables.items()), tuple(self.functions.items()))
        try:
            return Expression(source, environment.compile(source), self)
        except RuntimeError as error:
            faults = [fault for fault in _FAULT.finditer(str(error)) if not _MIXED_COMPARISON.search(fault[3])]
            if faults:
                raise self._invalid(source, faults[0]) from None
            if not _FAULT.search(str(error)):
                raise _not_compiled(str(error)) from None
        # Evaluation compares a double with an integer, which only the checker refuses.
        return Expression(source, environment.compile(source, disable_check=True), self)

    def _invalid(self, source: str, found: re.Match[str]) -> Invalid:
        why = found[3].removesuffix(" [INVALID_ARGUMENT]")
        lines_before = source.split("\n")[: max(int(found[1]) - 1, 0)]
        offset = sum(len(line) + 1 for line in lines_before) + max(int(found[2]) - 1, 0)
        if undeclared := re.match(r"undeclared reference to '([\w.]+)'", why):
            name = undeclared[1].partition(".")[0]
            error = self._unknown_name(name, is_call=source[offset : offset + 1] == "(")
            # The library points at a call's bracket, and at the last dot of a path.
            error.offset = max(source.rfind(name, 0, offset + len(name)), 0)
            return error
        word = re.match(r"\w+|=(?!=)|", source[offset:])
        fix = "write a CEL expression, such as `args.amount <= 500 && user.matches('(?i)yes')`"
        if word and word[0] in _OTHER_LANGUAGES:
            fix = f"write `{_OTHER_LANGUAGES[word[0]]}` for `{word[0]}`"
        elif "unterminated" in why:
            fix = (
                "close the quote; if ` #` is in the expression, put all of it in double quotes, or YAML takes a comment"
            )
        elif "overload" in why:
            fix = DOUBLES if "double" in why and "int" in why else "give it values of the types that it takes"
        return Invalid(f"the expression is not valid: {why}", fix=fix, offset=offset)

    def _unknown_name(self, name: str, *, is_call: bool) -> Invalid:
        if name in _OTHER_LANGUAGES:
            return Invalid(f"unknown name `{name}`", fix=f"write `{_OTHER_LANGUAGES[name]}` for `{name}`")
        if not is_call and name in self.functions:
            return Invalid(f"`{name}` is a fact, and is not called", fix=f"write `{name}()`, or `{name}(KEY)`")
        if is_call and name in self.functions:
            fix = (
                f"write `{name}()`, or give the fact a `key`"
                if not self.functions[name]
                else "give it one text or number"
            )
            return Invalid(f"`{name}` takes no such key", fix=fix)
        if not is_call:
            return unknown("name", name, self.variables)
        known = [*self.functions, *TAKEN, *_METHODS]
        if nearest(name, known, 0.7) is None:
            return Invalid(f"unknown function `{name}`", fix=f"if it is a fact, add `{name}` under `facts`")
        return unknown("function", name, known)


class Expression:
    """A compiled expression. It does not pickle."""

    def __init__(self, source: str, program: Any, language: Language) -> None:
        self.source = source
        self.language = language
        self.type_name: str = program.return_type().name()
        self._program = program

    @cached_property
    def words(self) -> Words:
        return Words(self.source)

    @cached_property
    def paths(self) -> list[Path]:
        return list(self.words.paths(self.language.variables, self.language.functions))

    @cached_property
    def variables(self) -> Collection[str]:
        """Those that it names. Each is converted whole at every evaluation, so no other should be given."""
        return tuple({path.root: None for path in self.paths if not path.is_call})

    @cached_property
    def texts(self) -> list[str]:
        """The plain texts that it spells out."""
        return re.findall(r"""['"]([^'"\\]+)['"]""", " ".join(self.words.literals()))

    def value(self, data: Mapping[str, Any], answerer: Answerer | None = None) -> Any:
        """What it comes to, or a `Failure`. A variable that is left out fails it only if the value depends on that."""
        token = answerer and _answerer.set(answerer)
        try:
            result = self._program.eval(data=data)
            value = result.value()
            if value is True or value is False:
                return value
            return Failure(value) if result.type().name() == "ERROR" else result.plain_value()
        except RuntimeError as error:
            return Failure(str(error))
        finally:
            if token:
                _answerer.reset(token)

    def require_valid_literals(self) -> None:
        for number in self.words.integers():
            if int(number.text) > _EXACT_INTEGERS:
                message = "an integer this large is text in a trace's JSON"
                raise Invalid(message, fix="put it in quotes", offset=number.start)
        for literal in self.words.patterns():
            try:
                require_no_control_character(self.language.compile(literal.text).value({}))
            except Invalid as error:
                fix = "write it as a raw text, `r'\\byes\\b'`; inside YAML's double quotes, double each backslash too"
                raise Invalid(str(error), fix=fix, offset=literal.start) from None
            failure = self.language.compile(f"''.matches({literal.text})").value({})
            if isinstance(failure, Failure):
                fix = "correct the pattern; `matches` takes RE2's syntax, which has no lookaround"
                raise Invalid(failure.message.partition(": ")[2], fix=fix, offset=literal.start)
