"""Preemption, lost hosts, run limits, exclusive jobs, throttles and dependencies."""

import pytest

from tests.repl.driving import opened, stripped, tell
from tests.running import frames_of, live, recording_of
from xce.model.decisions import Preemption
from xce.model.events import Finish, Requeue
from xce.model.jobs import job_id
from xce.model.recordings import RecordedRound

QUEUES = 'queues = [{ name = "high", priority = 1, preempts = ["normal"] }]'
# At time 5, job 4 fits with job 1 put back, not with job 2 as well, and with jobs 1 and 3.
PREEMPTING = f"""{QUEUES}
hosts = [{{ name = "n1", slots = 4 }}]
jobs = [
    {{ id = 1, runtime = 60 }},
    {{ id = 2, runtime = 60, tasks = 2 }},
    {{ id = 3, runtime = 60 }},
    {{ id = 4, runtime = 10, tasks = 2, queue = "high", submit = 5 }},
]
"""
GATED = """
hosts = [{ name = "n[1-2]", slots = 4 }]
jobs = [
    { id = 1, runtime = 90, run_limit = 30, exclusive = true, user = "ann" },
    { id = 2, runtime = 50, array = "1-3%2" },
    { id = 3, after = [1, 2, 4, 6] },
    { id = 4, runtime = 5, tasks = 3, resreq = "span[hosts=1]" },
    { id = 5, runtime = 5, exclusive = true },
    { id = 6, runtime = 5, submit = 99 },
]
"""


def said(source, *commands):
    return stripped(tell(opened(source), *commands))


def with_round_2(change):
    frames = frames_of(live(PREEMPTING)[1])
    return recording_of(
        [change(f) if isinstance(f, RecordedRound) and f.round == 2 else f for f in frames[:3]]
    )


def test_the_trace_names_each_victim_why_it_was_chosen_and_who_was_spared():
    assert said(PREEMPTING, "continue", "info trace 4")[4:9] == [
        "it does not fit as things stand: n1 short of slots",
        "preemption: it fits with the candidates, jobs 1-3, released",
        "victim: job 2; with it put back: too few hosts",
        "spared: jobs 1 3, since it still fits beside them",
        "it is placed with the victims gone",
    ]


def test_a_victims_own_trace_says_why():
    assert said(PREEMPTING, "step 2", "info trace 2")[3:] == [
        "job 4 did not fit: n1 short of slots",
        "it fitted with the candidates, jobs 1-3, released",
        "this job is a victim because, with it put back: too few hosts",
        "outcome: PREEMPT for job 4",
    ]


def test_a_round_tells_its_victims_before_the_job_that_takes_their_place():
    lines = said(PREEMPTING, "step", "step")
    assert lines[0] == "round 2 (time 5): 1 dispatched, 1 preempted, 1 pending"
    assert lines[2:] == ["job 2 PREEMPT for job 4", "job 4 DISPATCH n1(slots=2)"]


@pytest.mark.parametrize(
    ("point", "before"),
    [("preempt", 3), ("job 2 preempt", 3), ("pend", 4), ("p", 4), ("job 2 p", 4)],
)
def test_a_preemption_is_no_pend_to_a_breakpoint(point, before):
    assert said(PREEMPTING, f"break {point}", "continue")[-1].startswith(f"before round {before} ")


def test_both_histories_show_a_preemption():
    assert said(PREEMPTING, "goto 5", "info job 2")[5:] == [
        "round 2 (time 5): acknowledge job 2",
        "round 2 (time 5): PREEMPT for job 4",
        "round 3 (time 5): PEND short of slots",
        "round 4 (time 15): DISPATCH n1(slots=2)",
    ]
    assert "round 2 (time 5): job 2 PREEMPT for job 4" in said(PREEMPTING, "goto 3", "info job 4")
    assert said(PREEMPTING, "info queue")[1].split() == ["high", "1", "open", "0", "0", "normal"]


def test_why_says_whom_a_job_would_preempt_and_disturbs_no_other_answer():
    text = PREEMPTING.replace("submit = 5 },", "submit = 5 }, { id = 5, submit = 5 },")
    assert "by preempting job 2, would do" in said(text, "goto 2 begin", "why 4")[-1]
    rows = said(text, "goto 2 begin", "why")
    assert "fits by preempting" in rows[1]
    assert "short of slots" in rows[2]


@pytest.mark.parametrize(
    ("other", "line"),
    [
        ("normal", "preemption does not help; with the candidate, job 2, released: n1 short of"),
        ("high", "preemption does not help: no job of normal is a candidate"),
    ],
)
def test_why_preemption_did_not_help(other, line):
    text = f"""{QUEUES}
    hosts = [{{ name = "n1", slots = 2 }}]
    jobs = [{{ id = 1, queue = "high" }}, {{ id = 2, queue = "{other}" }},
            {{ id = 3, queue = "high", submit = 1, tasks = 2, resreq = "span[hosts=1]" }}]
    """
    assert said(text, "step 2", "why 3")[-2].startswith(line)
    assert (line in "".join(said(text, "step 2", "info trace 3"))) == (other == "normal")


@pytest.mark.parametrize("stop", [Requeue, Finish])
def test_a_reconstructed_preemption_is_told_even_if_its_victim_is_gone(stop):
    recording = with_round_2(
        lambda each: each._replace(events=[*each.events, stop(job_id(2), 1)], digest=None)
    )
    lines = said(recording, "break preempt", "continue")
    assert lines[1].startswith("round 2 (time 5): 1 dispatched, 1 reconstructed, ")
    assert lines[2] == "job 2 PREEMPT for job 4 (reconstructed)"


def test_after_a_mismatch_the_recordings_victims_stand():
    victims = [(job_id(n), Preemption(job_id(4))) for n in (1, 3)]
    recording = with_round_2(lambda each: each._replace(decisions=[*victims, each.decisions[-1]]))
    lines = said(recording, "break job 3 preempt", "continue")
    at = lines.index("the replay goes on as recorded:")
    assert lines[1].endswith("1 preempted, 1 pending")
    assert lines[at + 1 : at + 5] == [
        "job 2 left running",
        "job 1 PREEMPT for job 4",
        "job 3 PREEMPT for job 4",
        "breakpoint 1, a PREEMPT for job 3: job 3",
    ]


@pytest.mark.parametrize(
    ("job", "line"),
    [
        ("2[3]", "its array is throttled to 2 at a time; running: jobs 2[1-2]"),
        ("2[3]", "nothing else blocks it now: n2(slots=1) would do"),
        (
            "3",
            "waiting for job 1 (STARTING), job 2 (2 running, 1 pending), job 4 (PEND), and 1 more",
        ),
        ("4", "1 of 2 hosts (n1) held exclusively by job 1 (ann)"),
        (
            "5",
            "2 of 2 hosts (n[1-2]) in use, and it is exclusive;"
            " used by job 1 (ann), job 2[1] (user), job 2[2] (user)",
        ),
    ],
)
def test_why_explains_each_cause(job, line):
    assert line in said(GATED, "step", f"why {job}")


def test_listings_and_traces_show_the_fields():
    debugger = opened(GATED)
    rows = tell(debugger, "step", "info job")
    assert rows[1].endswith("run_limit 30, exclusive")
    assert rows[5].endswith("after jobs 1-2 4 6")
    assert tell(debugger, "info worker")[0].endswith("exclusive to job 1")
    assert "1 exclusive, 1 short of slots" in "".join(tell(debugger, "info trace 4"))
    assert tell(debugger, "info trace 3")[-1].endswith("job 1, so no host was looked at")
    causes = "".join(tell(debugger, "why"))
    assert all(each in causes for each in ("another job", "throttled", "hosts exclusive"))
    assert tell(debugger, "goto 3", "info job 1")[-1].endswith(", at its run limit of 30 s")


def test_a_lost_host():
    text = """
    hosts = [{ name = "n[1-3]", slots = 1 }]
    jobs = [{ id = 1, tasks = 2 }, { id = 2, runtime = 5 }]
    events = [{ at = 5, remove_host = "n3" }, { at = 7, remove_host = "n2" }]
    """
    debugger = opened(text)
    assert "round 3 " in tell(debugger, "break event remove n2", "continue")[-1]
    assert stripped(tell(debugger, "step", "info job 1"))[-2:] == [
        "round 3 (time 7): remove host n2, so it returns to PEND",
        "round 3 (time 7): PEND too few hosts",
    ]
    assert "remove" not in "".join(tell(debugger, "info job 2"))
    assert tell(debugger, "info worker")[1].split() == ["n[2-3]", "removed"]
    assert tell(debugger, "info round")[1].startswith("1 host,")
    assert "can never fit" in tell(debugger, "why 1")[-1]
    assert "for job 1" in tell(debugger, "goto 2", "delete", "break decision 1", "continue")[-1]
