"""What is done to each episode that a format has read: it is checked, named, and told what was not read."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from attrs import evolve

from assay_core.model.episode import BlindSpot, Episode
from assay_core.model.finding import Finding
from assay_core.model.location import Location
from assay_core.safety.diagnostics import AssayError, diagnostic
from assay_core.safety.masking import presentable
from assay_core.traces.lines import with_line
from assay_core.traces.shapes import holds_calls
from assay_core.traces.sources import MEMORY

_TEXT = (str, type(None))
_AMOUNT = (type(None), int, float)
_CALL_KEYS = frozenset({"tool", "tool_name", "tool_calls", "args", "arguments", "function", "toolName", "tool_input"})
# The types of record that tell of the file or of the program that wrote it.
METADATA_TYPES = frozenset({"meta", "metadata", "header", "footer", "comment", "heartbeat", "keepalive", "metrics"})
_NAMED_FILES = 10


class Unread(NamedTuple):
    """A record of an unknown type. Calls may be hidden in it, so it counts against an episode beside it."""

    record: dict[str, Any]
    location: Location


def type_to_pass_over(record: Any) -> str | None:
    """The type of a record that no format reads, unless it has none or shows a call, and so has to be refused."""
    kind = record.get("type") if isinstance(record, dict) else None
    if type(kind) is not str or not _CALL_KEYS.isdisjoint(record) or holds_calls(record):
        return None
    return kind


class Vetting:
    """Every episode of a run passes through this. `notices` says what was not read."""

    def __init__(self) -> None:
        self.notices: dict[str, Finding] = {}
        self._in_memory = 0

    def doubted(self, episode: Episode, unread: Mapping[str, Unread]) -> Episode:
        for kind, (_, location) in unread.items():
            spot = BlindSpot(f"a record of the unknown type `{kind}` was not read")
            spot.location = location
            episode = evolve(episode, warnings=(*episode.warnings, spot))
            self._notice(location.file, spot, location)
        return episode

    def check(self, episode: Episode, file: str, count: int) -> None:
        if (fault := _fault_in(episode)) is not None:
            raise AssayError.of("E_TRACE_INVALID", f"broken episode: {fault}", with_line(episode.location))
        if not episode.id:
            episode.id = self._id_for(file, episode.location, count)
        for warning in episode.warnings:
            self._notice(file, warning, getattr(warning, "location", None) or episode.location)

    def _id_for(self, file: str, location: Location | None, count: int) -> str:
        if file == MEMORY:
            self._in_memory += 1
            return f"episode-{self._in_memory}"
        if location is None or not (location.line or location.pointer):
            return file if count == 1 else f"{file}#{count}"
        line = f":{location.line}" if location.line else ""
        return file + line + (f"#{location.pointer}" if location.pointer else "")

    def _notice(self, file: str, why: str, location: Location | None) -> None:
        message = f"{file}: {why}"
        if message not in self.notices:
            notice = diagnostic("W_TRACE_PARTIAL", message, with_line(location), severity="warning")
            self.notices[message] = evolve(notice, actual=presentable(str(why)))

    def note_skipped(self, files: Sequence[str]) -> None:
        message = "not read, since their names are not those of traces: " + ", ".join(files[:_NAMED_FILES])
        if len(files) > _NAMED_FILES:
            message += f" and {len(files) - _NAMED_FILES} more"
        fix = "if one is a trace, name it with `--trace-file`"
        self.notices[message] = diagnostic("W_TRACE_PARTIAL", message, Location(files[0]), fix=fix, severity="note")


def _fault_in(episode: Episode) -> str | None:
    """What no later stage could cope with, whichever reader, plugin or caller made the episode."""
    if not (
        isinstance(episode.id, _TEXT) and isinstance(episode.prompt, _TEXT) and isinstance(episode.response, _TEXT)
    ):
        return "its id, prompt and response must be text"
    for amount in episode.duration, episode.input_tokens, episode.output_tokens:
        if not isinstance(amount, _AMOUNT):
            return "its duration and token counts must be numbers"
    for spec in episode.tools:
        if not (isinstance(spec.name, str) and isinstance(spec.server, _TEXT)):
            return "a tool's name and server must be text"
    return None
