"""Stops inside a round, and places given by a time or an event."""

import pytest

from tests.repl.driving import QUEUE, opened, tell

# All in round 1: jobs 1 and 3 start, and jobs 2 and 4 pend as one class.
CROWD = """
hosts = [{ name = "n1", slots = 3 }]
jobs = [{ id = 1, tasks = 2 }, { id = 2, tasks = 2 }, { id = 3 }, { id = 4, tasks = 2 }]
events = [{ at = 5, close_host = "n1" }]
"""
BEGIN = "after its events and before selection"


def test_at_the_beginning_the_events_are_applied_and_nothing_is_decided():
    debugger = opened(QUEUE)
    assert tell(debugger, "break begin 7", "continue")[-3:] == [
        "events: finish job 1",
        "breakpoint 1, the beginning of selection in round 7",
        f"in round 7 (time 10), {BEGIN}",
    ]
    assert tell(debugger, "info worker") == ["n1  open  slots=1 used=0"]
    assert "nothing blocks it now" in tell(debugger, "why 3")[-1]
    assert tell(debugger, "info job 1")[-1] == "  round 7 (time 10): finish job 1"
    assert "trace of job 2 in round 7" in tell(debugger, "trace on 2", "step")[3]
    assert tell(debugger, "info round")[0] == "before round 8 (time 20)"


def test_each_decision_is_stopped_at_with_the_state_that_it_met():
    debugger = opened(CROWD)
    for job, used in (1, 0), (2, 2), (3, 2), (4, 3):
        place = f"in round 1 (time 0), before the decision for job {job}"
        assert tell(debugger, "step decision") == [place]
        assert tell(debugger, "info worker") == [f"n1  open  slots=3 used={used}"]
        assert tell(debugger, "info trace")[0].startswith(f"trace of job {job} in round 1")
    assert "  job 3 DISPATCH n1(slots=1)" in tell(debugger, "info round")
    said = tell(debugger, "step decision")
    assert said[0] == "round 1 (time 0): 2 dispatched, 2 pending"
    assert said[-1] == "in round 2 (time 5), before the decision for job 2"


@pytest.mark.parametrize(
    ("point", "places"),
    [
        ("decision 3", ["in round 3 (time 2), before the decision for job 3", "in round 4"]),
        ("decision 1", ["in round 1", "at the end"]),
        ("begin", [f"in round 1 (time 0), {BEGIN}", "in round 2"]),
        ("event finish", ["in round 7", "in round 8", "in round 9", "at the end"]),
        ("event finish job 2", ["in round 8", "at the end"]),
        ("event 3", ["in round 3", "in round 9", "at the end"]),
        ("event close", ["at the end"]),
        ("time 6", ["before round 7 (time 10)", "at the end"]),
        ("time 5", ["before round 6 (time 5)", "at the end"]),
    ],
)
def test_breakpoints_stop_and_leave_the_replay_as_it_was(point, places):
    debugger = opened(QUEUE)
    tell(debugger, f"break {point}")
    for place in places:
        assert tell(debugger, "continue", "info round")[0].startswith(place)
    assert tell(debugger, "delete", "continue")[-1] == tell(opened(QUEUE), "continue")[-1]


def test_an_event_is_matched_by_its_host():
    assert tell(opened(CROWD), "break event close n1", "continue")[-1].startswith("in round 2")
    assert tell(opened(CROWD), "break event close n2", "continue")[-2].startswith("at the end")


def test_goto_takes_a_time_and_a_stop():
    debugger = opened(QUEUE)
    for time, number in (11, 8), (0, 1), (10, 7), (3, 4), (2, 3), (6, 7), ("1m", 10):
        tell(debugger, f"goto time {time}")
        assert debugger.core.round + 1 == number
    assert tell(debugger, "goto time 2 begin") == [f"in round 3 (time 2), {BEGIN}"]
    assert tell(debugger, "goto 3 decision 3")[0].endswith("before the decision for job 3")
    assert tell(debugger, "goto 3 decision 1") == [
        "round 3 has no decision for job 1",
        "before round 3 (time 2)",
    ]
