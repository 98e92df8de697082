"""`xce_scheduler` as a process of its own, under resource limits such as `FSIZE=1000`."""

import resource
import subprocess
import sys


def start_limited(arguments, **limits):
    def limit():
        for name, value in limits.items():
            resource.setrlimit(getattr(resource, f"RLIMIT_{name}"), (value, value))

    return subprocess.Popen(
        [sys.executable, "-B", "-m", "xce.cli", *map(str, arguments)],
        preexec_fn=limit,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )


def run_limited(arguments, **limits):
    process = start_limited(arguments, **limits)
    _, stderr = process.communicate()
    return subprocess.CompletedProcess(arguments, process.returncode, stderr=stderr)
