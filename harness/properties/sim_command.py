"""`xce_scheduler --sim` prints what the replay did, and exits as the manual says."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import redirect_stdout
from io import BytesIO, StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.properties.comparison import first_unlike_line
from harness.properties.trial import SIM, Trial, decoded, encoded
from harness.properties.verdicts import Finding, Verdict
from xce.command import Exit
from xce.model.decisions import Allocation, Preemption
from xce.model.formatting import count_text, decision_text
from xce.model.plain import plain_outcome
from xce.model.recordings import RecordedRound
from xce.normal.schedule import Schedule
from xce.sim.batch import simulate
from xce.wire.frames import HEAD_BYTES


def check(trial: Trial) -> Verdict:
    if threading.current_thread() is not threading.main_thread() or not trial.baseline:
        return None  # what it prints could not be told from another thread's output
    with TemporaryDirectory(prefix="xce-") as folder:
        found = trial.watchdog.run(SIM, _findings(trial, Path(folder))).whole()
    return next(filter(None, found), None)


def _findings(trial: Trial, folder: Path) -> Iterator[Finding | None]:
    """An item for each step, so that the watchdog sees progress."""
    recording, output = trial.recording, folder / "output.replay"
    if trial.workload:
        stream, build = BytesIO(), trial.targets.build
        for _ in Schedule(False).rounds(
            trial.workload, stream, build.live_core, build.normal_driver
        ):
            yield None
        if list(decoded(recording := stream.getvalue())) != trial.frames:
            yield Finding("recording", "`xce run --record` writes another recording")
    status, lines = _command(folder, recording, output, decisions=not trial.is_large)
    yield first_unlike_line("output", "`xce_scheduler --sim`", lines, list(_lines(trial)))
    yield _wrong_status("an honest recording", status, Exit.AGREE)
    if [f for f in decoded(output.read_bytes()) if isinstance(f, RecordedRound)] != trial.rounds:
        yield Finding("sim output", "`--sim-output` does not hold the replay's rounds")
    if trial.probes.alter_other % 2:
        status, _ = _command(folder, recording[:-HEAD_BYTES])
        yield _wrong_status("a recording that is cut short", status, Exit.INCONCLUSIVE)
    else:
        at = trial.probes.alter_decision % len(trial.rounds)
        one = trial.rounds[at]
        altered = one._replace(digest=(one.digest or 0) ^ 1)
        frames = [altered if frame is one else frame for frame in trial.frames]
        status, _ = _command(folder, encoded(frames, trial.header))
        yield _wrong_status("a recording with an altered digest", status, Exit.FINDING)


def _command(
    folder: Path, recording: bytes, output: Path | None = None, decisions: bool = False
) -> tuple[Exit, list[str]]:
    (path := folder / "given.replay").write_bytes(recording)
    with redirect_stdout(StringIO()) as printed:
        status = simulate(path, verify=True, output=output, decisions=decisions)
    return status, printed.getvalue().splitlines()


def _lines(trial: Trial) -> Iterator[str]:
    counts: Counter[type | None] = Counter()  # of each kind of outcome; none: reconstructed
    for seen in trial.baseline:
        for at, (job, outcome) in enumerate(seen.decisions):
            is_own = at >= seen.reconstructed
            counts[type(outcome) if is_own else None] += 1
            if trial.is_large:
                continue  # naming its hosts would cost more than all other properties
            text = decision_text((job, plain_outcome(outcome, seen.hosts)))
            mark = "" if is_own else " (reconstructed)"
            yield f"round {seen.round} (time {seen.time}): {text}{mark}"
    preempted = f" {counts[Preemption]:,} preempted," * bool(counts[Preemption])
    yield (
        f"{count_text(len(trial.baseline), 'round')}, {counts[Allocation]:,} dispatched,{preempted}"
        f" {counts[None]:,} reconstructed, 0 rounds unlike the recording"
    )


def _wrong_status(given: str, status: Exit, expected: Exit) -> Finding | None:
    summary = f"`--sim-verify` exits {int(status)} on {given}, not {int(expected)}"
    return None if status is expected else Finding(f"status on {given}", summary)
