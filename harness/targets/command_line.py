"""`xce_scheduler` inside this process, where a planted fault is in force."""

import errno
import os
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO

from attrs import frozen

from xce.cli import main

_MACHINE_TROUBLE = errno.ENOSPC, errno.EDQUOT, errno.EMFILE, errno.ENFILE, errno.EIO


@frozen
class Ran:
    status: int
    stdout: str
    stderr: str


def run_scheduler(*arguments: object) -> Ran:
    """The command reports Ctrl-C and the machine's trouble as a status. Here they are raised."""
    with redirect_stdout(StringIO()) as printed, redirect_stderr(StringIO()) as errors:
        status = main([*map(str, arguments)])
    message = errors.getvalue().rstrip()
    if message.endswith("xce_scheduler: interrupted"):
        raise KeyboardInterrupt
    if message.endswith("ran out of memory"):
        raise MemoryError
    for number in _MACHINE_TROUBLE:
        if message.endswith(os.strerror(number)):
            raise OSError(number, os.strerror(number))
    return Ran(status, printed.getvalue(), errors.getvalue())
