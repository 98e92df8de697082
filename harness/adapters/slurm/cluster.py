"""A private Slurm cluster whose scheduler runs only when it is asked to.

With `CompleteWait` set, Slurm schedules nothing while any job is completing. So a job of our own
on a node of its own, the gate, waits in its epilog while a round's events are applied. Letting it
go starts a scheduling pass at once. That pass also starts the next gate job, which ends at once
and waits in its turn. No step depends on how fast the machine is.
"""

import os
import re
import select
import shlex
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from harness.adapters.slurm.configuration import GATE, Configuration
from harness.adapters.slurm.installation import environment
from harness.adapters.slurm.isolation import free_ports
from harness.adapters.slurm.status import QUESTIONS, Status

T = TypeVar("T")

_GATE_JOB = f"--job-name={GATE}", f"--partition={GATE}", "--mem=1"
_REGISTRATIONS = re.compile(r"MESSAGE_NODE_REGISTRATION_STATUS.*?count:(\d+)")
_LONGEST_WAIT_SECONDS = 90


class Unrepeatable(Exception):
    """The run went wrong in a way that says nothing of Slurm's scheduling."""


class Refused(Exception):
    """A command failed, with this message."""


class Crashed(Exception):
    """slurmctld died, or would not come back."""


class Latch:
    """A named pipe that a script reads, and so waits at until it is let go."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._pipe: int | None = None
        os.mkfifo(path)

    def is_held(self) -> bool:
        """Whether the script has arrived."""
        if self._pipe is None:
            with suppress(OSError):
                self._pipe = os.open(self._path, os.O_WRONLY | os.O_NONBLOCK)
                self._path.unlink()  # the next to arrive gets a pipe of its own
                os.mkfifo(self._path)
        return self._pipe is not None

    def tell(self, word: str) -> None:
        if self._pipe is not None:
            with suppress(BrokenPipeError):
                os.write(self._pipe, f"{word}\n".encode())

    def is_deserted(self) -> bool:
        """Whether the script that had arrived is gone."""
        if self._pipe is None:
            return True
        watch = select.poll()
        watch.register(self._pipe, select.POLLERR)
        return bool(watch.poll(0))

    def release(self) -> None:
        if self._pipe is not None:
            os.close(self._pipe)
            self._pipe = None


class Cluster:
    def __init__(
        self, programs: dict[str, str], folder: Path, configuration: Configuration
    ) -> None:
        self.folder, self.configuration = folder, configuration
        self.commands: list[str] = []  # all that changed something, for a person to repeat
        self._programs = programs
        self._environment = environment(folder)
        self._ports = free_ports(len(configuration.nodes) + 2)
        self._daemons: dict[str, subprocess.Popen[bytes]] = {}
        self._gate = Latch(folder / f"{GATE}.pipe")
        self._has_started = False

    def start(self) -> None:
        folder = self.folder
        self.write_configuration()
        (folder / f"{GATE}.sh").write_text(f"#!/bin/sh\nread _ <{folder}/{GATE}.pipe\nexit 0\n")
        (folder / f"{GATE}.sh").chmod(0o700)
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        files = (f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed"))
        self._start(
            "munged", "munged", "-Ff", f"--socket={folder}/munge", "--origin=127.0.0.1", *files
        )
        self.until("munged to start", (folder / "munge").exists)
        self._start_controller()
        for node in (GATE, *self.configuration.nodes):
            (folder / node).mkdir()
            own = ("-f", f"{folder}/{GATE}.conf") if node == GATE else ()
            self._start(node, "slurmd", "-D", "-N", node, *own)
        self._await_registrations(len(self.configuration.nodes) + 1)
        # A batch job would wait three seconds for the first pass.
        self._ask("salloc", *_GATE_JOB, "--no-shell", "--immediate")
        self._ask("scancel", f"--name={GATE}")
        self.until("the gate to close", self._gate.is_held)
        self._has_started = True

    def stop(self) -> None:
        for daemon in self._daemons.values():
            daemon.kill()
        for daemon in self._daemons.values():
            daemon.wait()

    def write_configuration(self) -> None:
        self.configuration.write(self.folder, self._ports)

    def run(self, program: str, *arguments: str, script: str = "") -> str:
        self.commands.append(shlex.join([program, *arguments]))
        return self._ask(program, *arguments, lines=script)

    def status(self) -> Status:
        """Once nothing is about to change."""

        def settled() -> Status | None:
            said = self._ask("scontrol", "--details", "--oneliner", lines=QUESTIONS)
            try:
                status = Status(said)
            except (KeyError, ValueError) as error:
                raise Unrepeatable(f"this Slurm's scontrol cannot be read: {error!r}") from None
            return status if status.is_settled() else None

        return self.until("the cluster to settle", settled, pause=0.03)

    def schedule(self) -> None:
        """Let the scheduler make at least one pass."""
        self._ask("sbatch", *_GATE_JOB, "--output=/dev/null", lines="#!/bin/sh\n")
        self.commands.append("# the scheduler runs")
        self._gate.release()
        self.until("a scheduling pass", self._gate.is_held)

    def restart(self, how: str) -> None:
        """Return once every node has reported its jobs to the new slurmctld."""
        if how == "reconfigure":
            before = self._registrations()
            self.run("scontrol", "reconfigure")
        else:
            if how == "kill":
                self._await_saved_state()
            controller, before = self._daemons.pop("slurmctld"), 0
            ending = signal.SIGKILL if how == "kill" else signal.SIGTERM
            self.commands.append(f"# slurmctld gets {ending.name}, and is started again")
            controller.send_signal(ending)
            self.until("slurmctld to stop", lambda: controller.poll() is not None)
            self._start_controller()
            # Left alone, slurmctld asks for their reports only after some seconds.
            for node in GATE, *self.configuration.nodes:
                self._daemons[node].send_signal(signal.SIGHUP)
        # The gate's slurmd reports only once its epilog has ended.
        self._await_registrations(before + len(self.configuration.nodes))

    def until(self, awaited: str, look: Callable[[], T | None], pause: float = 0.005) -> T:
        waited = 0.0  # not by the clock, which goes on while the machine is suspended
        while not (found := look()):
            self._check_daemons()
            if waited > _LONGEST_WAIT_SECONDS:
                raise Unrepeatable(f"it waited in vain for {awaited}")
            time.sleep(nap := max(pause, waited / 4))
            waited += nap
        return found

    def log(self, daemon: str = "slurmctld") -> list[str]:
        return (self.folder / f"{daemon}.log").read_text(errors="replace").splitlines()

    def _start(self, name: str, program: str, *arguments: str) -> None:
        with (self.folder / f"{name}.log").open("ab") as log:
            self._daemons[name] = subprocess.Popen(
                [self._programs[program], *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env=self._environment,
            )

    def _start_controller(self) -> None:
        """A client that finds nobody listening sleeps for a second, so none is run until then."""
        self._start("slurmctld", "slurmctld", "-D")
        listening = f":{self._ports[0]:04X} 00000000:0000 0A"
        self.until("slurmctld to start", lambda: listening in Path("/proc/net/tcp").read_text())

    def _ask(self, program: str, *arguments: str, lines: str = "") -> str:
        with subprocess.Popen(
            [self._programs[program], *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            cwd=self.folder,
            env=self._environment,
        ) as command:
            unsent: str | None = lines

            def answer() -> tuple[str, str] | None:
                nonlocal unsent
                sent, unsent = unsent, None
                with suppress(subprocess.TimeoutExpired):
                    return command.communicate(sent, timeout=0.5)
                return None

            try:
                output, errors = self.until(f"{program} to answer", answer, pause=0.1)
            finally:
                command.kill()
        if command.returncode:
            self._check_daemons()
            raise Refused(errors.strip() or output.strip())
        return output

    def _check_daemons(self) -> None:
        for name, daemon in self._daemons.items():
            if (status := daemon.poll()) is not None:
                how = f"got signal {-status}" if status < 0 else f"exited with status {status}"
                last = next(filter(str.strip, reversed(self.log(name))), "")
                is_own = name == "slurmctld" and self._has_started and status != -signal.SIGKILL
                if is_own and "Address already in use" not in last:
                    raise Crashed(f"slurmctld {how}" + f": {last}" * ("fatal" in last))
                raise Unrepeatable(f"{name} {how}: {last}")

    def _registrations(self) -> int:
        return sum(map(int, _REGISTRATIONS.findall(self._ask("sdiag"))))

    def _await_registrations(self, count: int) -> None:
        self.until("the nodes to register", lambda: self._registrations() >= count, pause=0.05)

    def _await_saved_state(self) -> None:
        """Slurm saves every 5 seconds, and makes no promise about what came since."""
        mark = f"saved-{len(self.commands)}."
        self._ask("scontrol", "update", f"NodeName={GATE}", f"Comment={mark}")
        self._ask("sbatch", *_GATE_JOB, "--hold", f"--comment={mark}", lines="#!/bin/sh\n")

        def is_saved() -> bool:
            with suppress(FileNotFoundError):
                files = (self.folder / "state" / name for name in ("job_state", "node_state"))
                return all(mark.encode() in file.read_bytes() for file in files)
            return False

        self.until("slurmctld to save its state", is_saved, pause=0.05)
