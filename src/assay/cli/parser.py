"""The argument parser of every command."""

from argparse import Action, ArgumentError, ArgumentParser, Namespace
from typing import Any


class _Once(Action):
    """Stores an option's one value. argparse itself would keep the last and drop the others in silence."""

    _given = False

    def __call__(self, parser: ArgumentParser, namespace: Namespace, value: Any, flag: str | None = None) -> None:
        if self._given:
            raise ArgumentError(self, "it takes one value, and is given twice; keep the one that you mean")
        self._given = True
        setattr(namespace, self.dest, value)


class Parser(ArgumentParser):
    """Parses one command line. Its sub-commands' parsers are of this class too."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.register("action", None, _Once)
