"""tau-bench results: one record per task and trial, with an OpenAI chat in `traj`."""

from collections.abc import Iterator
from typing import Any

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.traces.chat.messages import MessageReader
from assay_core.traces.fields import meta_of


class TauBenchFormat:
    def recognises(self, record: Any) -> bool:
        return type(record) is dict and "task_id" in record and type(record.get("traj")) is list

    def read(self, record: dict[str, Any], location: Location) -> Iterator[Episode]:
        reader = MessageReader()
        reader.add_all(record["traj"], location.child("traj"))
        # The benchmark writes an empty trajectory for a run that crashed.
        reader.complete = reader.complete and bool(record["traj"])
        for call in reader.calls:
            if type(call.result) is str:
                call.is_error = call.result.startswith("Error")
        meta = meta_of(record, "traj")
        yield reader.episode(f"{record['task_id']}-{record.get('trial', 0)}", meta, location)
