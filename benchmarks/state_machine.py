"""The peer: workloads from an ordinary Hypothesis state machine, shrunk by Hypothesis.

It is what a practised user would write. Domains are small, so that jobs contend. Every draw is
valid, so nothing is filtered out. Jobs are resubmitted, so that classes and backlogs form. The
properties run once at the end and not after each step, since they look at every round anyway.
"""

import sys
from collections.abc import Callable
from typing import Any, TypeAlias

from attrs import evolve
from hypothesis import HealthCheck, Phase, Verbosity, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    Bundle,
    MultipleResults,
    RuleBasedStateMachine,
    initialize,
    multiple,
    rule,
    run_state_machine_as_test,
)

from xce.model import events
from xce.model.jobs import JobId, JobSpec, job_id
from xce.model.resources import Amounts, Host, Limit, Queue, Value
from xce.model.resreq import Alternative, Compound, Member, Per, Primary, Request, Rusage, Span
from xce.model.resreq import SpanKind as Kind
from xce.workload.request_text import parse_request
from xce.workload.values import (
    Action,
    Alteration,
    Dialect,
    Force,
    Job,
    Placement,
    Probes,
    Quirks,
    Timed,
    Workload,
)

Report: TypeAlias = tuple[tuple[str, Value], ...]
Limits: TypeAlias = tuple[Limit, ...]
Delivery: TypeAlias = tuple[int | None, bool]  # when it is repeated, and whether it is mid-round

STEPS = 10  # it finds and shrinks these faults sooner than with 20, or with the default of 50
SELECTS: tuple[str, ...] = (
    "ssd",
    "!ssd",
    "hname==n1",
    "hname!=n1",
    "mem>=4",
    "defined(gpu) && ncpus>1",
)
SELECTS += "lic>1", "type==local"
SIGNALS = events.Kill, events.Finish, events.Requeue, events.Tick


def sorted_pairs(table: dict[str, Any]) -> tuple[tuple[str, Any], ...]:
    return tuple(sorted(table.items()))


def amounts(*names: str, min_size: int = 0) -> st.SearchStrategy[Amounts]:
    tables = st.dictionaries(st.sampled_from(names), st.integers(0, 4), min_size=min_size)
    return tables.map(sorted_pairs)


users = st.sampled_from(["user", "bob"])
projects = st.sampled_from(["default", "web"])
queue_names = st.sampled_from(["normal", "high"])
priorities = st.sampled_from([0, 1, -1, 1 << 40])
task_counts = st.integers(1, 4)
seconds = st.integers(0, 3)
attributes = st.fixed_dictionaries(
    {"slots": st.integers(1, 4), "mem": st.integers(0, 8)},
    optional={"gpu": st.integers(0, 2), "ssd": st.booleans()},
).map(sorted_pairs)
licences = st.fixed_dictionaries({"lic": st.integers(0, 4)}).map(sorted_pairs)
selects = st.sampled_from([parse_request(f"select[{text}]") for text in SELECTS])
rusages = st.builds(Rusage, st.sampled_from(["mem", "gpu"]), seconds, st.sampled_from(Per))
rusages |= st.builds(Rusage, st.just("lic"), seconds, st.sampled_from([Per.DEFAULT, Per.TASK]))
quirks = st.just(Quirks()) | st.builds(
    Quirks, seconds, st.integers(0, 2), seconds, st.none() | seconds, st.booleans()
)
delivery = st.just((None, False)) | st.tuples(st.none() | seconds, st.booleans())
probes = st.builds(
    Probes,
    st.sets(st.integers(1, 6), min_size=1, max_size=2).map(lambda rounds: tuple(sorted(rounds))),
    st.integers(0, 50),
    st.sampled_from(Alteration),
    alter_recording=st.sampled_from(Dialect),
    alter_way=st.integers(0, 50),
    alter_other=st.integers(0, 50),
    restarts=st.lists(st.integers(1, 6), max_size=1).map(tuple),
)


@st.composite
def primaries(draw: st.DrawFn, tasks: int) -> Primary:
    selecting = draw(st.none() | selects)
    rusage = draw(st.lists(rusages, max_size=2, unique_by=lambda usage: usage.name))
    blocks = [Span(Kind.BLOCK, size) for size in (1, 2) if tasks % size == 0]
    spans = [Span(Kind.HOSTS, 1), Span(Kind.PTILE, 1), Span(Kind.PTILE, 2), *blocks]
    select = selecting.select if isinstance(selecting, Primary) else None
    return Primary(select, tuple(sorted(rusage)), draw(st.none() | st.sampled_from(spans)))


@st.composite
def choices(draw: st.DrawFn, tasks: int) -> Primary | Compound:
    if tasks == 1 or not draw(st.booleans()):
        return draw(primaries(tasks))
    first = draw(st.integers(1, tasks - 1))
    return Compound(tuple(Member(n, draw(primaries(n))) for n in (first, tasks - first)))


@st.composite
def demands(draw: st.DrawFn) -> tuple[int, Request]:
    tasks = draw(task_counts)
    first = draw(choices(tasks))
    if draw(st.integers(0, 3)) < 3:
        return tasks, first
    return tasks, Alternative((first, draw(choices(tasks))))


@st.composite
def limit_tables(draw: st.DrawFn) -> Limits:
    limits = []
    for number in range(draw(st.integers(0, 2))):
        lists: dict[str, tuple[str, ...]] = {}
        if draw(st.booleans()):
            lists["per_host"] = draw(st.sampled_from([("all",), ("n1",), ("all", "~n1")]))
        caps = draw(amounts("slots", "jobs", "mem", "gpu" if lists else "lic", min_size=1))
        if noun := draw(st.sampled_from(["", "user", "queue", "project"])):
            name = draw({"user": users, "queue": queue_names, "project": projects}[noun])
            key = draw(st.sampled_from([f"{noun}s", f"per_{noun}"]))
            lists[key] = draw(st.sampled_from([("all",), (name,), ("all", f"~{name}")]))
        limits.append(Limit(f"cap{number}", caps, **lists))
    return tuple(limits)


@st.composite
def new_jobs(draw: st.DrawFn) -> Job:
    tasks, request = draw(demands())
    owner = draw(users), draw(queue_names), draw(projects)
    least = 1 if tasks > 1 and draw(st.booleans()) else None
    spec = JobSpec(0, 0, tasks, request, *owner, draw(priorities), min_tasks=least)
    if draw(st.integers(0, 3)) == 3:
        limit = draw(st.none() | st.integers(1, 3))
        spec = evolve(spec, run_limit=limit, exclusive=draw(st.booleans()))
    return Job(spec, draw(st.none() | st.integers(0, 6)), draw(quirks))


class Cluster(RuleBasedStateMachine):
    hosts: Bundle[str] = Bundle("hosts")
    jobs: Bundle[Job] = Bundle("jobs")

    def __init__(self) -> None:
        super().__init__()
        self.cluster = Workload(queues=(Queue("high"),))
        self.now = 0
        self.host_count = 0
        self.submitted: list[Job] = []
        self.events: list[Timed] = []

    def workload(self) -> Workload:
        return evolve(self.cluster, jobs=tuple(self.submitted), events=tuple(self.events))

    @initialize(
        target=hosts,
        reports=st.lists(attributes, min_size=1, max_size=4),
        shared=licences,
        limits=limit_tables(),
        priority=priorities,
        preempts=st.booleans(),
        probes=probes,
    )
    def configure(
        self,
        reports: list[Report],
        shared: Amounts,
        limits: Limits,
        priority: int,
        preempts: bool,
        probes: Probes,
    ) -> MultipleResults[str]:
        hosts = tuple(map(self._host, reports))
        high = Queue("high", priority, preempts=("normal",) * (preempts and priority > 0))
        self.cluster = Workload(hosts, (), (high,), limits, shared, (), probes)
        return multiple(*(host.name for host in hosts))

    @initialize(target=jobs, job=new_jobs())
    def submit_first(self, job: Job) -> Job:
        """Hypothesis turns rules off at random, and an example without `submit` would be wasted."""
        return self._submit(job)

    @rule(seconds=st.integers(1, 3))
    def wait(self, seconds: int) -> None:
        self.now += seconds

    @rule(target=jobs, job=new_jobs())
    def submit(self, job: Job) -> Job:
        return self._submit(job)

    @rule(target=jobs, like=jobs, user=users, delay=seconds)
    def resubmit(self, like: Job, user: str, delay: int) -> Job:
        """With a delay, ids do not rise with time."""
        return self._submit(
            evolve(like, spec=evolve(like.spec, user=user, array=(), throttle=None)), delay
        )

    @rule(target=jobs, like=jobs, awaited=jobs)
    def submit_after(self, like: Job, awaited: Job) -> Job:
        return self._submit(evolve(like, spec=evolve(like.spec, after=(awaited.spec.number,))))

    @rule(
        target=jobs,
        like=jobs,
        size=st.integers(2, 3) | st.integers(4, 24),
        throttle=st.none() | st.integers(1, 3),
    )
    def submit_array(self, like: Job, size: int, throttle: int | None) -> Job:
        spec = evolve(like.spec, array=tuple(range(size)), throttle=throttle)
        return self._submit(evolve(like, spec=spec))

    @rule(job=jobs, whole=st.booleans(), how=delivery, kind=st.sampled_from(SIGNALS))
    def signal(self, job: Job, whole: bool, how: Delivery, kind: Callable[[JobId], Action]) -> None:
        self._send(kind(named(job, whole)), how)

    @rule(
        job=jobs,
        whole=st.booleans(),
        how=delivery,
        change=st.one_of(
            st.fixed_dictionaries({"priority": priorities}),
            st.fixed_dictionaries({"queue": queue_names}),
            st.fixed_dictionaries({"project": projects}),
            demands().map(lambda demand: {"tasks": demand[0], "request": demand[1]}),
        ),
    )
    def modify(self, job: Job, whole: bool, how: Delivery, change: dict[str, Any]) -> None:
        self._send(events.Modify(named(job, whole), **change), how)

    @rule(job=jobs, host=hosts, held=amounts("mem"), shared=amounts("lic"), how=delivery)
    def force(self, job: Job, host: str, held: Amounts, shared: Amounts, how: Delivery) -> None:
        self._send(Force(named(job, False), (Placement(host, job.spec.tasks, held),), shared), how)

    @rule(target=hosts, report=attributes, how=delivery)
    def add_host(self, report: Report, how: Delivery) -> str:
        host = self._host(report)
        self._send(events.AddHost(host), how)
        return host.name

    @rule(host=hosts, again=st.none() | attributes, how=delivery)
    def remove_host(self, host: str, again: Report | None, how: Delivery) -> None:
        self._send(events.RemoveHost(host), how)
        if again:
            self._send(events.AddHost(Host(host, again)), how)

    @rule(host=hosts, report=attributes, how=delivery)
    def update_host(self, host: str, report: Report, how: Delivery) -> None:
        self._send(events.UpdateHost(host, report), how)

    @rule(host=hosts, closed=st.booleans(), how=delivery)
    def close_or_open_host(self, host: str, closed: bool, how: Delivery) -> None:
        self._send(events.SetHostClosed(host, closed), how)

    @rule(queue=queue_names, closed=st.booleans(), how=delivery)
    def close_or_open_queue(self, queue: str, closed: bool, how: Delivery) -> None:
        self._send(events.SetQueueClosed(queue, closed), how)

    @rule(limits=limit_tables(), shared=st.none() | licences, how=delivery)
    def reconfigure(self, limits: Limits, shared: Amounts | None, how: Delivery) -> None:
        self._send(events.Reconfigure(limits, shared), how)

    def _host(self, report: Report) -> Host:
        self.host_count += 1
        return Host(f"n{self.host_count}", report)

    def _submit(self, job: Job, delay: int = 0) -> Job:
        spec = evolve(job.spec, number=len(self.submitted) + 1, submit=self.now + delay)
        self.submitted.append(evolve(job, spec=spec))
        return self.submitted[-1]

    def _send(self, action: Action, how: Delivery) -> None:
        self.events.append(Timed(self.now, action, *how))


def named(job: Job, whole: bool) -> JobId:
    """A job's id; of an array, the whole or its last element."""
    return job_id(job.spec.number) if whole else job.spec.ids()[-1]


def run_machine(check: Callable[[Workload], None], run_seed: int, examples: int) -> None:
    """Raises what `check` raises for the shrunk example. Optional extra work is turned off."""
    chosen = settings(
        max_examples=examples,
        phases=[Phase.generate, Phase.shrink],
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
        stateful_step_count=STEPS,
        database=None,
        deadline=None,
    )

    @seed(run_seed)
    class Checked(Cluster):
        def teardown(self) -> None:
            if sys.exception() is None:  # or else Hypothesis has given up on this example
                check(self.workload())

    run_state_machine_as_test(Checked, settings=chosen)
