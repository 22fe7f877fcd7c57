"""Telling the platforms' exports apart. A platform's reader is imported only once its data is met."""

from functools import cached_property
from importlib import import_module
from typing import Any

from assay_core.model.location import Location

PARENT_OBSERVATION = ("parentObservationId", "parent_observation_id")


def first_entry(record: Any, key: str) -> dict[str, Any]:
    """What to recognise a record by: the first entry if it is an API's page, with a list under `key`, else itself."""
    if type(record) is not dict:
        return {}
    page = record.get(key)
    return page[0] if type(page) is list and page and type(page[0]) is dict else record


def entries_of(record: dict[str, Any], location: Location, key: str) -> list[tuple[Any, Location]]:
    """The entries of such a page, or the record alone, each with its place."""
    if first_entry(record, key) is record:
        return [(record, location)]
    return [(entry, location.child(key, index)) for index, entry in enumerate(record[key])]


class _Platform:
    """All but recognising is done by the class `Reader` of the `module`."""

    module: str

    @cached_property
    def _reader(self) -> Any:
        return import_module(f"{__package__}.{self.module}").Reader()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._reader, name)


class LangfuseFormat(_Platform):
    module = "langfuse"

    def recognises(self, record: Any) -> bool:
        first = first_entry(record, "data")
        if type(first.get("observations")) is list:
            return type(first.get("trace")) is dict or ("id" in first and "timestamp" in first)
        return "level" in first and "type" in first and not first.keys().isdisjoint(PARENT_OBSERVATION)


class LangSmithFormat(_Platform):
    module = "langsmith"

    def recognises(self, record: Any) -> bool:
        first = first_entry(record, "runs")
        return "run_type" in first and "id" in first and "name" in first


class MlflowFormat(_Platform):
    module = "mlflow"

    def recognises(self, record: Any) -> bool:
        first = first_entry(record, "traces")
        return type(first.get("info")) is dict and type(first.get("data")) is dict and "spans" in first["data"]


class OpenAiTracesFormat(_Platform):
    module = "openai_traces"

    def recognises(self, record: Any) -> bool:
        return first_entry(record, "data").get("object") in ("trace", "trace.span")
