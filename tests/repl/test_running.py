from io import BytesIO
from itertools import combinations

import pytest
from attrs import evolve

from tests.repl.driving import QUEUE, opened, tell
from tests.running import frames_of, live, recording_of
from xce.model.errors import InputError
from xce.model.jobs import job_id
from xce.model.recordings import Snapshot
from xce.repl import recording_file


def test_step_echoes_each_decision():
    assert tell(opened(QUEUE), "step 2", "step") == [
        "round 3 (time 2): 0 dispatched, 2 pending",
        "  events: submit job 3",
        "  job 2 PEND n1 short of slots",
        "  job 3 PEND n1 short of slots",
    ]


def test_a_large_class_shares_a_line():
    text = 'hosts = [{ name = "n1", slots = 1 }]\njobs = [{ id = 7, array = "1-40" }]'
    assert tell(opened(text), "step")[2:4] == [
        "  job 7[1] DISPATCH n1(slots=1)",
        "  jobs 7[2-40] (39 jobs) PEND n1 short of slots",
    ]


def test_continue_folds_uneventful_rounds():
    assert tell(opened(QUEUE), "continue") == [
        "round 1 (time 0): 1 dispatched, 0 pending",
        "round 2 (time 1): 0 dispatched, 1 pending",
        "round 3 (time 2): 0 dispatched, 2 pending",
        "rounds 4-6 (time 3-5): 0 dispatched, 2 pending",
        "round 7 (time 10): 1 dispatched, 1 pending",
        "round 8 (time 20): 1 dispatched, 0 pending",
        "round 9 (time 30): 0 dispatched, 0 pending",
        "at the end of the recording, after round 9 (time 30)",
        "9 rounds, 3 dispatched, 0 reconstructed, 0 rounds unlike the recording",
    ]


@pytest.mark.parametrize(
    ("point", "next_rounds"),
    [
        ("round 5", [5, 10]),
        ("round", [2, 3]),
        ("job 3", [4, 5]),
        ("job 3 dispatch", [9, 10]),
        ("job 2-3 d", [8, 9]),
        ("pend", [3, 4]),
        ("dispatch", [2, 8]),
        ("job 99", [10]),
        ("mismatch", [10]),
    ],
)
@pytest.mark.parametrize("command", ["continue", "step 99"])
def test_breakpoints_stop(point, next_rounds, command):
    debugger = opened(QUEUE)
    tell(debugger, f"break {point}")
    for expected in next_rounds:
        tell(debugger, command)
        assert debugger.timeline.core.round + 1 == expected


def test_breakpoints_are_listed_and_deleted():
    debugger = opened(QUEUE)
    assert tell(debugger, "b pend", "b round 8", "c", "c", "info b") == [
        "NUMBER  HITS  STOPS AT",
        "1       2     a PEND for any job",
        "2       0     the beginning of round 8",
    ]
    with pytest.raises(InputError, match="no breakpoint 3"):
        tell(debugger, "delete 1 3")
    assert len(debugger.breakpoints) == 2
    assert tell(debugger, "delete 1", "c")[-1] == "before round 8 (time 20)"


def test_after_a_mismatch_it_shows_both_and_then_the_recorded_state():
    two = 'hosts = [{ name = "n[1-2]", slots = 1 }]\njobs = [{ id = 1, runtime = 5 }]'
    start, first, last = frames_of(live(two)[1])
    ((job, allocation),) = first.decisions
    moved = allocation._replace(shares=(allocation.shares[0]._replace(hosts=0b10),))
    debugger = opened(recording_of([start, first._replace(decisions=[(job, moved)]), last]))
    assert tell(debugger, "break mismatch", "continue")[1:7] == [
        "mismatch in round 1 (time 0): decision 1 differs",
        "  recorded  job 1 DISPATCH n2(slots=1)",
        "  sim       job 1 DISPATCH n1(slots=1)",
        "  the replay goes on as recorded:",
        "    job 1 DISPATCH n2(slots=1)",
        "breakpoint 1, a mismatch with the recording",
    ]
    assert tell(debugger, "info worker") == ["n1  open  slots=1 used=0", "n2  open  slots=1 used=1"]


def test_a_start_that_only_the_recording_has_is_shown_and_stopped_at():
    text = 'hosts = [{ name = "n1", slots = 1 }]\njobs = [{ id = 1 }, { id = 2 }, { id = 3 }]'
    start, first = frames_of(live(text)[1])
    (_, allocation), _ = first.decisions
    theirs = first._replace(decisions=[(job_id(3), allocation)])
    said = tell(opened(recording_of([start, theirs])), "break job 3 dispatch", "continue")
    assert said[4:8] == [
        "  the replay goes on as recorded:",
        "    job 1 left pending",
        "    job 3 DISPATCH n1(slots=1)",
        "breakpoint 1, a DISPATCH for job 3: job 3",
    ]
    assert said[-1] == "the first mismatch is in round 1"
    idle = opened(recording_of([start, first._replace(decisions=[])]))
    assert tell(idle, "step")[0] == "round 1 (time 0): 1 dispatched, 2 pending"


def test_a_breakpoint_on_a_round_that_has_passed_says_so():
    assert len(tell(opened(QUEUE), "step 2", "break round 4")) == 1
    assert "already before round 3" in tell(opened(QUEUE), "step 2", "break round 3")[1]


def test_goto_reaches_every_round_from_every_other():
    stepper = opened(QUEUE)
    expected = {n: tell(stepper, "info job") + tell(stepper, "step")[:4] for n in range(1, 9)}
    debugger = opened(QUEUE)
    for start in expected:
        for target in expected:
            jobs = tell(debugger, f"goto {start}", f"goto {target}", "info job")
            assert jobs + tell(debugger, "step")[:4] == expected[target]


def test_goto_replays_only_from_the_nearest_snapshot():
    debugger = opened(QUEUE)
    tell(debugger, "goto 9")
    assert debugger.timeline.cursor.tally.rounds == 2
    assert debugger.timeline.through.tally.rounds == 0
    assert tell(debugger, "goto 500") == [
        "starting from the snapshot after round 6, which is not yet verified",
        "at the end of the recording, after round 9 (time 30)",
    ]
    with pytest.raises(InputError, match="begins with round 1"):
        tell(debugger, "goto 0")


@pytest.mark.parametrize("block_bytes", [1, 19, 300, 1 << 19])
def test_bisection_finds_the_snapshots_wherever_blocks_end(monkeypatch, block_bytes):
    monkeypatch.setattr(recording_file, "_BLOCK_BYTES", block_bytes)
    search = recording_file.SnapshotSearch(BytesIO(live(QUEUE)[1]), "test")
    for after, before in combinations(range(-1, 9), 2):
        found = [frame.round for frame in search.between(after, before)]
        assert found == [taken for taken in (6, 3, 0) if after < taken < before]


def test_goto_passes_over_a_snapshot_without_allocations():
    frames = [
        evolve(frame, jobs=tuple(job._replace(allocation=None) for job in frame.jobs))
        if isinstance(frame, Snapshot)
        else frame
        for frame in frames_of(live(QUEUE)[1])
    ]
    debugger = opened(recording_of(frames))
    assert tell(debugger, "goto 7", "info worker") == ["n1  open  slots=1 used=1"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("stpe", "did you mean 'step'"),
        ("step x", "expected a number of rounds"),
        ("step 1 2", "unexpected '2'"),
        ("break 3", "say which"),
        ("break r", "could be round or reconstructed"),
        ("break time soon", "expected a time"),
        ("break event finnish", "did you mean 'finish'"),
        ("break event reconfigure n1", "unexpected 'n1'"),
        ("goto time", "expected a time"),
        ("goto 3 decision", "expected a job"),
        ("goto 3 begin 4", "unexpected '4'"),
        ("info trace 1 round 99", "ends after round 9"),
        ("why 1[", "expected a job"),
        ("why 3[9-1]", "does not count upwards"),
        ("why 1[99999999]", "goes past"),
        ("info worker n9", "no host 'n9'"),
        ("set lines 1", "from 10 on"),
        ("trace on job", "expected a job"),
        ("trace on file", "expected a path"),
        ("trace on file x", "may write no file"),
        ("set output x", "may write no file"),
        ("why '1", "left open"),
    ],
)
def test_a_wrong_command_says_why_and_changes_nothing(command, message):
    debugger = opened(QUEUE)
    with pytest.raises(InputError, match=message):
        tell(debugger, command)
    assert not any((debugger.timeline.core.round, debugger.tracing, debugger.breakpoints))
