"""A long-lived sim driver in another process, with another hash seed."""

import os
import pickle
import subprocess
import sys
from contextlib import suppress
from io import BytesIO

from harness.targets.seam import CRASH_SIGNALS, TargetFailure, TargetKilled

_START = "import sys; sys.path[:] = sys.argv[2:]; import {0}; {0}.serve(sys.argv[1])"


HASH_SEEDS = 8


class SecondProcess:
    """Two hash seeds put two names in one order half the time, so each `turn` has another."""

    def __init__(self, fault: str | None) -> None:
        self.turn = 0
        self._fault = fault
        self._processes: dict[int, subprocess.Popen[bytes]] = {}

    def output_of(self, recording: bytes, seconds: float) -> bytes:
        """What the sim writes when it replays this recording."""
        process = self._started()
        assert process.stdin
        assert process.stdout
        try:
            pickle.dump((recording, seconds), process.stdin)
            process.stdin.flush()
            answer: bytes | Exception = pickle.load(process.stdout)
        except (EOFError, BrokenPipeError):
            status = process.wait()
            self.close()
            raise _ending(status) from None
        except BaseException:
            self.close()  # or its answer would be taken for the next one
            raise
        if isinstance(answer, Exception):
            raise answer
        return answer

    def close(self) -> None:
        while self._processes:
            _, process = self._processes.popitem()
            with suppress(BrokenPipeError), process:
                process.kill()

    def _started(self) -> "subprocess.Popen[bytes]":
        seed = 1 + self.turn % HASH_SEEDS
        if os.environ.get("PYTHONHASHSEED") == str(seed):
            seed += HASH_SEEDS
        if seed not in self._processes:
            self._processes[seed] = subprocess.Popen(
                [sys.executable, "-c", _START.format(__name__), self._fault or "", *sys.path],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"PYTHONHASHSEED": str(seed)},
                start_new_session=True,  # Ctrl-C is its parent's business
            )
        return self._processes[seed]


def _ending(status: int) -> Exception:
    if status >= 0:
        return ChildProcessError(f"the second process ended with status {status}")
    summary = f"the second process was ended by signal {-status}"
    if -status in CRASH_SIGNALS:
        return TargetFailure("second process crash", summary)
    return TargetKilled(summary)


def serve(fault: str) -> None:
    """Answer until the parent goes."""
    from harness.targets.builtin import BuiltinReplay
    from harness.targets.pair import build_of
    from harness.targets.watchdog import Watchdog

    requests, answers = sys.stdin.buffer, sys.stdout.buffer
    sys.stdout = sys.stderr  # a driver may print
    build = build_of(fault)
    with build.planted, suppress(EOFError, BrokenPipeError):
        while True:
            recording, seconds = pickle.load(requests)
            output = BytesIO()
            replay = BuiltinReplay(build).replay(BytesIO(recording), output)
            answer: bytes | Exception
            try:
                with Watchdog(seconds) as watchdog:
                    answer = watchdog.run("second process", replay).failure or output.getvalue()
            except MemoryError:
                answer = MemoryError()
            pickle.dump(answer, answers)
            answers.flush()
    os._exit(0)  # flushing a broken pipe at exit would print an error
