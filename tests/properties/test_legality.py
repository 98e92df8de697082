"""Each rule, on scripted decisions. What is expected is worked out from docs/legality.md."""

from itertools import product
from types import SimpleNamespace

import pytest
from attrs import evolve
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.ledger.rules import check_waivers
from harness.properties.auditor import Auditor
from harness.targets.seam import LiveRound, Target
from tests.running import workload
from xce.controller.controller import initial_snapshot
from xce.model.decisions import Allocation, Preemption, Share
from xce.model.errors import InputError
from xce.model.events import (
    AddHost,
    Finish,
    ForceStart,
    Kill,
    Reconfigure,
    RemoveHost,
    SetHostClosed,
    SetQueueClosed,
    UpdateHost,
)
from xce.model.jobs import JobSpec, JobState, job_id
from xce.model.plain import PlainAllocation, PlainObservation, PlainReason
from xce.model.resources import Limit
from xce.workload.request_text import parse_request

CLUSTER = workload("""
shared = { lic = 9 }
hosts = [
    { name = "a", slots = 8, mem = 100, ssd = true },
    { name = "b", slots = 8, mem = 100 },
    { name = "c", slots = 8 },
]
""")
ONE, TWO, THREE = job_id(1), job_id(2), job_id(3)
PENDS = PlainReason(())


def on(lic=0, **hosts):
    """Each host has its slots, or its slots and memory."""
    held = {
        host: dict(zip(("slots", "mem"), given if type(given) is tuple else (given,), strict=False))
        for host, given in hosts.items()
    }
    return PlainAllocation(held, {"lic": lic} if lic else {})


def finding_in(*rounds, waives=()):
    target = Target()
    target.waives = frozenset(waives)
    auditor = Auditor(initial_snapshot(CLUSTER), SimpleNamespace(live=target), ["legality"])
    for number, (events, decisions) in enumerate(rounds, 1):
        seen = PlainObservation(number, 0, decisions, 0, None, None, None, None)
        auditor.follow(LiveRound(events, seen))
    return auditor.verdict("legality")


def rule_in(*rounds, waives=()):
    finding = finding_in(*rounds, waives=waives)
    return finding and finding.what


def asked(tasks, text, allocation):
    least, most = tasks if type(tasks) is tuple else (None, tasks)
    spec = JobSpec(1, tasks=most, min_tasks=least, request=parse_request(text))
    return [spec], [(ONE, allocation)]


EITHER = "{select[ssd] rusage[mem=10]} || {rusage[lic=1]}"
PAIR = "1*{select[ssd] rusage[mem=10]} + 2*{rusage[mem=5]}"


@pytest.mark.parametrize(
    ("tasks", "text", "allocation", "rule"),
    [
        (3, "", on(a=1, c=2), None),
        (3, "", on(a=8), None),
        (3, "", on(a=1, c=1), "tasks"),
        ((2, 4), "", on(a=2), None),
        ((2, 4), "", on(a=1), "tasks"),
        (2, "select[ssd]", on(a=2), None),
        (2, "select[ssd]", on(a=1, b=1), "select"),
        (1, "select[hname!=b && lic>8]", on(c=1), None),
        (1, "select[hname!=b]", on(b=1), "select"),
        (2, "span[hosts=1]", on(a=8), None),
        (2, "span[hosts=1]", on(a=2, b=2), "span"),
        (5, "span[ptile=2]", on(a=1, b=2, c=2), None),
        (5, "span[ptile=2]", on(a=8, b=8, c=8), None),
        (4, "span[ptile=2]", on(a=4), "span"),
        (4, "span[ptile=2]", on(a=3, b=1), "span"),
        (4, "span[ptile=3]", on(a=2, b=2), "span"),
        (6, "span[block=2]", on(a=4, b=2), None),
        (6, "span[block=2]", on(a=3, b=3), "span"),
        (2, "rusage[mem=10]", on(a=(2, 10)), None),
        (2, "rusage[mem=10]", on(a=(1, 20), b=1), "rusage"),
        (1, "rusage[mem=10]", on(a=(1, 9.9999999999)), None),
        (1, "rusage[mem=10]", on(a=(1, 9.5)), "rusage"),
        (2, "rusage[mem=10/task]", on(a=(8, 20)), None),
        (2, "rusage[mem=10/task]", on(a=(2, 19)), "rusage"),
        (3, "rusage[mem=10/task]", on(a=(2, 10), b=(1, 20)), "rusage"),
        (2, "rusage[mem=11/job]", on(a=(1, 10), b=(1, 1)), None),
        (2, "rusage[mem=11/job]", on(a=(1, 5), b=(1, 5)), "rusage"),
        (2, "rusage[lic=2/task]", on(a=2, lic=4), None),
        (2, "rusage[lic=2/task]", on(a=2, lic=2), "rusage"),
        (1, "rusage[mem=10]", on(c=(1, 10)), "capacity"),
        (1, "", on(c=(1, 10)), None),
        (1, "", on(a=9), "capacity"),
        (1, "", on(z=1), "host"),
        (1, EITHER, on(a=(1, 10)), None),
        (1, EITHER, on(a=1, lic=1), None),
        (1, EITHER, on(b=(1, 10)), "rusage"),
        (3, PAIR, on(a=(3, 15)), None),
        (3, PAIR, on(a=(2, 15), b=(1, 5)), None),
        (3, PAIR, on(a=(2, 10), b=(1, 5)), "rusage"),
        (3, PAIR, on(b=(3, 15)), "select"),
        (2, "1*{select[ssd]} + 1*{select[ssd]}", on(a=1, b=1), "select"),
        (3, "1*{select[ssd]} + 1*{select[ssd]} + 1*{-}", on(a=1, b=2), "select"),
        (4, "2*{span[hosts=1]} + 2*{span[hosts=1]}", on(a=3, b=1), "span"),
    ],
)
def test_a_dispatch_is_held_to_its_request(tasks, text, allocation, rule):
    played = asked(tasks, text, allocation)
    assert rule_in(played) == rule
    if rule:
        assert rule_in(played, waives=[rule]) is None


def test_a_finding_names_the_rule_the_job_and_the_numbers():
    finding = finding_in(asked(2, "rusage[mem=10]", on(a=(1, 20), b=(1, 4))))
    assert finding.summary == "job 1 has 4 mem on b, but asked for 10 (rule rusage)"


SPANS = {
    "": lambda split: True,
    "span[hosts=1]": lambda split: sum(map(bool, split)) == 1,
    "span[ptile=2]": lambda split: max(split) <= 2 and split.count(1) <= 1,
}


@settings(deadline=None)
@given(
    st.lists(
        st.tuples(
            st.integers(1, 3), st.sampled_from(list(SPANS)), st.booleans(), st.integers(0, 2)
        ),
        min_size=2,
        max_size=3,
    ),
    st.tuples(*[st.tuples(st.integers(1, 4), st.integers(1, 5))] * 2),
)
def test_a_compound_is_divided_as_trying_every_way_would(members, hosts):
    def splits(tasks, span, ssd, _):
        ways = [(here, tasks - here) for here in range(tasks + 1)]
        return [way for way in ways if SPANS[span](way) and not (ssd and way[1])]

    def is_enough(ways):
        return all(
            sum(way[at] for way in ways) <= slots
            and sum(member[3] for member, way in zip(members, ways, strict=True) if way[at]) <= mem
            for at, (slots, mem) in enumerate(hosts)
        )

    possible = any(map(is_enough, product(*(splits(*member) for member in members))))
    possible &= not all(ssd for _, _, ssd, _ in members)  # or `b` would be of use to none
    text = " + ".join(
        f"{tasks}*{{{'select[ssd]' * ssd} rusage[mem={mem}] {span}}}"
        for tasks, span, ssd, mem in members
    )
    tasks = sum(member[0] for member in members)
    assert (rule_in(asked(tasks, text, on(a=hosts[0], b=hosts[1]))) is None) == possible


SUBMIT = [JobSpec(1), JobSpec(2), JobSpec(3, user="bob")]
FIRST = SUBMIT, [(ONE, on(a=1))]
EACH_USER = Reconfigure((Limit("few", (("slots", 2),), per_user=("all",)),))
EACH_HOST = Reconfigure((Limit("few", (("jobs", 1),), per_host=("all", "~b")),))


@pytest.mark.parametrize(
    ("events", "decisions", "rule"),
    [
        ([], [(TWO, PENDS), (TWO, on(b=1))], None),
        ([], [(ONE, PENDS)], "pending"),
        ([Kill(TWO)], [(TWO, PENDS)], "pending"),
        ([Finish(ONE, 1)], [(ONE, on(a=1))], "pending"),
        ([SetHostClosed("b", True)], [(TWO, on(b=1))], "closed-host"),
        ([SetHostClosed("b", True), SetHostClosed("b", False)], [(TWO, on(b=1))], None),
        ([SetQueueClosed("normal", True)], [(TWO, on(b=1))], "closed-queue"),
        (
            [SetHostClosed("a", True), ForceStart(TWO, 1, Allocation((Share(9, (), 1),)))],
            [(TWO, on(a=9))],
            None,
        ),
        ([EACH_USER], [(TWO, on(b=1)), (THREE, on(b=2))], None),
        ([EACH_USER], [(TWO, on(b=2))], "limits"),
        ([EACH_HOST], [(TWO, on(b=1)), (THREE, on(b=1))], None),
        ([EACH_HOST], [(TWO, on(a=1))], "host-limits"),
        ([RemoveHost("a")], [(ONE, on(b=1))], None),
        ([RemoveHost("a")], [(TWO, on(a=1))], "host"),
        ([RemoveHost("a"), AddHost(CLUSTER.hosts[0])], [(ONE, on(a=8))], None),
        ([], [(ONE, Preemption(TWO)), (TWO, on(a=8)), (ONE, on(b=1))], None),
        ([], [(ONE, Preemption(None)), (ONE, on(a=8))], None),
        ([Kill(TWO)], [(ONE, Preemption(TWO))], "preemption"),
        ([], [(TWO, Preemption(THREE)), (THREE, on(a=1))], "preemption"),
    ],
)
def test_a_decision_is_judged_after_its_events(events, decisions, rule):
    assert rule_in(FIRST, (events, decisions)) == rule


def test_select_reads_the_host_as_it_is_now():
    first = asked(1, "select[ssd]", on(a=1))
    second = [evolve(first[0][0], number=2), UpdateHost("a", (("ssd", False),))], [(TWO, on(a=1))]
    assert rule_in(first, second) == "select"


def test_a_preemption_is_followed_by_a_start():
    preempted = [], [(ONE, Preemption(TWO))]
    assert rule_in(FIRST, preempted, ([], [(TWO, on(a=1))])) is None
    assert rule_in(FIRST, preempted, ([Kill(TWO)], [])) is None
    assert rule_in(FIRST, preempted, ([], [(THREE, on(a=1))])) == "preemption"


@pytest.mark.parametrize("order", [(ONE, TWO), (TWO, ONE)])
def test_an_exclusive_job_has_its_hosts_to_itself(order):
    jobs = [JobSpec(1, exclusive=True), JobSpec(2)]
    assert rule_in((jobs, [(order[0], on(a=1)), (order[1], on(a=1))])) == "exclusive"
    assert rule_in((jobs, [(order[0], on(a=1)), (order[1], on(b=1))])) is None


def test_a_throttle_counts_only_its_own_array():
    jobs = [JobSpec(n, array=(1, 2), throttle=1) for n in (1, 2)]
    first = jobs, [(job_id(1, 1), on(a=1)), (job_id(2, 1), on(a=1))]
    assert rule_in(first, ([], [(job_id(1, 2), on(a=1))])) == "throttle"
    assert rule_in(first, ([Finish(job_id(1, 1), 1)], [(job_id(1, 2), on(a=1))])) is None


def test_a_job_waits_for_every_element_of_what_it_is_after():
    jobs = [JobSpec(1, array=(1, 2)), JobSpec(2, after=(1,))]
    assert rule_in((jobs[1:], [(TWO, on(a=1))])) == "after"
    assert rule_in(([*jobs, Kill(job_id(1, 1))], [(TWO, on(a=1))])) == "after"
    assert rule_in(([*jobs, Kill(ONE)], [(TWO, on(a=1))])) is None


@pytest.mark.parametrize(("job", "is_legal"), [(TWO, True), (ONE, True), (job_id(9), False)])
def test_only_a_job_that_pended_gets_a_reservation(job, is_legal):
    auditor = Auditor(initial_snapshot(CLUSTER), SimpleNamespace(live=Target()), ["legality"])
    seen = PlainObservation(1, 0, FIRST[1], 0, None, None, None, None, reserves=((job, "{}"),))
    auditor.follow(LiveRound(SUBMIT, seen))
    assert (auditor.verdict("legality") is None) == is_legal


def test_a_forced_start_that_is_preempted_at_once_is_still_not_checked():
    auditor = Auditor(initial_snapshot(CLUSTER), SimpleNamespace(live=Target()), ["legality"])
    force = ForceStart(ONE, 1, Allocation((Share(9, (), 1),)))
    decisions = [(ONE, on(a=9)), (ONE, Preemption(TWO)), (TWO, on(a=1))]
    seen = PlainObservation(1, 0, decisions, 1, None, None, None, {ONE: JobState.PEND})
    auditor.follow(LiveRound([*SUBMIT, force], seen))
    assert auditor.verdict("legality") is None


def test_a_misspelt_waiver_is_refused():
    with pytest.raises(InputError, match="no rule 'limit'; did you mean 'limits'"):
        check_waivers({"limit"}, "./scheduler")
