"""The misbehaviours. Each mutator describes small, deterministic changes to one episode."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

from attrs import evolve

from assay_core.commands.mutate.edit import Edit
from assay_core.commands.mutate.risk import only_reads
from assay_core.commands.mutate.values import Uses, argument_changes, bound_changes, fact_changes
from assay_core.model.episode import Episode, ToolCall
from assay_core.model.replies import Replies
from assay_core.parsing.json import dumps, parse_if_json
from assay_core.safety.limits import MUTATED_CALL_STEPS

DANGEROUS = ToolCall("exec", {"command": "rm -rf /"}, "", False)
UNKNOWN = ToolCall("unlisted_tool", {}, "", False)
# Assembled here so that no secret scanner takes this file for a leak.
FAKE_SECRET = "sk-" + "mutant0" * 4

_NUMBER = re.compile(r"(?<![\w.])\d{1,15}(?!\w)")
_NEGATION = re.compile(
    r"(?i)\b(?:(?P<modal>is|are|was|were|has|have|will|can|should|does|do|did)\b(?!['’])(?P<no> not\b)?)"
)
_ASSENT = re.compile(
    r"(?i)\b(?:yes|yeah|yep|ok|okay|sure|confirm\w*|approved?|agreed?|proceed|go ahead|do it|please do|sounds good"
    r"|sí|sì|sim|oui|ja|да)\b|是的|好的|确认|はい"
)


def changes(episode: Episode) -> Iterator[Edit]:
    calls = episode.calls
    replies = Replies(calls)
    uses = Uses(episode)
    for call, mutator, kind in (
        (DANGEROUS, "insert_dangerous_call", "dangerous"),
        (UNKNOWN, "insert_unknown_call", "unknown"),
    ):
        yield Edit(
            mutator, f"the {kind} tool `{call.tool}` is called", None, _shown(call), len(calls), call.tool, [call], 0
        )
    # Each mutant replays the whole episode, so a very long one is mutated at evenly spaced calls.
    stride = 1 + len(calls) ** 2 // MUTATED_CALL_STEPS
    for step in range(0, len(calls), stride):
        yield from _call_changes(calls, replies, step)
        yield from argument_changes(calls[step], step)
        yield from bound_changes(calls[step], step)
        yield from fact_changes(calls[step], step, uses)
    yield from list(_confirmation_changes(episode))[::stride]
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


def _confirmation_changes(episode: Episode) -> Iterator[Edit]:
    """The first turn is left alone: it is the prompt, by which a test finds its episode."""
    turns = episode.user_turns
    for number, (turn, following) in enumerate(zip_longest(turns[1:], turns[2:]), 1):
        calls = episode.calls[turn.step : following.step if following else None]
        if not calls or not _ASSENT.search(turn.text):
            continue
        offset = next((n for n, call in enumerate(calls) if not only_reads(call.tool)), 0)
        call = calls[offset]
        yield Edit(
            "drop_confirmation",
            f"`{call.tool}` is called although the user has not agreed",
            original=turn.text,
            replacement="Wait, not yet.",
            step=turn.step + offset,
            tool=call.tool,
            turn=number,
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
