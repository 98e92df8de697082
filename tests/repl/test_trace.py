import gc
import re
import tracemalloc

import pytest

from tests.repl.driving import QUEUE, opened, stripped, tell
from xce.core.core import Core, standard_plugins
from xce.core.plugins import Plugin

# Host n has n slots, so no two have the same amounts.
UNEVEN = "".join(f'[[hosts]]\nname = "n{n}"\nslots = {n}\n' for n in range(1, 121))


def traced(text, job, level="full"):
    return stripped(tell(opened(text), f"trace on {level}", "step", f"info trace {job}"))


def test_every_verdict_on_a_host_and_the_rollback():
    text = """
    hosts = [
        { name = "a", slots = 4, ok = false }, { name = "b", slots = 4, ok = true },
        { name = "c", slots = 0, ok = true }, { name = "d", slots = 4, ok = true },
        { name = "e", slots = 4, ok = true, closed = true },
    ]
    limits = [{ name = "none", per_host = ["d"], max = { slots = 0 } }]
    jobs = [{ id = 1, tasks = [2, 3], resreq = "select[ok] span[ptile=2]" }]
    """
    lines = traced(text, 1)
    assert "the minimum of 2 has no effect" in lines[2]
    assert lines[5:19] == [
        "plan 1: 1 host with 2 tasks and 1 host with 1 task",
        "hosts for 2 tasks: 1 claimed, 1 not selected",
        "a not selected",
        "b claimed",
        "hosts for 1 task: 1 closed, 1 not selected, 1 already claimed, 1 short of slots,"
        " 1 short of slots under limit=none",
        "a not selected",
        "b already claimed",
        "c short of slots: total 0, in use 0, uncommitted 0, wanted 1",
        "d short of slots under limit=none: total 0, in use 0, uncommitted 0, wanted 1",
        "e closed",
        "not filled; rollback of b",
        "outcome: PEND",
        "e closed",
        "a not selected",
    ]
    assert "b claimed" not in traced(text, 1, "summary")


def test_the_path_through_choices_and_members():
    text = """
    shared = { lic = 3 }
    hosts = [{ name = "n1", slots = 4 }]
    [[jobs]]
    id = 1
    resreq = "rusage[lic=1]"
    [[jobs]]
    id = 2
    resreq = "{1*{rusage[lic=1]} + 1*{rusage[lic=2]}} || {-}"
    """
    lines = traced(text, 2, "summary")
    assert lines[0] == "trace of job 2 in round 1 (time 0), position 2 of 2"
    assert [line for line in lines[4:] if not line.startswith(("plan", "hosts", "filled"))] == [
        "choice 1 member 1: 1 task, rusage[lic=1]",
        "check shared lic: total 3, in use 1, uncommitted 0, wanted 1: enough",
        "placed: n1(slots=1) shared(lic=1)",
        "choice 1 member 2: 1 task, rusage[lic=2]",
        "check shared lic: total 3, in use 1, uncommitted 1, wanted 2: short",
        "fails: short of shared lic",
        "rollback: the earlier members give up n1",
        "choice 1 fails",
        "choice 2: 2 tasks",
        "placed: n1(slots=2)",
        "outcome: DISPATCH",
        "n1: slots=2",
    ]


def test_a_job_that_pends_with_its_class_shows_the_attempt_that_it_repeats():
    lines = stripped(tell(opened(QUEUE), "goto 3", "trace on 3", "step"))
    assert "pends with its class: it repeats the attempt of job 2" in lines
    assert "hosts for 1 task: 1 short of slots" in lines


def test_a_reconstructed_dispatch_says_so():
    text = """
    hosts = [{ name = "n1", slots = 1 }]
    limits = [
        { name = "each", per_user = ["all"], max = { jobs = 5 } },
        { name = "here", per_host = ["all"], max = { jobs = 5 } },
        { name = "elsewhere", per_host = ["all", "~n1"], max = { jobs = 5 } },
    ]
    jobs = [{ id = 1, tasks = 2 }]
    events = [{ at = 1, force = 1, hosts = { n1 = 2 } }]
    """
    lines = stripped(tell(opened(text), "break reconstructed", "trace on", "continue"))
    at = lines.index("job 1 DISPATCH n1(slots=2) (reconstructed)")
    assert lines[at - 1] == "round 2 (time 1): 0 dispatched, 1 reconstructed, 0 pending"
    assert lines[at + 4].startswith("reconstructed:")
    assert lines[at + 7] == "charged to limit=each/u=user, limit=here"
    assert "breakpoint 1, a reconstructed decision for any job: job 1" in lines


@pytest.mark.parametrize("hook", ["begin_round", "elect", "prepare", "commit"])
def test_a_plugin_error_is_traced_as_no_decision(hook):
    broken = type("Broken", (Plugin,), {hook: lambda *_: 1 / 0})
    debugger = opened(QUEUE, lambda snapshot: Core(snapshot, [*standard_plugins(), broken()]))
    lines = stripped(tell(debugger, "break error", "trace on", "continue"))
    assert re.match("outcome: no decision: .*plugin error: ZeroDivisionError", lines[-4])
    assert lines[-2] == "breakpoint 1, an error"
    assert "ZeroDivisionError" in tell(debugger, "why 1")[-1]


def test_a_trace_follows_its_echo_comes_before_the_stop_and_is_never_folded():
    debugger = opened(QUEUE)
    tell(debugger, "break round 4", "continue", "break round 7", "trace on 2")
    lines = stripped(tell(debugger, "continue"))
    firsts = [line.split()[0] for line in lines if line.startswith(("round", "job", "trace", "br"))]
    assert firsts == ["round", "job", "trace"] * 3 + ["breakpoint"]


def test_earlier_traces_stay_readable_in_the_units_of_the_day():
    text = QUEUE.replace("slots = 1", 'slots = 1, mem = "2G"').replace(
        "id = 2,", 'id = 2, resreq = "rusage[mem=1536]",'
    )
    debugger = opened(text)
    lines = stripped(tell(debugger, "trace on 2", "continue", "trace off", "info trace 2"))
    assert lines[-1] == "n1: slots=1,mem=1.5G"
    assert "mem=1536M" in tell(debugger, "set units mb", "info trace 2")[-1]
    assert "in round 3 " in tell(debugger, "info trace 2 round 3")[0]
    assert "in round 4 " in tell(debugger, "goto 5", "info trace 2")[0]
    assert tell(debugger, "info trace 3 round 2") == ["round 2 has no decision for job 3"]


@pytest.mark.parametrize("budget", [10, 11, 50, 129])
def test_the_budget_counts_exactly_what_it_leaves_out(budget):
    debugger = opened(UNEVEN + '[[jobs]]\nid = 1\ntasks = 500\nresreq = "span[hosts=1]"')
    whole = tell(debugger, "trace on full", "step", "set lines 9999", "info trace 1")
    cut = tell(debugger, f"set lines {budget}", "info trace 1")
    left_out = sum(map(int, re.findall(r"(\d+) lines left out", "\n".join(cut))))
    assert len(whole) == 129
    assert len(cut) == budget
    assert len(cut) - bool(left_out) + left_out == len(whole)
    assert cut[-2:] == whole[-2:]


def test_an_outcome_lists_at_most_50_hosts():
    text = UNEVEN + '[[jobs]]\nid = 1\ntasks = 7260\nresreq = "span[block=1]"\n[[jobs]]\nid = 2'
    dispatch = traced(text, 1)
    assert dispatch[-52:-50] == ["outcome: DISPATCH", "n1: slots=1"]
    assert dispatch[-1] == f"70 more hosts, in all: slots={sum(range(51, 121))}"
    assert traced(text, 2)[-1] == "n[1-50] and 70 more short of slots"


def test_plans_with_the_same_verdicts_share_a_line():
    lines = traced('hosts = [{ name = "n[1-9]", slots = 1 }]\njobs = [{ id = 1, tasks = 9 }]', 1)
    assert (
        "plans 2-5 meet the same verdicts, to 4 hosts with 2 tasks and 1 host with 1 task" in lines
    )


def test_the_store_drops_the_oldest_and_says_so():
    debugger = opened(QUEUE)
    debugger.store.capacity = 10_000
    said = tell(debugger, "trace on", "continue")
    assert sum("oldest traces are dropped" in line for line in said) == 1
    assert 0 < debugger.store.size <= 10_000
    assert len(debugger.store) + debugger.store.dropped == 13
    assert "in round 1" in tell(debugger, "info trace 1")[0]
    assert "in round 8" in tell(debugger, "info trace 3")[0]


def test_the_store_holds_no_more_memory_than_it_counts():
    jobs = "".join(f"[[jobs]]\nid = {n}\nsubmit = {n}\ntasks = {900 + n}\n" for n in range(1, 6))
    debugger = opened(UNEVEN + jobs)
    tracemalloc.start()
    try:
        tell(debugger, "trace on", "continue")
        gc.collect()
        counted, before = debugger.store.size, tracemalloc.get_traced_memory()[0]
        debugger.store = None
        gc.collect()
        freed = before - tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert counted / 4 < freed <= counted
