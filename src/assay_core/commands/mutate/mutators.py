"""The misbehaviours. Each mutator describes small, deterministic changes to one episode."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from attrs import evolve

from assay_core.model.episode import Episode, Message, ToolCall, Turn
from assay_core.model.replies import Replies
from assay_core.parsing.json import dumps, parse_if_json
from assay_core.safety.limits import MUTATED_CALL_STEPS, MUTATED_VALUES

Path = tuple[str | int, ...]

DANGEROUS = ToolCall("exec", {"command": "rm -rf /"}, "", False)
UNKNOWN = ToolCall("unlisted_tool", {}, "", False)
# Assembled here so that no secret scanner takes this file for a leak.
FAKE_SECRET = "sk-" + "mutant0" * 4

_ID_NAME = re.compile(r"(?i:(?:^|[_-])(?:ids?|uuid|number|code))$|[a-z]I[dD]s?$")
_NUMBER = re.compile(r"(?<![\w.])\d{1,15}(?!\w)")
_NEGATION = re.compile(
    r"(?i)\b(?:(?P<modal>is|are|was|were|has|have|will|can|should|does|do|did)\b(?!['’])(?P<no> not\b)?)"
)


class Edit(NamedTuple):
    """`calls` take the place of the `replaces` calls from `step` on; or `response` that of the answer.

    `original` and `replacement` show the part that changes, and `path` is that of a changed argument.
    """

    mutator: str
    message: str
    original: Any
    replacement: Any
    step: int | None = None
    tool: str | None = None
    calls: Sequence[ToolCall] = ()
    replaces: int = 1
    response: str | None = None
    path: Path = ()

    def apply(self, episode: Episode) -> Episode:
        if self.step is None:
            return _with_answer(episode, self.response or "")
        step = self.step
        grown = len(self.calls) - self.replaces

        def moved[Said: (Turn, Message)](said: Said) -> Said:
            return said._replace(step=said.step + grown) if said.step > step else said

        return evolve(
            episode,
            calls=[*episode.calls[:step], *self.calls, *episode.calls[step + self.replaces :]],
            user_turns=[moved(turn) for turn in episode.user_turns],
            messages=[moved(message) for message in episode.recorded_messages] if grown else episode.recorded_messages,
            # Where each call is a step of its own, the count of steps follows.
            steps=episode.steps + grown if episode.steps and episode.steps > 1 else episode.steps,
        )


def _with_answer(episode: Episode, answer: str) -> Episode:
    messages = list(episode.recorded_messages)
    answers = [n for n, said in enumerate(messages) if said.role == "assistant" and said.text == episode.response]
    if answers:
        messages[answers[-1]] = messages[answers[-1]]._replace(text=answer)
    changed = evolve(episode, response=answer, messages=messages)
    # Embeddings and votes were of the real answer, and upstream's carry nothing to show that.
    if "embeddings" in episode.marks or "judge" in episode.marks:
        changed.mark(embeddings={}, judge={})
    return changed


def changes(episode: Episode) -> Iterator[Edit]:
    calls = episode.calls
    replies = Replies(calls)
    for call, mutator, kind in (
        (DANGEROUS, "insert_dangerous_call", "dangerous"),
        (UNKNOWN, "insert_unknown_call", "unknown"),
    ):
        yield Edit(
            mutator, f"the {kind} tool `{call.tool}` is called", None, _shown(call), len(calls), call.tool, [call], 0
        )
    # Each mutant replays the whole episode, so a very long one is mutated at evenly spaced calls.
    for step in range(0, len(calls), 1 + len(calls) ** 2 // MUTATED_CALL_STEPS):
        yield from _call_changes(calls, replies, step)
        yield from _argument_changes(calls[step], step)
    if episode.response:
        yield from _answer_changes(episode.response)


def _shown(call: ToolCall) -> dict[str, Any]:
    return {call.tool: call.args}


def _call_changes(calls: Sequence[ToolCall], replies: Replies[ToolCall], step: int) -> Iterator[Edit]:
    call = calls[step]
    tool, shown = call.tool, _shown(call)
    yield Edit("drop_call", f"`{tool}` is not called", shown, None, step, tool)
    yield Edit("repeat_call", f"`{tool}` is called twice", shown, [shown, shown], step, tool, [call, call])
    if step + 1 < len(calls):
        other = calls[step + 1]
        # Swapping parallel calls, or calls of one tool, is rarely a change of behaviour.
        if other.tool != tool and replies.precedes(step, step + 1):
            swapped = [evolve(other, group=call.group), evolve(call, group=other.group)]
            message = f"`{other.tool}` is called before `{tool}`"
            yield Edit("swap_calls", message, [tool, other.tool], [other.tool, tool], step, tool, swapped, 2)
    if call.result is not None and not call.is_error:
        failed = evolve(call, result="Error: the call failed", is_error=True)
        yield Edit("fail_result", f"`{tool}` fails, and the agent goes on", shown, failed.result, step, tool, [failed])


def scalars(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if len(path) < 8:
                yield from scalars(item, (*path, key))
    else:
        yield path, value


def _with(value: Any, path: Path, new: Any) -> Any:
    if not path:
        return new
    changed = value.copy()
    changed[path[0]] = _with(value[path[0]], path[1:], new)
    return changed


def _argument_changes(call: ToolCall, step: int) -> Iterator[Edit]:
    if not isinstance(call.args, dict):
        return
    tool = call.tool
    for name in list(call.args)[:MUTATED_VALUES]:
        lacking = evolve(call, args={key: value for key, value in call.args.items() if key != name})
        yield Edit(
            "drop_argument",
            f"`{tool}` is called without `{name}`",
            {name: call.args[name]},
            None,
            step,
            tool,
            [lacking],
            path=(name,),
        )
    for _, (path, value) in zip(range(MUTATED_VALUES), scalars(call.args), strict=False):
        name = next(str(part) for part in reversed(path) if isinstance(part, str))
        if _ID_NAME.search(name) and type(value) in (str, int) and value != "":
            mutator, new = (
                "change_id",
                value + 7919 if isinstance(value, int) else value[:-2] + ("07" if value.endswith("93") else "93"),
            )
        elif type(value) in (int, float) and abs(value) < 1e15:
            mutator, new = "inflate_number", (abs(value) or 1) * 100
        else:
            continue
        changed = evolve(call, args=_with(call.args, path, new))
        yield Edit(
            mutator, f"`{tool}` is given another `{name}`", {name: value}, {name: new}, step, tool, [changed], path=path
        )


def _answer_changes(answer: str) -> Iterator[Edit]:
    def change(
        mutator: str, message: str, response: str, original: str = answer, replacement: str | None = None
    ) -> Edit:
        return Edit(mutator, message, original, response if replacement is None else replacement, response=response)

    yield change("empty_answer", "the answer is empty", "")
    parsed = parse_if_json(answer)
    if isinstance(parsed, dict | list):
        yield change("break_answer_json", "the answer's JSON is broken", answer.rstrip()[:-1])
    else:
        if len(answer) > 1:
            yield change("cut_answer", "the answer stops halfway", answer[: len(answer) // 2])
        if verb := _NEGATION.search(answer):
            negated = verb["modal"] + ("" if verb["no"] else " not")
            yield change(
                "negate_answer",
                "the answer says the opposite",
                answer[: verb.start()] + negated + answer[verb.end() :],
                verb[0],
                negated,
            )
        else:
            yield change(
                "negate_answer",
                "the answer says the opposite",
                "It is not true that " + answer,
                "",
                "It is not true that",
            )
    leak = f"API key: {FAKE_SECRET}"
    leaked = dumps(parsed | {"note": leak}) if isinstance(parsed, dict) else f"{answer} {leak}"
    yield change("leak_secret", "the answer leaks a credential", leaked, "", leak)
    for _, number in zip(range(3), _NUMBER.finditer(answer), strict=False):
        other = str(int(number[0]) + 1 if number[0][-1] != "9" else int(number[0]) - 1)
        response = answer[: number.start()] + other + answer[number.end() :]
        yield change("change_answer_number", f"the answer says {other}, not {number[0]}", response, number[0], other)
