"""What plugins have registered. The layers below the plugin manager are handed this."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Extensions(NamedTuple):
    checks: Mapping[str, Any]
    rules: Mapping[str, Any]
    trace_formats: Mapping[str, Any]
    targets: Mapping[str, Any]
