"""The spans of one trace as a tree, each with what it takes over from those around it."""

from attrs import define

from assay_core.traces.spans.conventions import SpanRole, agent_of, role_of
from assay_core.traces.spans.span import Span


@define(eq=False)
class Node:
    """`tool` is the nearest tool span around this one. `model` and `agent` are the nearest within that.

    `died` says that the span failed, or a part of the run around it. `holds` is the roles of the spans inside it.
    """

    span: Span
    role: SpanRole
    holds: set[SpanRole]
    parent: Node | None = None
    tool: Node | None = None
    model: Node | None = None
    agent: str | None = None
    died: bool = False

    @property
    def holds_work(self) -> bool:
        return "model" in self.holds or "tool" in self.holds

    def overlaps(self, later: Node) -> bool:
        return later.span.start is not None and later.span.start < (self.span.end or 0)

    def _place_under(self, parent: Node | None) -> None:
        self.parent = parent
        if parent is not None and parent.role == "tool":
            self.tool = parent
        elif parent is not None:
            self.tool = parent.tool
            self.model = parent if parent.role == "model" else parent.model
            self.agent = parent.agent
            self.died = parent.died
        if self.role != "plain":
            self.agent = agent_of(self.span, self.role, self.agent)
            self.died = self.died or bool(self.span.failed)


def tree_of(spans: list[Span]) -> list[Node]:
    """A node for each span, in the order in which they began."""
    nodes = [Node(span, role_of(span), set()) for span in sorted(spans, key=lambda span: span.start or 0)]
    ids = {span.id for span in spans if span.id}
    children: dict[str | None, list[Node]] = {}
    for node in nodes:
        children.setdefault(node.span.parent if node.span.parent in ids else None, []).append(node)
    placed: dict[Node, None] = {}
    # Spans whose parents form a circle are below no top span, so any node may have to begin a walk.
    for top in children.pop(None, []) + nodes:
        if top in placed:
            continue
        top._place_under(None)
        walk = [top]
        while walk:
            node = walk.pop()
            placed[node] = None
            for child in children.pop(node.span.id, ()):
                if child not in placed:
                    child._place_under(node)
                    walk.append(child)
    for node in reversed(placed):
        if node.parent is not None:
            node.parent.holds.update(node.holds, [node.role])
    return nodes
