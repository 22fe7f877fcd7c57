"""Gathering spans by trace, and traces by conversation. Every format of spans is built on this."""

from collections.abc import Iterator
from typing import Any

from assay_core.model.episode import Episode
from assay_core.traces.spans.span import Span


class SpanCollector:
    """A format's `read` hands each span to `add`."""

    spans_files = True

    def __init__(self) -> None:
        self._traces: dict[str, dict[Any, Span]] = {}
        self._given: dict[str, dict[str, Any]] = {}

    def add(self, span: Span, trace: str | None = None) -> None:
        spans = self._traces.setdefault(trace or span.trace, {})
        # An exporter that retries writes a span twice.
        spans[(span.id, span.name, span.start) if span.id else len(spans)] = span

    def describe(self, trace: str, given: dict[str, Any]) -> None:
        """Note what a record says of a whole trace. It goes to the episode's `meta`."""
        self._given.setdefault(trace, {}).update(given)

    def finish(self) -> Iterator[Episode]:
        # Every format is asked about every file, so what only reading needs is imported here.
        from assay_core.traces.spans.conversation import episode_of
        from assay_core.traces.spans.joining import conversations
        from assay_core.traces.spans.trace import Trace, is_of_an_agent
        from assay_core.traces.spans.tree import tree_of

        traces = []
        for key, spans in self._traces.items():
            if is_of_an_agent(nodes := tree_of(list(spans.values()))):
                traces.append(Trace(nodes, self._given.get(key, {})))
        self._traces.clear()
        return map(episode_of, conversations(traces))
