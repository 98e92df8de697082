"""`--sim-verify` passes an honest recording, and reports an altered decision where it is."""

from collections.abc import Iterator, Sequence
from io import BytesIO
from itertools import zip_longest
from typing import assert_never

from harness.properties.comparison import false_mismatch, mismatch_text
from harness.properties.trial import SIM, Trial, decoded, encoded
from harness.properties.verdicts import Finding, Verdict
from xce.model.decisions import (
    Allocation,
    Cause,
    CauseKind,
    Decision,
    Outcome,
    Preemption,
    Reason,
    Share,
)
from xce.model.formatting import decision_text
from xce.model.jobs import JobId, JobState, job_id, number_of
from xce.model.observations import Observation
from xce.model.plain import plain_outcome
from xce.model.recordings import RecordedRound, Snapshot
from xce.sim.driver import Replayed
from xce.sim.replay import Replay
from xce.sim.verification import Mismatch
from xce.wire.reader import RecordingReader
from xce.workload.values import Alteration, Dialect, Probes

_VAGUE: dict[type, Outcome] = {
    Reason: Reason((Cause(CauseKind.FOREIGN, "in its own words"),)),
    Preemption: Preemption(None),
}

_CLOSED = Reason((Cause(CauseKind.QUEUE_CLOSED, "altered"),))
_ON_FIRST_HOST = Allocation((Share(1, (), 1),))


def check(trial: Trial) -> Verdict:
    baseline = trial.baseline
    for recorded, seen, replayed in zip(trial.rounds, baseline, trial.replayed, strict=False):
        if replayed.mismatch:
            return false_mismatch([Replayed(recorded, seen, None, replayed.mismatch)])

    dialect = trial.probes.alter_recording
    header = trial.header._replace(
        has_pends=trial.header.has_pends and dialect is not Dialect.NO_PENDS
    )
    ours = dialect in (Dialect.OURS, Dialect.RECONSTRUCTED)
    rounds = trial.rounds if ours else [_as_foreign(each, dialect) for each in trial.rounds]
    places = [
        (index, at)
        for index, (recorded, seen) in enumerate(zip(rounds, baseline, strict=False))
        # Only the digest can tell that a reconstructed dispatch was altered.
        for at in range(seen.reconstructed * (recorded.digest is None), len(recorded.decisions))
    ]
    if dialect is Dialect.RECONSTRUCTED:  # they are too few to be met by chance
        places = [(i, at) for i, at in places if at < baseline[i].reconstructed] or places
    elif trial.probes.alter_other % 2:  # and so are the decisions of a preemption
        places = [(i, at) for i, at in places if _is_of_preemption(rounds[i], at)] or places
    if not places:
        return None
    index, at = places[trial.probes.alter_decision % len(places)]
    altered, expected = _alter(rounds[index], baseline[index], at, trial.probes, header.has_pends)
    start = [each for each in trial.snapshots if each.round < altered.round][-1]
    honest = rounds[trial.after(start).start : index]
    recording = encoded([start, *honest, altered], header)

    # Where the recording has no digest, the output differs from it in the most ways.
    output = BytesIO() if dialect is Dialect.NO_DIGEST else None
    for finding in trial.watchdog.run(SIM, _findings(trial, recording, expected, output)):
        if finding:
            return finding._replace(round=altered.round, time=altered.time, recording=recording)
    return None


def _is_of_preemption(recorded: RecordedRound, at: int) -> bool:
    """Whether the decision is a PREEMPT, or the dispatch that follows one."""
    near = recorded.decisions[max(0, at - 1) : at + 1]
    return any(isinstance(outcome, Preemption) for _, outcome in near)


def _as_foreign(recorded: RecordedRound, dialect: Dialect) -> RecordedRound:
    """Without a digest, and perhaps with reasons in other words, or with no PEND at all."""
    vague = _VAGUE if dialect is Dialect.FOREIGN_REASONS else {}
    decisions = [
        (job, vague.get(type(outcome), outcome))
        for job, outcome in recorded.decisions
        if dialect is not Dialect.NO_PENDS or not isinstance(outcome, Reason)
    ]
    return recorded._replace(decisions=decisions, digest=None)


def _alter(
    recorded: RecordedRound, seen: Observation, at: int, probes: Probes, has_pends: bool
) -> tuple[RecordedRound, Mismatch]:
    """The round with one decision altered, and the mismatch that must be reported."""
    adopted = at < seen.reconstructed
    alter = _with_other_outcomes if adopted else _altered_lists
    ways = list(alter(recorded.decisions, at, len(seen.hosts), _stranger(seen)))
    ways = [way for way in ways if way[0] is probes.alter_how] or ways
    _, decisions = ways[probes.alter_way % len(ways)]
    own = [each for each in seen.decisions if has_pends or not isinstance(each[1], Reason)]
    position, ours, theirs = next(
        (position, ours, theirs)
        for position, (honest, ours, theirs) in enumerate(
            zip_longest(recorded.decisions, own, decisions), 1
        )
        if honest != theirs
    )
    if adopted:
        position, ours, theirs = 0, None, None
    mismatch = Mismatch(seen.round, seen.time, position, ours, theirs, inconclusive=False)
    return recorded._replace(decisions=decisions), mismatch


def _findings(
    trial: Trial, recording: bytes, expected: Mismatch, output: BytesIO | None
) -> Iterator[Finding | None]:
    build, done = trial.targets.build, []
    reader = RecordingReader(BytesIO(recording), "the altered recording")
    replay = Replay(build.sim_core, reader, output, build.sim_driver)
    for replayed in replay:
        done.append(replayed)
        if replayed.recorded.round < expected.round:
            yield false_mismatch([replayed])
        else:
            yield _misreported(replayed, expected)
            yield _not_followed(replayed, replay.driver.core.snapshot())
    if output:
        *_, written = decoded(output.getvalue())
        recorded, seen, digest, _ = done[-1]
        if written != recorded._replace(decisions=seen.decisions, digest=digest):
            yield Finding("output", "after a mismatch, the output is not what the sim decided")


def _misreported(replayed: Replayed, expected: Mismatch) -> Finding | None:
    reported, hosts = replayed.mismatch, replayed.observation.hosts
    if reported and reported.position and not expected.position:
        # An altered reconstruction is adopted, and can change a decision before the digest tells.
        expected = reported._replace(round=expected.round, inconclusive=False)
    if reported and reported == expected and _is_told(reported, hosts):
        return None
    detail = f"expected:\n{mismatch_text(expected, hosts)}"
    if reported is None:
        return Finding("missed", "verification passes an altered decision", detail=detail)
    detail += f"\nreported:\n{mismatch_text(reported, hosts)}"
    return Finding("misreported", "verification misreports an altered decision", detail=detail)


def _is_told(mismatch: Mismatch, hosts: Sequence[str]) -> bool:
    """Whether its text has the round and each side's decision, and casts no doubt."""
    head, *sides = mismatch.lines(hosts)
    if not head.startswith(f"round {mismatch.round} ") or "inconclusive" in head:
        return False
    decisions = (mismatch.recorded, mismatch.own) if mismatch.position else ()
    return len(sides) == len(decisions) and all(
        not decision
        or line.endswith(decision_text((decision[0], plain_outcome(decision[1], hosts))))
        for line, decision in zip(sides, decisions, strict=True)
    )


def _not_followed(replayed: Replayed, after: Snapshot) -> Finding | None:
    """Later events describe what really happened, so the recorded decisions must stand."""
    recorded = _dispatches(replayed.recorded.decisions)
    own = _dispatches(replayed.observation.decisions)
    recorded_victims = _victims(replayed.recorded.decisions)
    own_victims = _victims(replayed.observation.decisions)
    for job in after.jobs:
        if job.id in recorded_victims:
            if job.state is not JobState.PEND:
                return Finding(
                    "not followed", "after a mismatch, the sim ignores a recorded PREEMPT"
                )
            continue
        if job.id in own_victims:
            if job.state is JobState.PEND or job.allocation is None:
                return Finding("not followed", "after a mismatch, the sim keeps its own PREEMPT")
            continue
        stands = job.allocation == recorded.get(job.id)
        if job.id in own and not (stands and (job.state is JobState.PEND) != (job.id in recorded)):
            return Finding("not followed", "after a mismatch, the sim keeps its own dispatch")
        if job.id in recorded and job.state is JobState.PEND:
            return Finding("not followed", "after a mismatch, the sim ignores a recorded dispatch")
    return None


def _victims(decisions: list[Decision]) -> set[JobId]:
    """The jobs whose last decision is a PREEMPT."""
    return {job for job, outcome in dict(decisions).items() if isinstance(outcome, Preemption)}


def _dispatches(decisions: list[Decision]) -> dict[int, Allocation]:
    return {job: outcome for job, outcome in decisions if isinstance(outcome, Allocation)}


# Ways to alter one decision so that its round can still be encoded


def _altered_lists(
    decisions: list[Decision], at: int, host_count: int, stranger: JobId
) -> Iterator[tuple[Alteration, list[Decision]]]:
    """Each differs from `decisions` first at `at`, or for an added decision just after it."""
    before, (job, outcome), after = decisions[:at], decisions[at], decisions[at + 1 :]
    yield from _with_other_outcomes(decisions, at, host_count, stranger)
    match outcome:
        case Allocation():
            yield Alteration.KIND, [*before, (job, _CLOSED), *after]
        case Reason():
            if host_count:
                yield Alteration.KIND, [*before, (job, _ON_FIRST_HOST), *after]
        case Preemption():
            yield Alteration.KIND, [*before, (job, _CLOSED), *after]
        case _:
            assert_never(outcome)
    yield Alteration.JOB, [*before, (stranger, outcome), *after]
    yield Alteration.ADDED, [*before, (job, outcome), (stranger, outcome), *after]
    yield Alteration.DROPPED, before + after
    if after:
        yield Alteration.MOVED, [*before, after[0], (job, outcome), *after[1:]]


def _with_other_outcomes(
    decisions: list[Decision], at: int, host_count: int, stranger: JobId
) -> Iterator[tuple[Alteration, list[Decision]]]:
    """The decision stays of its kind."""
    job, outcome = decisions[at]
    others: Iterator[Outcome]
    match outcome:
        case Allocation():
            others = _other_allocations(outcome, host_count)
        case Reason():
            others = _other_reasons(outcome, host_count)
        case Preemption():
            others = iter([Preemption(stranger)])
        case _:
            assert_never(outcome)
    for other in others:
        yield Alteration.DETAILS, [*decisions[:at], (job, other), *decisions[at + 1 :]]


def _other_allocations(allocation: Allocation, host_count: int) -> Iterator[Allocation]:
    *others, last = allocation.shares
    shared = dict(allocation.shared)
    yield Allocation.of([*others, last._replace(tasks=last.tasks + 1)], shared)
    yield Allocation.of(allocation.shares, {} if shared else {"altered": 1})
    resources = () if last.resources else (("altered", 1),)
    yield Allocation.of([*others, last._replace(resources=resources)], shared)
    if unused := (1 << host_count) - 1 & ~allocation.hosts:
        yield Allocation.of([*others, last._replace(hosts=unused & -unused)], shared)


def _other_reasons(reason: Reason, host_count: int) -> Iterator[Reason]:
    *others, last = reason.causes
    if last.kind is CauseKind.FOREIGN:
        return  # its words are not ours to judge
    yield Reason(tuple(others)) if others else _CLOSED
    if last.name:
        yield Reason((*others, last._replace(name=last.name + "x")))
    if last.member:
        yield Reason((*others, last._replace(member=last.member + 1)))
    if hosts := last.hosts and last.hosts ^ (1 << host_count) - 1:
        yield Reason((*others, last._replace(hosts=hosts)))


def _stranger(seen: Observation) -> JobId:
    """A job that this round left alone. A decision for one that an event moved may be adopted."""
    numbers = set(map(number_of, (*dict(seen.decisions), *seen.states)))
    return job_id(min(set(range(1, len(numbers) + 2)) - numbers))
