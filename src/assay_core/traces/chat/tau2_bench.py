"""tau2-bench results: a file of `simulations`, in which the simulated user has tools too."""

from collections.abc import Iterator
from typing import Any

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.traces.chat.tau_bench import SimulatedChat
from assay_core.traces.fields import meta_of, required

_NORMAL_ENDS = ("user_stop", "agent_stop")
_BOOKKEEPING = frozenset({"turn_idx", "timestamp", "cost", "raw_data"})


class Tau2BenchFormat:
    def recognises(self, record: Any) -> bool:
        if type(record) is not dict:
            return False
        if type(record.get("simulations")) is list:
            return "tasks" in record or any(map(_is_simulation, record["simulations"]))
        return _is_simulation(record)

    def read(self, record: dict[str, Any], location: Location) -> Iterator[Episode]:
        if "simulations" not in record:
            yield _episode(record, location)
            return
        for index, simulation in enumerate(record["simulations"]):
            yield _episode(simulation, location.child("simulations", index))


def _is_simulation(record: Any) -> bool:
    return type(record) is dict and "task_id" in record and "termination_reason" in record and "messages" in record


def _episode(simulation: dict[str, Any], location: Location) -> Episode:
    reader = SimulatedChat()
    reader.add_all(list(map(_as_chat, required(simulation, "messages", list))), location.child("messages"))
    if simulation.get("termination_reason") not in _NORMAL_ENDS:
        reader.complete = False
    name = f"{simulation['task_id']}-{simulation.get('trial') or 0}"
    episode = reader.episode(name, meta_of(simulation, "messages"), location)
    episode.duration = simulation.get("duration")
    return episode


def _as_chat(message: dict[str, Any]) -> dict[str, Any]:
    """The message without the benchmark's bookkeeping. Of the provider's copy of it, only the stop reason is news."""
    plain = {key: value for key, value in message.items() if key not in _BOOKKEEPING}
    if message.get("role") == "user":
        # The simulated user's tokens are not the agent's.
        plain.pop("usage", None)
    elif type(raw := message.get("raw_data")) is dict:
        plain["finish_reason"] = raw.get("finish_reason")
    return plain
