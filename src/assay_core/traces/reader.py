"""From JSON records to episodes: each record goes to the first format that recognises it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from assay_core.model.episode import Episode
from assay_core.model.finding import Finding
from assay_core.model.location import Location
from assay_core.parsing.spelling import did_you_mean
from assay_core.safety.diagnostics import AssayError, diagnostic
from assay_core.traces.objects import as_json_data
from assay_core.traces.protocol import TraceFormat
from assay_core.traces.shapes import holds_calls
from assay_core.traces.sources import MEMORY, InMemory, Source, TraceFile, read_records, with_line

Formats = Mapping[str, Callable[[], TraceFormat]]
Records = Iterable[tuple[Any, Location]]

_WRONG_SHAPE = (KeyError, TypeError, ValueError, IndexError, AttributeError, RecursionError, OverflowError)
_TEXT = (str, type(None))
_AMOUNT = (type(None), int, float)
_CALL_KEYS = frozenset({"tool", "tool_name", "tool_calls", "args", "arguments", "function", "toolName", "tool_input"})


class SpansLines(Exception):
    """Part of a file was asked for, but its episodes span lines: it has to be read whole."""


class EpisodeReader:
    """Reads sources into episodes. Afterwards `notices` and `formats_seen` say what it met."""

    def __init__(self, formats: Formats, only: str | None = None) -> None:
        if only is not None and only not in formats:
            raise AssayError.of("E_INVALID_ARGS", f"unknown trace format `{only}`", fix=did_you_mean(only, formats))
        self._formats = formats
        self._names = list(formats)
        self._only = only
        if only is not None:
            # The same messages may be laid out one to a line, or as logged requests.
            wanted = (only, *getattr(formats[only], "companions", ()))
            self._names = [name for name in formats if name in wanted]
        self._in_memory = 0
        self.notices: dict[str, Finding] = {}
        self.formats_seen: dict[str, None] = {}

    def read_all(self, sources: Iterable[Source]) -> Iterator[Episode]:
        """The episodes of all the sources of one run."""
        for source in sources:
            yield from self.read(source)

    def read(self, source: Source) -> Iterator[Episode]:
        """The episodes of one source, each with an id. A source without any is an error."""
        if isinstance(source, InMemory):
            name, partial = MEMORY, False
            records: Records = ((item, Location(MEMORY)) for item in source.items)
        else:
            name, partial = source.path, source.stop is not None
            records = read_records(source)
        count = 0
        for count, episode in enumerate(self._episodes(records, partial, name == MEMORY), 1):
            if (fault := _fault_in(episode)) is not None:
                raise AssayError.of("E_TRACE_INVALID", f"broken episode: {fault}", with_line(episode.location))
            if not episode.id:
                episode.id = self._id_for(source, episode.location, count)
            for warning in episode.warnings:
                self._notice(f"{name}: {warning}", episode.location)
            yield episode
        if not count and not partial:
            raise _no_episode("the data" if name == MEMORY else name, Location(name, 1))

    def _id_for(self, source: Source, location: Location | None, count: int) -> str:
        if not isinstance(source, TraceFile):
            self._in_memory += 1
            return f"episode-{self._in_memory}"
        if location is None or not (location.line or location.pointer):
            return source.path if count == 1 else f"{source.path}#{count}"
        line = f":{location.line}" if location.line else ""
        return source.path + line + (f"#{location.pointer}" if location.pointer else "")

    def _episodes(self, records: Records, partial: bool, in_memory: bool) -> Iterator[Episode]:
        made: dict[str, TraceFormat] = {}
        spanning: dict[str, tuple[Any, Location]] = {}
        for record, location in records:
            if in_memory and isinstance(record, Episode):
                yield record if record.id else _copy(record)
                continue
            name = None
            try:
                if in_memory and not (isinstance(record, list | tuple) and any(isinstance(r, Episode) for r in record)):
                    record = as_json_data(record)
                name = (spanning and _continued(record, spanning, made)) or self._format_of(record, made)
                if name is not None:
                    reader = made[name]
                    if name not in spanning and hasattr(reader, "finish"):
                        if partial:
                            raise SpansLines
                        spanning[name] = reader.finish, location
                    self.formats_seen[name] = None
                    for episode in reader.read(record, location):
                        episode.location = episode.location or location
                        yield episode
                elif isinstance(record, list | tuple):
                    # A list is a stream of its own: two lists of calls are two episodes.
                    entries = ((item, location.child(i)) for i, item in enumerate(record))
                    if not record and location.pointer:
                        yield Episode(location=location)
                    elif not record and not in_memory:
                        raise _no_episode("this empty list", location)
                    yield from self._episodes(entries, False, in_memory)
                else:
                    self._unknown(record, location)
            except _WRONG_SHAPE as error:
                raise _wrong_shape(name, error, location) from error
        for name, (finish, first) in spanning.items():
            try:
                for episode in finish():
                    episode.location = episode.location or Location(first.file, first.line)
                    yield episode
            except _WRONG_SHAPE as error:
                raise _wrong_shape(name, error, first) from error

    def _format_of(self, record: Any, made: dict[str, TraceFormat]) -> str | None:
        for name in self._names:
            reader = made.get(name) or made.setdefault(name, self._formats[name]())
            if reader.recognises(record):
                return name
        return None

    def _unknown(self, record: Any, location: Location) -> None:
        kind = record.get("type") if isinstance(record, dict) else None
        if not self._only and type(kind) is str and _CALL_KEYS.isdisjoint(record) and not holds_calls(record):
            self._notice(f"{location.file}: records of the unknown type `{kind}` were not read", location)
            return
        seen = f"a {type(record).__name__}"
        if isinstance(record, dict):
            seen = f"an object with the keys {list(record)[:12]}"
        fix = "leave this file out, or name its format with `--trace-format`: " + ", ".join(self._formats)
        message = "this record is in no known trace format"
        if self._only:
            message = f"this record is not in the format `{self._only}`"
            fix = "leave out `--trace-format`, so that the format is recognised"
        raise AssayError([diagnostic("E_TRACE_INVALID", message, with_line(location), fix=fix, actual=seen)])

    def _notice(self, message: str, location: Location | None) -> None:
        if message not in self.notices:
            self.notices[message] = diagnostic("W_TRACE_PARTIAL", message, with_line(location), severity="warning")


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


def _continued(record: Any, spanning: Iterable[str], made: Mapping[str, Any]) -> str | None:
    """The format in mid-episode that claims the record: some lines tell nothing on their own."""
    for name in spanning:
        if hasattr(made[name], "continues") and made[name].continues(record):
            return name
    return None


def _no_episode(what: str, location: Location) -> AssayError:
    fix = "record the trace again; an empty trace proves nothing"
    return AssayError.of("E_TRACE_INVALID", f"{what} holds no episode", with_line(location), fix=fix)


def _wrong_shape(name: str | None, error: Exception, location: Location) -> AssayError:
    why = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
    if isinstance(error, AttributeError | IndexError):
        why = f"a value has the wrong type ({error})"
    if isinstance(error, RecursionError):
        why = "it is nested too deeply"
    message = f"broken {name or 'trace'} record: {why}"
    return AssayError.of("E_TRACE_INVALID", message, with_line(location))


def _copy(episode: Episode) -> Episode:
    from copy import copy

    return copy(episode)
