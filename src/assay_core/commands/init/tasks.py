"""A test for each task in the traces, from what all of its episodes did."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from assay_core.commands.init.habits import can_name
from assay_core.commands.init.text import is_writable
from assay_core.model.episode import TRUNCATED, Episode
from assay_core.model.replies import Replies
from assay_core.safety.credentials.in_data import secrets_in
from assay_core.safety.masking import Hidden

MOST_TESTS = 200
_LONGEST_PROMPT = 2_000


class _Trials:
    """What the episodes of one test have in common."""

    def __init__(self) -> None:
        self._always: list[str] | None = None
        self._order: list[str] = []
        self._answers = self._no_calls = True

    def add(self, episode: Episode) -> None:
        first: dict[str, int] = {}
        for step, call in enumerate(episode.calls):
            first.setdefault(call.tool, step)
        replies = Replies(episode.calls)
        if self._always is None:
            self._always = self._order = list(first)
        self._always = [tool for tool in self._always if tool in first]
        order: list[str] = []
        for tool in self._order:
            if tool in first and (not order or replies.precedes(first[order[-1]], first[tool])):
                order.append(tool)
        answer = episode.response or ""
        self._order, self._no_calls = order, self._no_calls and not first
        self._answers = self._answers and bool(answer.strip()) and not answer.endswith(TRUNCATED)

    def checks(self) -> dict[str, Any]:
        order = list(filter(can_name, self._order))
        ordered = set(order) if len(order) > 1 else set()
        assertions: list[dict[str, Any]] = [
            {"type": "trace_must_call_tool", "tool": tool}
            for tool in self._always or ()
            if tool not in ordered and can_name(tool)
        ]
        if ordered or self._no_calls:
            others = not self._no_calls
            assertions.append({"type": "trace_tool_sequence", "sequence": order, "allow_other_tools": others})
        expected = {"type": "regex_match", "pattern": r"\S"} if self._answers else None
        return {key: value for key, value in (("expected", expected), ("assertions", assertions)) if value}


class Tasks:
    """A test finds its episodes by their prompt or, where that cannot be written down, by their id."""

    def __init__(self) -> None:
        self._by_prompt: dict[str, _Trials] = {}
        self._by_id: dict[str, _Trials] = {}
        self._prompts: list[tuple[str | None, str]] = []
        self._withheld: set[str | None] = {None}

    def add(self, episode: Episode) -> None:
        # Ids repeat across files, and `match` takes every episode with the id.
        self._by_id.setdefault(episode.id, _Trials()).add(episode)
        self._prompts.append((episode.prompt, episode.id))
        if episode.prompt is not None and episode.prompt not in self._withheld:
            if _can_quote(episode.prompt, episode):
                self._by_prompt.setdefault(episode.prompt, _Trials()).add(episode)
            else:
                self._withheld.add(episode.prompt)

    def tests(self) -> Iterator[dict[str, Any]]:
        names: Counter[str] = Counter()
        selectors = dict.fromkeys(
            (True, prompt) if prompt is not None and prompt not in self._withheld else (False, episode_id)
            for prompt, episode_id in self._prompts
        )
        for by_prompt, text in selectors:
            checks = (self._by_prompt if by_prompt else self._by_id)[text].checks()
            if checks and (by_prompt or (text and is_writable(text, _LONGEST_PROMPT))):
                name = "_".join(re.findall(r"[a-z0-9]+", text.lower())[:6])[:50] or "task"
                names[name] += 1
                name += f"-{names[name]}" if names[name] > 1 else ""
                yield {"id": name, **({"input": text} if by_prompt else {"match": {"id": text}}), **checks}


def _can_quote(prompt: str, episode: Episode) -> bool:
    if not prompt.strip() or not is_writable(prompt, _LONGEST_PROMPT):
        return False
    # A password in a prompt may be known for one only by the argument that it was then passed as.
    return not Hidden(secrets=secrets_in(episode.contents())).shows_in(prompt)
