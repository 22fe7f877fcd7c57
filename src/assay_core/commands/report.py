"""`report`: a finished run, sent through reporters."""

from collections.abc import Sequence

from assay_core.engine.options import Reporters
from assay_core.model.run import Run
from assay_core.plugins.registry import get_registry
from assay_core.plugins.reporting import open_reporters
from assay_core.safety.diagnostics import AssayError
from assay_core.safety.files import StrPath


def report(
    run: Run,
    *,
    reporters: Reporters,
    inputs: Sequence[StrPath] = (),
    plugins: Sequence[object] = (),
    autoload: bool = True,
) -> Run:
    """Send a finished run through reporters, as if it were happening. `inputs` must not be overwritten.

    Returns the run, with a diagnostic for each reporter that failed.
    """
    protected = [*inputs, *(given.path for given in run.plan.inputs)]
    events, errors = open_reporters(get_registry(plugins, autoload=autoload), reporters, protected)
    if errors:
        raise AssayError(errors)
    events.started(run.plan, run.diagnostics)
    for result in run.results:
        for finding in result.findings:
            events.finding(finding)
        events.result(result)
    return events.finished(run)
