"""Loading a suite, a policy or traces, with what plugins have registered."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from assay_core.model.episode import Episode
from assay_core.plugins.registry import get_registry
from assay_core.traces.reader import EpisodeReader
from assay_core.traces.sources import Traces, find_sources

if TYPE_CHECKING:
    from assay_core.policy.loader import PolicyLike
    from assay_core.policy.policy import Policy
    from assay_core.suite.loader import SuiteLike
    from assay_core.suite.model import Suite


def load_suite(
    suite: SuiteLike,
    *,
    plugins: Sequence[object] = (),
    autoload: bool = True,
    allow_ineffective_assertions: bool = False,
) -> Suite:
    """Load a suite from a path or a mapping, to use in many runs. Raises `AssayError` with every error."""
    from assay_core.suite.loader import read_suite

    return read_suite(suite, get_registry(plugins, autoload=autoload).extensions, allow_ineffective_assertions)


def load_policy(policy: PolicyLike, *, plugins: Sequence[object] = (), autoload: bool = True) -> Policy:
    """Load a policy from a path, a mapping or a list of rules; or from a list of policies, which all apply.

    Raises `AssayError` with every error.
    """
    from assay_core.policy.loader import read_policy

    return read_policy(policy, get_registry(plugins, autoload=autoload).extensions.rules)


def read_traces(
    traces: Traces, *, trace_format: str | None = None, plugins: Sequence[object] = (), autoload: bool = True
) -> Iterator[Episode]:
    """Stream the episodes of a file, folder, glob, `-`, in-memory data or a list of these.

    The format of each record is recognised by its structure unless `trace_format` names one.
    Raises `AssayError` at the first broken record, and for a source that holds no episode.
    """
    reader = EpisodeReader(get_registry(plugins, autoload=autoload).extensions.trace_formats, trace_format)
    return reader.read_all(find_sources(traces))
