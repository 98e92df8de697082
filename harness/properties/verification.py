"""`--sim-verify` passes an honest recording, and reports an altered decision where it is."""

from collections.abc import Iterator, Sequence
from io import BytesIO
from itertools import zip_longest

from harness.properties.alterations import altered_lists, with_other_outcomes
from harness.properties.comparison import false_mismatch, mismatch_text
from harness.properties.summing import misjudged
from harness.properties.trial import SIM, Trial, decoded, encoded
from harness.properties.verdicts import Finding, Verdict
from xce.command import Exit
from xce.model.decisions import Allocation, Cause, CauseKind, Decision, Reason
from xce.model.formatting import decision_text
from xce.model.jobs import JobState
from xce.model.observations import Observation
from xce.model.plain import plain_outcome
from xce.model.recordings import RecordedRound, Snapshot
from xce.sim.driver import Replayed
from xce.sim.replay import Replay
from xce.sim.verification import Mismatch
from xce.wire.reader import RecordingReader

_FOREIGN = Reason((Cause(CauseKind.FOREIGN, "in its own words"),))


def check(trial: Trial) -> Verdict:
    baseline = trial.baseline
    for recorded, seen, (_, mismatch) in zip(trial.rounds, baseline, trial.replayed, strict=False):
        if mismatch:
            return false_mismatch([Replayed(recorded, seen, None, mismatch)])

    # The low bits choose how the recording is written: as ours are, or as another scheduler's.
    way, dialect = divmod(trial.probes.alter_how, 8)
    header = trial.header._replace(has_pends=trial.header.has_pends and dialect != 7)
    rounds = trial.rounds if dialect < 5 else [_as_foreign(each, dialect) for each in trial.rounds]
    places = [
        (index, at)
        for index, (recorded, seen) in enumerate(zip(rounds, baseline, strict=False))
        # Only the digest can tell that a reconstructed dispatch was altered.
        for at in range(seen.reconstructed * (recorded.digest is None), len(recorded.decisions))
    ]
    if dialect == 4:  # reconstructed dispatches are too few to be met by chance
        places = [(i, at) for i, at in places if at < baseline[i].reconstructed] or places
    if not places:
        return None
    index, at = places[trial.probes.alter_decision % len(places)]
    altered, expected = _alter(rounds[index], baseline[index], at, way, header.has_pends)
    start = [each for each in trial.snapshots if each.round < altered.round][-1]
    honest = rounds[trial.after(start).start : index]
    recording = encoded([start, *honest, altered], header)

    # Where the recording has no digest, the output differs from it in the most ways.
    output = BytesIO() if dialect == 5 else None
    for finding in trial.watchdog.run(SIM, _findings(trial, recording, expected, output)):
        if finding:
            return finding._replace(round=altered.round, time=altered.time, recording=recording)
    return None


def _as_foreign(recorded: RecordedRound, dialect: int) -> RecordedRound:
    """Without a digest (5), also with reasons in other words (6), or with no PEND at all (7)."""
    decisions = [
        (job, _FOREIGN if dialect == 6 and isinstance(outcome, Reason) else outcome)
        for job, outcome in recorded.decisions
        if dialect != 7 or isinstance(outcome, Allocation)
    ]
    return recorded._replace(decisions=decisions, digest=None)


def _alter(
    recorded: RecordedRound, seen: Observation, at: int, way: int, has_pends: bool
) -> tuple[RecordedRound, Mismatch]:
    """The round with one decision altered, and the mismatch that must be reported."""
    adopted = at < seen.reconstructed
    alter = with_other_outcomes if adopted else altered_lists
    ways = list(alter(recorded.decisions, at, len(seen.hosts)))
    decisions = ways[way % len(ways)]
    own = [each for each in seen.decisions if has_pends or isinstance(each[1], Allocation)]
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
    yield misjudged(done, Exit.FINDING)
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
    """Later events describe what really happened, so the recorded dispatches must stand."""
    recorded = _dispatches(replayed.recorded.decisions)
    own = _dispatches(replayed.observation.decisions)
    for job in after.jobs:
        stands = job.allocation == recorded.get(job.id)
        if job.id in own and not (stands and (job.state is JobState.PEND) != (job.id in recorded)):
            return Finding("not followed", "after a mismatch, the sim keeps its own dispatch")
        if job.id in recorded and job.state is JobState.PEND:
            return Finding("not followed", "after a mismatch, the sim ignores a recorded dispatch")
    return None


def _dispatches(decisions: list[Decision]) -> dict[int, Allocation]:
    return {job: outcome for job, outcome in decisions if isinstance(outcome, Allocation)}
