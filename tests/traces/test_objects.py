"""Objects as JSON data."""

from collections import namedtuple
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from enum import Enum, IntEnum, StrEnum
from pathlib import PurePosixPath
from types import MappingProxyType
from typing import Any
from uuid import UUID

import pytest

from assay_core.traces.objects import as_json_data, is_record


@dataclass
class Node:
    name: str
    other: Any = None
    token: str = field(default="secret", repr=False)
    _own: str = "secret"


class Client:
    def __repr__(self):
        return "Client(key='secret')"


@dataclass
class Agent:
    key: str = "secret"

    def run(self):
        return self.key


@pytest.mark.parametrize(
    ("value", "data"),
    [
        (Enum("Colour", {"RED": "red"}).RED, "red"),
        (StrEnum("Role", ["user"]).user, "user"),
        (IntEnum("Level", ["low"]).low, 1),
        (Decimal("900.00"), 900),
        (Decimal("19.99"), 19.99),
        (Decimal(12345678901234567890123), 12345678901234567890123),
        (Decimal("Infinity"), float("inf")),
        ("é".encode(), "é"),
        (b"\xff\x00", "/wA="),
        (datetime(2027, 1, 2, tzinfo=UTC), "2027-01-02T00:00:00+00:00"),
        (PurePosixPath("/etc/passwd"), "/etc/passwd"),
        (UUID(int=1), "00000000-0000-0000-0000-000000000001"),
        (ValueError("declined"), "declined"),
        ((1, {2}), [1, [2]]),
        (namedtuple("Point", "x y")(1, 2), {"x": 1, "y": 2}),
        (MappingProxyType({1: True}), {"1": True}),
    ],
)
def test_a_value_becomes_plain_json(value, data):
    (found,) = as_json_data([value])
    assert (found, type(found)) == (data, type(data))


def test_private_fields_clients_and_agents_are_not_read():
    assert as_json_data(Node("a", [Client(), Agent()])) == {"name": "a", "other": ["<Client>", "<Agent>"]}


def test_a_pydantic_model_is_read_one_level_at_a_time():
    pydantic = pytest.importorskip("pydantic")

    class State(pydantic.BaseModel, extra="allow"):
        agent: Any
        key: pydantic.SecretStr
        left_out: str = pydantic.Field("secret", exclude=True)
        ids: pydantic.RootModel[list[int]]

        @pydantic.computed_field
        def size(self) -> int:
            return len(self.ids.root)

    state = State(agent=Agent(), key="secret", ids=[7], more=1)
    assert as_json_data(state) == {"agent": "<Agent>", "key": "**********", "ids": [7], "size": 1, "more": 1}


def test_a_cycle_is_cut_and_a_repeat_is_not():
    shared = Node("leaf")
    root = Node("root")
    root.other = [shared, shared, root]
    leaf = {"name": "leaf", "other": None}
    assert as_json_data(root) == {"name": "root", "other": [leaf, leaf, "<Node>"]}


def test_the_callers_data_is_left_as_it_is():
    given = {"calls": [Decimal(1)]}
    as_json_data(given)["calls"].clear()
    assert given == {"calls": [Decimal(1)]}


def test_what_is_not_data_is_returned_to_be_refused_by_its_type():
    agent = Agent()
    assert as_json_data(agent) is agent
    assert (is_record(agent), is_record(Node("a")), is_record([Node("a")])) == (False, True, False)


def test_an_exporter_is_the_list_of_its_spans():
    trace = pytest.importorskip("opentelemetry.sdk.trace")
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    exporter = InMemorySpanExporter()
    provider = trace.TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    provider.get_tracer("test").start_span("execute_tool pay", attributes={"gen_ai.tool.name": "pay"}).end()
    (span,) = as_json_data(exporter)
    assert (span["name"], span["attributes"]) == ("execute_tool pay", {"gen_ai.tool.name": "pay"})
    assert as_json_data(exporter.get_finished_spans()) == [span]
