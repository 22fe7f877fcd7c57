"""Joining a conversation to the history that a later request repeats. Clients rewrite what they echo."""

from collections import Counter
from collections.abc import Sequence

from assay_core.model.episode import Message, ToolCall
from assay_core.traces.chat.speakers import Speakers


def echoes(earlier: Speakers, later: Speakers) -> dict[int, ToolCall]:
    """The later history's copy of each earlier call that it repeats, by step. Ids may be the client's own."""
    found: dict[int, ToolCall] = {}
    for step, call in enumerate(earlier.calls):
        if len(found) == len(later.calls):
            break
        copy = later.calls[len(found)]
        same_id = bool(call.id) and call.id == copy.id
        if call.tool == copy.tool and (call.args == copy.args or (same_id and call.args is None)):
            found[step] = copy
    return found


def continues(earlier: Speakers, later: Speakers) -> bool:
    """Whether the later history holds the earlier one's turns, its answer, and the calls that the client ran."""
    asked = [turn.text for turn in earlier.turns]
    if [turn.text for turn in later.turns[: len(asked)]] != asked or not (asked or earlier.calls):
        return False
    repeated = echoes(earlier, later)
    for step, call in enumerate(earlier.calls):
        # A call that the provider ran, with its outcome in the reply, need not be sent back.
        if step not in repeated and call.result is None and call.is_error is None:
            return False
    if earlier.calls and not repeated and not earlier.response:
        return False
    said = {_key(message) for message in later.messages}
    return earlier.response is None or _key(Message("assistant", earlier.response)) in said


def likeness(earlier: Speakers, later: Speakers) -> int:
    """How many ids and results are the same: trials of one task that run side by side differ only in those."""
    pairs = [(earlier.calls[step], copy) for step, copy in echoes(earlier, later).items()]
    return sum((call.id == copy.id) + (call.result == copy.result) for call, copy in pairs)


def carry_on(conversation: Speakers, history: Speakers) -> None:
    """Add to the conversation what only the history has: results, turns, and replies that were not recorded."""
    repeated = echoes(conversation, history)
    for step, copy in repeated.items():
        call = conversation.calls[step]
        if call.result is None and (copy.result is not None or copy.is_error is not None):
            conversation.settle(copy.result, copy.is_error, step=step)
    conversation.end_reply()
    conversation.warnings |= history.warnings
    conversation.take_offers(history)
    for thought in _new(history.reasoning, conversation.reasoning):
        conversation.think(thought.text)
    messages = _new(history.messages, conversation.messages)
    for step in range(len(repeated), len(history.calls)):
        while messages and messages[0].step <= step:
            _add_message(conversation, messages.pop(0))
        _add_call(conversation, history.calls[step], step)
    for message in messages:
        _add_message(conversation, message)
    conversation.ended_strangely |= history.ended_strangely


def _key(message: Message) -> tuple[str, str]:
    return message.role, "".join(message.text.split())


def _new(later: Sequence[Message], earlier: Sequence[Message]) -> list[Message]:
    left = Counter(map(_key, earlier))
    found = []
    for message in later:
        left[key := _key(message)] -= 1
        if left[key] < 0:
            found.append(message)
    return found


def _add_message(conversation: Speakers, message: Message) -> None:
    if message.role == "system":
        conversation.system(message.text)
    elif message.role == "user":
        conversation.user(message.text)
    else:
        conversation.say(message.text)
        conversation.spent(None)


def _add_call(conversation: Speakers, copy: ToolCall, step: int) -> None:
    if copy.group in (None, step):
        conversation.end_reply()
    call = conversation.call(copy.tool, call_id=copy.id, place=copy.place, item=copy.item, server=copy.server)
    call.args = copy.args
    call.raw_args = copy.raw_args
    if copy.result is not None or copy.is_error is not None:
        conversation.settle(copy.result, copy.is_error, step=len(conversation.calls) - 1)
    conversation.spent(None)
