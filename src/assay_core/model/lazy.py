"""A registry whose entries are imported only when they are used."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any


class LazyMapping(Mapping[str, Any]):
    """Names mapped to `"module:attribute"` texts, each imported on first use.

    Return one from a `assay_register_*` hook so that a run pays only for what it names.
    """

    def __init__(self, targets: Mapping[str, str]) -> None:
        self._targets = targets

    def __getitem__(self, name: str) -> Any:
        module, _, attribute = self._targets[name].partition(":")
        return getattr(import_module(module), attribute)

    def __contains__(self, name: object) -> bool:
        return name in self._targets

    def __iter__(self) -> Iterator[str]:
        return iter(self._targets)

    def __len__(self) -> int:
        return len(self._targets)
