"""From JSON records to episodes: each record goes to the first format that recognises it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from attrs import evolve

from assay_core.model.episode import BlindSpot, Episode
from assay_core.model.finding import Finding
from assay_core.model.location import Location
from assay_core.parsing.spelling import did_you_mean
from assay_core.safety.diagnostics import AssayError, diagnostic
from assay_core.traces.decoding import read_records
from assay_core.traces.objects import as_json_data
from assay_core.traces.protocol import TraceFormat
from assay_core.traces.refusals import no_episode, no_episode_in, unknown_record, wrong_shape
from assay_core.traces.shapes import holds_calls
from assay_core.traces.sources import MEMORY, STDIN, InMemory, Source, with_line

Formats = Mapping[str, Callable[[], TraceFormat]]
Records = Iterable[tuple[Any, Location]]

_WRONG_SHAPE = (KeyError, TypeError, ValueError, IndexError, AttributeError, RecursionError, OverflowError)
_TEXT = (str, type(None))
_AMOUNT = (type(None), int, float)
_CALL_KEYS = frozenset({"tool", "tool_name", "tool_calls", "args", "arguments", "function", "toolName", "tool_input"})
# The types of record that tell of the file or of the program that wrote it.
_METADATA = frozenset({"meta", "metadata", "header", "footer", "comment", "heartbeat", "keepalive", "metrics"})
_NAMED_FILES = 10


class SpansLines(Exception):
    """Part of the traces was asked for, but its episodes reach beyond that part."""


class _Open(NamedTuple):
    """A format in mid-episode, and the first record that it was given."""

    format: Any
    first: Location


class _Unread(NamedTuple):
    """A record of an unknown type. Calls may be hidden in it, so it counts against an episode beside it."""

    record: dict[str, Any]
    location: Location


class EpisodeReader:
    """Reads sources into episodes. Afterwards `notices` and `formats_seen` say what it met.

    With `is_worker`, it sees only some of a run's files, and raises `SpansLines` where it would need them all.
    """

    def __init__(self, formats: Formats, only: str | None = None, *, is_worker: bool = False) -> None:
        if only is not None and only not in formats:
            raise AssayError.of("E_INVALID_ARGS", f"unknown trace format `{only}`", fix=did_you_mean(only, formats))
        self._formats = formats
        self._names = list(formats)
        self._only = only
        if only is not None:
            # The same messages may be laid out one to a line, or as logged requests.
            wanted = (only, *getattr(formats[only], "companions", ()))
            self._names = [name for name in formats if name in wanted]
        self._is_worker = is_worker
        self._in_memory = 0
        # Formats that have read nothing serve for the next file. Making them all anew costs more than a small file.
        self._unused: dict[str, TraceFormat] = {}
        self._across_files: dict[str, _Open] = {}
        self._records_held = 0
        self._unread: dict[str, _Unread] = {}
        self._unread_across_files: dict[str, _Unread] = {}
        self.notices: dict[str, Finding] = {}
        self.formats_seen: dict[str, None] = {}

    def read_all(self, sources: Iterable[Source]) -> Iterator[Episode]:
        """The episodes of all the sources of one run."""
        for source in sources:
            yield from self.feed(source)
        yield from self.finish()

    def read(self, source: Source) -> Iterator[Episode]:
        """The episodes of one source by itself."""
        self._across_files.clear()
        self._unread_across_files.clear()
        return self.read_all([source])

    def feed(self, source: Source) -> Iterator[Episode]:
        """The episodes that end in this source, each with an id. A source that adds to none is an error."""
        name = MEMORY
        partial = False
        if isinstance(source, InMemory):
            records: Records = ((item, Location(MEMORY)) for item in source.items)
            is_stream = isinstance(source.items, Iterator)
        else:
            name = source.path
            partial = source.stop is not None
            records = read_records(source)
            is_stream = name == STDIN
            if source.skipped:
                self._note_skipped(source.skipped)
        held_before = self._records_held
        self._unread.clear()
        episodes = self._with_ids(self._episodes(records, partial, name == MEMORY), name)
        is_empty = True
        for episode in episodes if is_stream else self._ending_in_doubt(episodes):
            is_empty = False
            yield episode
        if self._records_held > held_before:
            self._unread_across_files |= self._unread
        elif self._unread:
            record, location = next(iter(self._unread.values()))
            raise unknown_record(record, location, self._formats, self._only)
        elif is_empty and not partial:
            raise no_episode_in(name)

    def _with_ids(self, episodes: Iterable[Episode], file: str) -> Iterator[Episode]:
        """Each episode, which also answers for the unknown records before it."""
        for count, episode in enumerate(episodes, 1):
            checked = self._doubted(self._checked(episode, file, count), self._unread)
            self._unread.clear()
            yield checked

    def _ending_in_doubt(self, episodes: Iterable[Episode]) -> Iterator[Episode]:
        """The last episode answers for the unknown records after it. A stream cannot wait to see which is last."""
        last = None
        try:
            for episode in episodes:
                if last is not None:
                    yield last
                last = episode
        except AssayError:
            if last is not None:
                yield last
            raise
        if last is not None:
            yield self._doubted(last, self._unread)
            self._unread.clear()

    def finish(self) -> Iterator[Episode]:
        """The episodes of the formats that span files, once every source has been fed."""
        still_open = self._across_files
        self._across_files = {}
        for name, opened in still_open.items():
            count = 0
            for count, episode in enumerate(_finished(name, opened), 1):
                checked = self._checked(episode, (episode.location or opened.first).file, count)
                yield self._doubted(checked, self._unread_across_files)
            if not count:
                raise no_episode_in(opened.first.file)

    def _doubted(self, episode: Episode, unread: Mapping[str, _Unread]) -> Episode:
        for kind, (_, location) in unread.items():
            spot = BlindSpot(f"a record of the unknown type `{kind}` was not read")
            spot.location = location
            episode = evolve(episode, warnings=(*episode.warnings, spot))
            self._notice(location.file, spot, location)
        return episode

    def _checked(self, episode: Episode, file: str, count: int) -> Episode:
        if (fault := _fault_in(episode)) is not None:
            raise AssayError.of("E_TRACE_INVALID", f"broken episode: {fault}", with_line(episode.location))
        if not episode.id:
            episode.id = self._id_for(file, episode.location, count)
        for warning in episode.warnings:
            self._notice(file, warning, getattr(warning, "location", None) or episode.location)
        return episode

    def _id_for(self, file: str, location: Location | None, count: int) -> str:
        if file == MEMORY:
            self._in_memory += 1
            return f"episode-{self._in_memory}"
        if location is None or not (location.line or location.pointer):
            return file if count == 1 else f"{file}#{count}"
        line = f":{location.line}" if location.line else ""
        return file + line + (f"#{location.pointer}" if location.pointer else "")

    def _episodes(self, records: Records, partial: bool, in_memory: bool) -> Iterator[Episode]:
        made: dict[str, TraceFormat] = {}
        spanning: dict[str, _Open] = {}
        for record, location in records:
            if in_memory and isinstance(record, Episode):
                yield record if record.id else evolve(record)
                continue
            name = None
            try:
                if in_memory and not (isinstance(record, list | tuple) and any(isinstance(r, Episode) for r in record)):
                    record = as_json_data(record)
                name = (spanning and _continued(record, spanning)) or self._format_of(record, made)
                if name is not None:
                    self.formats_seen[name] = None
                    reader = made[name]
                    if name not in spanning and hasattr(reader, "finish"):
                        if partial:
                            raise SpansLines
                        if getattr(reader, "spans_files", False):
                            reader = made[name] = self._kept_open(name, reader, record, location)
                        spanning[name] = _Open(reader, location)
                    for episode in reader.read(record, location):
                        episode.location = episode.location or location
                        yield episode
                elif isinstance(record, list | tuple):
                    yield from self._entries(record, location, in_memory)
                else:
                    self._unknown(record, location)
            except _WRONG_SHAPE as error:
                raise wrong_shape(name, error, location) from error
        for name, opened in spanning.items():
            if not getattr(opened.format, "spans_files", False):
                yield from _finished(name, opened)

    def _entries(self, record: Sequence[Any], location: Location, in_memory: bool) -> Iterator[Episode]:
        """A list is a stream of its own: two lists of calls are two episodes."""
        if not record and location.pointer:
            yield Episode(location=location)
        elif not record and not in_memory:
            raise no_episode("this empty list", location)
        entries = ((item, location.child(index)) for index, item in enumerate(record))
        yield from self._episodes(entries, False, in_memory)

    def _kept_open(self, name: str, fresh: TraceFormat, record: Any, location: Location) -> Any:
        """The format that an earlier file opened for such records; failing that, this one from now on."""
        if self._is_worker:
            raise SpansLines
        self._records_held += 1
        name = _continued(record, self._across_files) or name
        return self._across_files.setdefault(name, _Open(fresh, location)).format

    def _format_of(self, record: Any, made: dict[str, TraceFormat]) -> str | None:
        for name in self._names:
            reader = made.get(name) or self._unused.get(name) or self._unused.setdefault(name, self._formats[name]())
            if reader.recognises(record):
                made[name] = reader
                self._unused.pop(name, None)
                return name
        return None

    def _unknown(self, record: Any, location: Location) -> None:
        kind = record.get("type") if isinstance(record, dict) else None
        if self._only or type(kind) is not str or not _CALL_KEYS.isdisjoint(record) or holds_calls(record):
            raise unknown_record(record, location, self._formats, self._only)
        if kind in _METADATA:
            return
        if self._is_worker:
            raise SpansLines
        self._unread.setdefault(kind, _Unread(record, location))

    def _notice(self, file: str, why: str, location: Location | None) -> None:
        message = f"{file}: {why}"
        if message not in self.notices:
            self.notices[message] = diagnostic("W_TRACE_PARTIAL", message, with_line(location), severity="warning")

    def _note_skipped(self, files: Sequence[str]) -> None:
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


def _continued(record: Any, spanning: Mapping[str, _Open]) -> str | None:
    """The format in mid-episode that claims the record: some lines tell nothing on their own."""
    for name, opened in spanning.items():
        if hasattr(opened.format, "continues") and opened.format.continues(record):
            return name
    return None


def _finished(name: str, opened: _Open) -> Iterator[Episode]:
    try:
        for episode in opened.format.finish():
            episode.location = episode.location or Location(opened.first.file, opened.first.line)
            yield episode
    except _WRONG_SHAPE as error:
        raise wrong_shape(name, error, opened.first) from error
