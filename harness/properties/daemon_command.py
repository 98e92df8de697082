"""`xce_scheduler --controller` keeps to docs/daemon.md with a real socket, files and signals.

It runs in this thread. Whenever it would wait, a script takes the controller's next step, so
nothing here depends on timing.
"""

import select
import signal
import socket
import stat
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from logging import INFO
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

from harness.properties.chance import Chance
from harness.properties.trial import decoded
from harness.properties.verdicts import Finding
from harness.targets.command_line import run_scheduler
from harness.targets.loopback import standing_in
from xce.command import Exit
from xce.controller.remote import RemoteScheduler
from xce.model.errors import InputError
from xce.model.jobs import JobSpec
from xce.model.recordings import Snapshot
from xce.model.resources import Host, Queue
from xce.normal import daemon

_STOPS = signal.SIGTERM, signal.SIGINT
_LONGEST_PATH = 100  # bytes, of a socket
_SPEED = 1000.0
_CLUSTER = Snapshot((Host("n1", (("slots", 1),)),), (Queue("normal"),), time=7)
_REFUSED = "a file in the socket's place", "another listener", "a recording that exists"


class _Breach(Exception):
    """Its text says what the daemon or its controller did."""


def of_the_command(chance: Chance) -> Finding | None:
    """Inside `stand_ins`. Where this process can have no signals or sockets, it is a pass."""
    if threading.current_thread() is not threading.main_thread():
        return None
    with TemporaryDirectory(prefix="xce-") as folder, ExitStack() as cleanup:
        try:
            _Script(Path(folder), chance, cleanup).run()
        except _Breach as breach:
            return Finding("command", f"on a real socket, {breach}")
        except InputError as error:
            return Finding("command", f"on a real socket, a recording is spoilt: {error.cause}")
    return None


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise _Breach(otherwise)


class _Script:
    def __init__(self, folder: Path, chance: Chance, cleanup: ExitStack) -> None:
        self.chance, self.cleanup = chance, cleanup
        self.path, self.record = folder / "xce.sock", folder / "day.replay"
        self.handlers = {each: signal.getsignal(each) for each in (*_STOPS, signal.SIGUSR1)}
        self.refused = chance.pick(_REFUSED) if chance.one_in(4) else ""
        self.steps = self._steps()
        self.raised: int | None = None  # the signal that the daemon has yet to take
        self.foreign: int | None = None  # one that was meant for the harness
        self.is_inside = self.is_idle = self.is_over = False

    def run(self) -> None:
        if not self._prepare():
            return
        before = self._files()
        try:
            status = self._serve()
            now = {each: signal.getsignal(each) for each in self.handlers}
        finally:
            for number, handler in self.handlers.items():
                signal.signal(number, handler)
            if self.foreign:
                signal.raise_signal(self.foreign)
        if self.foreign:
            return
        _require(now == self.handlers, "the daemon left its signal handlers behind")
        if self.refused:
            is_refused = status == Exit.BAD_INPUT and self._files() == before
            _require(is_refused, f"the daemon did not refuse {self.refused}, and leave it be")
            return
        _require(
            self.is_over and status == Exit.AGREE, "the daemon did not run until it was stopped"
        )
        names = "day.replay", "day.2.replay"
        _require(
            self._files().keys() == {*names}, "the daemon left other files than its recordings"
        )
        rounds = [
            [each.round for each in decoded((self.path.parent / n).read_bytes())] for n in names
        ]
        _require(rounds == [[0, 1], [1, 2]], "SIGUSR1 did not part the recordings between rounds")

    def _files(self) -> dict[str, tuple[int, int]]:
        found = ((path.name, path.lstat()) for path in self.path.parent.iterdir())
        return {name: (status.st_ino, status.st_size) for name, status in found}

    def _prepare(self) -> bool:
        """What is in the daemon's way. A socket that a dead process left is not."""
        if len(bytes(self.path)) > _LONGEST_PATH or None in self.handlers.values():
            return False
        try:
            other = self.cleanup.enter_context(socket.socket(socket.AF_UNIX))
            other.bind(str(self.path))
            other.listen()
            select.select([other], [], [], 0)
        except (OSError, ValueError):  # the latter if very many files are open
            return False
        if self.refused != "another listener":
            other.close()
            if self.refused or self.chance.one_in(2):
                self.path.unlink()
            if self.refused:
                (self.record if "recording" in self.refused else self.path).write_text("mine")
        return True

    def _serve(self) -> int:
        def made(listener: socket.socket, record: Path | None) -> daemon.Daemon:
            self.daemon = real(listener, record, daemon.Surroundings(select=self._select))
            return self.daemon

        real, silent = daemon.Daemon, SimpleNamespace(basicConfig=dict, INFO=INFO)
        with standing_in(daemon, Daemon=made, logging=silent):
            return run_scheduler("--controller", self.path, "--record", self.record).status

    def _select(self, sources: Sequence[Any], unsent: Sequence[Any], _: object) -> Any:
        readable, writable, _ = select.select(sources, unsent, [], 0)
        self.is_idle = not (readable or writable)
        if not self.is_inside and sources[0] in readable:
            number = sources[0].recv(1, socket.MSG_PEEK)[0]
            if number == self.raised:
                self.raised = None
            elif number in self.handlers:
                self.foreign = number
                raise InputError("the signal is passed on")
        elif self.is_idle and not self.is_inside:
            _require(not self.is_over, "the daemon did not stop on its signal")
            self.is_inside = True
            number = next(self.steps)
            self.is_inside, self.raised = False, number
            is_heeded = signal.getsignal(number) != self.handlers[number]
            _require(is_heeded, f"the daemon does not heed {number.name}")
            signal.raise_signal(number)
        return readable, writable, []

    def settle(self) -> None:
        self.is_idle = False
        while not self.is_idle:
            self.daemon.step()

    def _steps(self) -> Iterator[signal.Signals]:
        """Each ends with a signal for the daemon."""
        _require(not self.refused, f"the daemon started in spite of {self.refused}")
        _require(stat.S_IMODE(self.path.stat().st_mode) == 0o600, "others may use the socket")
        _require(not self.record.exists(), "the daemon recorded before a controller came")
        controller = self.cleanup.enter_context(closing(_Controller(self)))
        controller.hello(_CLUSTER, _SPEED)
        for number in 1, 2:
            published = controller.round(_CLUSTER.time + number, [JobSpec(number)], [])
            _require(published.round == number, "the daemon published another round")
            _require(controller.has_waited(number / _SPEED), "the controller did not wait")
            self.is_over = number == 2
            yield self.chance.pick(_STOPS) if self.is_over else signal.SIGUSR1


class _Controller(RemoteScheduler):
    def __init__(self, script: _Script) -> None:
        super().__init__(script.path)
        self._settle = script.settle

    def has_waited(self, seconds: float) -> bool:
        return time.monotonic() >= self._began + seconds

    def _read(self) -> None:
        self._settle()
        if (seconds := self._socket.gettimeout()) is None:
            _require(select.select([self._socket], [], [], 0)[0], "the daemon did not answer")
        else:
            _require(seconds < 3 / _SPEED, "the controller would wait past the round's time")
        super()._read()
