"""SWE-agent's `.traj` files. Their `history` reads as a chat, but may lack the last steps of the `trajectory`."""

from collections.abc import Iterator
from typing import Any

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.traces.chat.messages import MessageReader
from assay_core.traces.fields import meta_of


class SweAgentFormat:
    def recognises(self, record: Any) -> bool:
        if type(record) is not dict or type(steps := record.get("trajectory")) is not list:
            return False
        return type(record.get("history")) is list and any(type(step) is dict and "action" in step for step in steps)

    def read(self, record: dict[str, Any], location: Location) -> Iterator[Episode]:
        reader = MessageReader()
        for index, message in enumerate(record["history"]):
            if not message.get("is_demo"):
                reader.add(message, location.child("history"), index)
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
