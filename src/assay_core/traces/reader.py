"""From JSON records to episodes: each record goes to the first format that recognises it."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from attrs import define, evolve

from assay_core.model.episode import Episode
from assay_core.model.location import Location
from assay_core.parsing.spelling import did_you_mean
from assay_core.safety.diagnostics import AssayError
from assay_core.traces.decoding import read_records
from assay_core.traces.objects import as_json_data
from assay_core.traces.protocol import TraceFormat
from assay_core.traces.refusals import no_episode, no_episode_in, unknown_record, wrong_shape
from assay_core.traces.sources import MEMORY, STDIN, InMemory, Source, TraceFile
from assay_core.traces.vetting import METADATA_TYPES, Unread, Vetting, type_to_pass_over

Formats = Mapping[str, Callable[[], TraceFormat]]
Records = Iterable[tuple[Any, Location]]

_WRONG_SHAPE = (KeyError, TypeError, ValueError, IndexError, AttributeError, RecursionError, OverflowError)


class SpansLines(Exception):
    """Part of the traces was asked for, but its episodes reach beyond that part."""


class _Open(NamedTuple):
    """A format in mid-episode, and the first record that it was given."""

    format: Any
    first: Location


@define(eq=False, repr=False)
class _Stream:
    """The formats that a file or list has needed, those in mid-episode, and which of these took each kind of record."""

    made: dict[str, TraceFormat]
    spanning: dict[str, _Open]
    by_shape: dict[Hashable, str]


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
        self._vetting = Vetting()
        # Formats that have read nothing serve for the next file. Making them all anew costs more than a small file.
        self._unused: dict[str, TraceFormat] = {}
        self._across_files: dict[str, _Open] = {}
        self._records_held = 0
        self._unread: dict[str, Unread] = {}
        self._unread_across_files: dict[str, Unread] = {}
        self.notices = self._vetting.notices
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
                self._vetting.note_skipped(source.skipped)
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
        if isinstance(source, TraceFile) and self._is_worker and self._unknown_follows(source):
            raise SpansLines

    def _unknown_follows(self, part: TraceFile) -> bool:
        """Whether the part is followed by an unknown record, for which its last episode may have to answer."""
        if part.stop is None:
            return False
        # What is wrong with the next part is reported where that is read.
        with suppress(AssayError, *_WRONG_SHAPE):
            for record, _ in read_records(part._replace(start=part.stop, stop=None)):
                if type(record) is not dict or self._format_of(record, {}) is not None:
                    return False
                if record.get("type") not in METADATA_TYPES:
                    return True
        return False

    def _with_ids(self, episodes: Iterable[Episode], file: str) -> Iterator[Episode]:
        """Each episode, which also answers for the unknown records before it."""
        for count, episode in enumerate(episodes, 1):
            self._vetting.check(episode, file, count)
            yield self._in_doubt(episode) if self._unread else episode

    def _in_doubt(self, episode: Episode) -> Episode:
        doubted = self._vetting.doubted(episode, self._unread)
        self._unread.clear()
        return doubted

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
            yield self._in_doubt(last)

    def finish(self) -> Iterator[Episode]:
        """The episodes of the formats that span files, once every source has been fed."""
        still_open = self._across_files
        self._across_files = {}
        for name, opened in still_open.items():
            count = 0
            for count, episode in enumerate(_finished(name, opened), 1):
                self._vetting.check(episode, (episode.location or opened.first).file, count)
                yield self._vetting.doubted(episode, self._unread_across_files)
            if not count:
                raise no_episode_in(opened.first.file)

    def _episodes(self, records: Records, partial: bool, in_memory: bool) -> Iterator[Episode]:
        stream = _Stream({}, {}, {})
        for given, location in records:
            if in_memory and isinstance(given, Episode):
                yield given if given.id else evolve(given)
                continue
            name = None
            try:
                record = _as_record(given) if in_memory else given
                name = self._claimed_by(record, stream)
                if name is not None:
                    if name not in stream.spanning and hasattr(stream.made[name], "finish"):
                        self._open(name, stream, record, location, partial=partial)
                    for episode in stream.made[name].read(record, location):
                        episode.location = episode.location or location
                        yield episode
                elif isinstance(record, list | tuple):
                    yield from self._entries(given if isinstance(given, list) else record, location, in_memory)
                else:
                    self._unknown(record, location)
            except _WRONG_SHAPE as error:
                raise wrong_shape(name, error, location) from error
        for name, opened in stream.spanning.items():
            if not getattr(opened.format, "spans_files", False):
                yield from _finished(name, opened)

    def _claimed_by(self, record: Any, stream: _Stream) -> str | None:
        if stream.spanning and (name := _continued(record, stream.spanning, stream.by_shape)):
            return name
        name = self._format_of(record, stream.made)
        if name is not None:
            self.formats_seen[name] = None
            if name in stream.spanning and type(record) is dict:
                stream.by_shape[_shape_of(record)] = name
        return name

    def _open(self, name: str, stream: _Stream, record: Any, location: Location, *, partial: bool) -> None:
        """Begin a format whose episodes span records."""
        if partial:
            raise SpansLines
        if getattr(stream.made[name], "spans_files", False):
            stream.made[name] = self._kept_open(name, stream.made[name], record, location)
        stream.spanning[name] = _Open(stream.made[name], location)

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
        name = _continued(record, self._across_files, {}) or name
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
        kind = type_to_pass_over(record)
        if self._only or kind is None:
            raise unknown_record(record, location, self._formats, self._only)
        if kind in METADATA_TYPES:
            return
        if self._is_worker:
            raise SpansLines
        self._unread.setdefault(kind, Unread(record, location))


def _as_record(given: Any) -> Any:
    holds_episodes = isinstance(given, list | tuple) and any(isinstance(item, Episode) for item in given)
    return given if holds_episodes else as_json_data(given)


def _shape_of(record: dict[str, Any]) -> Hashable:
    return str(record.get("type")), *record


def _continued(record: Any, spanning: Mapping[str, _Open], by_shape: Mapping[Hashable, str]) -> str | None:
    """The format in mid-episode that claims the record: some lines tell nothing on their own."""
    for name, opened in spanning.items():
        if hasattr(opened.format, "continues") and opened.format.continues(record):
            return name
    # Asking every format about every line would take longer than reading it.
    alike = by_shape.get(_shape_of(record)) if by_shape and type(record) is dict else None
    return alike if alike is not None and spanning[alike].format.recognises(record) else None


def _finished(name: str, opened: _Open) -> Iterator[Episode]:
    try:
        for episode in opened.format.finish():
            episode.location = episode.location or Location(opened.first.file, opened.first.line)
            yield episode
    except _WRONG_SHAPE as error:
        raise wrong_shape(name, error, opened.first) from error
