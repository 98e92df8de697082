"""`--sim-verify` passes an honest recording, and reports an altered decision where it is."""

from collections.abc import Iterator
from io import BytesIO
from itertools import zip_longest

from harness.properties.alterations import altered_lists, with_other_outcomes
from harness.properties.comparison import false_mismatch, mismatch_text
from harness.properties.trial import SIM, Trial, encoded
from harness.properties.verdicts import Finding, Verdict
from xce.command import Exit
from xce.model.decisions import Allocation, Cause, CauseKind, Decision, Reason
from xce.model.jobs import JobState
from xce.model.observations import Observation
from xce.model.recordings import RecordedRound, Snapshot
from xce.sim.driver import Replayed
from xce.sim.replay import Replay, Tally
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
    if not places:
        return None
    index, at = places[trial.probes.alter_decision % len(places)]
    altered, expected = _alter(rounds[index], baseline[index], at, way, header.has_pends)
    start = [each for each in trial.snapshots if each.round < altered.round][-1]
    honest = rounds[trial.after(start).start : index]
    recording = encoded([start, *honest, altered], header)

    for finding in trial.watchdog.run(SIM, _findings(trial, recording, expected)):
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
    return recorded._replace(decisions=decisions), Mismatch(
        seen.round, seen.time, 0 if adopted else position, ours, theirs, inconclusive=False
    )


def _findings(trial: Trial, recording: bytes, expected: Mismatch) -> Iterator[Finding | None]:
    build, tally = trial.targets.build, Tally()
    reader = RecordingReader(BytesIO(recording), "the altered recording")
    replay = Replay(build.sim_core, reader, None, build.sim_driver)
    for replayed in replay:
        tally.add(replayed)
        if replayed.recorded.round < expected.round:
            yield false_mismatch([replayed])
        else:
            yield _misreported(replayed, expected)
            yield _not_followed(replayed, replay.driver.core.snapshot())
    if tally.verdict() is not Exit.FINDING or tally.mismatches != 1:
        yield Finding("verdict", f"one altered decision is summed up as: {tally.text()}")


def _misreported(replayed: Replayed, expected: Mismatch) -> Finding | None:
    reported, hosts = replayed.mismatch, replayed.observation.hosts
    # The sim adopts an altered reconstruction, which shows in the digest or in a later decision.
    if reported == expected or (reported and not expected.position and not reported.inconclusive):
        return None
    detail = f"expected:\n{mismatch_text(expected, hosts)}"
    if reported is None:
        return Finding("missed", "verification passes an altered decision", detail=detail)
    detail += f"\nreported:\n{mismatch_text(reported, hosts)}"
    return Finding("misreported", "verification misreports an altered decision", detail=detail)


def _not_followed(replayed: Replayed, after: Snapshot) -> Finding | None:
    """Later events describe what really happened, so the recorded dispatches must stand."""
    recorded = _dispatches(replayed.recorded.decisions)
    own = _dispatches(replayed.observation.decisions)
    for job in after.jobs:
        stands = job.allocation == recorded.get(job.id)
        if job.id in own and not (stands and (job.state is JobState.PEND) != (job.id in recorded)):
            return Finding("not followed", "after a mismatch, the sim keeps its own dispatch")
    return None


def _dispatches(decisions: list[Decision]) -> dict[int, Allocation]:
    return {job: outcome for job, outcome in decisions if isinstance(outcome, Allocation)}
