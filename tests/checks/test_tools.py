"""Checks on tool definitions."""

from hashlib import sha256

import pytest

TOOL = {"name": "a", "description": "Reads.", "input_schema": {"type": "object", "maxProperties": 1.0}}
HASH = sha256(b'{"maxProperties":1,"type":"object"}').hexdigest()


def outcome(result):
    return result.status, [finding.code for finding in result.findings]


@pytest.mark.parametrize(
    ("pin", "code"),
    [
        ({"name": "a"}, None),
        ({"name": "a", "description": "Reads.", "schema_sha256": HASH}, None),
        ({"name": "b"}, "E_TOOL_NOT_FOUND"),
        ({"name": "a", "description": "Writes."}, "E_TOOL_DESCRIPTION_MISMATCH"),
        ({"name": "a", "schema_sha256": "0" * 64}, "E_TOOL_SCHEMA_MISMATCH"),
    ],
)
def test_definition_is_compared_with_its_pin(judge, pin, code):
    given = {"type": "tool_description_integrity", "pinned_tools": [pin]}

    result = judge(given, meta={"tool_definitions": [TOOL]})

    assert outcome(result) == (("fail", [code]) if code else ("pass", []))


@pytest.mark.parametrize(
    ("later", "code"),
    [
        ([TOOL, {"name": "added"}], None),
        ([], None),
        ([TOOL | {"description": "Writes."}], "E_TOOL_DESCRIPTION_MUTATED"),
        ([TOOL | {"input_schema": {}}], "E_TOOL_SCHEMA_MUTATED"),
    ],
)
def test_later_snapshot_is_compared_with_the_first(judge, later, code):
    result = judge({"type": "tool_description_integrity"}, meta={"tool_definition_snapshots": [[TOOL], later]})

    assert outcome(result) == (("fail", [code]) if code else ("pass", []))


@pytest.mark.parametrize(
    ("origins", "trusted", "collides"),
    [
        ([{"server_id": "x"}, {"tool_identity": {"server_id": "x"}}], [], False),
        ([{"server_id": "x"}, {"tool_identity": {"server_id": "y"}}], [], True),
        ([{"server_id": "x"}, {"server_id": "y"}], ["x"], True),
        ([{"server_id": "x"}, {"server_id": "y"}], ["x", "y"], False),
        ([{"server_id": "x"}, {}], ["x"], True),
        ([{}, {}], [], True),
    ],
)
def test_name_from_two_origins_collides_unless_all_are_trusted(judge, origins, trusted, collides):
    given = {"type": "tool_collision_detect", "trusted_servers": trusted}

    result = judge(given, meta={"tool_definitions": [TOOL | origin for origin in origins]})

    assert outcome(result) == (("fail", ["E_TOOL_COLLISION"]) if collides else ("pass", []))


@pytest.mark.parametrize(
    "given",
    [
        {"type": "tool_collision_detect"},
        {"type": "tool_description_integrity"},
        {"type": "tool_description_integrity", "pinned_tools": [{"name": "a"}]},
    ],
)
def test_check_without_definitions_warns(judge, given):
    assert outcome(judge(given)) == ("warn", ["W_NOT_EXERCISED"])
