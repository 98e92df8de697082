"""The policy, with expected values worked out from docs/policy.md and not from a run."""

import re
from pathlib import Path

import pytest
from attrs import evolve

from harness.reference.effort import SearchMark
from harness.reference.model import ReferenceModel
from tests.running import live, said, workload
from xce.controller.controller import initial_snapshot
from xce.model.decisions import Allocation, Share
from xce.model.events import (
    Acknowledge,
    AddHost,
    Finish,
    ForceStart,
    Kill,
    Modify,
    Reconfigure,
    Refuse,
    Requeue,
    SetHostClosed,
    SetQueueClosed,
    Tick,
    UpdateHost,
)
from xce.model.jobs import JobSpec, JobState, job_id
from xce.model.recordings import JobSnapshot
from xce.model.resources import Host, Limit
from xce.workload.request_text import parse_request
from xce.workload.toml_reader import parse_workload

CLUSTER = """
shared = { lic = 4, tok = 1 }
hosts = [
    { name = "a", slots = 2, mem = 10, ssd = true },
    { name = "b", slots = 4, mem = 6, gpu = 2 },
    { name = "c", slots = 3, mem = 8 },
]
"""
ONE_SLOT = 'hosts = [{ name = "a", slots = 1 }]\nqueues = [{ name = "high", priority = 1 }]\n'
JOB = job_id(1)


def model_of(text):
    return ReferenceModel(initial_snapshot(workload(text)))


def job(number, tasks=1, resreq="", **fields):
    return JobSpec(number, tasks=tasks, request=parse_request(resreq), **fields)


def first_round(text):
    """The reference model's first round, once the core has agreed with it."""
    seen = model_of(text).round(0, [each.spec for each in workload(text).jobs])
    by_core = live(text)[0][0]
    assert by_core._replace(errors=list(by_core.errors)) == seen
    return seen


def decision(tasks, resreq, limit=""):
    limits = f'limits = [{{ name = "x", {limit} }}]\n' if limit else ""
    jobs = f'jobs = [{{ id = 1, tasks = {tasks}, resreq = "{resreq}" }}]'
    (line,) = said(first_round(CLUSTER + limits + jobs))
    return line.removeprefix("1 ")


@pytest.mark.parametrize("number", [0, 1])
def test_the_manual_s_examples(number):
    page = (Path(__file__).parents[2] / "docs/policy.md").read_text(encoding="utf-8")
    example, expected = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)[2 * number :][:2]
    played = parse_workload(example, "the manual")
    model, specs = ReferenceModel(initial_snapshot(played)), [each.spec for each in played.jobs]
    for time in sorted({spec.submit for spec in specs}):
        seen = model.round(time, [spec for spec in specs if spec.submit == time])
    assert said(seen) == expected.splitlines()


@pytest.mark.parametrize(
    ("tasks", "resreq", "expected"),
    [
        (3, "", "DISPATCH b(slots=3)"),
        (5, "", "DISPATCH a(slots=2) b(slots=3)"),
        (6, "", "DISPATCH b c(slots=3)"),
        (8, "", "DISPATCH a(slots=2) b c(slots=3)"),
        (9, "", "PEND too few hosts"),  # 3 + 3 + 3 does not fit a, though 9 slots are free
        (9, "span[block=1]", "DISPATCH a(slots=2) b(slots=4) c(slots=3)"),
        (6, "span[block=3]", "DISPATCH b c(slots=3)"),
        (9, "span[block=3]", "PEND a short of slots; too few hosts"),
        (5, "span[hosts=1]", "PEND a b c short of slots"),
        (4, "span[ptile=3]", "DISPATCH a(slots=1) b(slots=3)"),
        (9, "span[ptile=4]", "PEND too few hosts"),  # each host could take the last bucket
        (2, "span[ptile=9]", "DISPATCH a(slots=2)"),
        (3, "rusage[mem=7]", "DISPATCH c(mem=7,slots=3)"),
        (3, "rusage[mem=3/task]", "DISPATCH a(mem=6,slots=2) b(mem=3,slots=1)"),
        (3, "rusage[mem=7/job]", "DISPATCH a(mem=6,slots=2) b(mem=3,slots=1)"),
        (2, "rusage[lic=2/task,gpu=0]", "DISPATCH a(slots=2) shared(lic=4)"),
        (1, "rusage[lic=5,tok=2,mem=99]", "PEND short of shared lic; short of shared tok"),
        (1, "rusage[ssd=1]", "PEND a b c short of ssd"),
        (
            1,
            "select[!ssd] rusage[mem=7,gpu=1]",
            "PEND a not selected; c short of gpu; b short of mem",
        ),
        (3, "1*{rusage[mem=4]} + 2*{rusage[mem=4]}", "DISPATCH a(mem=4,slots=1) b(mem=4,slots=2)"),
        (2, "1*{rusage[mem=4]} + 1*{rusage[mem=4]}", "DISPATCH a(mem=8,slots=2)"),
        (2, "1*{rusage[tok=1]} + 1*{rusage[tok=1]}", "PEND member 2: short of shared tok"),
        (
            3,
            "2*{-} + 1*{select[ssd]}",
            "PEND member 2: b c not selected; member 2: a short of slots",
        ),
        (1, "{rusage[gpu=3]} || {rusage[gpu=2]}", "DISPATCH b(gpu=2,slots=1)"),
        (
            2,
            "{rusage[tok=2]} || {1*{-} + 1*{select[0]}}",
            "PEND choice 1: short of shared tok; choice 2 member 2: a b c not selected",
        ),
    ],
)
def test_one_job_on_an_idle_cluster(tasks, resreq, expected):
    assert decision(tasks, resreq) == expected


@pytest.mark.parametrize(
    ("limit", "tasks", "resreq", "expected"),
    [
        ("max = { slots = 2 }", 3, "rusage[tok=2]", "PEND short of shared tok; short of limit=x"),
        ("max = { mem = 5 }", 4, "rusage[mem=3]", "DISPATCH b(mem=3,slots=4)"),
        ("max = { mem = 5 }", 5, "rusage[mem=3]", "PEND short of limit=x"),  # two hosts take 6
        ("max = { lic = 1 }", 1, "rusage[lic=2]", "PEND short of limit=x"),
        ("max = { jobs = 1 }", 2, "1*{-} + 1*{-}", "DISPATCH a(slots=2)"),
        ("max = { slots = 1 }", 2, "1*{-} + 1*{-}", "PEND member 2: short of limit=x"),
        ('users = ["all", "~user"], max = { jobs = 0 }', 1, "", "DISPATCH a(slots=1)"),
        (
            'per_user = ["all"], per_project = ["default"], max = { jobs = 0 }',
            1,
            "",
            "PEND short of limit=x/u=user/p=default",
        ),
        ('per_host = ["a"], max = { jobs = 0 }', 1, "", "DISPATCH b(slots=1)"),
        ('per_host = ["all"], max = { slots = 1 }', 3, "", "DISPATCH a b c(slots=1)"),
        (
            'per_host = ["all", "~a"], max = { slots = 2 }',
            3,
            "span[hosts=1]",
            "PEND a short of slots; b c short of limit=x",
        ),
    ],
)
def test_one_job_under_a_limit(limit, tasks, resreq, expected):
    assert decision(tasks, resreq, limit) == expected


@pytest.mark.parametrize(
    ("expression", "holds"),
    [
        ("1/2 == 0.5 && 0.1 + 0.2 == 0.3", True),
        ("-7 % 2 == -1 && 7 % -2 == 1", True),
        ("1/0 || 1%0", False),
        ("(2.9 | 1) == 3 && ~1.5 == -2 && (6 ^ 3 & 1) == 7", True),
        ("1 << -1 == 1 && 1 << 65 == 1 << 64 && 8 >> 2 == 2", True),
        ("(ssd ? 2 : 3) * ncpus == 4 && maxmem - maxslots == 8", True),
        ("hname == a && hname < 'b' && hname + 1 == 1", True),
        ("hname >= 0 || hname <= 0 || hname == 0", False),
        ("hname != 0 && type == any && type == '' && type == 0", True),
        ("defined(hname) && defined(ncpus) && !defined(vcs) && !vcs", True),
        ("(2 && 3) + (0 || 'x') + ssd == 3", True),
    ],
)
def test_select(expression, holds):
    assert (decision(1, f"select[{expression}]") == "DISPATCH a(slots=1)") is holds


def test_order():
    model = model_of('hosts = [{ name = "a", slots = 9 }]\nqueues = [{ name = "q", priority = 1 }]')
    jobs = [
        job(1, submit=2),
        job(3, submit=1),
        job(2, submit=1, array=(0, 5)),
        job(4, submit=2, priority=9),
        job(5, submit=2, queue="q", priority=-1),
    ]
    order = [line.split()[0] for line in said(model.round(2, jobs))]
    assert order == ["5", "4", "2[0]", "2[5]", "3", "1"]


def test_a_class_keeps_its_first_reason():
    model = model_of(CLUSTER)
    too_big = "rusage[tok=1,mem=99]"
    jobs = [job(1, 1, too_big), job(2, 1, "rusage[tok=1]"), job(3, 1, too_big)]
    assert said(model.round(0, jobs)) == [
        "1 PEND a b c short of mem",
        "2 DISPATCH a(slots=1) shared(tok=1)",
    ]
    assert SearchMark.CLASS_FAILED_DIFFERENTLY in model.effort.marks


def test_a_job_is_tried_after_its_class_has_failed():
    model = model_of(CLUSTER)
    rivals = "1*{rusage[mem=8]} + 1*{select[ssd] rusage[mem=3]}"
    assert said(
        model.round(0, [job(1, 2, rivals), job(2, 1, "rusage[mem=3]"), job(3, 2, rivals)])
    ) == [
        "1 PEND member 2: b c not selected; member 2: a short of mem",
        "2 DISPATCH a(mem=3,slots=1)",
        "3 DISPATCH a(mem=3,slots=1) c(mem=8,slots=1)",
    ]
    assert SearchMark.CLASS_FITTED_AFTER_FAILING in model.effort.marks


def test_limit_instances_follow_running_and_pending_jobs():
    model = model_of(
        CLUSTER
        + """
limits = [
    { name = "each", per_user = ["all"], max = { mem = 9, gpu = 1 } },
    { name = "node", per_host = ["all", "~b"], max = { slots = 2 } },
]
"""
    )
    seen = model.round(0, [job(1, 5, "rusage[mem=2]", user="ann"), job(2, 99, user="bob")])
    assert seen.res_in_use == {"a": {"slots": 2, "mem": 2}, "b": {"slots": 3, "mem": 2}}
    assert seen.limits == {
        "limit=each/u=ann": {"jobs": 1, "mem": 4},
        "limit=each/u=bob": {},
        "limit=node/h=a": {"jobs": 1, "slots": 2},
    }
    seen = model.round(1, [Kill(job_id(2)), Reconfigure((Limit("new", (("slots", 1),)),)), job(3)])
    assert seen.limits == {"limit=new": {"jobs": 1, "slots": 5}}
    assert said(seen) == ["3 PEND short of limit=new"]


def test_a_zero_amount_fits_where_less_than_nothing_is_free():
    model = model_of(CLUSTER)
    model.round(0, [job(1, 1, "rusage[mem=9,lic=4]")])
    shrink = [UpdateHost("a", (("mem", 1),)), Reconfigure(shared=(("lic", 1),))]
    seen = model.round(1, [*shrink, job(2, 1, "rusage[mem=0,lic=0]")])
    assert said(seen) == ["2 DISPATCH a(slots=1)"]
    assert seen.shared_in_use == {"lic": 4}


@pytest.mark.parametrize(
    ("events", "state"),
    [
        ([Acknowledge(JOB, 1)], JobState.RUN),
        ([Refuse(JOB, 1)], JobState.PEND),
        ([Acknowledge(JOB, 1), Refuse(JOB, 1)], JobState.RUN),
        ([Acknowledge(JOB, 1), Requeue(JOB, 1), Finish(JOB, 1)], JobState.PEND),
        ([Finish(JOB, 1), JobSpec(1)], JobState.GONE),
        ([Kill(JOB)], JobState.GONE),
        ([Finish(JOB, 2), Requeue(JOB, 0), Tick(JOB), Kill(job_id(1, 1)), Kill(job_id(2))], None),
    ],
)
def test_events_for_a_starting_job(events, state):
    model = model_of(ONE_SLOT)
    model.round(0, [job(1)])
    seen = model.round(1, [SetQueueClosed("normal", True), *events])
    assert seen.states.get(JOB) is state
    assert bool(seen.res_in_use) is (state in (JobState.RUN, None))
    assert said(seen) == ["1 PEND queue normal is closed"] * (state is JobState.PEND)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (Modify(JOB, tasks=4), "1 DISPATCH b(slots=4)"),
        (Modify(JOB, tasks=3), "1 DISPATCH a(slots=2)"),  # not a multiple of the block
        (Modify(JOB, request=parse_request("2*{-} + 1*{-}")), "1 DISPATCH a(slots=2) b(slots=1)"),
        (Modify(JOB, queue="nowhere", tasks=4), "1 DISPATCH a(slots=2)"),
    ],
)
def test_modify(change, expected):
    resreq = "{span[hosts=1]} || {span[block=2]}"
    seen = model_of(CLUSTER).round(0, [job(1, 2, resreq), change])
    assert said(seen) == [expected]
    assert bool(seen.errors) is (change.queue is not None)


def test_a_bare_id_means_every_element():
    model = model_of(ONE_SLOT)
    model.round(0, [job(1, array=(1, 2))])
    assert model.round(1, [Kill(JOB)]).states == dict.fromkeys(
        [job_id(1, 1), job_id(1, 2)], JobState.GONE
    )


def test_forced_starts_lead_unchecked_unless_they_have_ended():
    five_slots = Allocation((Share(5, (), 0b1),))
    forces = [ForceStart(job_id(number), 1, five_slots) for number in (4, 3, 2)]
    jobs = [job(number) for number in (1, 2, 3, 4)]
    seen = model_of(ONE_SLOT).round(0, [*jobs, *forces, Kill(job_id(3))])
    assert said(seen) == [
        "4 DISPATCH a(slots=5)",
        "2 DISPATCH a(slots=5)",
        "1 PEND a short of slots",
    ]
    assert (seen.reconstructed, seen.res_in_use) == (2, {"a": {"slots": 10}})


def test_hosts_come_and_close():
    model = model_of("")
    assert said(model.round(0, [job(1, 2)])) == ["1 PEND too few hosts"]
    added = [AddHost(Host(name, (("slots", 1),))) for name in "zy"]
    assert said(model.round(1, [*added, SetHostClosed("y", True)])) == [
        "1 PEND y closed; too few hosts"
    ]
    assert said(model.round(2, [SetHostClosed("y", False)])) == ["1 DISPATCH z y(slots=1)"]


def test_a_snapshot_s_jobs_are_taken_over():
    running = JobSnapshot(JOB, job(1), JobState.RUN, 1, Allocation((Share(1, (), 0b1),)))
    empty = initial_snapshot(workload(ONE_SLOT))
    snapshot = evolve(empty, jobs=(running,), submitted=((1, 3),), round=7)
    seen = ReferenceModel(snapshot).round(9, [job(2), job(3)])
    assert (seen.round, said(seen)) == (8, ["3 PEND a short of slots"])

    model = ReferenceModel(evolve(snapshot, jobs=(running._replace(allocation=None),)))
    assert model.round(9, []).res_in_use is None
    assert model.round(10, [Finish(JOB, 1)]).res_in_use == {}
