"""Making the garbage collector rare while none of the user's code runs."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# A run makes millions of objects and almost no cycles, so collecting at the usual threshold is wasted work.
_RARE = 1_000_000


@contextmanager
def rare_collections(*, unless: bool = False) -> Iterator[None]:
    """Raise the threshold, and put it back."""
    usual, *older = gc.get_threshold()
    # Zero turns the collector off. A threshold that is high already may be that of a run in another thread.
    if unless or not 0 < usual < _RARE:
        yield
        return
    gc.set_threshold(_RARE, *older)
    try:
        yield
    finally:
        if gc.get_threshold()[0] == _RARE:
            gc.set_threshold(usual, *older)
