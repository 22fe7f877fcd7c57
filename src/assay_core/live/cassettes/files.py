"""The cassette file: one for each test, in which a request holds only what it adds to an earlier one."""

import os
import re
from itertools import takewhile
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import orjson

from assay_core.live.cassettes.apis import APIS
from assay_core.live.cassettes.exchanges import Exchange, Reply, Request, Track
from assay_core.live.cassettes.packing import Packer, unpack
from assay_core.model.finding import content_key
from assay_core.model.location import Location
from assay_core.parsing.json import JsonError, dumps, parse_json
from assay_core.parsing.saved import read_saved
from assay_core.parsing.stored import Malformed, read_as
from assay_core.safety.diagnostics import AssayError
from assay_core.safety.files import display_path, write_output
from assay_core.safety.masking import mask

FORMAT = "assay.cassette/1"

_PLAIN_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9_][a-z0-9_-]{0,79}")
# How far back a request looks for the one that it extends.
_MOST_CANDIDATES = 50


class _Entry(TypedDict, total=False):
    api: str
    path: str
    headers: dict[str, str]
    extends: int
    keep: int
    unset: list[str]
    set: dict[str, Any]
    add: dict[str, list[Any]]
    reply: Any
    events: list[Any]


class _Trial(TypedDict):
    requests: list[_Entry]
    stand_ins: NotRequired[list[str]]
    answers: NotRequired[dict[str, dict[str, Any]]]


class _File(TypedDict):
    trials: list[_Trial]


def cassette_path(folder: Path, test_id: str) -> Path:
    """A name that stays in the folder, and that no other id has on any file system."""
    if _PLAIN_NAME.fullmatch(test_id):
        return folder / f"{test_id}.json"
    words = re.findall(r"[a-z0-9_]+", mask(test_id).lower())
    return folder / f"{'-'.join(['test', *words])[:80]}.{content_key(test_id)}.json"


def read_cassette(path: Path) -> list[Track]:
    """The trials; none if there is no file. Raises `AssayError`."""
    if not os.path.lexists(path):
        return []
    try:
        # Through a link, a pull request could have any file written.
        if path.is_symlink() or not path.is_file():
            raise Malformed("it is not a plain file")
        return _tracks(parse_json(read_saved(path)))
    except (OSError, JsonError, Malformed, RecursionError) as error:
        place = Location(display_path(path), error.line if isinstance(error, JsonError) else None)
        raise AssayError.of("E_CASSETTE_INVALID", f"the cassette cannot be read: {error}", place) from None


def write_cassette(path: Path, test_id: str, tracks: list[Track]) -> None:
    packer = Packer()
    trials = packer.pack([_stored(track) for track in tracks])
    document = {"format": FORMAT, "test": mask(test_id), "shared": packer.shared, "trials": trials}
    try:
        data = orjson.dumps(document, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)
    except orjson.JSONEncodeError as error:
        raise AssayError.of("E_LIMIT", f"the cassette cannot be written: {error}", Location(str(path))) from None
    write_output(path, data)


def _tracks(document: Any) -> list[Track]:
    found = document.get("format") if isinstance(document, dict) else None
    if found != FORMAT:
        raise Malformed(f"its `format` is {dumps(found)}, and this version of Assay reads {FORMAT}")
    shared = unpack(document.get("shared", {}), {})
    if not isinstance(shared, dict):
        raise Malformed("`shared` must be an object")
    tracks = []
    for trial in read_as({"trials": unpack(document.get("trials"), shared)}, _File)["trials"]:
        exchanges: list[Exchange] = []
        for entry in trial["requests"]:
            exchanges.append(Exchange(_request(entry, exchanges), _reply(entry)))
        tracks.append(Track(exchanges, trial.get("stand_ins", []), trial.get("answers", {})))
    return tracks


def _request(entry: _Entry, earlier: list[Exchange]) -> Request:
    if 0 <= entry.get("extends", -1) < len(earlier):
        base = earlier[entry["extends"]].request
    elif "extends" not in entry and entry.get("api") in APIS and "path" in entry:
        base = Request(entry["api"], entry["path"], entry.get("headers", {}), {})
    else:
        raise Malformed(f"request {len(earlier) + 1} has no known `api` and `path`, and extends no earlier one")
    body = {name: value for name, value in base.body.items() if name not in entry.get("unset", ())}
    body |= entry.get("set", {})
    for name, added in entry.get("add", {}).items():
        body[name] = base.history[: entry.get("keep", 0)] + added
    return base._replace(body=body)


def _reply(entry: _Entry) -> Reply:
    if "events" in entry:
        return Reply(entry["events"], is_stream=True)
    if "reply" not in entry:
        raise Malformed("a request has neither `reply` nor `events`")
    return Reply(entry["reply"])


def _stored(track: Track) -> dict[str, Any]:
    requests = [exchange.request for exchange in track.exchanges]
    entries = []
    for index, (_, reply) in enumerate(track.exchanges):
        entries.append(_entry(requests, index) | {"events" if reply.is_stream else "reply": reply.body})
    extras = {"stand_ins": track.stand_ins, "answers": track.answers}
    return {"requests": entries} | {name: value for name, value in extras.items() if value}


def _entry(requests: list[Request], index: int) -> dict[str, Any]:
    request = requests[index]
    keep, extends = _longest_start(requests, index)
    settings = _settings(request)
    entry: dict[str, Any]
    if keep:
        before = _settings(requests[extends])
        entry = {"extends": extends, "keep": keep, "unset": [name for name in before if name not in settings]}
        settings = {name: new for name, new in settings.items() if name not in before or not _same(new, before[name])}
    else:
        entry = {"api": request.api, "path": request.path, "headers": request.headers}
    entry["set"] = settings
    if request.history_field:
        entry["add"] = {request.history_field: request.history[keep:]}
    return {name: value for name, value in entry.items() if value not in ({}, [])}


def _settings(request: Request) -> dict[str, Any]:
    return {name: value for name, value in request.body.items() if name != request.history_field}


def _longest_start(requests: list[Request], index: int) -> tuple[int, int]:
    """The most messages that an earlier request has in common with this one, and the index of that request."""
    request = requests[index]
    best = (0, 0)
    for number in reversed(range(max(0, index - _MOST_CANDIDATES), index)):
        earlier = requests[number]
        is_alike = earlier[:3] == request[:3] and earlier.history_field == request.history_field
        if is_alike and len(earlier.history) > best[0]:
            pairs = zip(earlier.history, request.history, strict=False)
            best = max(best, (len(list(takewhile(lambda pair: _same(*pair), pairs))), number))
    return best


def _same(first: Any, second: Any) -> bool:
    """To Python, 1 equals 1.0 and True."""
    return dumps(first, sort_keys=True) == dumps(second, sort_keys=True)
