"""Timing whole processes."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

XCE = (sys.executable, "-m", "harness")
SCHEDULER = (sys.executable, "-m", "xce.cli")
# An installed package has its bytecode cached, so a checkout is timed that way too.
_ENV = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


class Cost(NamedTuple):
    cpu_s: float  # children included
    wall_s: float
    peak_mb: float  # of the largest process
    output: str


def cost_of(*command: object, expect: tuple[int, ...] = (0,), stdin: str = "") -> Cost:
    """Run a command once. A run that ends with another status measures nothing."""
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as script:
        script.write(stdin)
        script.seek(0)
        began = time.perf_counter()
        process = subprocess.Popen(words, stdin=script, stdout=output, stderr=output, env=_ENV)
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        text = output.read()
    if process.returncode not in expect:
        raise SystemExit(f"{' '.join(words)} exited with {process.returncode}:\n{text[-2000:]}")
    return Cost(usage.ru_utime + usage.ru_stime, wall_s, usage.ru_maxrss / 1024, text)


def median_cost(runs: list[Cost]) -> Cost:
    return sorted(runs)[len(runs) // 2]


def logs_folder() -> Path:
    folder = Path(os.environ.get("XCE_LOGS", Path(__file__).parents[2] / "shared"))
    if not (folder / "logs").is_dir():
        raise SystemExit(f"no real logs in {folder}; set XCE_LOGS")
    return folder
