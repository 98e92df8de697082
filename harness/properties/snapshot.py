"""A replay from a snapshot equals the rest of the full replay, and a wrong one is reported."""

from collections.abc import Iterable, Iterator
from functools import partial
from io import BytesIO
from itertools import chain, count, pairwise
from typing import TypeAlias

from harness.properties.trial import SIM, Trial, encoded
from harness.properties.verdicts import Finding, Verdict
from harness.targets.replay_options import ReplayOptions
from xce.model.decisions import Allocation, Outcome
from xce.model.fields import amended
from xce.model.formatting import outcome_text
from xce.model.jobs import MAX_NUMBER, JobSpec, JobState, job_label
from xce.model.observations import Observation
from xce.model.plain import plain_outcome
from xce.model.recordings import JobSnapshot, Snapshot
from xce.model.resources import Host
from xce.model.resreq import NO_REQUEST
from xce.sim.replay import Replay
from xce.sim.snapshot_check import WrongSnapshot, value_text
from xce.wire.reader import RecordingReader
from xce.workload.request_text import request_text

_AlteredSnapshot: TypeAlias = tuple[Snapshot, str, object, object]
"""The altered snapshot, the place, and the value there in it and in the honest one."""


def check(trial: Trial) -> Verdict:
    if trial.has_our_sim and (finding := _missing_or_malformed(trial)):
        return finding
    first = trial.initial.round
    for start in trial.starts:
        if start > first:
            expected, sides = (
                trial.full_replay[start - first :],
                ("full replay", f"from round {start}"),
            )
            if verdict := trial.compare_varied(ReplayOptions(start), expected, sides):
                return verdict
    if trial.is_large or not trial.has_our_sim:
        return None
    return _alteration_missed(trial, trial.snapshots[-1])


def _missing_or_malformed(trial: Trial) -> Finding | None:
    """Only a recording in our format can be looked into."""
    baseline = trial.baseline
    taken = {frame.round for frame in trial.frames if isinstance(frame, Snapshot)}
    for seen in baseline[:-1]:
        if seen.round in trial.probes.snapshots and seen.round not in taken:
            return Finding("missing", "a snapshot was asked for and not taken", seen.round)
    for snapshot in trial.snapshots[1:]:
        if flaw := _flaw(snapshot, baseline[: trial.after(snapshot).start]):
            return Finding("malformed", f"a snapshot {flaw}", snapshot.round)
    return None


def _flaw(snapshot: Snapshot, before: list[Observation]) -> str | None:
    """What is wrong with it that no later round need show."""
    if before and snapshot.time != before[-1].time:
        return "has another time than its round"
    if any(low >= high for low, high in pairwise(chain.from_iterable(snapshot.submitted))):
        return "has ranges of job numbers that touch or are out of order"
    return None


# A snapshot that was altered in one place must be reported, with that place


def _alteration_missed(trial: Trial, honest: Snapshot) -> Finding | None:
    probes = trial.probes
    ways = [*_of_the_cluster(honest), *_of_a_job(honest, probes.alter_decision)]
    altered, what, recorded, own = ways[probes.alter_other % len(ways)]
    # A snapshot may lack allocations, as another scheduler's do. That alone is no difference.
    foreign = amended(honest, jobs=tuple(job._replace(allocation=None) for job in honest.jobs))
    recording = encoded([honest, foreign, altered], trial.header)
    reports: list[WrongSnapshot] = []

    def replayed() -> Iterator[object]:
        build = trial.targets.build
        reader = RecordingReader(BytesIO(recording), "the altered recording")
        replay = Replay(build.sim_core, reader, None, build.sim_driver)
        replay.on_wrong_snapshot = reports.append
        yield from replay

    trial.watchdog.run(SIM, replayed()).whole()
    expected = WrongSnapshot(
        honest.round, honest.time, what, value_text(recorded, ()), value_text(own, ())
    )
    if reports == [expected]:
        return None
    reported = "; ".join(" ".join(report.lines()) for report in reports) or "nothing"
    return Finding(
        "unreported",
        "an altered snapshot is not reported as it is",
        honest.round,
        honest.time,
        ("expected", "sim"),
        (("report", " ".join(expected.lines()), reported),),
        recording=recording,
    )


def _of_the_cluster(honest: Snapshot) -> Iterator[_AlteredSnapshot]:
    change = partial(amended, honest)
    yield change(time=honest.time ^ 1), "the time", honest.time ^ 1, honest.time
    shared = tuple(sorted((*honest.shared, (_unused(dict(honest.shared)), 1))))
    yield change(shared=shared), "the shared resources", dict(shared), dict(honest.shared)
    *others, queue = honest.queues
    queues = *others, amended(queue, closed=not queue.closed)
    yield change(queues=queues), f"the closed of queue {queue.name}", not queue.closed, queue.closed
    for queue in honest.queues:
        if queue.preempts:
            queues = tuple(amended(q, preempts=()) if q is queue else q for q in honest.queues)
            yield change(queues=queues), f"the preempts of queue {queue.name}", (), queue.preempts
    if honest.removed:
        whole = change(removed=honest.removed[1:])
        if len({host.name for host in whole.present_hosts()}) == len(whole.present_hosts()):
            yield whole, "the places of removed hosts", whole.removed, honest.removed
    if present := honest.present_hosts():
        first, names = present[0], " ".join(host.name for host in honest.hosts)
        new = Host(_unused(host.name for host in honest.hosts), ())
        yield change(hosts=(*honest.hosts, new)), "the hosts", f"{names} {new.name}", names
        hosts = tuple(amended(h, closed=not h.closed) if h is first else h for h in honest.hosts)
        what = f"the closed of host {first.name}"
        yield change(hosts=hosts), what, not first.closed, first.closed
    if honest.limits:
        what = f"limit {honest.limits[0].name}"
        yield change(limits=honest.limits[1:]), what, "absent", "present"
    if honest.submitted and (last := honest.submitted[-1])[1] < MAX_NUMBER:
        ranges = *honest.submitted[:-1], (last[0], last[1] + 1)
        texts = (" ".join(f"{a}-{b - 1}" for a, b in each) for each in (ranges, honest.submitted))
        yield change(submitted=ranges), "the job numbers used", next(texts), next(texts)


def _of_a_job(honest: Snapshot, choice: int) -> Iterator[_AlteredSnapshot]:
    if not honest.jobs:
        return
    at = choice % len(honest.jobs)
    job, names = honest.jobs[at], [host.name for host in honest.hosts]
    label = f"job {job_label(job.id)}"

    def with_job(*instead: JobSnapshot) -> Snapshot:
        return amended(honest, jobs=(*honest.jobs[:at], *instead, *honest.jobs[at + 1 :]))

    def text(outcome: Outcome) -> str:
        return outcome_text(plain_outcome(outcome, names))

    yield with_job(), label, "absent", "present"
    later = job._replace(attempt=job.attempt + 1)
    yield with_job(later), f"the attempt of {label}", later.attempt, job.attempt
    if job.spec.request != NO_REQUEST:
        bare = job._replace(spec=amended(job.spec, request=NO_REQUEST))
        yield with_job(bare), f"the request of {label}", "none", request_text(job.spec.request)
    for name in "run_limit", "exclusive", "throttle", "after":
        if value := getattr(job.spec, name):
            default = getattr(JobSpec(0), name)
            without = job._replace(spec=amended(job.spec, **{name: default}))
            yield with_job(without), f"the {name} of {label}", default, value
    if job.state is JobState.STARTING:
        yield with_job(job._replace(state=JobState.RUN)), f"the state of {label}", "RUN", job.state
    if job.allocation:
        held = dict(job.allocation.shared)
        more = Allocation.of(job.allocation.shares, {**held, _unused(held): 1})
        what = f"the allocation of {label}"
        yield with_job(job._replace(allocation=more)), what, text(more), text(job.allocation)


def _unused(names: Iterable[str]) -> str:
    taken = set(names)
    return next(name for number in count() if (name := f"altered{number}") not in taken)
