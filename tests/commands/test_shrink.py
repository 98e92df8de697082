import shlex
import shutil
from pathlib import Path

import pytest

from harness.check.checker import Checker
from harness.check.recordings import failing_window, verify
from harness.cli import main
from harness.faults.catalogue import fault_named
from harness.faults.planting import Side, build_with
from harness.shrink.order import size_of, size_text
from tests.docs import ROOT
from tests.running import frames_of, live, workload
from xce.core.core import Core
from xce.model.recordings import RecordedRound
from xce.workload.loading import load_workload

FAULT = "--fault", "sim-skips-accounting"
JOBS = ", ".join(f"{{ id = {n}, submit = {10 * n}, runtime = 25, tasks = 2 }}" for n in range(1, 9))
TEXT = f"hosts = [{{ name = 'a', slots = 2 }}, {{ name = 'b', slots = 2 }}]\njobs = [{JOBS}]"


@pytest.fixture(autouse=True)
def _inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("big.toml").write_text(f"format = 1\n{TEXT}")
    Path("big.replay").write_bytes(live(TEXT)[1])
    # From a scheduler with a bug that ours lacks.
    faulty = fault_named("cache-outlives-release").build().live_core
    Path("odd.replay").write_bytes(live(TEXT, faulty)[1])


def saved(name="small.toml"):
    return load_workload(Path(name)).workload


def step(label, output):
    (line,) = (line for line in output.splitlines() if line.startswith(label))
    return shlex.split(line)[2:]


def rounds_in(recording):
    return [frame.round for frame in frames_of(recording) if isinstance(frame, RecordedRound)]


@pytest.mark.parametrize("name", ["big.toml", "big.replay", "big.jsonl", "big.swf"])
def test_each_kind_of_input(name, capsys):
    assert main(["import", "big.replay", "-o", "big.jsonl"]) == 0
    rows = (f"{n} {n * 10} 0 5 2 -1 -1 2 -1 -1 1 1 1 -1 1 -1 -1 -1\n" for n in range(1, 9))
    Path("big.swf").write_text("; MaxProcs: 4\n" + "".join(rows))
    assert main(["shrink", name, *FAULT, "-o", "my small.toml"]) == 1
    assert size_of(saved("my small.toml")).jobs <= 2
    assert main(step("Reproduce", capsys.readouterr().out)) == 1
    assert main(["check", "my small.toml"]) == 0


def test_what_passes_leaves_the_output_alone(capsys):
    Path("small.toml").write_text("format = 1")
    assert main(["shrink", "big.toml", "-o", "small.toml"]) == 0
    assert capsys.readouterr().out.startswith("big.toml does not fail, so nothing was written.\n")
    assert Path("small.toml").read_text() == "format = 1"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["big.toml", "-o", "./big.toml"], "would overwrite big.toml"),
        (["big.toml", "-o", "."], "this is a folder"),
        (["big.toml", "-o", "nowhere/small.toml"], "nowhere: there is no such folder"),
        (["none.toml", "-o", "small.toml"], "none.toml: No such file"),
    ],
)
def test_bad_input(words, message, capsys):
    assert main(["shrink", *words, *FAULT]) == 2
    assert message in capsys.readouterr().err
    assert not Path("small.toml").exists()


def test_a_full_disk_still_shows_the_case(capsys):
    assert main(["shrink", "big.toml", *FAULT, "-o", "/dev/full"]) == 2
    output = capsys.readouterr()
    assert "[[jobs]]" in output.out
    assert "No space left" in output.err


def test_ctrl_c_saves_the_best_so_far(monkeypatch, capsys):
    like, failed = Checker.like, []

    def interrupted(checker, candidate, *rest):
        if len(failed) == 3:
            raise KeyboardInterrupt
        if result := like(checker, candidate, *rest):
            failed.append(candidate)
        return result

    monkeypatch.setattr(Checker, "like", interrupted)
    assert main(["shrink", "big.toml", *FAULT, "-o", "small.toml"]) == 1
    assert "This is the best so far" in capsys.readouterr().out
    assert saved() == failed[-1] != failed[0]


def test_an_outside_target_with_an_intermittent_bug(capsys):
    shutil.copy(ROOT / "examples/fifo.py", "fifo.py")
    with open("fifo.py", "a") as source:
        source.write("""
class Flaky(Fifo):
    def replay(self, recording):
        counter = Path("replays")
        counter.write_text(counter.read_text() + ".")
        for message in super().replay(recording):
            if message["type"] != "pend" or len(counter.read_text()) % 3:
                yield message
""")
    Path("replays").write_text("")
    Path("plain.toml").write_text(
        f"format = 1\n{TEXT.replace(', tasks = 2', '')}".replace("2 }", "1 }")
    )
    words = ["shrink", "plain.toml", "--target", "fifo.py:Flaky", "-o", "small.toml"]
    assert main(words) == 0
    assert main([*words, "--repeat", "3"]) == 1
    assert saved() == workload("jobs = [{ id = 1 }]")


@pytest.mark.parametrize("name", ["odd.replay", "odd.jsonl"])
def test_a_mismatch_only_against_the_recording(name, capsys):
    assert main(["import", "odd.replay", "-o", "odd.jsonl"]) == 0
    capsys.readouterr()
    assert main(["shrink", name, "-o", "small.toml"]) == 1
    output = capsys.readouterr().out
    assert "It fails only against the recording" in output
    # Job 1 ends at time 35, in round 4, and job 3 should then have started.
    assert rounds_in(Path("small.replay").read_bytes()) == [4]
    assert not Path("small.toml").exists()
    assert main(step("Reproduce", output)) == 1
    assert output.split("\n\n")[:2] == capsys.readouterr().out.split("\n\n")[:2]


def test_a_window_replaces_no_file_that_was_not_named():
    before = Path("odd.replay").read_bytes()
    assert main(["shrink", "odd.replay", "-o", "odd.toml"]) == 1
    assert Path("odd.replay").read_bytes() == before
    assert rounds_in(Path("odd-2.replay").read_bytes()) == [4]


def test_a_mismatch_that_the_sample_missed_still_gives_a_workload():
    calm = (f"{{ id = {n}, submit = {n}, runtime = 1 }}" for n in range(1, 1500))
    stuck = (f"{{ id = {2000 + n}, submit = 1100, tasks = 99, user = 'u{n}' }}" for n in (1, 2))
    kills = "events = [{ at = 1101, kill = 2001 }, { at = 1101, kill = 2002 }]"
    hosts = "hosts = [{ name = 'n[1-64]', slots = 1 }]"
    Path("long.replay").write_bytes(
        live(f"{hosts}\njobs = [{', '.join([*calm, *stuck])}]\n{kills}")[1]
    )
    words = "--fault", "cache-key-omits-user", "--property", "policy"
    assert main(["shrink", "long.replay", *words, "-o", "small.toml"]) == 1
    assert size_text(saved()) == "2 jobs, 0 hosts"


class StallsInItsSixthRound(Core):
    age = 0

    def decide(self):
        self.age += 1
        if self.age < 6 or self.round < 10:
            super().decide()


class CrashesInRoundSeven(Core):
    def decide(self):
        assert self.round != 7
        super().decide()


@pytest.mark.parametrize(
    ("faulty", "rounds"), [(StallsInItsSixthRound, range(5, 11)), (CrashesInRoundSeven, [7])]
)
def test_a_window_is_as_long_as_the_bug_needs(faulty, rounds):
    with Checker(build=build_with(faulty, Side.SIM)) as checker:
        path = Path("big.replay")
        window = failing_window(checker, path, verify(checker, path).finding)
    assert rounds_in(window.recording) == list(rounds)


def test_a_capture_of_a_real_log_shrinks_as_far_as_a_generated_case(shared_dir):
    log = shared_dir / "expected/RICC-10k.swf.gz"
    assert main(["run", str(log), "--hosts", "1024x8", "--record", "ricc.replay"]) == 0
    fault = "--fault", "sim-overflows-class"
    assert main(["shrink", "ricc.replay", *fault, "-o", "small.toml"]) == 1
    assert size_text(saved()) == "65 jobs, 1 host"
