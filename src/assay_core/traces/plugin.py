"""The built-in trace formats, in the order in which they are tried."""

from assay_core.hookspecs import hookimpl
from assay_core.model.lazy import LazyMapping

_FORMATS = {
    "assay": "native:NativeFormat",
    "assay-events": "events:EventFormat",
    "calls": "call_list:CallListFormat",
}


@hookimpl
def assay_register_trace_formats() -> LazyMapping:
    return LazyMapping({name: f"assay_core.traces.{target}" for name, target in _FORMATS.items()})
