"""The files that no output of a run may replace."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from glob import glob

from assay_core.engine.inputs import Inputs
from assay_core.safety.diagnostics import AssayError
from assay_core.safety.files import StrPath
from assay_core.safety.limits import CONFIG_BYTES
from assay_core.traces.reader import EpisodeReader, Formats
from assay_core.traces.sources import TraceFile, trace_files

_PROGRAMS = (".py", ".js", ".mjs", ".ts", ".sh")
_DATA_FILES = (".json", ".jsonl", ".ndjson", ".gz", ".yaml", ".yml")


def protected_files(inputs: Inputs, outputs: Iterable[StrPath] = ()) -> list[str]:
    target = inputs.options.target
    words = [target.rpartition(":")[0]] if isinstance(target, str) else inputs.options.target_command
    files = [*inputs.files, *[word for word in words if word.endswith(_PROGRAMS)]]
    if folder := inputs.options.cassettes:
        files += [os.path.join(folder, name) for name in glob("*.json", root_dir=folder)]
    if inputs.is_loaded and not inputs.errors:
        return files
    # Loading stopped before it had named every input.
    if inputs.suite is None:
        files += [name for path, role in inputs.files.items() if role == "suite" for name in _names_in(path)]
    with suppress(AssayError):
        files.extend(trace_files(inputs.trace_paths()))
    return files + [os.fspath(output) for output in outputs if _is_trace(output, inputs.extensions.trace_formats)]


def _is_trace(path: StrPath, formats: Formats) -> bool:
    if not os.path.isfile(path):
        return False
    try:
        next(EpisodeReader(formats).read(TraceFile(os.fspath(path))))
    except AssayError:
        return False
    return True


def _names_in(suite_file: str) -> list[str]:
    """Whatever looks like the name of a data file in a suite that did not load, so cannot say what it reads."""
    if not os.path.isfile(suite_file) or not os.access(suite_file, os.R_OK):
        return []
    with open(suite_file, errors="replace") as file:
        words = set(re.findall(r"[\w./-]+", file.read(CONFIG_BYTES)))
    names = [word for word in words if word.endswith(_DATA_FILES)]
    return [os.path.join(folder, name) for name in names for folder in ("", os.path.dirname(suite_file))]
