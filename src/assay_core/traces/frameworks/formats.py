"""The two formats that serve every framework, so that a record of any other kind costs two quick tests."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.traces.fields import lines_between
from assay_core.traces.frameworks.shapes import Entries, Framework, Record, framework_of, framework_of_entry, placed


class RunFormat:
    """A result or a history in one record."""

    companions = ("framework-lines",)

    def recognises(self, record: Any) -> bool:
        return framework_of(record) is not None

    def read(self, record: Any, location: Location) -> Iterator[Episode]:
        framework = framework_of(record)
        if framework is None:
            raise ValueError("it is the run of no known framework")
        if type(record) is list:
            yield _episode(framework, {}, placed(record, location), location)
            return
        fields = dict(record)
        entries: Entries = []
        if (key := framework.list_in(record)) is not None:
            entries = placed(fields.pop(key), location.child(key))
        yield _episode(framework, fields, entries, location)


class LinesFormat:
    """A framework's entries one to a line, or as an iterator yields them."""

    def __init__(self) -> None:
        self._open: dict[tuple[Framework, str], Entries] = {}
        self._owner = ""
        self._framework = Framework()

    def recognises(self, record: Any) -> bool:
        return framework_of_entry(record) is not None

    def continues(self, record: Any) -> bool:
        if type(record) is not dict:
            return False
        return self._framework.is_entry(record) or not record.keys().isdisjoint(self._framework.later_keys)

    def read(self, record: Record, location: Location) -> Iterator[Episode]:
        self._framework = framework_of_entry(record) or self._framework
        self._owner = self._framework.owner(record) or self._owner
        self._open.setdefault((self._framework, self._owner), []).append((record, location))
        return iter(())

    def finish(self) -> Iterator[Episode]:
        for (framework, owner), entries in self._open.items():
            fields = {"episode_id": owner} if owner else {}
            yield _episode(framework, fields, entries, lines_between(entries[0][1], entries[-1][1]))


def _episode(framework: Framework, fields: Record, entries: Entries, location: Location) -> Episode:
    reader = import_module(f"{__package__}.{framework.module}")
    episode: Episode = reader.read(fields, entries, location)
    return episode
