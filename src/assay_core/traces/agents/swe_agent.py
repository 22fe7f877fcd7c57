"""SWE-agent's `.traj` files. Their `history` reads as a chat, but may lack the last steps of the `trajectory`."""

from collections.abc import Iterator
from typing import Any

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.traces.agents.result_blocks import flag_unknown_blocks
from assay_core.traces.chat.messages import MessageReader
from assay_core.traces.fields import meta_of

_RESULT_BLOCKS = ("text", "image_url")


class SweAgentFormat:
    def recognises(self, record: Any) -> bool:
        if type(record) is not dict or type(steps := record.get("trajectory")) is not list:
            return False
        return type(record.get("history")) is list and any(type(step) is dict and "action" in step for step in steps)

    def read(self, record: dict[str, Any], location: Location) -> Iterator[Episode]:
        reader = MessageReader()
        history = location.child("history")
        for index, message in enumerate(record["history"]):
            if message.get("is_demo"):
                continue
            reader.add(message, history, index)
            if message.get("role") == "tool":
                flag_unknown_blocks(reader, message.get("content"), history.child(index), known=_RESULT_BLOCKS)
        for index in range(len(reader.calls), len(record["trajectory"])):
            step = record["trajectory"][index]
            place = location.child("trajectory", index)
            if step["action"].strip() != "submit":
                reader.warn("a step's `action` is a command in text, which no rule sees", place)
                continue
            reader.end_reply()
            reader.call("submit", {}, place=place)
            reader.settle(step.get("observation"), None)
        if str((record.get("info") or {}).get("exit_status")).lower() != "submitted":
            reader.complete = False
        yield reader.episode(None, meta_of(record, "history", "trajectory"), location)
