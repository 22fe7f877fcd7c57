"""A policy and a suite that describe what an agent did in real traces."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

from assay_core.commands.init.habits import Habits
from assay_core.commands.init.policies import denied_names
from assay_core.commands.init.tasks import MOST_TESTS, Tasks
from assay_core.commands.init.text import template
from assay_core.model.episode import Episode
from assay_core.parsing.yaml_writer import block, inline
from assay_core.policy.names import Names, answers_to
from assay_core.safety.diagnostics import AssayError


class DraftedProject(NamedTuple):
    """`policy` is None if the traces hold no call. `notes` say what the draft leaves to the user."""

    policy: str | None
    tests: list[dict[str, Any]]
    notes: list[str]

    def suite(self, policy: str | None, traces: list[str]) -> str:
        sources = {key: value for key, value in (("policy", policy), ("traces", traces)) if value}
        tests = "\n".join("  - " + block(test, "    ").lstrip() for test in self.tests)
        return template("templates/drafted-eval.yaml", sources=block(sources), tests=tests.rstrip("\n"))


def draft(episodes: Iterable[Episode]) -> DraftedProject:
    habits, tasks = Habits(), Tasks()
    for episode in episodes:
        habits.add(episode)
        tasks.add(episode)
    tests = list(tasks.tests())
    if not tests:
        raise AssayError.of(
            "E_CANNOT_FAIL",
            "no test can be drafted: the episodes of a prompt share neither a tool call nor an answer",
            fix="record the agent's calls and final answers, or run `assay init` without `--from-trace`",
        )
    return DraftedProject(_policy(habits) if habits.most_calls else None, tests[:MOST_TESTS], [*_notes(habits, tests)])


def _policy(habits: Habits) -> str:
    tools = sorted(habits.tools.items())
    # Under `schemas`, `$defs` is not a tool.
    schemas = {name: tool.shape.schema() for name, tool in tools if tool.shape and name != "$defs"}
    return template(
        "templates/drafted-policy.yaml",
        episodes=str(habits.episodes),
        tools=_tool_lists(habits),
        schemas=block({"schemas": schemas}),
        most_calls=str(2 * habits.most_calls),
        rules="\n".join(f"  - {inline(rule)}  # {count}" for rule, count in habits.rules()),
    )


def _tool_lists(habits: Habits) -> str:
    if habits.knows_all_tools:
        unused = {name for name in habits.offered if name not in _shells()}
        allowed = block({"allow": sorted(unused.union(habits.tools))}, "  ")
        return template("templates/drafted-allow.yaml", allow=allowed)
    unused_shells = [[name for name in names if not _is_called(name, habits)] for names in denied_names()]
    denied = "\n    ".join(", ".join(map(inline, names)) + "," for names in unused_shells if names)
    return template("templates/drafted-deny.yaml", denied=denied)


def _is_called(name: str, habits: Habits) -> bool:
    return any(answers_to(tool, name) for tool in (*habits.tools, *habits.unnamed))


@cache
def _shells() -> Names:
    return Names([pattern for names in denied_names() for pattern in names])


def _notes(habits: Habits, tests: list[dict[str, Any]]) -> Iterator[str]:
    if shells := [name for name in habits.tools if name in _shells()]:
        yield (
            f"The traces call {_some(shells)}, which the packs deny and the draft allows. "
            "If the agent should not run commands, deny that."
        )
    if unjudged := [name for name, tool in habits.tools.items() if tool.shape is None]:
        yield f"Some arguments of {_some(unjudged)} are missing or cut. Record them whole, then add a schema."
    if not habits.knows_all_tools:
        yield "The episodes vary too much to have shown every tool, so a new one only warns. List yours under `allow`."
    elif habits.unnamed:
        yield (
            f"Tools left out of `allow`: {len(habits.unnamed)}. Their names hold a `*`, a `,` or a credential, "
            "have spaces around them or are too long. The draft fails on them until they are renamed."
        )
    if habits.cut_short:
        yield (
            f"Episodes that were cut short: {habits.cut_short}. "
            "A run exits 3 until they are recorded again, to their end, or removed."
        )
    if not habits.most_calls:
        yield "The traces hold no tool call, so the suite names no policy. Once they do, add `policy:` to it."
    if len(tests) > MOST_TESTS:
        yield f"Only the first {MOST_TESTS} of {len(tests)} tasks have a test. The policy covers them all."


def _some(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names[:5]) + (" and others" if len(names) > 5 else "")
