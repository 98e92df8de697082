"""Keeping a private cluster apart from the machine, and from any Slurm that the machine has.

Where Linux allows it, the cluster gets namespaces of its own: a network with nothing but loopback,
files in memory, and processes that all end with this one. None of that needs root.
"""

import ctypes
import fcntl
import ipaddress
import os
import signal
import socket
import struct
import subprocess
from pathlib import Path

_MOUNTS, _HOST_NAME, _USERS, _PROCESSES, _NETWORK = (1 << bit for bit in (17, 26, 28, 29, 30))
_RECURSIVELY_PRIVATE = 1 << 14 | 1 << 18
_SET_FLAGS, _SET_ADDRESS, _UP = 0x8914, 0x8916, 1

_libc = ctypes.CDLL(None, use_errno=True)


class Isolation:
    """Enter it once, before this process has a thread or a child."""

    def __init__(self) -> None:
        # A system may grant the namespaces and then refuse their use, and there is no way back.
        if not (child := os.fork()):
            try:
                _enter_namespaces()
                os._exit(0)
            finally:
                os._exit(1)
        self.has_namespaces = os.waitpid(child, 0)[1] == 0
        if self.has_namespaces:
            _enter_namespaces()
            # The first process of a namespace takes the others with it, and this one ends with us.
            self._first = subprocess.Popen(["cat"], stdin=subprocess.PIPE, preexec_fn=_reap_orphans)

    def hide(self, folder: Path) -> None:
        """What is written there from now on vanishes with the processes."""
        if self.has_namespaces:
            _libc.mount(b"none", bytes(folder), b"tmpfs", 0, b"mode=700")


def listens_on_loopback() -> bool:
    """Slurm's daemons listen on the address of the host's name, whatever they are told."""
    try:
        found = socket.getaddrinfo(socket.gethostname(), None, socket.AF_INET)
    except OSError:
        return False
    return all(ipaddress.ip_address(address[0]).is_loopback for *_, address in found)


def free_ports(count: int) -> list[int]:
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [one.getsockname()[1] for one in sockets]
    for one in sockets:
        one.close()
    return ports


def _enter_namespaces() -> None:
    user, group = os.geteuid(), os.getegid()
    _check(_libc.unshare(_MOUNTS | _HOST_NAME | _PROCESSES | _NETWORK | (_USERS if user else 0)))
    if user:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    _check(_libc.mount(None, b"/", None, _RECURSIVELY_PRIVATE, None))
    socket.sethostname("localhost")
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
        # glibc resolves no name on a machine whose only address is 127.0.0.1.
        second = struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET, bytes([127, 0, 0, 2]))
        fcntl.ioctl(handle, _SET_ADDRESS, second)


def _reap_orphans() -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)


def _check(result: int) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
