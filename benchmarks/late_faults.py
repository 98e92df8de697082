"""Whether each planted fault is still caught when its corpus case follows many plain jobs.

python -m benchmarks.late_faults [--jobs N] [--at-once] [FAULT ...]
"""

import argparse
from io import BytesIO

from attrs import evolve

from harness.check.checker import Checker
from harness.corpus.index import read_corpus
from harness.faults.catalogue import all_faults, fault_named
from harness.faults.planting import Build, Fault
from harness.properties.verdicts import Finding
from harness.targets.builtin import BuiltinLive
from harness.targets.subject import Subject
from xce.model.jobs import JobSpec
from xce.workload.loading import load_workload
from xce.workload.values import Job, Workload


def after_plain_jobs(case: Workload, count: int, at_once: bool = False) -> Workload:
    """The case begins once one-slot jobs have run on its cluster, one after another."""
    first = max((job.spec.number for job in case.jobs), default=0) + 1000
    plain = tuple(Job(JobSpec(first + n, submit=0 if at_once else n), 1) for n in range(count))
    before = evolve(case, jobs=plain, events=())
    rounds = sum(1 for _ in BuiltinLive(Build()).play(before, BytesIO()))
    delay = count + 1
    jobs = (evolve(job, spec=evolve(job.spec, submit=job.spec.submit + delay)) for job in case.jobs)
    return evolve(
        case,
        jobs=(*plain, *jobs),
        events=tuple(evolve(event, at=event.at + delay) for event in case.events),
        probes=evolve(case.probes, snapshots=tuple(n + rounds for n in case.probes.snapshots)),
    )


def late_finding(fault: Fault, count: int, at_once: bool = False) -> Finding | None:
    """What `xce check` finds with its default options."""
    corpus = read_corpus()
    entry = next(entry for entry in corpus.entries if entry.fault == fault.name)
    case = load_workload(corpus.path(entry)).workload
    with Checker(Subject(fault.name)) as checker:
        return checker.check(after_plain_jobs(case, count, at_once)).finding


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faults", nargs="*", metavar="FAULT")
    parser.add_argument("--jobs", type=int, default=5000)
    parser.add_argument("--at-once", action="store_true", help="submit the plain jobs together")
    args = parser.parse_args()
    faults = [fault_named(name) for name in args.faults] or all_faults()
    caught = 0
    for fault in faults:
        finding = late_finding(fault, args.jobs, args.at_once)
        caught += finding is not None
        found = f"{finding.kind}, round {finding.round}" if finding else "MISSED"
        print(f"{fault.name:36} {fault.caught_by:17} {found}", flush=True)
    print(f"\n{caught} of {len(faults)} faults are caught after {args.jobs:,} plain jobs")


if __name__ == "__main__":
    main()
