"""Large workloads with what SWF logs lack: uneven hosts, memory sizes, select, limits, splits.

`python -m benchmarks.synthetic KIND SIZE OUT.toml` writes one.
"""

import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from random import Random

from attrs import evolve

from xce.model.events import RemoveHost
from xce.model.jobs import JobSpec
from xce.model.resources import Host, Limit, Queue
from xce.workload.request_text import parse_request
from xce.workload.toml_writer import workload_text
from xce.workload.values import Job, Timed, Workload

_REQUESTS = (
    (1, "rusage[mem={mem}]"),
    (1, "select[ssd] rusage[mem={mem},lic=1]"),
    (4, "select[mem>=64G] rusage[mem={mem}] span[hosts=1]"),
    (24, "rusage[mem={mem}/task]"),
    (100, "select[os==lin] rusage[mem={mem}]"),
    (64, "rusage[mem={mem}] span[ptile=8]"),
    (48, "rusage[mem={mem}/task] span[block=4]"),
    (17, "1*{{select[ssd] rusage[mem={mem}]}} + 16*{{span[ptile=4]}}"),
    (2, "{{rusage[gpu=1,mem={mem}]}} || {{select[!ssd] rusage[mem={mem}]}}"),
)
_LIMITS = (
    Limit("user", (("slots", 600),), per_user=("all",)),
    Limit("node", (("jobs", 12),), per_host=("all",)),
)


def uneven_hosts(count: int, random: Random) -> tuple[Host, ...]:
    return tuple(
        Host(
            f"n{number}",
            (
                ("gpu", random.choice((0, 0, 0, 4))),
                ("mem", random.randrange(16_000, 260_000, 250)),
                ("os", random.choice(("lin", "lin", "bsd"))),
                ("slots", random.choice((8, 16, 24, 64))),
                ("ssd", random.random() < 0.3),
            ),
        )
        for number in range(1, count + 1)
    )


def mixed(jobs: int, hosts: int = 200, limits: tuple[Limit, ...] = _LIMITS) -> Workload:
    """On 200 hosts it keeps a backlog of some dozens of classes."""
    random = Random(1)
    submitted, now = [], 0
    for number in range(1, jobs + 1):
        now += random.randrange(20)
        tasks, text = random.choice(_REQUESTS)
        request = parse_request(text.format(mem=random.randrange(100, 6_000, 100)))
        spec = JobSpec(number, now, tasks, request, f"u{random.randrange(20)}")
        submitted.append(Job(spec, random.randrange(2_600)))
    cluster = uneven_hosts(hosts, random)
    return Workload(cluster, tuple(submitted), limits=limits, shared=(("lic", 20),))


def many_limits(count: int) -> Workload:
    """Each user comes under a twentieth of them."""
    limits = tuple(Limit(f"l{n}", (("slots", 500 + n),), (f"u{n % 20}",)) for n in range(count))
    return mixed(1_000, limits=limits)


def backlog(count: int) -> Workload:
    """Every job is submitted at once, in 60 classes and at many priorities."""
    random = Random(1)
    specs = (
        JobSpec(n, 0, random.choice((1, 2, 8)), user=f"u{n % 20}", priority=random.randrange(100))
        for n in range(1, count + 1)
    )
    return Workload(uneven_hosts(20, random), tuple(Job(s, random.randrange(999)) for s in specs))


def array(count: int) -> Workload:
    spec = JobSpec(1, request=parse_request("rusage[mem=3G]"), array=tuple(range(1, count + 1)))
    return Workload(uneven_hosts(20, Random(1)), (Job(spec, 60),), limits=_LIMITS)


def own_memory(count: int, varied: bool = False) -> Workload:
    """Every job is a class of its own. If varied, memory, tasks and users' limits all bind."""
    random = Random(1)
    jobs = []
    for number in range(1, count + 1):
        mem = random.randrange(1_000, 100_000) if varied else 1_000 + number
        tasks, user = (random.randint(1, 8), f"u{number % 20}") if varied else (1, "user")
        spec = JobSpec(number, 0, tasks, parse_request(f"rusage[mem={mem}]"), user)
        jobs.append(Job(spec, random.randint(60, 3_600)))
    hosts = tuple(Host(f"n{n}", (("mem", 256_000), ("slots", 8))) for n in range(1, 17))
    limits = (Limit("user", (("slots", 16),), per_user=("all",)),) if varied else ()
    return Workload(hosts, tuple(jobs), limits=limits)


def own_select(count: int) -> Workload:
    """Every job has its own threshold, on 2,000 hosts of which few are alike."""
    requests = (parse_request(f"select[mem>{16_000 + n} && ncpus>=4]") for n in range(count))
    jobs = (Job(JobSpec(n, request=request), 60) for n, request in enumerate(requests, 1))
    return Workload(uneven_hosts(2_000, Random(1)), tuple(jobs))


def wide_round(count: int) -> Workload:
    """One round starts a job on every host."""
    hosts = tuple(Host(f"n{n}", (("slots", 1),)) for n in range(1, count + 1))
    return Workload(hosts, (Job(JobSpec(1, array=tuple(range(1, count + 1))), 1),))


def preemptions(count: int, tasks: int = 0) -> Workload:
    """So many jobs fill the cluster. Urgent ones then come one by one, or one with many tasks."""
    random = Random(1)
    hosts = tuple(Host(f"n{n}", (("slots", 8),)) for n in range(1, count // 8 + 1))
    jobs = [Job(JobSpec(n, user=f"u{n % 20}"), 10**6 + n) for n in range(1, count + 1)]
    for n in range(1, 2 if tasks else count // 10 + 1):
        spec = JobSpec(count + n, n, tasks or random.choice((1, 2, 8)), queue="high")
        jobs.append(Job(spec, 10**5))
    return Workload(hosts, tuple(jobs), (Queue("high", 1, preempts=("normal",)),))


def dependencies(count: int, after: Callable[[int], Iterable[int]]) -> Workload:
    """Every job is submitted at once."""
    jobs = (Job(JobSpec(n, after=tuple(after(n))), 1 + n % 7) for n in range(1, count + 2))
    return Workload(uneven_hosts(20, Random(1)), tuple(jobs))


def lost_hosts(count: int) -> Workload:
    """Half of the hosts go at once, each with its job."""
    full = wide_round(count)
    gone = tuple(Timed(1, RemoveHost(host.name)) for host in full.hosts[::2])
    return evolve(full, jobs=(evolve(full.jobs[0], runtime=9),), events=gone)


KINDS: dict[str, Callable[[int], Workload]] = {
    "jobs": mixed,
    "hosts": lambda count: mixed(2_000, count),
    "pending jobs": backlog,
    "limits": many_limits,
    "array elements": array,
    "classes": own_memory,
    "varied classes": lambda count: own_memory(count, varied=True),
    "selects": own_select,
    "hosts in one round": wide_round,
    "running jobs, with many preemptions": preemptions,
    "running jobs, with one wide preemption": lambda count: preemptions(count, count // 2),
    "hosts, half of them removed": lost_hosts,
    "dependencies in a chain": lambda count: dependencies(count, lambda n: range(1, n)[-1:]),
    "dependencies on one job": lambda count: dependencies(count, lambda n: range(1, n)[:1]),
    "dependencies of one job": lambda count: dependencies(
        count, lambda n: range(2, count + 2) if n == 1 else ()
    ),
}

if __name__ == "__main__":
    kind, size, out = sys.argv[1:]
    Path(out).write_text(workload_text(KINDS[kind](int(size))), encoding="utf-8")
