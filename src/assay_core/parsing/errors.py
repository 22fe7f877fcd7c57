"""The errors of a suite or a policy: how each is worded, and how all those of a file are collected."""

import re
from collections.abc import Callable, Collection
from typing import Any

from assay_core.model.errors import Invalid
from assay_core.model.finding import Finding
from assay_core.parsing.nodes import Map, Seq
from assay_core.parsing.spelling import nearest
from assay_core.safety.diagnostics import AssayError
from assay_core.safety.limits import CONFIG_ERRORS

_NEGATION = r"(?:^|_)(?:not?_|dis|mis|never)"


def describe(value: Any) -> str:
    """The kind of a value, for a message. The value itself may be a secret."""
    kinds = ((bool, "true or false"), (str, "text"), (int | float, "a number"), (dict, "a mapping"), (list, "a list"))
    return next((name for kind, name in kinds if isinstance(value, kind)), "nothing" if value is None else "an object")


def wrong_type(wanted: str, value: Any, fix: str | None = None) -> Invalid:
    return Invalid(f"expected {wanted}, found {describe(value)}", fix=fix or f"write {wanted} here")


def unknown(what: str, word: str, choices: Collection[str], where: str = "", taken: Collection[str] = ()) -> Invalid:
    """The error for a word that is not one of the choices, with the repair if a choice is close to it."""
    message, free = f"unknown {what} `{word}`{where}", [choice for choice in choices if choice not in taken]
    folded = {choice.lower().replace("_", ""): choice for choice in free}
    near = folded.get(word.lower().replace("_", "").replace("-", ""))
    # One slip in a short word, or a fifth of a long one. A repair never ends in a value that lets more pass.
    sure = near or nearest(word, free, 0.75 if len(word) <= 4 else 0.8)
    if sure is not None and not (what == "value" and sure in ("allow", "warn", "warning", "ignore")):
        return Invalid(message, fix=f"did you mean `{sure}`? Replace `{word}` with `{sure}`", suggestion=(word, sure))
    # `disallow` is close to `allow` in spelling only.
    alike = [choice for choice in choices if bool(re.search(_NEGATION, choice)) == bool(re.search(_NEGATION, word))]
    if (near := nearest(word, alike)) is not None:
        return Invalid(message, fix=f"did you mean `{near}`?")
    return Invalid(message, fix="use one of: " + ", ".join(sorted(choices)) if choices else "remove it")


class Errors:
    """Collects the errors of one file, so that all of them are reported together."""

    def __init__(self) -> None:
        self.findings: list[Finding] = []

    def attempt[T](self, node: Map | Seq, key: str | int | None, make: Callable[..., T], *args: Any) -> T | None:
        """What `make` returns, or None after noting its error at this key."""
        if len(self.findings) >= CONFIG_ERRORS:
            self.raise_any()
        try:
            return make(*args)
        except Invalid as error:
            self.findings.append(node.finding(error, key))
        except AssayError as error:
            self.findings += error.findings
        return None

    def add(self, node: Map | Seq, key: str | int | None, error: Invalid) -> None:
        self.findings.append(node.finding(error, key))

    def raise_any(self) -> None:
        if self.findings:
            distinct = {(f.location, f.message): f for f in self.findings}.values()
            raise AssayError(
                sorted(distinct, key=lambda f: (f.location.file, f.location.line or 0) if f.location else ("", 0))
            )
