"""The parent of a target's processes, which leaves none behind however the harness ends.

It runs as a script, `supervisor.py FOLDER COMMAND...`, with a socket for its standard input. A byte
that carries three descriptors starts the command on them, and any other byte stops it. Each start
gets one answer, once every process is gone: the exit status, or why the command could not start.
"""

import ctypes
import os
import select
import signal
import socket
import sys
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36


def supervise(channel: socket.socket, command: list[str]) -> None:
    if sys.platform == "linux":  # a descendant that makes itself a daemon becomes our child
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    while True:
        request, streams, _, _ = socket.recv_fds(channel, 1, 3)
        if not request:
            return
        if not streams:
            continue
        try:
            child = _spawn(command, streams)
        except OSError as error:
            channel.sendall(os.strerror(error.errno or 0).encode())
            continue
        status = None
        while status is None and select.select([channel.fileno(), signals], [], [])[0] == [signals]:
            os.read(signals, 1 << 16)
            ended, code = os.waitpid(child, os.WNOHANG)
            status = code if ended else None
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child, signal.SIGKILL)
        if status is None:
            os.kill(child, signal.SIGKILL)
            _, status = os.waitpid(child, 0)
        _stop_orphans()
        channel.sendall(b"%d" % os.waitstatus_to_exitcode(status))


def _spawn(command: list[str], streams: list[int]) -> int:
    try:
        for stream in streams:
            os.set_inheritable(stream, False)
        return os.posix_spawnp(
            command[0],
            command,
            _ENVIRONMENT,
            file_actions=[(os.POSIX_SPAWN_DUP2, stream, n) for n, stream in enumerate(streams)],
            setpgroup=0,
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),  # which Python ignores
        )
    finally:
        for stream in streams:
            os.close(stream)


def _stop_orphans() -> None:
    """Each one that dies hands its own children to us, so go on until we have none."""
    with suppress(ChildProcessError):
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                for orphan in _children():
                    os.kill(orphan, signal.SIGKILL)
                # Not one by one: the first process of a namespace ends only after all its others.
                os.waitpid(-1, 0)


def _children() -> list[int]:
    found = []
    for entry in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{entry}/stat", "rb") as stat:
            _state, parent, *_ = stat.read().rpartition(b")")[2].split()
            if int(parent) == os.getpid():
                found.append(int(entry))
    return found


_ENVIRONMENT = dict(os.environb)  # `os.environ` would be encoded again for each start

if __name__ == "__main__":
    try:
        with suppress(ConnectionError):
            supervise(socket.socket(fileno=0), sys.argv[2:])
    finally:
        import shutil

        shutil.rmtree(sys.argv[1], ignore_errors=True)
