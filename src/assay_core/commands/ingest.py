"""`ingest`: traces of any format, written as Assay's own JSONL."""

from collections.abc import Iterator, Sequence

from assay_core.commands.load import read_traces
from assay_core.live.recording import recorded_line
from assay_core.parsing.budget import run_limits
from assay_core.safety.files import StrPath, refuse_overwrite, write_output
from assay_core.traces.sources import TraceFile, Traces, find_sources


def ingest(
    traces: Traces,
    *,
    output: StrPath,
    trace_format: str | None = None,
    plugins: Sequence[object] = (),
    autoload: bool = True,
) -> int:
    """Write the episodes to `output`, whole or not at all, and return how many there were.

    As in any recording, credentials are swapped for stand-ins; all else reads back equal.
    """
    sources = find_sources(traces)
    refuse_overwrite([output], [source.path for source in sources if isinstance(source, TraceFile)])
    count = 0

    def lines() -> Iterator[bytes]:
        nonlocal count
        for episode in read_traces(sources, trace_format=trace_format, plugins=plugins, autoload=autoload):
            count += 1
            yield recorded_line(episode)

    with run_limits():
        write_output(output, lines())
    return count
