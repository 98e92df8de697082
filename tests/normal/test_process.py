"""The daemon as a separate process, on the wall clock."""

import os
import signal
import threading
from contextlib import closing, contextmanager
from pathlib import Path
from random import Random

import pytest

from harness.cli import main as harness
from tests.limited import start_limited
from tests.running import workload
from xce.cli import main as xce_scheduler
from xce.controller.controller import initial_snapshot
from xce.controller.remote import RemoteScheduler
from xce.model.errors import InputError
from xce.model.events import Kill
from xce.model.jobs import JobSpec, job_id
from xce.model.recordings import RecordedRound
from xce.wire.errors import RecordingCutShort
from xce.wire.reader import RecordingReader

KILLS = int(os.environ.get("XCE_KILLS", "5"))
SOCKET, RECORD = Path("s"), Path("out.replay")
WORKLOAD = """
hosts = [{ name = "n[1-2]", slots = 2 }]
jobs = [
  { id = 1, submit = 1700000000, runtime = 30, tasks = 3, tick = 10, ack_delay = 5 },
  { id = 2, submit = 1700000000, runtime = 10, tasks = 2, refusals = 1, repeat = 2 },
  { id = 3, submit = 1700000010, tasks = 5, mid_round = true },
]
"""


@contextmanager
def daemon(**limits):
    """It is listening, and whatever happens it ends with the block."""
    with start_limited(["--controller", SOCKET, "--record", RECORD], **limits) as process:
        try:
            wait_for(process, "listening on s")
            yield process
        finally:
            process.kill()


def wait_for(process, words):
    assert any(words in line for line in process.stderr)


@contextmanager
def greeted():
    with closing(RemoteScheduler(SOCKET)) as scheduler:
        scheduler.hello(initial_snapshot(workload(WORKLOAD)), speed=1000)
        yield scheduler


def published_until_the_end(scheduler):
    """Keep a backlog moving for as long as the daemon lasts."""
    published = []
    while True:
        number = 10 + len(published)
        events = [JobSpec(number, tasks=1 + number % 3), Kill(job_id(number - 8))]
        try:
            published.append(scheduler.round(0, events, []))
        except InputError as error:
            return published, error


def assert_cut_short_after(published, capsys):
    rounds = []
    with RECORD.open("rb") as stream, pytest.raises(RecordingCutShort):
        rounds.extend(i for i in RecordingReader(stream, "x") if isinstance(i, RecordedRound))
    assert len(rounds) - len(published) in (0, 1)
    for recorded, heard in zip(rounds, published, strict=False):
        assert (recorded.round, recorded.time, recorded.decisions) == heard[:3]
    assert xce_scheduler(["-s", str(RECORD), "--sim-verify"]) == 3
    tally, verdict = capsys.readouterr().out.splitlines()
    assert tally.startswith(f"{len(rounds):,} round")
    assert tally.endswith(", 0 rounds unlike the recording")
    assert "the recording was cut short" in verdict


def test_a_played_workload_is_captured_and_verifies(capsys):
    Path("w.toml").write_text("format = 1" + WORKLOAD)
    with daemon() as process:
        assert harness(["play", "w.toml", "--socket", "s", "--speed", "500"]) == 0
        process.terminate()
        wait_for(process, "closed out.replay")
        assert process.wait() == 0
    assert not SOCKET.exists()
    assert xce_scheduler(["-s", str(RECORD), "--sim-verify"]) == 0
    played, verified = capsys.readouterr().out.splitlines()
    rounds = played.split(",")[0]
    assert played == f"{rounds}, 3 jobs, 2 finished, 1 pending"
    assert verified == f"{rounds}, 3 dispatched, 0 reconstructed, 0 rounds unlike the recording"


def test_playing_a_recording_that_was_cut_short_is_inconclusive(capsys):
    Path("w.toml").write_text("format = 1" + WORKLOAD)
    harness(["run", "w.toml", "--record", "w.replay"])
    Path("w.replay").write_bytes(Path("w.replay").read_bytes()[:-5])
    with daemon():
        assert harness(["play", "w.replay", "--socket", "s", "--speed", "5000"]) == 3
    assert "cut short" in capsys.readouterr().err


def test_signals_begin_another_recording_and_end_it():
    with daemon() as process, greeted() as scheduler:
        scheduler.round(0, [JobSpec(1)], [])
        process.send_signal(signal.SIGUSR1)
        wait_for(process, "recording to out.2.replay from round 2")
        scheduler.round(0, [JobSpec(2)], [])
        process.send_signal(signal.SIGINT)
        with pytest.raises(InputError, match="s: the scheduler hung up: stopping"):
            scheduler.round(10**9, [], [])  # it does not wait that long
        assert process.wait() == 0
    for name in "out.replay", "out.2.replay":
        assert xce_scheduler(["-s", name, "--sim-verify"]) == 0


def test_kill_9_loses_no_published_round(capsys):
    random = Random(9)
    for _ in range(KILLS):  # each daemon takes over the socket that the last one left
        with daemon() as process, greeted() as scheduler:
            killer = threading.Timer(random.uniform(0, 0.1), process.kill)
            killer.start()
            published, error = published_until_the_end(scheduler)
            killer.join()
        assert str(error) == "s: the scheduler went away"
        assert_cut_short_after(published, capsys)
        RECORD.unlink()


def test_a_full_disk_stops_the_daemon_before_it_publishes_more(capsys):
    with daemon(FSIZE=5000) as process, greeted() as scheduler:
        published, error = published_until_the_end(scheduler)
        wait_for(process, "xce_scheduler: out.replay: File too large")
        assert process.wait() == 2
    assert published
    assert str(error) == "s: the scheduler hung up: it failed: File too large"
    assert_cut_short_after(published, capsys)


@pytest.mark.parametrize(
    ("speed", "message"),
    [("1", "s: no scheduler is listening here"), ("nan", "the speed must be above 0")],
)
def test_play_says_what_is_wrong(monkeypatch, capsys, speed, message):
    monkeypatch.setattr("harness.commands.play_command._STARTUP_SECONDS", 0)
    Path("w.toml").write_text("format = 1" + WORKLOAD)
    assert harness(["play", "w.toml", "--socket", "s", "--speed", speed]) == 2
    assert message in capsys.readouterr().err
