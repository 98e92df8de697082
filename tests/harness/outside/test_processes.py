"""Programs that misbehave, as shell scripts."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from contextlib import closing
from io import BytesIO
from pathlib import Path

import pytest

from harness.cli import main
from harness.targets.outside import process, program
from harness.targets.outside.drivers import OutsideLive, OutsideReplay
from harness.targets.outside.process import Stderr
from harness.targets.seam import TargetFailure, Timeout
from tests.running import workload
from xce.model.errors import InputError

ONE_JOB = workload('hosts = [{name = "a", slots = 1}]\njobs = [{id = 1}]')
ROUND = {"type": "observation", "round": 1, "time": 0}
END = {"type": "end"}
RECORD = """read line; path=${line#*recording?:?}; : > "${path%??}"; """

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it looks at /proc")


def say(*messages):
    return "".join(f"printf '%s\\n' {shlex.quote(json.dumps(one))}; " for one in messages)


def hello(**keys):
    return say({"type": "hello", "format": 1, "features": [], "observations": []} | keys)


def script(text):
    return shlex.join(["sh", "-c", text])


def failure_of(text, timeout=None, played=ONE_JOB):
    live = OutsideLive(script(text), timeout, alone=False)
    with closing(live), pytest.raises(TargetFailure) as raised:
        list(live.play(played, BytesIO()))
    return raised.value


@pytest.mark.parametrize(
    ("text", "what", "words"),
    [
        ("exit 0", "crash", "exited with status 0 before the run was over"),
        ("ulimit -c 0; kill -SEGV $$", "crash", "ended by signal 11"),
        ("sleep 600 & exit 3", "crash", "exited with status 3"),
        (RECORD + say(ROUND, END) + "exit 4", "crash", "status 4 after its end line"),
        (RECORD + say(ROUND, END, ROUND), "malformed line", "nothing may follow"),
        ("echo starting up", "malformed line", "not JSON"),
        (r"printf '\377\n'", "malformed line", "not UTF-8"),
        (say(ROUND | {"eror": []}), "malformed line", "did you mean 'errors'"),
        (say({"type": "pend", "job": 1, "host": "a"}), "malformed line", "unknown key 'host'"),
        (say({"type": "dispatch", "job": 1, "hosts": {}}), "malformed line", "at least one host"),
        (say(ROUND | {"state": []}), "malformed line", '"state" among the observations'),
        (say({"type": "inconclusive"}), "malformed line", '"reason" is missing'),
        (say(ROUND | {"time": 7}), "wrong round", "round 1 at time 0 with round 1 at time 7"),
        (say(END), "wrong round", "with the end line"),
        (say(ROUND, ROUND), "wrong round", "the end line with a round"),
    ],
)
def test_misbehaviour_is_a_failure_with_stderr_kept(text, what, words):
    failure = failure_of(hello() + "echo 'a clue' >&2; " + text)
    assert failure.what == what
    assert words in failure.summary
    assert "a clue" in failure.detail


def test_a_declared_observation_must_be_there():
    failure = failure_of(hello(observations=["res_in_use"]) + say(ROUND))
    assert '"res_in_use" is missing, though the hello line declares it' in failure.summary


@pytest.mark.parametrize("amount", [True, "1", 2**63, None])
def test_usage_must_be_numbers(amount):
    usage = {"res_in_use": {"a": {"slots": 1}, "b": {"slots": amount}}}
    failure = failure_of(hello(observations=["res_in_use"]) + say(ROUND | usage))
    assert "res_in_use: b: slots: expected a number" in failure.summary


def test_a_live_run_must_leave_a_recording():
    assert failure_of(hello() + say(ROUND, END)).what == "no recording"


@pytest.mark.parametrize(
    "text", ["sleep 600", "exec >&-; sleep 600", "printf '{'; sleep 600", "exec yes >&2"]
)
def test_a_hang_is_a_failure(text):
    assert failure_of(hello() + text, timeout=0.05).what == "hang"


def test_only_a_short_time_out_gives_up_early():
    slow = script(hello() + RECORD + "sleep 0.3; " + say(ROUND, END) + "cat > /dev/null")
    with closing(OutsideLive(slow, 60, alone=False)) as live:
        assert len(list(live.play(ONE_JOB, BytesIO()))) == 1
    with closing(OutsideLive(script(hello() + "sleep 600"), 60, alone=False)) as live:
        live.timeout = Timeout.SHORT
        with pytest.raises(TargetFailure, match=r"in 0\.2 s"):
            list(live.play(ONE_JOB, BytesIO()))


def test_a_target_that_never_reads_cannot_block_us():
    many = workload('hosts = [{name = "n[1-3000]", slots = 1}]\njobs = [{id = 1}]')
    assert failure_of(hello() + "sleep 600", timeout=0.05, played=many).what == "hang"


def test_an_endless_line_is_a_failure(monkeypatch):
    monkeypatch.setattr(process, "MAX_ANSWER", 1 << 20)
    assert failure_of(hello() + "exec cat /dev/zero").what == "flood"


def test_endless_rounds_are_a_failure():
    endless = hello() + "exec yes " + shlex.quote(json.dumps(ROUND))
    replay = OutsideReplay(script(endless), None, alone=False)
    with closing(replay), pytest.raises(TargetFailure, match="more rounds than were recorded"):
        list(replay.replay(BytesIO(b"short")))


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("./no-such-scheduler", "could not be run (No such file or directory)"),
        (__file__, "could not be run (Permission denied)"),
        ("sched 'open", "no closing quotation"),
        (
            script("echo 'bad option' >&2; exit 64"),
            "status 64 before its hello line\nstderr:\n  bad",
        ),
        (script(hello(features=["gpus"])), "features: expected one of parallel"),
        (script(hello(format=2)), "format 2 is newer"),
        (script(hello(drivers=["replay"]) + "cat"), "has no live driver"),
        ("missing.py:Scheduler", "there is no file missing.py"),
        ("json:Scheduler", "stderr:\n  json has no class Scheduler"),
        ("no.such:Scheduler", "stderr:\n  there is no module no.such"),
    ],
)
def test_a_target_that_cannot_start_is_bad_usage(target, words, capsys):
    assert main(["check", "--target", target]) == 2
    assert words in capsys.readouterr().err


def test_a_target_that_never_flushes_is_bad_usage(monkeypatch):
    monkeypatch.setattr(program, "START_SECONDS", 0.05)
    with pytest.raises(InputError, match="flush"):
        OutsideLive("cat", 0.05, alone=False)


def test_stderr_keeps_its_end_or_a_report_and_cannot_drive_a_terminal():
    stderr = Stderr()
    for chunk in b"first\n", b"noise\n" * 10_000, b"\x1b[2Jlast\n":
        stderr.add(chunk)
    assert "first" not in stderr.text()
    assert stderr.text().endswith("\\x1b[2Jlast")
    stderr.add(b"config: runtime error: none; AddressSanitizer is on\n")
    assert stderr.sanitizer is None
    for chunk in b"WARNING: ThreadSan", b"itizer: data race (pid=7)\n", b"noise\n" * 10_000:
        stderr.add(chunk)
    assert stderr.sanitizer == "ThreadSanitizer"
    assert "data race" in stderr.text()


def family(pids):
    """A script that starts a child and a daemon, and writes down the ids of all three."""
    daemon = f"(setsid sh -c 'echo $$ >> {pids}; exec sleep 600' >/dev/null 2>&1 &); "
    settled = f"until [ $(wc -l < {pids}) -ge 3 ]; do sleep 0.01; done; "
    return f"read line || exit; sleep 600 & printf '%s\\n' $$ $! > {pids}; {daemon}{settled}"


def alive(pids):
    return [pid for pid in pids.read_text().split() if Path("/proc", pid).exists()]


def wait_until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("it never happened")


@linux_only
@pytest.mark.parametrize("ending", [say(ROUND, END), "exit 1", "echo nonsense; wait"])
def test_no_descendant_outlives_its_run(ending, tmp_path):
    pids = tmp_path / "pids"
    live = OutsideLive(script(hello() + family(pids) + ending), 60, alone=False)
    with closing(live):
        with pytest.raises(TargetFailure):
            list(live.play(ONE_JOB, BytesIO()))
        assert len(pids.read_text().split()) == 3
        assert alive(pids) == []


@linux_only
@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_nothing_outlives_the_harness(sent, status, tmp_path):
    pids, scratch = tmp_path / "pids", tmp_path / "tmp"
    scratch.mkdir()
    target = script(hello() + family(pids) + "wait")
    command = ["check", "--target", target, "--timeout=10m", "--workers=1"]
    with subprocess.Popen(
        [sys.executable, "-m", "harness", *command],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(scratch)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as harness:
        try:
            wait_until(lambda: pids.exists() and len(alive(pids)) == 3)
        finally:
            harness.send_signal(sent)
    assert harness.returncode == status
    wait_until(lambda: not alive(pids) and not list(scratch.iterdir()))
