"""One request to a model and its reply, however many spans and attributes record them."""

from collections import Counter
from typing import Any

from assay_core.model.episode import ToolCall
from assay_core.parsing.json import parse_if_json
from assay_core.traces.shapes import holds_calls, is_reply
from assay_core.traces.spans.conventions import answer_tools_of, stop_reasons_of, tokens_of
from assay_core.traces.spans.excerpts import Excerpt, Inputs
from assay_core.traces.spans.pairing import signature
from assay_core.traces.spans.span_messages import Side, input_copies, instructions_of, output_copies
from assay_core.traces.spans.tree import Node
from assay_core.traces.spans.values import INPUTS, OUTPUTS, field_in, is_object_repr, object_in, recorded

_WRONG_SHAPE = (KeyError, TypeError, ValueError, IndexError, AttributeError)
# A side that was not recorded. Nothing is ever added to it.
_NOTHING = Excerpt()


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
        # Only a model's span has a request and a reply in the attributes that any span may have.
        is_model = node.role == "model"
        request = recorded(span.attributes, *INPUTS) if is_model else None
        response = recorded(span.attributes, *OUTPUTS) if is_model else None
        self._note_kept_history(request)
        self.shown = self._read_input(request)
        parsed = parse_if_json(response)
        replies = self._read_output(self._unwrapped(response, parsed))
        self.is_silent = not replies
        self.reply = max(replies, key=lambda reply: len(reply.calls), default=_NOTHING)
        self.is_whole = True
        for reply in replies:
            self.is_whole = self.is_whole and reply.complete
            self.reasons += reply.reasons
            if reply is not self.reply:
                self._add_missing(reply.calls, self.reply.calls)
        if type(parsed) in (dict, list) and parsed and not self.reply.calls and (self.is_silent or holds_calls(parsed)):
            self.unread["output"].append(f"the output of the span `{span.name}` is in no known shape")

    def usage(self) -> dict[str, int | None]:
        """The tokens that the span counts, or else the provider's reply."""
        tokens = (self.reply.input_tokens, self.reply.output_tokens) if self.tokens == (None, None) else self.tokens
        return {"input_tokens": tokens[0], "output_tokens": tokens[1]}

    def _note_kept_history(self, request: Any) -> None:
        for key in "previous_response_id", "conversation":
            # MLflow writes the repr of the SDK's mark for a parameter that was left out.
            if type(kept := field_in(request, key)) is str and not is_object_repr(kept):
                self.follows = kept

    def _unwrapped(self, response: Any, parsed: Any) -> Any:
        if type(parsed) is not dict:
            return None if type(response) is str and is_object_repr(response) else response
        # LlamaIndex keeps the provider's reply beside its own form of it.
        if "raw" in parsed and is_reply(inner := object_in(parsed["raw"])):
            parsed = inner
        self.response_id = self.response_id or parsed.get("id")
        return parsed or response

    def _read_input(self, request: Any) -> Excerpt:
        """The first copy of the input. What cannot be read in any other copy may hide calls too."""
        span = self.node.span
        excerpts = []
        try:
            for entries in input_copies(span, request, self._inputs.flat):
                excerpts.append(self._inputs.read(entries, span.place))
        except _WRONG_SHAPE as error:
            self.unread["input"].append(f"the input messages of the span `{span.name}` were not read ({error})")
        for excerpt in excerpts:
            self.unread["input"] += excerpt.warnings
        return excerpts[0] if excerpts else _NOTHING

    def _read_output(self, response: Any) -> list[Excerpt]:
        """Every copy of the output. One that breaks off keeps the calls that it showed."""
        span = self.node.span
        excerpts = []
        try:
            for entries in output_copies(span, response, self._inputs.flat):
                excerpts.append(excerpt := Excerpt())
                # The calls of one reply may be listed as a message each.
                if len(entries) > 1:
                    excerpt.reply_id = "reply"
                excerpt.read(entries, span.place)
        except _WRONG_SHAPE as error:
            self.unread["output"].append(f"the output messages of the span `{span.name}` were not read ({error})")
        for excerpt in excerpts:
            self.unread["output"] += excerpt.warnings
        return excerpts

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
    if len(found) < 2:
        return found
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
