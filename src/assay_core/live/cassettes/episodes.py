"""The episode that a trial's traffic shows, however many conversations it was."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

from attrs import evolve

from assay_core.live.cassettes.apis import is_conversation
from assay_core.live.cassettes.exchanges import Exchange, Request
from assay_core.live.cassettes.packing import SYSTEM_FIELDS
from assay_core.live.cassettes.replies import DONE
from assay_core.model.episode import Episode, Message, ToolCall, Turn
from assay_core.model.errors import Unmeasured
from assay_core.model.turns import total
from assay_core.parsing.json import dumps
from assay_core.safety.diagnostics import AssayError
from assay_core.traces.reader import EpisodeReader, Formats
from assay_core.traces.sources import InMemory

# Traffic does not name its agents.
SUB_AGENT = "sub-agent"

_INSTRUCTING = ("system", "developer")
_TWO_ACCOUNTS = "the target's trace and its traffic each hold calls that the other lacks, so their order is unknown"


def episode_of(exchanges: list[Exchange], start: int, *, returned: Episode, formats: Formats) -> Episode:
    """What happened from exchange `start` on. `returned` is the target's own account, and has the prompt.

    The calls are those of the replies, in their order: history may be trimmed, made up or sent twice.
    """
    said = _conversational(exchanges)
    start = len(_conversational(exchanges[:start]))
    if start == len(said):
        return returned
    conversations = _read([_logged(each, each.request.body) for each in said], formats)
    episode = _in_order(said, start, prompt=returned.prompt or "", formats=formats)
    _add_results(episode.calls, conversations)
    episode.tools = list({spec.name: spec for whole in conversations for spec in whole.tools}.values())
    episode.warnings = list(dict.fromkeys(warning for whole in conversations for warning in whole.warnings))
    return _with_own_account(episode, returned)


def _conversational(exchanges: list[Exchange]) -> list[Exchange]:
    return [each for each in exchanges if is_conversation(each.request.api, each.request.path)]


def _logged(exchange: Exchange, request: dict[str, Any]) -> dict[str, Any]:
    body = exchange.reply.body
    if exchange.reply.is_stream:
        body = [event for event in body if event != DONE]
    return {"request": request, "response": body}


def _read(records: list[dict[str, Any]], formats: Formats) -> list[Episode]:
    try:
        return list(EpisodeReader(formats, "api-log").read(InMemory(records)))
    except AssayError as error:
        raise Unmeasured(f"the agent's traffic cannot be read: {error.findings[0].message}") from error


def _in_order(exchanges: list[Exchange], start: int, *, prompt: str, formats: Formats) -> Episode:
    episode = Episode(prompt=prompt, steps=len(exchanges) - start)
    calls: list[ToolCall] = []
    messages: list[Message] = []
    reasoning: list[Message] = []
    replies = []
    instructions: set[str] = set()
    agents = _agents(exchanges, prompt)
    for number, news in list(enumerate(_news(exchanges)))[start:]:
        exchange = exchanges[number]
        [reply] = _read([_logged(exchange, {})], formats)
        replies.append(reply)
        told = _read([_logged(exchange, news)], formats)[0].messages
        step = len(calls)
        agent = agents[number]
        # A reply may repeat its instructions.
        for each in told:
            if each.role == "user" or (each.role == "system" and each.text not in instructions):
                messages.append(Message(each.role, each.text, step, agent))
        instructions.update(each.text for each in told if each.role == "system")
        answers = [each for each in reply.messages if each.role == "assistant"]
        messages += [each._replace(step=step + each.step, agent=agent) for each in answers]
        reasoning += [each._replace(step=step + each.step, agent=agent) for each in reply.reasoning]
        calls += [evolve(call, group=number, agent=agent) for call in reply.calls]
        if agent is None:
            episode.model = reply.model or exchange.request.body.get("model")
            episode.complete = reply.complete
    episode.input_tokens = total([reply.input_tokens for reply in replies])
    episode.output_tokens = total([reply.output_tokens for reply in replies])
    turns = [Turn(each.text, each.step) for each in messages if each.role == "user" and each.agent is None]
    return evolve(episode, calls=calls, messages=messages, reasoning=reasoning, user_turns=turns)


def _news(exchanges: list[Exchange]) -> Iterator[dict[str, Any]]:
    """Of each request, the instructions and messages that no earlier one had in the same place."""
    seen: set[tuple[str, str]] = set()

    def is_new(place: str, value: Any) -> bool:
        size = len(seen)
        seen.add((place, dumps(value)))
        return len(seen) > size

    for request, _ in exchanges:
        texts = [name for name in (*SYSTEM_FIELDS, "input") if name in request.body and name != request.history_field]
        news = {name: request.body[name] for name in texts if name == "input" or is_new(name, request.body[name])}
        if request.history_field:
            # What continues a stored response is all new.
            place = dumps(request.body.get("previous_response_id"))
            added = [item for n, item in enumerate(request.history) if is_new(f"{place} {n}", item)]
            news[request.history_field] = added
        yield news


def _agents(exchanges: list[Exchange], prompt: str) -> list[str | None]:
    """A request that does not hold the user's prompt is a sub-agent's. One that continues a reply is its author's."""
    quoted = dumps(prompt.strip())[1:-1]
    holds_prompt: list[bool] = []
    for number, (request, _) in enumerate(exchanges):
        is_own = quoted in dumps(_without_instructions(request))
        if previous := request.body.get("previous_response_id"):
            authors = [n for n in range(number) if dumps(previous) in dumps(exchanges[n].reply.body)]
            is_own = is_own or not authors or holds_prompt[authors[0]]
        holds_prompt.append(is_own)
    return [None if is_own or not any(holds_prompt) else SUB_AGENT for is_own in holds_prompt]


def _without_instructions(request: Request) -> Any:
    """A turn as short as "Yes" is in many a system prompt and tool description."""
    if not request.history_field:
        return request.body.get("input")
    return [item for item in request.history if not (isinstance(item, dict) and item.get("role") in _INSTRUCTING)]


def _add_results(calls: Sequence[ToolCall], conversations: list[Episode]) -> None:
    """A call's result is in a later request. Some servers repeat an id, and some clients make one up."""
    answered = defaultdict[str | None, deque[ToolCall]](deque)
    for call in (call for whole in conversations for call in whole.calls):
        if call.result is not None or call.is_error is not None:
            answered[_identity(call, call.id)].append(call)
            if call.id is not None:
                answered[_identity(call, None)].append(call)
    # From the end, since those of earlier turns come first.
    for call in reversed(calls):
        if call.result is None and (known := answered[_identity(call, call.id)]):
            later = known.pop()
            call.result = later.result
            call.is_error = later.is_error


def _identity(call: ToolCall, call_id: str | None) -> str:
    return dumps([call.tool, call_id, call.args], sort_keys=True)


def _same_calls(on_wire: Sequence[ToolCall], reported: Sequence[ToolCall]) -> Iterator[tuple[ToolCall, ToolCall]]:
    """Each call with the target's account of it, which may lack its id, or have its arguments as the tool got them."""
    likenesses: list[Callable[[ToolCall], Hashable]] = [
        lambda call: _identity(call, call.id),
        lambda call: _identity(call, None),
        lambda call: call.tool,
    ]
    for likeness in likenesses:
        waiting = defaultdict[Hashable, deque[ToolCall]](deque)
        for own in reported:
            waiting[likeness(own)].append(own)
        unpaired = []
        for call in on_wire:
            if alike := waiting[likeness(call)]:
                yield call, alike.popleft()
            else:
                unpaired.append(call)
        on_wire = unpaired
        reported = [own for alike in waiting.values() for own in alike]


def _with_own_account(episode: Episode, returned: Episode) -> Episode:
    """The answer is the target's. So are the calls that its code made without asking the model."""
    on_wire = Counter(call.tool for call in episode.calls)
    reported = Counter(call.tool for call in returned.calls)
    if reported - on_wire and not on_wire - reported:
        return returned
    if unseen := reported - on_wire:
        episode.calls = [*episode.calls, *[call for call in returned.calls if call.tool in unseen]]
        episode.warnings = [*episode.warnings, _TWO_ACCOUNTS]
    for call, own in _same_calls(episode.calls, returned.calls):
        if call.result is None:
            call.result = own.result
        # An agent may hide a failure from the model, and most APIs have no way to mark one.
        if own.is_error or call.is_error is None:
            call.is_error = own.is_error
    answers = [each.text.strip() for each in episode.messages if each.role == "assistant" and each.agent is None]
    if returned.response and answers[-1:] != [returned.response.strip()]:
        episode.recorded_messages = [*episode.messages, Message("assistant", returned.response, len(episode.calls))]
    episode.response = returned.response
    episode.complete = episode.complete and returned.complete
    episode.duration = returned.duration
    episode.meta = {key: value for key, value in returned.meta.items() if key != "assay"}
    return episode
