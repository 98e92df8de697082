"""`resource-query` processes, one after another, and a script that repeats all they were told."""

import json
import os
import select
import shlex
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from harness.adapters.fluxion.formats import Document

# It prints nothing for some commands, so each is followed by one whose answer marks the end.
_MARK, _MARK_ANSWER = "help xce", b"ERROR: unknown command: xce\n"
_RULE = "INFO: ====="
_POLL_SECONDS = 0.05
_START_SECONDS = 10  # of CPU time


class Complaint(Exception):
    """It printed an error, died, or never finished a command."""


class Query:
    def __init__(self, program: str, options: Sequence[str], folder: Path) -> None:
        self._program, self._options, self._folder = program, options, folder
        self._process: subprocess.Popen[bytes] | None = None
        self._files: dict[str, str] = {}  # by content
        self._steps: list[str] = []

    def start(self, load_file: str) -> None:
        self.stop()
        words = ["-L", load_file, *self._options, "-d"]
        self._steps.append(f"{shlex.join(['resource-query', *words])} <<EOF")
        self._process = subprocess.Popen(
            [self._program, *words],
            cwd=self._folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
        )
        self._read("load", self._answer("", _START_SECONDS))

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            self._steps += "quit", "EOF"
            with process, suppress(BrokenPipeError):
                process.communicate(b"quit\n")  # at the end of its input it would spin

    def file(self, kind: str, document: Document) -> str:
        """The name of a file that holds it."""
        text = json.dumps(document, separators=(",", ":"))
        if text not in self._files:
            self._files[text] = f"{kind}{len(self._files) + 1}.json"
            (self._folder / self._files[text]).write_text(text)
        return self._files[text]

    def run(self, command: str, cpu_seconds: float) -> tuple[Document | None, str]:
        """The document that it answers with, if any, and its INFO lines."""
        self._steps.append(command)
        return self._read(command.split()[0], self._answer(command, cpu_seconds))

    @staticmethod
    def _read(verb: str, answer: str) -> tuple[Document | None, str]:
        document, info, errors = None, [], []
        for line in answer.splitlines():
            if line.startswith("{") and line.endswith("}"):
                document = json.loads(line)
            elif line.startswith("INFO:"):
                info.append(line)
            else:
                errors.append(line.partition(_RULE)[0].lstrip("."))  # an error may not end its line
        if said := " ".join(errors).replace("ERROR:", "").split():
            raise Complaint(f"{verb}: {' '.join(said)}")
        return document, "\n".join(info)

    def _answer(self, command: str, cpu_seconds: float) -> str:
        """What it prints, and last how it ended, if it did."""
        process = self._process
        assert process
        assert process.stdin
        assert process.stdout
        with suppress(BrokenPipeError):
            process.stdin.write(f"{command}\n{_MARK}\n".encode())
        answer, began, ending = bytearray(), None, ""
        while not (ending or answer.endswith(_MARK_ANSWER)):
            if not select.select([process.stdout], [], [], _POLL_SECONDS)[0]:
                # By its CPU time, so that a busy machine makes no hang.
                began = _cpu_seconds(process.pid) if began is None else began
                if _cpu_seconds(process.pid) - began > cpu_seconds:
                    process.kill()
                    ending = "spins, and does not answer"
            elif part := process.stdout.read(1 << 16):
                answer += part
            elif (status := process.wait()) < 0:
                ending = f"died of {signal.Signals(-status).name}"
            else:
                ending = f"exited with {status}"
        text = answer.removesuffix(_MARK_ANSWER).decode(errors="replace")
        return f"{text}\nresource-query {ending}" if ending else text

    def script(self) -> str:
        """For `sh`, in an empty folder."""
        files = (f"echo {shlex.quote(text)} > {name}" for text, name in self._files.items())
        return "".join(f"{line}\n" for line in (*files, *self._steps))


def _cpu_seconds(pid: int) -> float:
    """Zero without Linux's /proc, which leaves a hang to the harness's own time-out."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return 0
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
