"""Process-wide settings for the commands that search and shrink."""

import faulthandler
import gc
import signal
from collections.abc import Iterator
from contextlib import contextmanager

_STDERR = 2


@contextmanager
def set_up_process() -> Iterator[None]:
    """A CI time-out keeps what Ctrl-C would, and the collector seldom rescans young objects."""
    if not faulthandler.is_enabled():
        faulthandler.enable(_STDERR)  # so that a fault in a C library says where it struck
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    thresholds = gc.get_threshold()
    gc.set_threshold(20_000)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, handler)
        gc.set_threshold(*thresholds)
