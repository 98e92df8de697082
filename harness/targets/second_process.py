"""A long-lived sim driver in another process, with another hash seed."""

import os
import pickle
import subprocess
import sys
from contextlib import suppress
from io import BytesIO

from harness.targets.seam import TargetFailure

_START = "import sys; sys.path[:] = sys.argv[2:]; import {0}; {0}.serve(sys.argv[1])"


class SecondProcess:
    def __init__(self, fault: str | None) -> None:
        self._fault = fault
        self._process: subprocess.Popen[bytes] | None = None

    def output_of(self, recording: bytes, seconds: float) -> bytes:
        """What the sim writes when it replays this recording."""
        process = self._started()
        assert process.stdin
        assert process.stdout
        try:
            pickle.dump((recording, seconds), process.stdin)
            process.stdin.flush()
            answer: bytes | TargetFailure = pickle.load(process.stdout)
        except (EOFError, BrokenPipeError):
            status = process.wait()
            self.close()
            raise ChildProcessError(f"the second process ended with status {status}") from None
        except BaseException:
            self.close()  # or its answer would be taken for the next one
            raise
        if isinstance(answer, TargetFailure):
            raise answer
        return answer

    def close(self) -> None:
        if self._process:
            with suppress(BrokenPipeError), self._process:
                self._process.kill()
        self._process = None

    def _started(self) -> "subprocess.Popen[bytes]":
        if self._process is None:
            seed = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START.format(__name__), self._fault or "", *sys.path],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"PYTHONHASHSEED": seed},
                start_new_session=True,  # Ctrl-C is its parent's business
            )
        return self._process


def serve(fault: str) -> None:
    """Answer until the parent goes."""
    from harness.targets.builtin import BuiltinReplay
    from harness.targets.pair import build_of
    from harness.targets.watchdog import Watchdog

    requests, answers = sys.stdin.buffer, sys.stdout.buffer
    sys.stdout = sys.stderr  # a driver may print
    build = build_of(fault)
    with suppress(EOFError, BrokenPipeError):
        while True:
            recording, seconds = pickle.load(requests)
            output = BytesIO()
            replay = BuiltinReplay(build).replay(BytesIO(recording), output)
            with Watchdog(seconds) as watchdog:
                answer = watchdog.run("second process", replay).failure or output.getvalue()
            pickle.dump(answer, answers)
            answers.flush()
    os._exit(0)  # flushing a broken pipe at exit would print an error
