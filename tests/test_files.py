"""What each command will and will not write over."""

import io
import os
import resource
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from harness.cli import main as xce
from xce.cli import main as xce_scheduler
from xce.controller.remote import RemoteScheduler
from xce.files import Content, replacing
from xce.model.errors import InputError
from xce.model.jobs import JobSpec
from xce.model.recordings import Snapshot
from xce.model.resources import Host, Queue
from xce.wire.errors import RecordingCutShort
from xce.wire.frames import HEAD_BYTES, MAX_PAYLOAD_BYTES, Tag, frame
from xce.wire.reader import RecordingReader

TINY = """format = 1
hosts = [{ name = "n1", slots = 1 }]
jobs = [{ id = 1, runtime = 1 }, { id = 2, runtime = 1 }]
"""
FAULT = "sim-skips-accounting"
# Each command, the file that it writes, and what the debugger is told.
WRITERS = {
    "record": ("run tiny.toml --record out", "out", None),
    "jobs-csv": ("run tiny.toml --jobs-csv out", "out", None),
    "import-toml": ("import tiny.replay -o out.toml", "out.toml", None),
    "import-replay": ("import tiny.jsonl -o out.replay", "out.replay", None),
    "import-jsonl": ("import tiny.replay -o out.jsonl", "out.jsonl", None),
    "shrink": (f"shrink tiny.toml --fault {FAULT} -o out", "out", None),
    "report": ("report tiny.toml -o out", "out", None),
    "faults": (f"faults {FAULT} --seeds 1 --out .", f"{FAULT}.toml", None),
    "sim-output": ("-s tiny.replay --sim-output out", "out", None),
    "debugger-output": ("-i -s tiny.replay --sim-output out", "out", ""),
    "set-output": ("-i -s tiny.replay", "out", "set output out"),
    "trace": ("-i -s tiny.replay", "out", "trace on file out\nstep"),
}


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    """A capture that a daemon is still writing."""
    folder = tmp_path_factory.mktemp("d")
    command = [sys.executable, "-m", "xce.cli", "--controller", "s", "--record", "day.replay"]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as daemon:
        try:
            with closing(RemoteScheduler(folder / "s", wait_seconds=30)) as scheduler:
                scheduler.hello(Snapshot((Host("n1", (("slots", 4),)),), (Queue("normal"),)))
                scheduler.round(now=0, before=[JobSpec(1)], during=[])
                yield folder / "day.replay"
        finally:
            daemon.terminate()


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tiny.toml").write_text(TINY)
    assert xce(["run", "tiny.toml", "--record", "tiny.replay"]) == 0
    assert xce(["import", "tiny.replay", "-o", "tiny.jsonl"]) == 0


@pytest.mark.parametrize("writer", WRITERS)
def test_a_command_writes_only_over_its_own_kind(writer, capture, monkeypatch, capsys):
    command, name, script = WRITERS[writer]
    out = Path(name)

    def refused(*more):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO((script or "").encode())))
        status = (xce_scheduler if command[0] == "-" else xce)([*command.split(), *more])
        assert ("give --force" in capsys.readouterr().err) == (status == 2)
        return status == 2

    recorded = capture.read_bytes()
    for link in os.symlink, os.link:
        link(capture, out)
        assert refused()
        assert out.read_bytes() == capture.read_bytes() == recorded
        out.unlink()
    others = (
        recorded[:20],
        b"my notes\n",
        b"<!doctype html><title>mine</title>",
        b'format = 1\n\n[[entries]]\nname = "a corpus"\n',
        b'{"type": "capture", "format": 1}\n',
        b'{"type":"capture","format":1,"origin":"our cluster","pends":false}\n',
        b"job_id,submission_time,owner\n1,0,ann\n",
    )
    for other in others:
        out.write_bytes(other)
        assert refused()
        assert out.read_bytes() == other

    out.write_bytes(recorded)
    assert not refused("--force")
    assert out.read_bytes() != recorded
    out.write_bytes(b"")
    assert not refused()
    assert out.read_bytes()
    assert not refused()


def test_force_does_not_make_an_input_an_output():
    assert xce(["run", "tiny.toml", "--record", "tiny.toml", "--force"]) == 2
    assert Path("tiny.toml").read_text() == TINY


def test_a_capture_that_begins_while_we_write_is_kept(capture):
    out = Path("late.replay")
    with pytest.raises(InputError, match="a daemon's capture"), replacing(out, Content.RECORDING):
        out.write_bytes(capture.read_bytes())
    assert out.read_bytes() == capture.read_bytes()


def test_a_small_file_is_checked_in_little_memory():
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (250_000 * 1024,) * 2)

    command = [sys.executable, "-m", "harness", "check", "tiny.toml"]
    done = subprocess.run(command, preexec_fn=limit, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_length_that_a_frame_claims_is_not_allocated():
    class Frugal(io.BytesIO):
        def read(self, size):
            assert size <= 1 << 20
            return super().read(size)

    head = Path("tiny.replay").read_bytes()[:8]
    head += frame(Tag.HEADER, 1, bytes(MAX_PAYLOAD_BYTES // 32), len(head))[:HEAD_BYTES]
    with pytest.raises(RecordingCutShort):
        RecordingReader(Frugal(head), "cut")
