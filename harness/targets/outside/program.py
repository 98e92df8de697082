"""A target's program: started, spoken to one run at a time, and stopped."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.targets.outside.answers import Decided, Reserved, read_answer
from harness.targets.outside.declaration import Declaration, read_declaration
from harness.targets.outside.process import Process, Supervisor
from harness.targets.seam import (
    INCONCLUSIVE,
    LONG_TIMEOUT_FACTOR,
    SLOW_ROUND_SECONDS,
    TargetFailure,
    Timeout,
)
from xce.model.errors import InputError
from xce.model.formatting import printable
from xce.model.plain import PlainDecision, PlainObservation

ROUND_SECONDS = 5.0
START_SECONDS = 10.0

# While a hang is shrunk, each candidate gets this long, or this many times the slowest answer.
_SHORT_SECONDS = 0.2
_TIMES_SLOWEST = 20

_SERVE = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from harness.jsonl.serving import serve_named; serve_named(sys.argv[1])"
)
_ADAPTERS = Path(__file__).parents[2] / "adapters"
_RUN_ADAPTER = (
    "import runpy, sys; sys.path.insert(0, sys.argv.pop(1)); "
    "runpy.run_module('harness.adapters.' + sys.argv.pop(1), run_name='__main__')"
)


def command_of(target: str) -> list[str]:
    if re.fullmatch(r"(?:.+\.py|[\w.]+):\w+", target):
        return [sys.executable, "-X", "faulthandler", "-c", _SERVE, target, *sys.path]
    if os.path.isfile(target):  # `Path.is_file` raises on a command too long for a name
        return [os.path.abspath(target)]
    try:
        command = shlex.split(target)
    except ValueError as error:
        raise InputError(f"this is not a command: {error}".lower(), target) from None
    if not command:
        raise InputError("the target is empty")
    if command[0].isidentifier() and (_ADAPTERS / command[0] / "__main__.py").is_file():
        return [sys.executable, "-P", "-c", _RUN_ADAPTER, str(_ADAPTERS.parents[1]), *command]
    return command


class Program:
    def __init__(self, target: str, timeout: float | None) -> None:
        self._command = command_of(target)
        self._is_class = _SERVE in self._command
        self._seconds = timeout or ROUND_SECONDS
        self._timeout = Timeout.USUAL
        self._last_round: int | None = None  # that this run has reported
        self._slowest = 0.0
        self._is_used = False  # the process has done a run
        self._was_used = False  # and had, when the last run began
        self._supervisor: Supervisor | None = None
        try:
            self._supervised()
            self.declaration = self._hello()
            if self.declaration.is_slow:
                self._seconds = timeout or SLOW_ROUND_SECONDS
        except TargetFailure as error:
            failure = self._stopped_for(error)
            self.close()
            cause = f"the target did not start: {failure.summary}\n{failure.detail}".rstrip()
            raise InputError(cause, target) from None
        except BaseException:
            self.close()
            raise

    @contextmanager
    def run(self, timeout: Timeout) -> Iterator[Path]:
        """One run, up to the target's end line. It gives the place for the recording."""
        self._timeout, self._last_round = timeout, None
        try:
            supervisor = self._supervised()
            try:
                yield from self._run(supervisor.folder / "run" / "recording")
            except TargetFailure as error:
                failure = self._stopped_for(error)
                self._start(supervisor)
            else:
                if not self.declaration.reusable:
                    self._process.stop()
                    self._start(supervisor)  # now, so that it is ready by the next run
                return
        except BaseException:
            self.close()  # Ctrl-C may have come in the middle of any exchange
            raise
        raise failure

    def send(self, lines: bytes) -> None:
        self._process.send(lines)

    def send_alone(self, line: bytes) -> None:
        """Wait until it is read, so that no later line is lost in a buffer if the process execs."""
        self._allow()
        self._process.send(line)
        if not self._is_class:
            self._process.await_reading()

    def next_round(self) -> PlainObservation | None:
        """The next answer, with forced starts put first. `None` is the end line."""
        self._allow()
        forced: list[PlainDecision] = []
        decided: list[PlainDecision] = []
        reserves: list[Reserved] = []
        while True:
            text = self._line("the run was over")
            try:
                answer = read_answer(text, self.declaration.observations)
            except InputError as error:
                raise _malformed(text, str(error)) from None
            if isinstance(answer, Reserved):
                reserves.append(answer)
            elif not isinstance(answer, Decided):
                break
            elif answer.decision:
                (forced if answer.reconstructed else decided).append(answer.decision)
        self._slowest = max(self._slowest, self._process.waited)
        if answer:
            self._last_round = answer.round
            return answer._replace(
                decisions=forced + decided, reconstructed=len(forced), reserves=tuple(reserves)
            )
        if forced or decided or reserves:
            raise _malformed(text, "decisions need an observation line after them")
        return None

    def reset(self) -> bool:
        was_used, self._was_used = self._was_used, False
        if self._is_used:
            self.close()
        return was_used

    def close(self) -> None:
        """Another run would start it again."""
        supervisor, self._supervisor = self._supervisor, None
        if supervisor:
            supervisor.close()
            self._process.close()

    def _supervised(self) -> Supervisor:
        if self._supervisor is None:
            supervisor = Supervisor(self._command)
            self._start(supervisor)
            self._supervisor = supervisor
        return self._supervisor

    def _start(self, supervisor: Supervisor) -> None:
        self._process = Process(supervisor)
        self._is_greeted = self._is_used = False

    def _run(self, recording: Path) -> Iterator[Path]:
        self._was_used, self._is_used = self._is_used, True
        if not self._is_greeted and self._hello() != self.declaration:
            raise TargetFailure("hello", "its hello line is not what it was")
        _make_empty(recording.parent)  # a target may keep its state there
        yield recording
        if not self.declaration.reusable:
            self._await_exit()
        if sanitizer := self._process.stderr.sanitizer:
            raise TargetFailure(sanitizer, "")

    def _hello(self) -> Declaration:
        self._process.allow(max(self._seconds, START_SECONDS) * self._factor())
        text = self._line("its hello line")
        self._is_greeted = True
        try:
            return read_declaration(text)
        except InputError as error:
            raise _malformed(text, str(error)) from None

    def _allow(self) -> None:
        short = max(_SHORT_SECONDS, _TIMES_SLOWEST * self._slowest)
        seconds = min(short, self._seconds) if self._timeout is Timeout.SHORT else self._seconds
        self._process.allow(seconds * self._factor())

    def _factor(self) -> int:
        return LONG_TIMEOUT_FACTOR if self._timeout is Timeout.LONG else 1

    def _line(self, awaited: str) -> bytes:
        if (text := self._process.line()) is None:
            raise TargetFailure("crash", f"it {self._process.ending_text()} before {awaited}")
        return text

    def _await_exit(self) -> None:
        """A leak report, for one, comes only now."""
        process = self._process
        process.close_input()
        self._allow()
        if (text := process.line()) is not None:
            raise _malformed(text, "nothing may follow the end line")
        if process.ending != "0":
            raise TargetFailure("crash", f"it {process.ending_text()} after its end line")

    def _stopped_for(self, failure: TargetFailure) -> TargetFailure:
        """Stop the process, and add what its stderr says."""
        self._process.stop()
        stderr = self._process.stderr
        detail = "\n".join(filter(None, (failure.detail, stderr.text())))
        what, summary = failure.what, failure.summary
        if stderr.sanitizer:
            what, summary = stderr.sanitizer, f"{stderr.sanitizer} made a report"
        if self._last_round is not None and what != INCONCLUSIVE:
            summary += f" (it had reported round {self._last_round})"
        return TargetFailure(what, summary, detail)


def _make_empty(folder: Path) -> None:
    if not folder.is_dir():
        folder.mkdir()
    for entry in list(os.scandir(folder)):
        (shutil.rmtree if entry.is_dir(follow_symlinks=False) else os.unlink)(entry.path)


def _malformed(text: bytes, cause: str) -> TargetFailure:
    shown = printable(text[:500].decode(errors="replace")) + "..." * (len(text) > 500)
    return TargetFailure("malformed line", f"it wrote a malformed line: {cause}", f"line: {shown}")
