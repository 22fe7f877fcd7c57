"""A test for each task in the traces, from what all of its episodes did."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from assay_core.commands.init.habits import can_name
from assay_core.commands.init.text import is_writable
from assay_core.model.episode import TRUNCATED, Episode, bare_prompt
from assay_core.model.replies import Replies
from assay_core.safety.credentials.in_data import secrets_in
from assay_core.safety.masking import Hidden

MOST_TESTS = 200
_LONGEST_PROMPT = 2_000
_LOOKS_UP = re.compile(r"(?i:get|list|search|find|read|fetch|look_?up|calculate|think)(?![a-z])")


class _Trials:
    """What the episodes of one test have in common."""

    def __init__(self) -> None:
        self.prompts: set[str | None] = set()
        self.is_conversation = False
        self._good_trials = 0
        self._always: list[str] | None = None
        self._order: list[str] = []
        self._answers = self._speaks = self._no_calls = True

    def add(self, episode: Episode) -> None:
        self.prompts.add(bare_prompt(episode.prompt))
        self.is_conversation = self.is_conversation or len(episode.user_turns) > 1
        self._good_trials += episode.meta.get("reward") != 0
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
        said = [message.text for message in episode.recorded_messages if message.role == "assistant"]
        self._speaks = self._speaks and any(map(str.strip, said)) and not any(TRUNCATED in text for text in said)
        self._order, self._no_calls = order, self._no_calls and not first
        self._answers = self._answers and bool(answer.strip()) and not answer.endswith(TRUNCATED)

    def checks(self) -> dict[str, Any]:
        order = list(filter(can_name, self._order))
        always = self._always or []
        if self.is_conversation:
            # With a user who answers back, what is looked up changes from trial to trial, and one trial shows little.
            order = []
            always = [tool for tool in always if self._good_trials > 1 and not _LOOKS_UP.match(tool)]
        ordered = set(order) if len(order) > 1 else set()
        assertions: list[dict[str, Any]] = [
            {"type": "trace_must_call_tool", "tool": tool} for tool in always if tool not in ordered and can_name(tool)
        ]
        if ordered or (self._no_calls and not self.is_conversation):
            others = not self._no_calls
            assertions.append({"type": "trace_tool_sequence", "sequence": order, "allow_other_tools": others})
        expected = {"type": "regex_match", "pattern": r"\S"} if self._answers else None
        if self.is_conversation and self._speaks:
            # A conversation may end on a call, such as one that hands over to a person.
            expected = {"type": "regex_match", "pattern": r"\S", "in": "all"}
        return {key: value for key, value in (("expected", expected), ("assertions", assertions)) if value}


class _Sighting(NamedTuple):
    """What a test could find one episode by."""

    task: str | None
    prompt: str | None
    id: str


class Tasks:
    """A test finds its episodes by their prompt; by their task where a simulated user rewords it; else by id."""

    def __init__(self) -> None:
        self._trials: defaultdict[tuple[str, str], _Trials] = defaultdict(_Trials)
        self._sightings: list[_Sighting] = []
        self._withheld: set[str | None] = {None}

    def add(self, episode: Episode) -> None:
        task = episode.meta.get("task_id")
        sighting = _Sighting(str(task) if type(task) in (str, int) else None, bare_prompt(episode.prompt), episode.id)
        self._sightings.append(sighting)
        # Ids repeat across files, and `match` takes every episode with the id.
        self._trials["id", episode.id].add(episode)
        if sighting.task is not None:
            self._trials["meta.task_id", sighting.task].add(episode)
        if sighting.prompt is not None and sighting.prompt not in self._withheld:
            if _can_quote(sighting.prompt, episode):
                self._trials["input", sighting.prompt].add(episode)
            else:
                self._withheld.add(sighting.prompt)

    def _selector(self, sighting: _Sighting) -> tuple[str, str]:
        if sighting.task is not None:
            trials = self._trials["meta.task_id", sighting.task]
            if trials.is_conversation or len(trials.prompts) > 1:
                return "meta.task_id", sighting.task
        if sighting.prompt is not None and sighting.prompt not in self._withheld:
            return "input", sighting.prompt
        return "id", sighting.id

    def tests(self) -> Iterator[dict[str, Any]]:
        names: Counter[str] = Counter()
        for key, text in dict.fromkeys(map(self._selector, self._sightings)):
            checks = self._trials[key, text].checks()
            if checks and text and is_writable(text, _LONGEST_PROMPT):
                words = re.findall(r"[a-z0-9]+", (f"task {text}" if key == "meta.task_id" else text).lower())
                name = "_".join(words[:6])[:50] or "task"
                names[name] += 1
                name += f"-{names[name]}" if names[name] > 1 else ""
                yield {"id": name, **({key: text} if key == "input" else {"match": {key: text}}), **checks}


def _can_quote(prompt: str, episode: Episode) -> bool:
    if not prompt.strip() or not is_writable(prompt, _LONGEST_PROMPT):
        return False
    # A password in a prompt may be known for one only by the argument that it was then passed as.
    return not Hidden(secrets=secrets_in(episode.contents())).shows_in(prompt)
