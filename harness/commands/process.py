"""Process-wide settings for the commands that search and shrink."""

import gc
import signal
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def set_up_process() -> Iterator[None]:
    """A CI time-out keeps what Ctrl-C would, and the collector seldom rescans young objects."""
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    thresholds = gc.get_threshold()
    gc.set_threshold(20_000)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, handler)
        gc.set_threshold(*thresholds)
