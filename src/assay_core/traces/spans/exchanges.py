"""One request to a model and its reply, however many spans and attributes record them."""

from collections import Counter
from typing import Any

from assay_core.model.episode import ToolCall
from assay_core.parsing.json import as_text, parse_if_json
from assay_core.traces.shapes import holds_calls, is_reply
from assay_core.traces.spans.conventions import answer_tools_of, stop_reasons_of, tokens_of
from assay_core.traces.spans.excerpts import Excerpt, Inputs
from assay_core.traces.spans.pairing import signature
from assay_core.traces.spans.span_messages import Side, copies, instructions_of, messages_in
from assay_core.traces.spans.tree import Node
from assay_core.traces.spans.values import INPUTS, OUTPUTS, is_object_repr, object_in, recorded

_WRONG_SHAPE = (KeyError, TypeError, ValueError, IndexError, AttributeError)


class Exchange:
    """`shown` is the model's input and `reply` its output. `is_silent` says that the output was not recorded.

    `unread` is why calls may be hidden in either.
    """

    def __init__(self, node: Node, inputs: Inputs) -> None:
        span = node.span
        self.node = node
        self._inputs = inputs
        self.unread: dict[Side, list[str]] = {"input": [], "output": []}
        self.reasons = stop_reasons_of(span)
        self.tokens = tokens_of(span)
        self.answer_tools = answer_tools_of(span)
        self.response_id = span.attributes.get("gen_ai.response.id")
        self.follows = span.attributes.get("gen_ai.request.previous_response.id")
        self.instructions = instructions_of(span)
        self.shown = next(iter(self._read("input", self._request())), Excerpt())
        replies = self._read("output", self._response())
        self.is_silent = not replies
        self.reply = max(replies, key=lambda reply: len(reply.calls), default=Excerpt())
        self.is_whole = all(reply.complete for reply in replies)
        for reply in replies:
            self.reasons += reply.reasons
            self._add_missing(reply.calls, self.reply.calls)
        self._warn_of_output()

    def usage(self) -> dict[str, int | None]:
        """The tokens that the span counts, or else the provider's reply."""
        tokens = (self.reply.input_tokens, self.reply.output_tokens) if self.tokens == (None, None) else self.tokens
        return {"input_tokens": tokens[0], "output_tokens": tokens[1]}

    def _request(self) -> Any:
        given = recorded(self.node.span.attributes, *INPUTS)
        if self.node.role != "model":
            return None
        for key in "previous_response_id", "conversation":
            request = {} if type(given) is str and f'"{key}"' not in given else object_in(given)
            # MLflow writes the repr of the SDK's mark for a parameter that was left out.
            if type(kept := request.get(key)) is str and not is_object_repr(kept):
                self.follows = kept
        return given

    def _response(self) -> Any:
        given = recorded(self.node.span.attributes, *OUTPUTS)
        if self.node.role != "model" or (type(given) is str and is_object_repr(given)):
            return None
        parsed = object_in(given)
        # LlamaIndex keeps the provider's reply beside its own form of it.
        if is_reply(object_in(parsed.get("raw"))):
            parsed = object_in(parsed["raw"])
        self.response_id = self.response_id or parsed.get("id")
        return parsed or given

    def _read(self, side: Side, raw: Any) -> list[Excerpt]:
        """Every copy of one side. A `raw` output may have calls that the others leave out."""
        span = self.node.span
        excerpts = []
        try:
            from_provider = side == "output" and is_reply(object_in(raw))
            found = list(copies(span, side))
            if from_provider:
                # A streamed reply is put together, but keeps the label of its pieces.
                reply = {key: value for key, value in object_in(raw).items() if value != "chat.completion.chunk"}
                found = [[reply], *map(_without_nameless_calls, found)]
            elif not found and (messages := messages_in(raw, side) or _structured_answer(raw, side)):
                found = [messages]
            elif side == "output" and type(raw) is dict and (messages := messages_in(raw, side)):
                found.append(messages)
            for entries in found:
                if side == "input":
                    excerpts.append(self._inputs.read(entries, span.place))
                    continue
                excerpts.append(excerpt := Excerpt())
                # The calls of one reply may be listed as a message each.
                if len(entries) > 1:
                    excerpt.reply_id = "reply"
                excerpt.read(entries, span.place)
        except _WRONG_SHAPE as error:
            self.unread[side].append(f"the {side} messages of the span `{span.name}` were not read ({error})")
        self.unread[side] += [why for excerpt in excerpts for why in excerpt.warnings]
        return excerpts

    def _warn_of_output(self) -> None:
        span = self.node.span
        if self.node.role != "model" or self.reply.calls:
            return
        raw = parse_if_json(recorded(span.attributes, *OUTPUTS))
        if (self.is_silent and type(raw) in (dict, list) and raw) or holds_calls(raw):
            self.unread["output"].append(f"the output of the span `{span.name}` is in no known shape")

    def _add_missing(self, calls: list[ToolCall], known: list[ToolCall]) -> None:
        counts = Counter(call.tool for call in known)
        for call in list(calls):
            counts[call.tool] -= 1
            if counts[call.tool] < 0:
                self.reply.calls.append(call)

    def absorb(self, other: Exchange, known: list[ToolCall]) -> None:
        """Take from another record of this request what only that one has. `known` is the calls read so far."""
        if self.is_silent:
            self.reply = other.reply
            self.is_silent = other.is_silent
        else:
            self._add_missing(other.reply.calls, known)
        if not (self.shown.messages or self.shown.calls):
            self.shown = other.shown
        self.instructions = self.instructions or other.instructions
        for side, reasons in other.unread.items():
            self.unread[side] += reasons
        self.reasons += other.reasons
        self.is_whole = self.is_whole and other.is_whole
        self.answer_tools |= other.answer_tools

    def repeats(self, earlier: Exchange) -> bool:
        """Whether this is the same request, seen by an instrumentation that knows nothing of the other."""
        if self.is_silent or not earlier.node.overlaps(self.node) or earlier.node.span.name == self.node.span.name:
            return False
        ids = [{call.id for call in each.reply.calls} - {None} for each in (self, earlier)]
        return self._content() == earlier._content() and (ids[0] == ids[1] or not all(ids))

    def _content(self) -> tuple[Any, ...]:
        return self.shown.turns[-1:], self.reply.response, [signature(call) for call in self.reply.calls]


def exchanges_of(nodes: list[Node], inputs: Inputs) -> dict[Node, Exchange]:
    """The requests of a trace. Each layer of an SDK may record one, and the innermost stands for them all."""
    found = {node: Exchange(node, inputs) for node in nodes if node.role == "model"}
    inside: dict[Node, list[Exchange]] = {}
    for node in sorted(found, key=_depth, reverse=True):
        exchange = found[node]
        inner = sorted(inside.pop(node, []), key=lambda each: each.node.span.start or 0)
        if inner:
            inner[-1].absorb(found.pop(node), [call for each in inner for call in each.reply.calls])
            if all(each.tokens == (None, None) for each in inner):
                inner[-1].tokens = exchange.tokens
        if node.model is not None:
            inside.setdefault(node.model, []).extend(inner or [exchange])
    latest = None
    for node, exchange in list(found.items()):
        if latest is not None and exchange.repeats(latest):
            latest.absorb(found.pop(node), latest.reply.calls)
            if latest.tokens == (None, None):
                latest.tokens = exchange.tokens
        else:
            latest = exchange
    return found


def _depth(node: Node) -> int:
    depth = 0
    while node.model is not None:
        node = node.model
        depth += 1
    return depth


def _structured_answer(raw: Any, side: Side) -> list[Any] | None:
    """An output that a platform has parsed. With nothing nested in it, it has no room for a call's arguments."""
    fields = object_in(raw)
    if side == "input" or not fields or holds_calls(fields) or any(type(v) in (dict, list) for v in fields.values()):
        return None
    return [{"role": "assistant", "content": as_text(raw)}]


def _without_nameless_calls(messages: list[Any]) -> list[Any]:
    """OpenInference keeps only the id of a call that is not a function's. The provider's reply has all of it."""
    for message in messages:
        if message.get("tool_calls"):
            message["tool_calls"] = [call for call in message["tool_calls"] if call.get("name", True)]
    return messages
