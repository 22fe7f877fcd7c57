"""What a rule may know of the episode that it is stepping through."""

import sys
from typing import Any

from assay_core.model.episode import Episode
from assay_core.model.replies import Replies

NEVER = sys.maxsize


class History:
    """The calls and messages of one episode. In a run it holds later calls too; in a `Guard` it grows.

    `late` has the calls whose results came after they were counted. `shared` holds what several rules work out
    alike, such as the facts. The first `stale_messages` belong to no reply that is still to come.
    """

    __slots__ = (
        "alarm",
        "calls",
        "deadlines",
        "episode",
        "exercised",
        "is_growing",
        "late",
        "replies",
        "shared",
        "stale_messages",
    )

    def __init__(self, episode: Episode, first_deadlines: dict[str, int]) -> None:
        self.episode = episode
        self.calls = episode.calls
        self.replies = Replies(episode.calls)
        self.late: list[int] = []
        self.is_growing = False
        self.stale_messages = 0
        self.shared: dict[object, Any] = {}
        # The monitor reads these three. Rules are filed by their ids, and no deadline falls before `alarm`.
        self.exercised: set[str] = set()
        self.deadlines = first_deadlines.copy()
        self.alarm = min(first_deadlines.values(), default=NEVER)

    def set_deadline(self, rule_id: str, step: int | None) -> None:
        """Have the rule shown every call from this step on, whatever its tool; with None, no longer."""
        if step is None:
            self.deadlines.pop(rule_id, None)
        else:
            self.deadlines[rule_id] = step
            self.alarm = min(self.alarm, step)

    def ends_reply(self, step: int) -> bool:
        return self.replies.of(step)[-1] == step
