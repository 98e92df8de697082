"""The adapter on the installed Slurm. Each run starts a private cluster."""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pytest

from harness.adapters.slurm.installation import find_programs
from harness.check.checker import Checker
from harness.targets.subject import Subject
from xce.workload.toml_reader import parse_workload

try:
    PROGRAMS = find_programs(None)
except LookupError as missing:
    pytest.skip(str(missing), allow_module_level=True)

XCE = [sys.executable, "-m", "harness"]

# Job 1 holds the one licence and three of the four CPUs, so job 2 waits for it and 3[2] for 3[1].
CONTENTION = """
format = 2
shared = { lic = 1 }
hosts = [{ name = "a", slots = 2, mem = 8, gpu = 1 }, { name = "b", slots = 2, mem = 8 }]
jobs = [
    { id = 1, runtime = 5, tasks = 3, resreq = "rusage[lic=1,mem=2/task]" },
    { id = 2, runtime = 5, resreq = "rusage[lic=1,gpu=1]" },
    { id = 3, runtime = 2, array = "1-2%1" },
]
"""
TWO_LICENCES = """
format = 2
shared = { lic = 1 }
hosts = [{ name = "a", slots = 2 }]
jobs = [{ id = 1, resreq = "rusage[lic=1]" }, { id = 2, resreq = "rusage[lic=1]" }]
"""


@pytest.fixture
def scratch():
    """A short path, which Slurm's sockets need."""
    with tempfile.TemporaryDirectory(prefix="xce-") as name:
        yield Path(name)


def start(scratch, *words, **variables):
    (scratch / "t").mkdir(exist_ok=True)
    return subprocess.Popen(
        [*XCE, *words],
        cwd=scratch,
        env=os.environ | {"TMPDIR": str(scratch / "t")} | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def check(scratch, workload, *words, **variables):
    (scratch / "w.toml").write_text(workload)
    process = start(scratch, "check", "w.toml", *words, **variables)
    output = process.communicate()[0]
    assert not processes_in(scratch / "t")
    assert not list((scratch / "t").iterdir())
    return process.returncode, output


def processes_in(folder):
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if bytes(folder) in path.read_bytes():
                found.append((path.parent / "comm").read_text().strip())
    return found


def wrapped(scratch, line):
    """A Slurm installation whose slurmctld runs this line of shell first."""
    (folder := scratch / "slurm" / "bin").mkdir(parents=True)
    for name, path in PROGRAMS.items():
        if name != "slurmctld":
            (folder / name).symlink_to(path)
    (folder / "slurmctld").write_text(f'#!/bin/sh\n{line}\nexec {PROGRAMS["slurmctld"]} "$@"\n')
    (folder / "slurmctld").chmod(0o700)
    return f"slurm --prefix {shlex.quote(str(folder.parent))}"


@pytest.mark.parametrize(
    ("how", "sign"),
    [("stop", "SIGTERM"), ("kill", "SIGKILL"), ("reconfigure", "scontrol reconfigure")],
)
def test_a_restart_changes_nothing(scratch, how, sign):
    """Nor does the user's own cluster, any of whose settings would fail every submission."""
    (scratch / "site.conf").write_text("this is no slurm.conf\n")
    site = {"SLURM_CONF": str(scratch / "site.conf"), "SBATCH_RESERVATION": "absent"}
    workload = CONTENTION + "probes = { restarts = [1] }"
    target = f"slurm --restart {how} --keep kept"
    status, output = check(scratch, workload, "--target", target, **site)
    assert status == 0, output
    commands = [path.read_text() for path in scratch.glob("kept/*/commands")]
    assert sorted(text.count(sign) for text in commands) == [0, 1]


def test_the_machines_cgroups_and_systemd_are_not_needed(scratch):
    """Here cgroup v2 cannot be written, as for most users, and systemd cannot be reached."""
    mounts = "mount -t tmpfs none /run && mount -t cgroup2 -o ro none /sys/fs/cgroup"
    within = ["unshare", "--mount", "--cgroup", "sh", "-c", f'{mounts} && exec "$@"', "-"]
    if subprocess.run([*within, "true"], capture_output=True).returncode:
        pytest.skip("this system allows no private mount of cgroup v2")
    (scratch / "w.toml").write_text(TWO_LICENCES)
    words = "check", "w.toml", "--target", "slurm", "--property", "accounting"
    done = subprocess.run([*within, *XCE, *words], cwd=scratch, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def result_of(target, text):
    """Without shrinking, which takes some tens of runs."""
    with Checker(Subject(live=target, replay=target)) as checker:
        return checker.check(parse_workload(text, "test"))


def test_state_that_is_wiped_at_a_restart_is_found(scratch):
    finding = result_of(wrapped(scratch, "rm -rf state/*"), CONTENTION).finding
    assert finding.property_name == "restart"
    assert "job 1, which nobody ended, is unknown to Slurm" in repr(finding)


def test_a_licence_too_many_is_found(scratch):
    target = wrapped(scratch, "sed -i s/^Licenses=l1:1/Licenses=l1:2/ slurm.conf")
    assert result_of(target, TWO_LICENCES).finding.what == "overdrawn shared"


def test_a_cluster_that_will_not_start_is_inconclusive(scratch):
    result = result_of(wrapped(scratch, "echo no room >&2; echo; exit 1"), TWO_LICENCES)
    assert not result.finding
    assert "slurmctld exited with status 1: no room" in result.gaps[0]


def test_a_line_that_slurm_cannot_read_is_bad_input(scratch):
    status, output = check(scratch, TWO_LICENCES, "--target", "slurm --conf KilWait=1")
    assert status == 2
    assert "KilWait" in output


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_nothing_is_left_behind(scratch, ending):
    def eventually(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline, processes_in(scratch / "t")
            time.sleep(0.05)

    process = start(scratch, "check", "--target", "slurm", "--workers", "2", "--seed", "1")
    try:
        eventually(lambda: "slurm_script" in processes_in(scratch / "t"))
    finally:
        process.send_signal(ending)
        process.communicate()
    eventually(lambda: not processes_in(scratch / "t"))
    assert not list((scratch / "t").iterdir())
