"""What a run says of its cassettes: each difference once, however many tests share it, and what was ignored."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from attrs import evolve

from assay_core.engine.hiding import Hider
from assay_core.live.cassettes.differences import Difference, first_difference, last_message
from assay_core.live.cassettes.playing import Mismatch
from assay_core.model.episode import Episode
from assay_core.model.errors import Unmeasured
from assay_core.model.finding import Finding, content_key
from assay_core.model.location import Location
from assay_core.safety.diagnostics import diagnostic
from assay_core.safety.files import display_path
from assay_core.safety.masking import presentable

_STALE = "E_RECORDING_STALE"
_MOST_NAMED = 5


class Staleness:
    """`command` repeats the run, if the command line can."""

    def __init__(self, hider: Hider, command: Sequence[str]) -> None:
        self._hider = hider
        self._fix = "if the change is meant, run again with `update=True` and a key, and commit the cassettes"
        if command:
            self._fix = f"if the change is meant, record it with a key: {shlex.join([*command, '--update'])}"
        self._tests = defaultdict[Difference, dict[str, Path]](dict)
        self._ignored: dict[str, str] = {}

    def unrecorded(self, test_id: str, path: Path) -> Unmeasured:
        return self._note(Difference("a trial has not been recorded"), test_id, path)

    def mismatched(self, test_id: str, path: Path, mismatch: Mismatch) -> Unmeasured:
        bodies = [request.body for request in mismatch if request is not None]
        conceal = self._hider.hidden(Episode(meta={"requests": bodies})).conceal
        recorded, sent = mismatch
        if recorded is not None and sent is not None:
            difference = first_difference(recorded, sent, conceal)
        elif recorded is not None:
            difference = Difference("a recorded request was not made", recorded=last_message(recorded, conceal))
        else:
            assert sent is not None
            difference = Difference("the agent made more requests than were recorded", sent=last_message(sent, conceal))
        if self._hider.redacts:
            difference = Difference(difference.what)
        return self._note(difference, test_id, path)

    def ignored(self, examples: Mapping[str, str]) -> None:
        for pattern, text in examples.items():
            self._ignored[pattern] = min(text, self._ignored.get(pattern, text))

    def findings(self) -> Iterator[Finding]:
        for difference, tests in sorted(self._tests.items(), key=lambda entry: (-len(entry[1]), min(entry[1]))):
            place = Location(display_path(tests[min(tests)]))
            finding = diagnostic(
                _STALE,
                f"{difference.what}, in {_listed(sorted(tests))}",
                place,
                fix=self._fix,
                expected=presentable(difference.recorded),
                actual=difference.sent,
            )
            yield evolve(finding, key=content_key(_STALE, *difference))
        for pattern, text in sorted(self._ignored.items()):
            example = None if self._hider.redacts else text
            message = f"text that matches `{pattern}` was ignored in comparing requests with the cassettes"
            yield diagnostic("W_CASSETTE_IGNORED", message, severity="warning", actual=example)

    def _note(self, difference: Difference, test_id: str, path: Path) -> Unmeasured:
        self._tests[difference][test_id] = path
        return Unmeasured(f"not judged: its cassette {display_path(path)} is missing or stale", code=_STALE)


def _listed(tests: list[str]) -> str:
    if len(tests) == 1:
        return f"the test {tests[0]}"
    more = f" and {len(tests) - _MOST_NAMED} more" if len(tests) > _MOST_NAMED else ""
    return f"{len(tests)} tests: {', '.join(tests[:_MOST_NAMED])}{more}"
