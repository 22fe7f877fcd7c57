"""Turning a saved report into another, without running anything."""

import os
from collections import Counter
from collections.abc import Mapping

from assay_core import api
from assay_core.api import AssayError, read_saved, refuse_overwrite, write_output
from assay_reporters.agent.jsonl import Line, StrPath, encode, parse, reading
from assay_reporters.agent.stryker import stryker_lines

DEFAULT_SOURCE = "reports/mutation/mutation.json"


def convert(
    source: StrPath = DEFAULT_SOURCE, *, output: StrPath | None = None, reporters: Mapping[str, StrPath] | None = None
) -> list[Line]:
    """The agent report of a Stryker `mutation.json` or an Assay `run.json`, as a list of lines.

    The lines are also written to `output`, if given; `-` is standard output. A `run.json` is replayed to
    `reporters`, which maps names to paths. The verdict of the saved run makes no difference. Raises
    `AssayError` if the source cannot be read or an output cannot be written.
    """
    name, reporters = os.fspath(source), dict(reporters or {})
    fix = "pass the path of Stryker's `mutation.json`, or of the `run.json` that `assay ci` writes"
    with reading(source, fix):
        document = parse(read_saved(source, may_be_run=True), name, fix=fix)
    outputs = [path for path in (output, *reporters.values()) if path is not None]
    if isinstance(document, dict) and str(document.get("schema")).startswith("assay.run/"):
        lines = _replay(source, reporters, outputs)
        outputs = [] if output is None else [output]
    else:
        lines = stryker_lines(document, name)
        if others := sorted(reporters.keys() - {"agent"}):
            message = f"{name} is a Stryker report, which cannot be converted to `{others[0]}`"
            raise AssayError.of("E_INVALID_ARGS", message, fix="use `--output FILE` for the agent report")
        refuse_overwrite(outputs, [source])
    for path in outputs:
        write_output(path, encode(lines, for_log=os.fspath(path) == "-"))
    return lines


def _replay(source: StrPath, reporters: dict[str, StrPath], outputs: list[StrPath]) -> list[Line]:
    from assay_reporters.agent.writer import run_lines

    run = api.load_run(source)
    refuse_overwrite(outputs, [source, *(file.path for file in run.plan.inputs)])
    if reporters:
        replayed = api.report(run, reporters=reporters, inputs=[source])
        # A crash that the saved run recorded is part of its content, not a failure of this conversion.
        added = Counter(replayed.diagnostics) - Counter(run.diagnostics)
        if crashes := [finding for finding in added if finding.severity == "error"]:
            raise AssayError(crashes)
    return list(run_lines(run))
