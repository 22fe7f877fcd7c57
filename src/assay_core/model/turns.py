"""A conversation by its turns: one turn as an episode of its own, and several joined into one."""

from collections.abc import Sequence

from attrs import evolve

from assay_core.model.episode import Episode, Message, ToolCall, Turn
from assay_core.model.errors import Unmeasured


def _is_users(message: Message) -> bool:
    return message.role == "user" and message.agent is None


def part_of(episode: Episode, first: int, end: int | None = None) -> Episode:
    """The user's turns from `first` up to `end`, with what followed them. Tokens and time are not known of a part."""
    turns = episode.turns()
    if first >= len(turns):
        episode.require_complete()
        raise Unmeasured(f"the episode has no turn {first + 1}", fix="record the whole conversation")
    is_last = end is None or end >= len(turns)
    if first == 0 and is_last:
        return episode
    start = turns[first].step
    stop = len(episode.calls) if end is None or is_last else turns[end].step
    openings = [n for n, message in enumerate(episode.recorded_messages) if _is_users(message)]
    said: Sequence[Message] = ()
    if len(openings) == len(turns):
        said = episode.recorded_messages[openings[first] : None if end is None or is_last else openings[end]]
    answers = [each.text for each in said if each.role == "assistant" and each.agent is None and each.step == stop]
    return evolve(
        episode,
        prompt=turns[first].text,
        response=episode.response if is_last else next(reversed(answers), None),
        calls=episode.calls[start:stop],
        user_turns=[Turn(turn.text, turn.step - start) for turn in turns[first:end]],
        messages=_moved(said, -start),
        reasoning=_moved([each for each in episode.reasoning if start <= each.step <= stop], -start),
        complete=episode.complete or not is_last,
        input_tokens=None,
        output_tokens=None,
        duration=None,
        steps=None,
    )


def joined(parts: Sequence[Episode]) -> Episode:
    """One conversation. Each part is a turn, whose prompt is what the user said."""
    calls: list[ToolCall] = []
    turns: list[Turn] = []
    messages: list[Message] = []
    reasoning: list[Message] = []
    whole = Episode(prompt=parts[0].prompt, response=parts[-1].response, model=parts[-1].model)
    for part in parts:
        start = len(calls)
        turns.append(Turn(part.prompt or "", start))
        told = {each.text for each in messages if each.role == "system"}
        said = [each for each in _moved(part.messages, start) if each.role != "system" or each.text not in told]
        instructions = [each for each in said if each.role == "system" and each.step == start]
        messages += instructions
        messages.append(Message("user", part.prompt or "", start))
        messages += [each for each in said if not _is_users(each) and each not in instructions]
        reasoning += _moved(part.reasoning, start)
        # A reply is numbered by the step of its first call, which no other turn has.
        firsts: dict[int, int] = {}
        for call in part.calls:
            group = None if call.group is None else firsts.setdefault(call.group, len(calls))
            calls.append(evolve(call, group=group))
        marks = whole.marks
        whole.meta = whole.meta | part.meta
        whole.mark(**(marks | part.marks))
    return evolve(
        whole,
        calls=calls,
        user_turns=turns,
        messages=messages,
        reasoning=reasoning,
        tools=list({(spec.name, spec.server): spec for part in parts for spec in part.tools}.values()),
        warnings=list(dict.fromkeys(warning for part in parts for warning in part.warnings)),
        complete=all(part.complete for part in parts),
        input_tokens=total([part.input_tokens for part in parts]),
        output_tokens=total([part.output_tokens for part in parts]),
        duration=total([part.duration for part in parts]),
        steps=total([part.steps for part in parts]),
    )


def total[N: (int, float)](amounts: Sequence[N | None]) -> N | None:
    """The sum, which is unknown if any part is."""
    known = [amount for amount in amounts if amount is not None]
    return sum(known[1:], known[0]) if known and len(known) == len(amounts) else None


def _moved(messages: Sequence[Message], steps: int) -> list[Message]:
    return [message._replace(step=message.step + steps) for message in messages]
