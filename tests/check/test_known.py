"""Known failures: marking one bug at a time reaches the next, and excuses no other."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.check.identity import signature_of
from harness.cli import main
from harness.properties.comparison import error_in
from harness.properties.verdicts import Finding
from tests.running import frames_of, live, recording_of, workload
from tests.suite.test_plugin import ENV, pytest_in
from xce.model.plain import PlainObservation

TARGET = "--target", f"{Path(__file__).with_name('several_bugs.py')}:Buggy"
SEARCH = "--seed", "1", "--workers", "1", "--no-variations", "--examples", "12"
HOST = 'format = 1\nhosts = [{ name = "big", slots = 1 }]\n'
KILLS_WAITING = HOST + "jobs = [{ id = 1 }, { id = 2 }]\nevents = [{ at = 1, kill = 2 }]\n"
KILLS_RUNNING = HOST + "jobs = [{ id = 7 }]\nevents = [{ at = 3, kill = 7 }]\n"
KILLS_BOTH = KILLS_WAITING.replace("}]\nevents = [", "}]\nevents = [{ at = 9, kill = 1 }, ")
URGENT = HOST + "jobs = [{ id = 1 }, { id = 2, priority = 5 }]\n"


@pytest.fixture
def xce(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("known").mkdir()

    def run(bugs, *words):
        monkeypatch.setenv("BUGS", bugs)
        status = main([*words, *TARGET])
        out, err = capsys.readouterr()
        return status, out if "--json" in words else out + err

    return run


def checked(xce, bugs, text, *words):
    Path("given.toml").write_text(text)
    status, out = xce(bugs, "check", "given.toml", "--json", "--known", "known", *words)
    return status, json.loads(out)


def mark(xce, bugs, text):
    """By the command in the report."""
    status, told = checked(xce, bugs, text)
    assert status == 1
    subprocess.run(told["failures"][0]["mark_known"], shell=True, check=True)
    return told["failures"][0]


def test_a_search_tells_two_bugs_of_one_kind_apart_by_what_they_need(xce):
    bugs, needs = "kill-lost jumps", set()
    for _ in range(2):
        status, out = xce(bugs, "check", *SEARCH, "--known", "known", "--json")
        (failure,) = json.loads(out)["failures"]
        assert (status, failure["kind"]) == (1, "equivalence: decisions")
        needs.add(("kill" in failure["workload"], "priority" in failure["workload"]))
        subprocess.run(failure["mark_known"], shell=True, check=True)
    assert needs == {(True, False), (False, True)}
    status, out = xce(bugs, "check", *SEARCH, "--known", "known", "--json")
    told = json.loads(out)
    assert (status, told["workloads"], told["saved"]) == (0, 12, 0)
    assert [(one["fails"], one["repeats"] > 0) for one in told["known"]] == [(True, True)] * 2


def test_a_crash_is_known_by_its_message_and_shrinks_to_no_other(xce):
    bugs = "kill-asserts kill-asserts-too"
    assert "is still queued at #" in mark(xce, bugs, KILLS_BOTH)["signature"]
    assert checked(xce, bugs, KILLS_WAITING.replace("2", "40"))[0] == 0
    # Moving its kill earlier would meet the other assertion.
    status, told = checked(xce, bugs, KILLS_RUNNING)
    assert status == 1
    assert "has no shepherd on #" in told["failures"][0]["signature"]
    assert checked(xce, bugs, told["failures"][0]["workload"])[0] == 1


def test_one_mark_covers_every_property_in_which_the_bug_shows(xce):
    mark(xce, "kill-leaks", KILLS_RUNNING)
    waits = KILLS_RUNNING.replace("{ id = 7 }", "{ id = 7 }, { id = 8 }")
    status, told = checked(xce, "kill-leaks", waits)
    assert status == 0
    assert "also as accounting" in told["known"][0]["state"]


def test_a_bug_in_every_workload_is_no_pass_and_hides_no_other_property(xce):
    mark(xce, "always", URGENT)
    status, out = xce("always", "check", *SEARCH, "--known", "known")
    assert status == 3
    assert "known failures left too little checked: 12 of 12" in out
    status, told = checked(xce, "always kill-leaks", KILLS_RUNNING)
    assert (status, told["failures"][0]["property"]) == (1, "accounting")


def test_a_file_that_a_known_failure_cuts_short_is_inconclusive(xce):
    mark(xce, "kill-asserts", KILLS_WAITING)
    later = "".join(f", {{ id = {n}, submit = {n} }}" for n in range(3, 20))
    status, told = checked(xce, "kill-asserts", KILLS_WAITING.replace("2 }", "2 }" + later, 1))
    assert status == 3
    assert "unchecked" in told["files"][0]["doubts"][0]


def test_a_case_that_no_longer_fails_as_it_did_excuses_nothing(xce):
    mark(xce, "kill-asserts-too", KILLS_RUNNING)
    shutil.rmtree("xce-failures")
    status, out = xce("", "check", *SEARCH, "--known", "known")
    assert status == 0
    assert "no longer fails, so" in out
    status, out = xce("kill-leaks", "check", *SEARCH, "--known", "known")
    assert status == 1
    assert "but in another way" in out
    assert "the saved failure known/" in out


def test_a_case_of_the_users_own_is_shrunk_before_it_excuses_anything(xce):
    Path("known/mine.toml").write_text(KILLS_WAITING.replace("id = 1", "id = 1, priority = -1"))
    assert checked(xce, "kill-lost jumps", KILLS_WAITING)[0] == 0
    assert checked(xce, "kill-lost jumps", URGENT)[0] == 1


def test_shrink_goes_past_a_known_failure(xce):
    mark(xce, "kill-lost", KILLS_WAITING)
    words = "shrink", "given.toml", "-o", "small.toml", "--known", "known"
    status, out = xce("kill-lost", *words)
    assert status == 0
    assert "only in known ways" in out
    assert not Path("small.toml").exists()


def test_in_a_corpus(xce):
    for name, text in ("lost", KILLS_WAITING), ("urgent", URGENT):
        Path(f"{name}.toml").write_text(text)
    adding = "corpus", "add", "--corpus", "mine", "--why", "a bug"
    assert xce("kill-lost", *adding, "lost.toml", "--known")[0] == 0
    assert xce("", *adding, "urgent.toml")[0] == 0
    checking = "corpus", "check", "--corpus", "mine"
    assert xce("kill-lost", *checking)[1].splitlines()[-1] == "1 known, 1 ok"
    assert "no longer fails" in xce("", *checking)[1]
    assert xce("kill-asserts", *checking)[0] == 1
    assert xce("kill-lost jumps", *checking)[1].splitlines()[-1] == "1 known, 1 failed"
    assert xce("kill-lost", "check", *SEARCH, "--corpus", "mine")[0] == 0


def test_a_recording_is_known_only_for_its_own_failure(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frames = frames_of(live(URGENT.removeprefix("format = 1\n"))[1])
    frames[1] = frames[1]._replace(decisions=frames[1].decisions[:1])
    Path("day.replay").write_bytes(recording_of(frames))
    assert main(["corpus", "add", "day.replay", "--corpus", "c", "--why", "x", "--known"]) == 0
    assert main(["corpus", "check", "--corpus", "c"]) == 0
    assert capsys.readouterr().out.endswith("1 known\n")
    assert main(["corpus", "check", "--corpus", "c", "--fault", "sim-pends-every-job"]) == 1


def test_pytest_workers_are_sent_the_known_failures(xce, tmp_path, monkeypatch):
    mark(xce, "kill-asserts", KILLS_WAITING)
    monkeypatch.setitem(ENV, "BUGS", "kill-asserts")
    words = "--pyargs", "harness.suite.test_properties", "--xce-examples", "10", "--xce-seed", "1"
    done = pytest_in(tmp_path, *words, "-n", "1", "--xce-target", TARGET[1], "--xce-known", "known")
    assert done.returncode == 0, done.stdout
    assert "repeats) still fails" in done.stdout


def test_a_missing_folder_is_bad_input(xce):
    status, out = xce("", "check", "--known", "nowhere")
    assert status == 2
    assert "nowhere" in out


def crash(stderr, what="normal driver crash", how="was ended by signal 6 (Aborted)"):
    detail = "stderr:\n" + "".join(f"  {line}\n" for line in stderr.splitlines())
    finding = Finding(what, f"the normal driver: it {how}", detail=detail, crashed=True)
    return signature_of(finding, workload(HOST.removeprefix("format = 1\n"))).messages


ASAN = """==41==ERROR: AddressSanitizer: heap-use-after-free on address 0x60200 at pc 0x55 bp 0x7f
READ of size 4 at 0x602000000010 thread T0
    #0 0x7f3a in __interceptor_memcpy ../../src/libsanitizer/common.inc:827
    #1 0x55d2 in release /src/a.c:12
    #2 0x55d3 in main /src/a.c:99"""


@pytest.mark.parametrize(
    ("stderr", "message"),
    [
        (
            "round 3\ns: /src/a.c:12: pick: Assertion `n > 0' failed.",
            "pick: Assertion `n > # failed.",
        ),
        (ASAN, "AddressSanitizer: heap-use-after-free in release"),
        ("/src/a.c:3:9: runtime error: shift exponent 40 is too large", "exponent # is too large"),
        ("fatal: no /tmp/xce-target-k3_a/state for [12[3], 14] on big", "no state for # on #"),
        ("thread 'main' panicked at src/a.rs:4:5:\nno such job 7\nnote: run with", "no such job #"),
    ],
)
def test_a_message_loses_what_varies(stderr, message):
    (found,) = crash(stderr)
    assert found.endswith(message)


def test_chatter_before_a_signal_is_no_message():
    assert not crash("placing job 3\nplaced job 3")
    assert crash("no queue for job 3", how="exited with status 1") == {"no queue for job #"}


def test_a_targets_error_is_its_message_wherever_it_shows():
    seen = PlainObservation(3, 5, [], 0, None, None, None, None, errors=["cannot free job 7"])
    error = error_in(seen, "live")
    in_drain = error._replace(detail=f"{error.detail}\nThe workload ends in round 2.")
    after_restart = error._replace(what="accounting: error")
    for finding in error, in_drain, after_restart:
        assert signature_of(finding, None).messages == {"cannot free job #"}
