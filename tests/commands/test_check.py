import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from harness.check.marks import Mark
from harness.cli import main
from tests.running import frames_of, live, recording_of
from xce.workload.loading import load_workload

FAULT = "--fault", "sim-skips-accounting"
QUICK = "--property", "equivalence"
BODY = """hosts = [{ name = "n1", slots = 1 }]
jobs = [{ id = 1, runtime = 5 }, { id = 2, runtime = 5 }, { id = 3, submit = 20, runtime = 1 }]
"""
TEXT = f"format = 1\n{BODY}"
RECORDING = live(BODY)[1]


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*words):
        status = main(["check", *map(str, words)])
        return status, *capsys.readouterr()

    return run


def step(out, label):
    (line,) = (line for line in out.splitlines() if line.startswith(f"{label}:"))
    return shlex.split(line)[1:]


def test_a_pass_says_what_it_covered(check):
    status, out, err = check("--examples", 21, "--seed", 5, "--workers", 1)
    assert (status, err) == (0, "seed 5\n")
    assert out.splitlines()[-1].startswith("PASSED: 21 workloads (1 varied from the corpus), ")
    assert "%  a job pended on a host-scoped limit" in out
    assert "  bucket-rolled-back" in out
    assert not list(Path().iterdir())


def test_each_run_has_a_new_seed_and_shards_add_up(check):
    def run(*words):
        return json.loads(check("--examples", 5, "--json", *QUICK, *words)[1])

    assert len({run()["seed"] for _ in range(3)}) > 1
    whole, *shards = (run("--seed", 5, "--shard", shard) for shard in ("1/1", "1/2", "2/2"))
    assert [shard["workloads"] for shard in shards] == [3, 2]
    assert sum(shard["rounds"] for shard in shards) == whole["rounds"]
    assert set(whole["marks"]) == set(Mark)


def test_a_fault_is_found_shrunk_saved_and_reproduced(check):
    status, out, _ = check(*FAULT, "--seed", 1, "--out", "my failures")
    command = step(out, "Reproduce")
    saved = Path(command[2])
    small = load_workload(saved).workload
    assert (status, len(small.hosts)) == (1, 1)
    assert len(small.jobs) <= 2
    assert saved.read_text() in out
    assert step(out, "Debug")[:5] == ["xce", "debug", str(saved.with_suffix(".replay")), *FAULT]
    assert {path.suffix for path in saved.parent.iterdir()} == {".toml", ".replay", ".html"}

    words = [sys.executable, "-m", "harness", *command[1:]]
    again = subprocess.run(words, capture_output=True, text=True)
    assert again.returncode == 1
    assert again.stdout.partition("Found in")[0] == out.partition("Found in")[0]
    assert check(saved)[0] == 0


def test_json_holds_the_failure_whole(check):
    status, out, _ = check(*FAULT, "--seed", 1, "--json")
    result = json.loads(out)
    (failure,) = result["failures"]
    assert (status, result["verdict"], failure["property"]) == (1, "failed", "equivalence")
    assert Path(failure["files"][0]).read_text() == failure["workload"]


def test_a_failure_that_cannot_be_saved_is_still_printed(check):
    Path("file").touch()
    status, out, err = check(*FAULT, "--seed", 1, "--out", "file/below")
    assert status == 1
    assert "[[jobs]]" in out
    assert "could not save the failure" in err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "No such file"),
        (TEXT.replace("runtime", "runtme"), "runtme"),
        (TEXT.replace("slots = 1", "slots = [1]"), "slots"),
        (TEXT.replace("id = 2", "id = 1"), "id"),
        (TEXT.replace("id = 2", 'id = 2, queue = "q"'), "queue"),
        (TEXT.replace("id = 2", 'id = 2, resreq = "rusage[mem"'), "column"),
    ],
)
def test_a_bad_workload_is_one_message(check, text, message):
    if text:
        Path("w.toml").write_text(text)
    status, out, err = check("w.toml")
    assert (status, out, err.count("xce:")) == (2, "", 1)
    assert err.startswith("xce: w.toml")
    assert message in err
    assert not Path("xce-failures").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--fault", "sim-skips-acounting"], "did you mean sim-skips-accounting"),
        (["--hosts", "2x2"], "--hosts: this applies to files"),
        (["w.toml", "--seed", "0"], "--seed: this applies to generated"),
        (["--corpus", "."], "no index.toml"),
        (["--out", "w.toml"], "needs a folder"),
        (["empty"], "no file here"),
    ],
)
def test_bad_usage(check, words, message):
    Path("w.toml").write_text(TEXT)
    Path("empty").mkdir()
    status, out, err = check(*words)
    assert (status, out) == (2, "")
    assert message in err


def test_a_workload_in_which_nothing_happens_is_no_pass(check):
    Path("w.toml").write_text("format = 1")
    status, out, _ = check("w.toml")
    assert status == 3
    assert "nothing was checked" in out


def test_a_path_that_cannot_be_opened_stops_no_other(check):
    Path("good.toml").write_text(TEXT)
    Path("loop.toml").symlink_to("loop.toml")
    status, out, _ = check("loop.toml", "good.toml/x", "x" * 300, "gone", "good.toml", *QUICK)
    assert (status, out.splitlines()[-1]) == (2, "BAD INPUT: 1 of 5 files passed")


def test_a_printed_path_is_never_taken_for_an_option(check):
    Path("good.toml").write_text(TEXT)
    _, out, _ = check("good.toml", *FAULT, "--out", "./-o")
    assert main(step(out, "Reproduce")[1:]) == 1
    assert step(out, "Debug")[2].startswith("./-o/")


def test_a_closed_stdout_leaves_the_exit_status(check, monkeypatch):
    Path("good.toml").write_text(TEXT)
    with monkeypatch.context() as closed:
        closed.setattr(sys, "stdout", None)
        assert main(["check", "good.toml", *QUICK]) == 0
        sys.stdout.close()


def test_a_folder_goes_on_after_a_bad_file_and_can_be_sharded(check):
    Path("in/deep").mkdir(parents=True)
    Path("in/a\x1b.toml").write_text("rubbish")
    Path("in/deep/b.toml").write_text(TEXT)
    Path("in/deep/c.toml").write_text(TEXT)
    Path("in/notes.txt").write_text("not ours")
    status, out, err = check("in", *QUICK)
    assert (status, out.splitlines()[-1]) == (2, "BAD INPUT: 2 of 3 files passed")
    assert "\x1b" not in out + err
    assert check("in", "--shard", "2/3", *QUICK)[0] == 0
    assert check("in", "--shard", "4/4", *QUICK)[0] == 3
    status, out, _ = check("in", *FAULT)
    assert (status, out.count("Reproduce:"), out.count("shown above")) == (1, 1, 1)


def test_a_recording_is_verified_and_run_as_a_workload(check):
    Path("r.replay").write_bytes(RECORDING)
    status, out, _ = check("r.replay", *QUICK)
    assert status == 0
    assert "recording: 5 rounds, 3 dispatched" in out
    assert "3 jobs, 5 rounds" in out
    failures = json.loads(check("r.replay", *FAULT, "--json")[1])["failures"]
    assert [failure["property"] for failure in failures] == ["recording", "equivalence"]


def test_an_altered_recording_fails_at_its_round(check):
    frames = frames_of(RECORDING)
    frames[2] = frames[2]._replace(decisions=[])
    Path("r.replay").write_bytes(recording_of(frames))
    status, out, _ = check("r.replay", *QUICK)
    assert status == 1
    assert "decision 1   -          job 2 DISPATCH n1(slots=1)" in out
    assert step(out, "Debug") == shlex.split("xce_scheduler -i -s r.replay --goto 2 -x step")


def test_a_cut_or_damaged_recording_is_never_a_pass(check):
    path = Path("r.replay")
    for size in range(1, len(RECORDING), 23):
        path.write_bytes(RECORDING[:size])
        status, out, _ = check(path, *QUICK)
        assert status == 3
        assert "cut short" in out
        path.write_bytes(RECORDING[:size] + bytes([RECORDING[size] ^ 4]) + RECORDING[size + 1 :])
        status, out, err = check(path, *QUICK)
        assert status == 2
        assert err.startswith("xce: r.replay")
    assert "recording: 5 rounds" in out


@pytest.mark.parametrize(("data", "message"), [(b"", "empty"), (b"PK\3\4" * 9, "JSON Lines")])
def test_a_foreign_recording_is_bad_input(check, data, message):
    Path("r.replay").write_bytes(data)
    status, out, err = check("r.replay")
    assert (status, out) == (2, "")
    assert message in err


def test_a_capture_is_verified_and_its_recording_saved(check):
    Path("r.replay").write_bytes(RECORDING)
    assert main(["import", "r.replay", "-o", "c.jsonl"]) == 0
    assert check("c.jsonl", *QUICK)[0] == 0
    failure = json.loads(check("c.jsonl", *FAULT, "--json")[1])["failures"][0]
    assert failure["reproduce"] == "xce check c.jsonl --fault sim-skips-accounting"
    assert check(*failure["files"], *QUICK)[0] == 0


def test_hypothesis_counts_every_workload_of_the_workers_and_otherwise_leaves_no_litter(tmp_path):
    def check(*words):
        command = [sys.executable, "-m", "harness", "check", "--property", "equivalence", *words]
        env = {name: value for name, value in os.environ.items() if "HYPOTHESIS" not in name}
        env["XDG_CACHE_HOME"] = str(tmp_path / "cache")
        subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True)

    folder = tmp_path / "work"
    folder.mkdir()
    check("--examples", "40", "--seed", "1")
    assert (tmp_path / "cache/xce/hypothesis").is_dir()
    assert not list(folder.iterdir())
    check("--examples", "65", "--workers", "2", "--observe")
    (statistics,) = folder.glob(".hypothesis/observed/*_info.jsonl")
    assert sum(map(int, re.findall(r"(\d+) passing", statistics.read_text()))) == 65
