"""What all our commands share: exit statuses, errors as one message, and process settings."""

import _thread
import errno
import faulthandler
import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum

from xce.model.errors import InputError
from xce.model.formatting import printable

_STDERR = 2
_RETRY_SECONDS = 0.02


class Exit(IntEnum):
    AGREE = 0
    FINDING = 1
    BAD_INPUT = 2
    INCONCLUSIVE = 3
    INTERRUPTED = 130
    CLOSED_PIPE = 141


def error_text(error: InputError | OSError) -> str:
    if isinstance(error, OSError):
        error = InputError(error.strerror or str(error), str(error.filename or ""))
    return str(error)


def is_out_of_memory(error: BaseException) -> bool:
    """It shows in three ways: in Python's own heap, in a system call, and in loading a library."""
    return (
        isinstance(error, MemoryError)
        or (isinstance(error, OSError) and error.errno == errno.ENOMEM)
        or (isinstance(error, ImportError) and "failed to map segment" in str(error))
    )


def run_command(program: str, command: Callable[[], int]) -> int:
    if sys.stdout is None:  # it was closed, so only the exit status is wanted
        sys.stdout = open(os.devnull, "w")  # noqa: SIM115
    try:
        status = command()
        sys.stdout.flush()
    except KeyboardInterrupt:
        print(f"{program}: interrupted", file=sys.stderr)
        return Exit.INTERRUPTED
    except BrokenPipeError:
        # Python flushes stdout again on exit, which would print a second error.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.CLOSED_PIPE
    except Exception as error:
        if is_out_of_memory(error):
            print_error(program, "inconclusive: it ran out of memory")
            return Exit.INCONCLUSIVE
        if not isinstance(error, InputError | OSError):
            raise
        message = error_text(error)
    else:
        return status
    print_error(program, message)
    return Exit.BAD_INPUT


def print_error(program: str, message: str) -> None:
    print(f"{program}:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)


@contextmanager
def set_up_process() -> Iterator[None]:
    """For a search: a CI time-out keeps what Ctrl-C would.

    The collector is paused during each check. It then frees what that left while it is still in
    the processor's cache, and seldom looks again at what survives.
    """
    if not faulthandler.is_enabled():
        faulthandler.enable(_STDERR)  # so that a fault in a C library says where it struck
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    thresholds = gc.get_threshold()
    gc.set_threshold(2000, 1000)
    report = sys.unraisablehook

    def interrupt_again(lost: "sys.UnraisableHookArgs") -> None:
        # Python drops what a finalizer raises, and a signal that comes during a collection is
        # handled in one.
        if lost.exc_type is KeyboardInterrupt:
            threading.Timer(_RETRY_SECONDS, _thread.interrupt_main, [signal.SIGTERM]).start()
        else:
            report(lost)

    sys.unraisablehook = interrupt_again
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, handler)
        gc.set_threshold(*thresholds)
        sys.unraisablehook = report
