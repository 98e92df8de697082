"""Answers about the past: traces after the fact, histories, and causes."""

import io
import shlex
import sys

import pytest

from harness.cli import main as xce
from harness.corpus.index import shipped_folder
from harness.faults.catalogue import fault_named
from tests.docs import ROOT
from tests.repl.driving import QUEUE, opened, stripped, tell
from tests.running import frames_of, live, recording_of
from xce.cli import main as scheduler
from xce.model.fields import amended
from xce.repl.debugger import Debugger
from xce.repl.timeline import Timeline

CASES = ROOT / "tests/fixtures/explaining"


def case(name):
    return opened((CASES / f"{name}.toml").read_text().removeprefix("format = 1"))


def test_too_few_hosts_names_what_bounds_them():
    debugger = case("too-few-hosts-hides-mem")
    *_, now, idle = tell(debugger, "step", "why 2")
    assert (
        "mem caps the tasks on a: wants 400M for 4 tasks, 200M of 300M free; held by job 1" in now
    )
    assert "can never fit" in idle
    assert "wants 400M for 4 tasks, 300M of 300M free" in idle
    assert "short of mem" in tell(debugger, "why")[1]


@pytest.mark.parametrize(
    ("request_", "limit", "bound"),
    [
        (
            "rusage[mem=100/task] span[ptile=3]",
            9,
            "mem caps the tasks on n[1-2]: wants 300M for 3 tasks",
        ),
        (
            "rusage[mem=200/task] span[block=1]",
            9,
            "mem caps the tasks on n[1-2]: wants 800M for 4 tasks",
        ),
        (
            "-",
            1,
            "slots under limit=cap caps the tasks on n[1-2]: wants 4 for 4 tasks, 2 of 2 free",
        ),
    ],
)
def test_any_span_and_any_limit_has_its_bound_named(request_, limit, bound):
    text = f"""
    hosts = [{{ name = "n[1-2]", slots = 8, mem = 250 }}]
    limits = [{{ name = "cap", per_host = ["all"], max = {{ slots = {limit} }} }}]
    jobs = [{{ id = 1, tasks = 4, resreq = "{request_}" }}]
    """
    assert stripped(tell(opened(text), "step", "why 1"))[3].startswith(bound)


def test_a_starving_job_is_said_to_be_overtaken():
    debugger = case("wide-job-starves")
    said = "\n".join(tell(debugger, "goto 10", "why 1"))
    assert "later jobs keep overtaking it: jobs 3-9 " in said
    assert "fits once" not in said
    assert "fits once running jobs end" in tell(debugger, "goto 3", "why 1")[-1]


@pytest.mark.parametrize(("other", "overtakes"), [("rusage[lic=1]", True), ("-", False)])
def test_only_a_job_that_takes_what_it_lacks_overtakes_it(other, overtakes):
    text = f"""
    shared = {{ lic = 2 }}
    hosts = [{{ name = "n1", slots = 8 }}]
    jobs = [{{ id = 1, resreq = "rusage[lic=1]" }}, {{ id = 2, resreq = "rusage[lic=2]" }},
            {{ id = 3, submit = 1, resreq = "{other}" }}]
    """
    assert ("overtake" in " ".join(tell(opened(text), "step 2", "why 2"))) == overtakes


def test_why_alone_groups_what_is_pending_by_cause():
    text = """
    shared = { lic = 0 }
    hosts = [{ name = "n1", slots = 2 }]
    jobs = [{ id = 1, tasks = 2, runtime = 5 }, { id = 2, array = "1-3" }, { id = 3, user = "b" },
            { id = 4, submit = 2, resreq = "rusage[lic=1]" }]
    """
    debugger = opened(text)
    assert tell(debugger, "why") == ["nothing is pending"]
    assert tell(debugger, "step 2", "why") == [
        "PENDING  LONGEST WAIT  CAUSE                JOBS",
        "4        2             short of slots       jobs 2[1-3] 3",
        "1        0             short of shared lic  job 4",
    ]
    assert "4        5             nothing: each fits" in tell(debugger, "step begin", "why")[1]


def test_a_job_that_is_gone_has_its_whole_history():
    text = """
    hosts = [{ name = "n1", slots = 1 }]
    jobs = [{ id = 1, runtime = 3 }, { id = 2, submit = 1, runtime = 9 }]
    events = [
        { at = 2, modify = 2, priority = 4 },
        { at = 5, tick = 2, used = { mem = 2048 } },
        { at = 6, requeue = 2 },
    ]
    probes = { snapshots = [1, 3, 5] }
    """
    assert stripped(tell(opened(text), "goto 99", "info job 2")) == [
        "job 2: finished or killed",
        "asks: 1 task; user user, queue normal, project default",
        "priority 4, submitted at 1",
        "round 2 (time 1): submit job 2",
        "rounds 2-3 (time 1-2): PEND short of slots",
        "round 3 (time 2): modify job 2, priority=4",
        "round 4 (time 3): DISPATCH n1(slots=1)",
        "round 5 (time 5): acknowledge job 2",
        "round 5 (time 5): tick job 2, using mem=2G",
        "round 6 (time 6): requeue job 2",
        "round 6 (time 6): DISPATCH n1(slots=1)",
        "round 7 (time 15): acknowledge job 2",
        "round 7 (time 15): finish job 2",
    ]


def test_a_repeated_event_is_marked_in_a_history():
    debugger = opened((shipped_folder() / "busy-day.replay").read_bytes())
    said = stripped(tell(debugger, "goto 40", "info job 20"))
    assert [line for line in said if line.endswith("to no effect")] == [
        "round 27 (time 30): submit job 20, to no effect",
        "round 36 (time 40): acknowledge job 20, to no effect",
    ]


def test_a_trace_after_the_fact_is_the_one_that_tracing_would_have_given():
    tracing, later = opened(QUEUE), opened(QUEUE)
    tell(tracing, "trace on", "continue")
    tell(later, "continue")
    assert len(tracing.store) == 13
    for trace, *_ in tracing.store:
        command = f"info trace {trace.spec.number} round {trace.round} full"
        assert tell(later, command) == tell(tracing, command)
    assert "in round 7 " in tell(later, "info trace 2")[0]
    assert not later.store


def test_a_trace_warns_where_usage_is_unavailable():
    frames = frames_of(live(QUEUE)[1])[4:6]
    jobs = tuple(job._replace(allocation=None) for job in frames[0].jobs)
    debugger = opened(recording_of([amended(frames[0], jobs=jobs), frames[1]]))
    warning = "warning: usage is unavailable: the recording has no allocation for job 1"
    assert warning in "".join(tell(debugger, "step", "info trace 2"))
    assert warning in "".join(tell(debugger, "goto 4", "trace on", "step"))


def test_a_mismatch_leads_to_its_cause_even_if_a_snapshot_would_hide_it():
    recording, build = live(QUEUE)[1], fault_named("sim-skips-accounting").build()
    debugger = Debugger(Timeline(lambda: io.BytesIO(recording), "test", None, build.sim_core), None)
    said = stripped(tell(debugger, "break mismatch", "continue", "info trace full"))
    assert said[0].startswith("trace of job 2 in round 7")
    assert "n1 short of slots: total 1, in use 1, uncommitted 0, wanted 1" in said
    assert said[-1] == "recorded: DISPATCH n1(slots=1)"


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO()))
    return tmp_path


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("sim-skips-accounting", "mismatch in round 2"),
        ("member-leaks-claims", "slots=1 used=1"),
        ("finish-releases-twice", "limit=cap1  "),
        ("trace-misses-cache-hit", "no search was made"),
        ("stop-shows-stale-usage", "slots=1 used=0"),
    ],
)
def test_the_debug_command_of_a_failure_shows_it(here, capsys, name, shown):
    path, caught_by = shipped_folder() / f"{name}.toml", fault_named(name).caught_by
    assert xce(["check", str(path), "--fault", name, "--property", caught_by]) == 1
    (line,) = (each for each in capsys.readouterr().out.splitlines() if each.startswith("Debug:"))
    xce(shlex.split(line)[2:])
    assert shown in capsys.readouterr().out


def test_sim_mode_prints_its_decisions(here, capsys):
    (here / "q.replay").write_bytes(live(QUEUE)[1])
    assert scheduler(["-s", "q.replay", "--decisions"]) == 0
    assert capsys.readouterr().out.splitlines()[:2] == [
        "round 1 (time 0): job 1 DISPATCH n1(slots=1)",
        "round 2 (time 1): job 2 PEND n1 short of slots",
    ]


@pytest.mark.parametrize(
    ("source", "name"), [("v1/capture.jsonl", "my run.jsonl"), ("verdicts/tiny.toml", "tiny.toml")]
)
def test_a_file_that_is_no_recording_gets_the_command_that_makes_one(here, capsys, source, name):
    (here / name).write_bytes((CASES.parent / source).read_bytes())
    assert scheduler(["-i", "-s", name]) == 2
    command = shlex.split(capsys.readouterr().err.split("`")[1])
    xce(command[1:])
    assert scheduler(["-i", "-s", command[-1]]) == 0


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("rusage-equals-no-suggestion.toml", ["column 7", "write rusage[mem=20MB]"]),
        ("unknown-queue-omits-job.jsonl", ["line 4", "job 1", "'night'"]),
    ],
)
def test_bad_input_is_explained(here, capsys, name, parts):
    assert xce(["run", str(CASES / name)]) == 2
    message = capsys.readouterr().err
    assert [part for part in parts if part not in message] == []
