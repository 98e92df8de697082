"""The command with its commands on a pipe."""

import io
import sys

import pytest
from attrs import evolve

from tests.repl.driving import QUEUE
from tests.running import frames_of, live, recording_of
from xce.cli import main
from xce.model.jobs import JobSpec
from xce.repl.words import MAX_COMMAND


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "run.replay"
    path.write_bytes(live(QUEUE)[1])
    return path


@pytest.fixture
def debug(path, monkeypatch, capsys):
    def run(script, *options):
        data = script if isinstance(script, bytes) else script.encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        return main(["-i", "-s", path.name, *options]), *capsys.readouterr()

    return run


def test_goto_opens_before_the_round(debug):
    status, out, _ = debug("step\n", "--goto", "7")
    assert status == 0
    assert out.startswith("before round 7 (time 10)\nround 7 (time 10): 1 dispatched")


def test_a_wrong_command_is_placed_and_the_script_goes_on(debug):
    status, out, err = debug(b"step\n\xff\n" + b"9" * (MAX_COMMAND + 9) + b"\nstep\nquit\nstep\n")
    assert status == 2
    assert [line[:15] for line in err.splitlines()] == ["stdin: line 2: ", "stdin: line 3: "]
    assert "round 2 (" in out
    assert "round 3 (" not in out


def test_a_script_saved_on_windows_reads_as_the_clean_one(debug):
    saved = "\ufeffSTEP 2\r\n\r\n# a note\r\n\tWhy  2 \r\n"
    assert debug(saved) == debug("step 2\nwhy 2")


@pytest.mark.parametrize(
    "script",
    [
        "set output ours\ntrace on\ncontinue\ngoto 2\ncontinue",
        "step 4\nset output ours\nstep",
        "goto 8\nset output other\nset output ours\ncontinue",
        "continue\nset output ours",
    ],
)
def test_the_output_is_the_batch_runs_wherever_it_is_set(debug, path, script):
    assert debug(script)[0] == 0
    main(["-s", path.name, "--sim-output", "batch"])
    assert path.with_name("ours").read_bytes() == path.with_name("batch").read_bytes()
    assert sorted(each.name for each in path.parent.iterdir()) == ["batch", "ours", "run.replay"]


@pytest.mark.parametrize("options", [(), ("--sim-output", "asked")])
def test_the_replay_goes_on_once_the_output_is_off(debug, path, options):
    status, out, _ = debug("set output ours\nstep\nset output off\ncontinue", *options)
    assert (status, out.splitlines()[-1][:9]) == (0, "9 rounds,")
    assert list(path.parent.iterdir()) == [path]


def test_the_output_may_not_replace_an_earlier_trace_file(debug, path):
    assert debug("trace on file kept\nstep\ntrace off\nset output kept")[0] == 2
    assert path.with_name("kept").read_text().startswith("trace of job 1")


def test_verification_covers_rounds_that_were_never_looked_at(debug, path):
    frames = frames_of(path.read_bytes())
    frames[2] = frames[2]._replace(decisions=[])
    path.write_bytes(recording_of(frames))
    assert debug("goto 8\nquit", "--sim-verify")[0] == 1
    assert debug("continue")[0] == 0


def test_the_trace_file_has_what_the_console_has_and_loses_nothing(debug, path):
    copy = path.with_name("a b")
    copy.write_text("trace of job 9\n")
    _, out, _ = debug("trace on 2 full file 'a b'\ncontinue\ntrace on\ngoto 1\nstep")
    shown = [line[4:] for line in out.split("tracing every")[0].splitlines() if line[:4] == "    "]
    assert len(shown) > 50
    assert copy.read_text().splitlines() == ["trace of job 9", *shown]


@pytest.mark.parametrize(
    ("script", "what"),
    [
        ("trace on file run.replay", "the recording"),
        ("trace on file soft", "the recording"),
        ("trace on file hard", "the recording"),
        ("set output soft", "the recording"),
        ("set output out\ntrace on file ./out", "the sim output"),
        ("set output out\ncontinue\ntrace on file out", "the sim output"),
        ("trace on file out\nset output out", "the trace file"),
    ],
)
def test_files_may_not_be_each_other(debug, path, script, what):
    before = path.read_bytes()
    path.with_name("soft").symlink_to(path)
    path.with_name("hard").hardlink_to(path)
    status, _, err = debug(script)
    assert status == 2
    assert f"this is {what}" in err
    assert path.read_bytes() == before


def test_the_trace_file_may_not_be_the_log(debug, path, monkeypatch):
    log = path.with_name("log")
    with log.open("w") as stream, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", stream)
        assert debug("trace on file log")[0] == 2
    assert "where the log goes" in log.read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_costs_the_file_but_not_the_replay(debug):
    _, out, _ = debug("trace on file /dev/full\ncontinue")
    assert out.count("No space left on device") == 1
    assert "9 rounds" in out
    status, out, err = debug("continue\ngoto 2", "--sim-output", "/dev/full")
    assert status == 2
    assert "No space left on device" in err
    assert "before round 2" in out


def test_damage_is_met_as_the_batch_run_meets_it(debug, path, capsys):
    whole = path.read_bytes()
    for at in range(0, len(whole), 61):
        flipped = whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :]
        for damaged in whole[:at], flipped:
            path.write_bytes(damaged)
            expected = main(["-s", path.name, "--sim-verify"])
            batch = capsys.readouterr()
            status, out, err = debug("goto 8\nstep\ngoto 5\nwhy 3\ncontinue", "--sim-verify")
            assert status == expected != 0
            assert (batch.out + batch.err).splitlines()[-1].split(": ", 1)[1] in out + err


def test_a_damaged_recording_spares_an_earlier_output(debug, path):
    path.with_name("out").write_text("kept")
    path.write_bytes(path.read_bytes()[:-1] + b"\xff\xff")
    assert debug("continue", "--sim-output", "out")[0] == 2
    assert path.with_name("out").read_text() == "kept"


def test_names_cannot_drive_the_terminal(debug, path):
    start, *rounds = frames_of(path.read_bytes())[:3]
    evil = "\x1b]0;x\x07\n"
    host = evolve(start.hosts[0], name=evil, attributes=(("os", evil), ("slots", 1)))
    renamed = [
        each._replace(
            events=[evolve(e, user=evil) if isinstance(e, JobSpec) else e for e in each.events]
        )
        for each in rounds
    ]
    path.write_bytes(recording_of([evolve(start, hosts=(host,)), *renamed]))
    script = f"trace on full file t\nstep 2\ninfo job\ninfo worker\nwhy 2\n{evil}"
    _, out, err = debug(script)
    for text in out, err, path.with_name("t").read_text():
        assert "\\x1b]0;x\\x07" in text
        assert text.replace("\n", "").isprintable()
