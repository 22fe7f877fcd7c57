"""tau-bench results: one record per task and trial, with an OpenAI chat in `traj`."""

from collections.abc import Iterator
from typing import Any

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.traces.chat.messages import MessageReader
from assay_core.traces.endings import has_died, has_error
from assay_core.traces.fields import meta_of


class SimulatedChat(MessageReader):
    """A chat with the benchmark's simulated user, who ends it with a mark."""

    def closes(self, text: str) -> bool:
        return "###" in text and any(mark in text for mark in ("###STOP###", "###TRANSFER###", "###OUT-OF-SCOPE###"))


class TauBenchFormat:
    def recognises(self, record: Any) -> bool:
        return type(record) is dict and "task_id" in record and type(record.get("traj")) is list

    def read(self, record: dict[str, Any], location: Location) -> Iterator[Episode]:
        reader = SimulatedChat()
        reader.add_all(record["traj"], location.child("traj"))
        # For a run that crashed, the benchmark writes an empty trajectory and the error.
        about = record.get("info")
        if not record["traj"] or has_died(record) or (type(about) is dict and has_error(about)):
            reader.complete = False
        for call in reader.calls:
            if type(call.result) is str and not call.is_error:
                call.is_error = call.result.startswith("Error")
        meta = meta_of(record, "traj")
        yield reader.episode(f"{record['task_id']}-{record.get('trial', 0)}", meta, location)
