"""A trace format: one support ticket a record."""

from collections.abc import Iterator
from typing import Any

import assay


class TicketFormat:
    def recognises(self, record: Any) -> bool:
        return isinstance(record, dict) and "ticket" in record and "question" in record

    def read(self, record: Any, location: assay.Location) -> Iterator[assay.Episode]:
        # A ticket without `actions` is broken: to read it as "no calls" would pass every deny list.
        actions, answer = record["actions"], record.get("answer")
        if not isinstance(actions, list) or not all(isinstance(action["name"], str) for action in actions):
            raise TypeError("`actions` must be a list of objects with a `name`")
        if not isinstance(record["question"], str) or not isinstance(answer, str | None):
            raise TypeError("`question` and `answer` must be text")
        builder = assay.EpisodeBuilder()
        builder.user(record["question"])
        for n, action in enumerate(actions):
            builder.call(action["name"], action.get("input"), place=location.child("actions", n))
            builder.end_reply()
        if answer is not None:
            builder.say(answer)
        yield builder.episode(str(record["ticket"]))
