"""A Unix socket that only its owner can use."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from xce.model.errors import InputError


@contextmanager
def listening(path: Path) -> Iterator[socket.socket]:
    """Listen at `path`, taking the place of nothing but a socket that a dead process left."""
    with socket.socket(socket.AF_UNIX) as listener:
        # A chmod after the bind would leave a moment in which anyone could connect.
        umask = os.umask(0o177)
        try:
            _remove_if_stale(path)
            listener.bind(str(path))
        except OSError as error:
            raise InputError(error.strerror or str(error), str(path)) from None
        finally:
            os.umask(umask)
        bound = path.lstat()
        try:
            listener.listen()
            listener.setblocking(False)
            yield listener
        finally:
            with suppress(FileNotFoundError):
                if os.path.samestat(path.lstat(), bound):
                    path.unlink()


def _remove_if_stale(path: Path) -> None:
    if not os.path.lexists(path):
        return
    if path.is_symlink() or not path.is_socket():
        raise InputError("this exists and is not a socket", str(path))
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        try:
            probe.connect(str(path))
        except ConnectionRefusedError:
            path.unlink()
            return
        except BlockingIOError:
            pass  # its listener is alive, with a full backlog
    raise InputError("another process is listening here", str(path))
