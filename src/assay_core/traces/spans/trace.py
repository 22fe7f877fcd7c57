"""One trace: its requests to models and its runs of tools, in order. A trace may mix conventions."""

from typing import Any

from attrs import define

from assay_core.model.episode import ToolCall
from assay_core.parsing.json import as_text, parse_if_json
from assay_core.traces.fields import first_of, identifier
from assay_core.traces.shapes import holds_calls
from assay_core.traces.spans.answer_tools import answer_tools, state_in
from assay_core.traces.spans.conventions import mentions_tool
from assay_core.traces.spans.excerpts import Inputs
from assay_core.traces.spans.exchanges import Exchange, exchanges_of
from assay_core.traces.spans.pairing import agree, merge, signature
from assay_core.traces.spans.pauses import awaits_approval, defers_calls, is_interrupt
from assay_core.traces.spans.span import Span
from assay_core.traces.spans.span_messages import messages_in
from assay_core.traces.spans.tool_spans import handoff_call, tool_call
from assay_core.traces.spans.tree import Node
from assay_core.traces.spans.values import INPUTS, OUTPUTS, field_in, is_object_repr, recorded

_QUESTIONS = ("input", "query", "question", "task", "prompt")
_MESSAGES = ("gen_ai.input.messages", "gen_ai.output.messages", "llm.input_messages", "llm.output_messages")
_ANSWERS = ("output", "answer", "response", "raw")


@define(eq=False)
class Run:
    """A call as a tool's span records it."""

    node: Node
    call: ToolCall


class Trace:
    """`given` is what the file says of the trace beside its spans.

    `summaries` are the messages that the spans of agents and steps keep of the requests inside them.
    """

    def __init__(self, nodes: list[Node], given: dict[str, Any]) -> None:
        self.given = given
        self.nodes = nodes
        self.root = self._root()
        self.summaries: list[Exchange] = []
        self.steps = _without_approved(self._steps())
        self.exchanges = [step for step in self.steps if isinstance(step, Exchange)]
        self.runs = [step for step in self.steps if isinstance(step, Run)]
        self.outer_exchanges = [exchange for exchange in self.exchanges if exchange.node.tool is None]
        self._state = self._final_state()
        self.answer_tools = answer_tools(self.exchanges, [run.call for run in self.runs], self._state)
        self.prompt = self._prompt()
        self.conversation_id = self._conversation_id()

    @property
    def start(self) -> int:
        return self.nodes[0].span.start or 0

    def _conversation_id(self) -> str | None:
        for fields in self.given, *[node.span.attributes for node in self.nodes]:
            if "gen_ai.conversation.id" in fields and (found := identifier(fields, "gen_ai.conversation.id")):
                return found
        return None

    def _steps(self) -> list[Exchange | Run]:
        """The requests and runs in order. The `summaries` are found on the way."""
        inputs = Inputs()
        exchanges = exchanges_of(self.nodes, inputs)
        runs = self._runs()
        steps: list[Exchange | Run] = []
        for node in self.nodes:
            if node in runs:
                steps.append(runs[node])
            elif node in exchanges:
                steps.append(exchanges[node])
            elif node.role == "handoff":
                steps.append(Run(node, handoff_call(node.span)))
            elif node.role == "step" and _keeps_messages(node.span):
                self.summaries.append(Exchange(node, inputs))
            elif node.role == "agent":
                exchange = Exchange(node, inputs)
                # An agent that runs elsewhere has no model spans, and its own span has its messages.
                if "model" in node.holds or "agent" in node.holds or exchange.is_silent:
                    self.summaries.append(exchange)
                else:
                    steps.append(exchange)
        return steps

    def _runs(self) -> dict[Node, Run]:
        runs: dict[Node, Run] = {}
        calls = {node: tool_call(node.span) for node in self.nodes if node.role == "tool"}
        wrapped: set[Node] = set()
        by_id: dict[str | None, Node] = {}
        for node, call in calls.items():
            # Two instrumentations of a call, or an MCP client and its server, are one inside the other.
            outer = node.tool
            if outer is None or outer in wrapped or not agree(calls[outer], call):
                outer = by_id.get(call.id)
                if outer is not None and not (outer.overlaps(node) and agree(calls[outer], call)):
                    outer = None
            if outer is None:
                runs[node] = Run(node, call)
            else:
                wrapped.add(outer)
                merge(calls[outer], call)
                calls[node] = calls[outer]
            if call.id:
                by_id[call.id] = node
        return runs

    def _root(self) -> Node | None:
        """The span of the whole run, below any that follow no convention."""
        tops = [node for node in self.nodes if node.role != "plain" and _is_top(node)]
        if len(tops) > 1:
            tops = [node for node in tops if node.role in ("model", "tool") or node.holds_work] or tops
        return tops[0] if len(tops) == 1 and tops[0].role in ("agent", "step") else None

    def _of_root(self, *keys: str) -> Any:
        return None if self.root is None else recorded(self.root.span.attributes, *keys)

    def _final_state(self) -> dict[str, Any]:
        """OpenLLMetry records it on the one span inside the root."""
        if self.root is None:
            return {}
        output = self._of_root(*OUTPUTS)
        if output is None:
            parts = [node for node in self.nodes if node.parent is self.root and node.holds_work]
            if len(parts) == 1:
                output = recorded(parts[0].span.attributes, *OUTPUTS)
        return state_in(output)

    def _root_summary(self) -> Exchange | None:
        return next((summary for summary in self.summaries if summary.node is self.root), None)

    def _prompt(self) -> str | None:
        """The question as the root span has it, which is without what a framework puts around it."""
        if self.root is None:
            return None
        was_shown = any(exchange.shown.turns for exchange in self.outer_exchanges)
        if tasks := parse_if_json(self._of_root("crew_tasks")):
            return identifier(tasks[0], "description")
        if (text := _words(self._of_root(*INPUTS), _QUESTIONS, or_whole=not was_shown)) is not None:
            return text
        summary = self._root_summary()
        return summary.shown.turns[-1].text if summary and summary.shown.turns and not was_shown else None

    def answer(self, said: str | None) -> str | None:
        """The answer as the root span has it, else what the model `said` last."""
        if type(final := self.given.get("final_output")) is str:
            return final
        if (structured := self._state.get("structured_response")) is not None and not self.has_died():
            return as_text(structured)
        if self.root is None:
            return said
        summary = self._root_summary()
        text = _words(self._of_root(*OUTPUTS, "final_result"), _ANSWERS, or_whole=said is None)
        if text is None and said is None and summary is not None:
            text = summary.reply.response
        if text is None or (said is not None and text.strip() == said.strip()):
            return said
        return text

    def has_died(self) -> bool:
        last = [step.node for step in self.outer_exchanges[-1:]]
        # A call may fail. The run is dead only if the part that made its last call has failed too.
        if not last and self.runs and (around := self.runs[-1].node.parent) is not None and around.role != "tool":
            last.append(around)
        if self.root is not None:
            last.append(self.root)
        if self._ran_out_of_steps() or self._is_paused():
            return True
        return any(node.died for node in last)

    def _is_paused(self) -> bool:
        if field_in(self._of_root(*OUTPUTS), "__interrupt__") or defers_calls(self._of_root("final_result")):
            return True
        if not self.outer_exchanges:
            return False
        last = self.outer_exchanges[-1]
        if any(
            isinstance(step, Run) and awaits_approval(step.node, step.call)
            for step in self.steps[self.steps.index(last) :]
        ):
            return True
        return any(is_interrupt(node.span) for node in self.nodes[self.nodes.index(last.node) :])

    def _ran_out_of_steps(self) -> bool:
        """Whether smolagents has asked for a last answer, which it does outside any step."""
        if self.root is None or "smolagents.max_steps" not in self.root.span.attributes or not self.outer_exchanges:
            return False
        return "step" in self.root.holds and self.outer_exchanges[-1].node.parent is self.root

    def duration(self) -> float | None:
        ends = [node.span.end for node in self.nodes if node.span.end]
        if self.nodes[0].span.start is None or not ends:
            return None
        return (max(ends) - self.start) / 1e9


def is_of_an_agent(nodes: list[Node]) -> bool:
    """A collector's export also holds traces of health checks and the like."""
    return any(node.role not in ("plain", "aside") or mentions_tool(node.span) for node in nodes)


def _without_approved(steps: list[Exchange | Run]) -> list[Exchange | Run]:
    """The steps without the spans that only asked for approval of a call that then ran."""
    waiting: dict[tuple[str, str], list[Run]] = {}
    approved: set[Node] = set()
    for step in steps:
        if isinstance(step, Exchange):
            waiting.clear()
        elif awaits_approval(step.node, step.call):
            waiting.setdefault(signature(step.call), []).append(step)
        elif waiting and (asked := waiting.get(signature(step.call))) and not asked[0].node.overlaps(step.node):
            approved.add(asked.pop(0).node)
    return [step for step in steps if step.node not in approved]


def _keeps_messages(span: Span) -> bool:
    return any(key.startswith(_MESSAGES) for key in span.attributes)


def _is_top(node: Node) -> bool:
    above = node.parent
    while above is not None and above.role == "plain":
        above = above.parent
    return above is None


def _words(given: Any, keys: tuple[str, ...], *, or_whole: bool) -> str | None:
    """The words in a root span's input or output, which is often a framework's whole state."""
    value = parse_if_json(given)
    if type(value) is dict:
        if type(text := first_of(value, *keys)) is str:
            return text
        if "messages" in value:
            return None
        if len(value) == 1 and or_whole and keys is _QUESTIONS and type(text := next(iter(value.values()))) is str:
            return text
    if type(value) is list and messages_in(value, "output"):
        return None
    if type(value) in (dict, list):
        return as_text(given) if or_whole and value and not holds_calls(value) else None
    text = value if type(value) is str else as_text(given)
    return None if value is None or not text or is_object_repr(text) else text
