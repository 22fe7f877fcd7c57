"""Making the garbage collector rare while a run holds none of the user's code."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from assay_core.engine.options import Options

# A run makes millions of objects and almost no cycles. With the usual threshold, collecting is up to a third of it.
_RARE = 1_000_000


@contextmanager
def rare_collections(options: Options, *, has_own_plugins: bool) -> Iterator[None]:
    """Raise the threshold and put it back, unless a plugin, a provider or an iterator of the user's will run."""
    usual, *older = gc.get_threshold()
    runs_user_code = (
        has_own_plugins or options.uses_providers or options.executor or isinstance(options.traces, Iterator)
    )
    # Zero turns the collector off. A threshold that is high already may be that of a run in another thread.
    if runs_user_code or not 0 < usual < _RARE:
        yield
        return
    gc.set_threshold(_RARE, *older)
    try:
        yield
    finally:
        if gc.get_threshold()[0] == _RARE:
            gc.set_threshold(usual, *older)
