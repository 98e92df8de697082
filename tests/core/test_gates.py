"""Run limits, exclusive jobs, throttles and dependencies, as docs/policy.md has them."""

import pytest
from attrs import evolve

from tests.running import both, frames_of, live, recording_of, replayed, said
from xce.core import core
from xce.core.cluster import Cluster
from xce.model.plain import plain
from xce.model.recordings import Snapshot
from xce.model.tuning import Tuning


def story(text):
    return [(seen.time, said(seen)) for seen in both(text)]


@pytest.fixture(autouse=True, params=[0, 128])
def _with_and_without_the_backlog(request, monkeypatch):
    tuning = Tuning(many_classes=request.param)
    monkeypatch.setattr(core, "Cluster", lambda start: Cluster(evolve(start, tuning=tuning)))


def test_a_run_limit_ends_each_attempt_and_splits_no_class():
    assert story("""
        hosts = [{ name = "n1", slots = 1 }]
        jobs = [{ id = 1, run_limit = 10 }, { id = 2, runtime = 3, run_limit = 9 }, { id = 3 }]
        events = [{ at = 4, requeue = 1 }]
    """) == [
        (0, ["1 DISPATCH n1(slots=1)", "2 PEND n1 short of slots"]),
        (4, ["1 DISPATCH n1(slots=1)", "2 PEND n1 short of slots"]),
        (14, ["2 DISPATCH n1(slots=1)", "3 PEND n1 short of slots"]),
        (17, ["3 DISPATCH n1(slots=1)"]),
    ]


def test_an_exclusive_job_takes_idle_hosts_and_keeps_them():
    first, second = both("""
        hosts = [{ name = "n[1-2]", slots = 4 }, { name = "n3", slots = 4, closed = true }]
        jobs = [
          { id = 1 },
          { id = 2, exclusive = true, runtime = 5, resreq = "1*{-} + 1*{-}" },
          { id = 3, tasks = 4, resreq = "span[hosts=1]" },
          { id = 4, exclusive = true },
          { id = 5 },
        ]
    """)
    assert said(first) == [
        "1 DISPATCH n1(slots=1)",
        "2 DISPATCH n2(slots=2)",
        "3 PEND n3 closed; n1 short of slots; n2 exclusive",
        "4 PEND n3 closed; n[1-2] exclusive",
        "5 DISPATCH n1(slots=1)",
    ]
    assert first.res_in_use == {"n1": {"slots": 2}, "n2": {"slots": 2}}
    assert said(second)[0] == "3 DISPATCH n2(slots=4)"


def test_one_arrays_throttle_does_not_hold_back_an_identical_array():
    assert story("""
        hosts = [{ name = "n1", slots = 9 }]
        jobs = [{ id = 1, array = "1-3%1", runtime = 5 }, { id = 2, array = "1-3%1" }]
    """)[:2] == [
        (
            0,
            [
                "1[1] DISPATCH n1(slots=1)",
                "1[2] PEND its array is throttled",
                "2[1] DISPATCH n1(slots=1)",
                "2[2] PEND its array is throttled",
            ],
        ),
        (
            5,
            [
                "1[2] DISPATCH n1(slots=1)",
                "1[3] PEND its array is throttled",
                "2[2] PEND its array is throttled",
            ],
        ),
    ]


def test_a_job_waits_until_each_is_submitted_and_wholly_gone():
    rounds = story("""
        hosts = [{ name = "n1", slots = 9 }]
        jobs = [
          { id = 1, after = [3, 2] },
          { id = 2, array = "1-2", submit = 1 },
          { id = 3, submit = 6, runtime = 1 },
        ]
        events = [{ at = 2, finish = "2[1]" }, { at = 3, requeue = "2[2]" }, { at = 4, kill = 2 }]
    """)
    assert [(time, lines[0]) for time, lines in rounds] == [
        *((time, "1 PEND waiting for job 2") for time in (0, 1, 2, 3)),
        *((time, "1 PEND waiting for job 3") for time in (4, 6)),
        (7, "1 DISPATCH n1(slots=1)"),
    ]


def test_waiting_comes_before_throttled_and_that_before_a_closed_queue():
    rounds = story("""
        hosts = [{ name = "n1", slots = 9 }]
        queues = [{ name = "shut", closed = true }]
        jobs = [{ id = 1, runtime = 5 }, { id = 2, array = "1-2%1", after = [1], queue = "shut" }]
        events = [{ at = 0, force = "2[1]", hosts = { n1 = 1 } }, { at = 9, kill = "2[1]" }]
    """)
    assert [lines[-1] for _, lines in rounds] == [
        "2[2] PEND waiting for job 1",
        "2[2] PEND its array is throttled",
        "2[2] PEND queue shut is closed",
    ]


def test_a_chain_a_throttle_and_an_exclusive_host_survive_every_snapshot():
    seen, recording = live("""
        hosts = [{ name = "n[1-2]", slots = 4 }]
        jobs = [
          { id = 1, after = [2], runtime = 1 },
          { id = 2, after = [3], runtime = 2 },
          { id = 3, exclusive = true, runtime = 3 },
          { id = 4, array = "1-3%1", runtime = 2 },
        ]
        events = [{ at = 1, tick = 3 }]
        probes = { snapshots = [1, 2, 3, 4, 5, 6] }
    """)
    starts = [(one.time, line) for one in seen for line in said(one) if "DISPATCH" in line]
    assert starts == [
        (0, "3 DISPATCH n1(slots=1)"),
        (0, "4[1] DISPATCH n2(slots=1)"),
        (2, "4[2] DISPATCH n2(slots=1)"),
        (3, "2 DISPATCH n1(slots=1)"),
        (4, "4[3] DISPATCH n1(slots=1)"),
        (5, "1 DISPATCH n1(slots=1)"),
    ]
    frames = frames_of(recording)
    for at, frame in enumerate(frames):
        if isinstance(frame, Snapshot):
            again = replayed(recording_of(frames[at:]))
            assert [plain(one.observation) for one in again] == seen[frame.round :]
