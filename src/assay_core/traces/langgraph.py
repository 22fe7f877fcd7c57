"""LangChain messages in any of their serialised forms, and the LangGraph states that hold them."""

from collections.abc import Iterator
from typing import Any

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.traces.envelope import ConversationFormat, read_conversation
from assay_core.traces.fields import identifier


class LangGraphFormat(ConversationFormat):
    dialect = "langgraph"

    def read(self, record: Any, location: Location) -> Iterator[Episode]:
        episode = read_conversation(record, location)
        if not episode.id and type(about := episode.meta.get("metadata")) is dict:
            episode.id = identifier(about, "thread_id") or ""
        yield episode
