"""`xce_scheduler --sim` prints what the replay did, and exits as the manual says.

It is given the honest recording, and then one that the probes have changed in one of several ways.
"""

import os
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.properties.chance import Chance
from harness.properties.comparison import first_unlike_line
from harness.properties.recording import places_in
from harness.properties.trial import SIM, Frame, Trial, decoded, encoded
from harness.properties.verdicts import Finding, Verdict
from harness.properties.wording import counted, decision_words, escaped
from harness.targets.command_line import Ran, run_scheduler
from harness.targets.replay_options import ReplayOptions
from xce.command import Exit
from xce.core.core import make_core
from xce.model.decisions import Allocation, Cause, CauseKind, Preemption, Reason
from xce.model.events import Modify
from xce.model.fields import amended
from xce.model.jobs import MAX_NUMBER, JobSpec, job_id
from xce.model.observations import Observation
from xce.model.recordings import Header, RecordedRound
from xce.normal.schedule import Schedule
from xce.sim.replay import Replay
from xce.sim.snapshot_check import WrongSnapshot
from xce.sim.verification import Mismatch
from xce.wire.reader import RecordingReader

_COMMAND = "`xce_scheduler --sim`"
_MOST_FRAMES = 16  # of a changed recording
_MOST_SHOWN = 10  # mismatches of each kind
_STRANGE_PEND = job_id(MAX_NUMBER), Reason((Cause(CauseKind.QUEUE_CLOSED, "altered"),))


def check(trial: Trial) -> Verdict:
    if threading.current_thread() is not threading.main_thread() or not trial.baseline:
        return None  # what it prints could not be told from another thread's output
    _ = trial.snapshots, trial.frames  # which have watchdogs of their own
    chance = Chance.of(trial.probes)
    with TemporaryDirectory(prefix="xce-") as folder:
        found = trial.watchdog.run(SIM, _findings(trial, Path(folder), chance)).whole()
    return next(filter(None, found), None)


def _command(given: Path, recording: bytes, *options: object) -> Ran:
    given.write_bytes(recording)
    ran = run_scheduler("--sim", given, *options)
    folder = escaped(f"{given.parent}{os.sep}")  # which is another in each run
    return Ran(ran.status, ran.stdout.replace(folder, ""), ran.stderr.replace(folder, ""))


def _wrong_status(ran: Ran, given: str, due: Exit) -> Finding | None:
    summary = f"{_COMMAND} exits {int(ran.status)} on {given}, not {int(due)}"
    return None if ran.status == due else Finding("status", summary, detail=ran.stderr.rstrip())


def _findings(trial: Trial, folder: Path, chance: Chance) -> Iterator[Finding | None]:
    """An item for each step, so that the watchdog sees progress."""
    recording, given, output = trial.recording, folder / "given.replay", folder / "output.replay"
    if trial.workload:
        stream, build = BytesIO(), trial.targets.build
        for _ in Schedule(False).rounds(
            trial.workload, stream, build.live_core, build.normal_driver
        ):
            yield None
        if list(decoded(recording := stream.getvalue())) != trial.frames:
            yield Finding("recording", "`xce run --record` writes another recording")
    # Naming a large input's hosts would cost more than all other properties.
    options = ["--sim-verify", "--sim-output", output, *["--decisions"] * (not trial.is_large)]
    ran = _command(given, recording, *options)
    lines = [] if trial.is_large else list(_decision_lines(trial.baseline))
    yield first_unlike_line(
        "output", _COMMAND, ran.stdout.splitlines(), [*lines, _tally(trial.baseline)]
    )
    yield _wrong_status(ran, "an honest recording", Exit.AGREE)
    if not output.exists() or _rounds(decoded(output.read_bytes())) != trial.rounds:
        yield Finding("sim output", "`--sim-output` does not hold the replay's rounds")
    yield from _of_changed(trial, given, output, chance)
    yield _of_overwriting(trial, given, output, chance) if chance.one_in(2) else None


def _rounds(frames: Iterable[Frame]) -> list[RecordedRound]:
    return [frame for frame in frames if isinstance(frame, RecordedRound)]


def _of_overwriting(trial: Trial, given: Path, output: Path, chance: Chance) -> Finding | None:
    """As "What a command writes over" in docs/recordings.md says."""
    recording, force = encoded(trial.frames[:2], trial.header), chance.one_in(3)
    capture = encoded(trial.frames[:1], Header("the daemon, at some speed"))
    kinds = {"an empty file": b"", "a recording": recording, "a daemon's capture": capture}
    kinds |= {"a workload": b"format = 1\n", "a text": b"notes\n", "its input": recording}
    what, held = chance.pick(list(kinds.items()))
    output.write_bytes(held)
    output.chmod(0o640)
    path = given if what == "its input" else output
    if chance.one_in(3):
        (link := given.with_name("link.replay")).symlink_to(path)
        path = link
    files = {given, output, path}
    ran = _command(given, recording, "--sim-output", path, *["--force"] * force)
    may = what in ("an empty file", "a recording") or (force and what != "its input")
    is_written = path.resolve().read_bytes() != held
    is_tidy = {*given.parent.iterdir()} == files and output.stat().st_mode & 0o777 == 0o640
    if is_written != may or not is_tidy or (path not in (given, output) and not path.is_symlink()):
        summary = (
            f"`--sim-output`{' with --force' * force} does not treat {what} as the manual says"
        )
        return Finding("overwriting", summary)
    return _wrong_status(ran, f"an output that is {what}", Exit.AGREE if may else Exit.BAD_INPUT)


def _changed(trial: Trial, chance: Chance) -> tuple[str, list[Frame], bool]:
    """What the frames are, and whether a replay of them must find something wrong."""
    first, *frames = trial.frames[:_MOST_FRAMES]
    rounds = _rounds(frames)
    one = chance.pick(rounds)

    def with_one(instead: RecordedRound) -> list[Frame]:
        return [first, *(instead if frame is one else frame for frame in frames)]

    match chance.randrange(8):
        case 0:
            altered = one._replace(digest=(one.digest or 0) ^ 1)
            return "a recording with an altered digest", with_one(altered), True
        case 1:
            longer = (each._replace(decisions=[*each.decisions, _STRANGE_PEND]) for each in rounds)
            return "a recording with altered decisions", [first, *longer], True
        case 2:
            wrong = [amended(trial.snapshots[0], time=first.time ^ 1)] * chance.pick((1, 2, 11))
            return "a recording with altered snapshots", [first, *wrong, *frames], True
        case 3:
            queue = "x" + max((queue.name for queue in trial.initial.queues), key=len)
            spec = amended(JobSpec(MAX_NUMBER), queue=queue)
            event = spec if chance.one_in(2) else Modify(job_id(1), queue=queue)
            altered = one._replace(events=[*one.events, event])
            return "a recording with an unknown queue", with_one(altered), True
        case 4 | 5:
            busiest = max(trial.snapshots, key=lambda s: sum(bool(j.allocation) for j in s.jobs))
            options = ReplayOptions(busiest.round, allocations=False)
            start, rounds = options.applied(trial.snapshots, trial.rounds)
            return "a recording without allocations", [start, *rounds[:_MOST_FRAMES]], False
    return "a recording", [first, *frames], False


def _of_changed(
    trial: Trial, given: Path, output: Path, chance: Chance
) -> Iterator[Finding | None]:
    what, frames, is_wrong = _changed(trial, chance)
    header, verify = trial.header, not chance.one_in(5)
    if chance.one_in(3):
        notes, first = ("skipped 2 lines", "\x1b[0m"), chance.pick(frames).round + chance.one_in(2)
        header = header._replace(skipped=notes, skipped_from=first, foreign_policy=True)
        header = header._replace(waives=("span",))
        what += ", of an incomplete import"
    whole = recording = encoded(frames, header)
    *places, end = places_in(whole)
    harm = chance.pick(("", "", "", "", "cut short", "cut short", "damaged"))
    if harm:
        inside = chance.pick((0, 1, 23))
        recording = whole[: (at := end.offset + inside)]
        if harm == "damaged":
            recording += bytes([whole[at] ^ 1]) + whole[at + 1 :]
        what += f", that is {harm}"
    output.unlink(missing_ok=True)
    ran = _command(given, recording, "--sim-output", output, *["--sim-verify"] * verify)
    yield None
    due = _Due(whole, verify)
    yield None
    if is_wrong and not due.is_wrong:
        yield Finding("missed", f"a replay finds nothing wrong in {what}")
    lines, errors, status = due.lines, due.errors, due.status(harm)
    last = places[-1].number
    after = f"after round {last}" if last else "before any round"
    place = f"{given.name}: byte {end.offset}, {after}"
    if harm == "damaged":
        lines.append(f"before the damage: {due.tally}")
        cause = "the recording is damaged: a frame's head fails its checksum"
        errors.append(f"xce_scheduler: {place}: {cause}")
    else:
        lines.append(due.tally)
        if harm:
            where = "in the middle of a frame" if inside else "before its end record"
            lines.append(f"{place}: the recording was cut short {where}")
        lines += (f"when it was imported: {escaped(note)}" for note in header.skipped)
    yield _wrong_status(ran, what, status)
    yield first_unlike_line(
        "report", _COMMAND, (ran.stdout + ran.stderr).splitlines(), lines + errors
    )
    if output.exists() != (not harm or (harm == "cut short" and bool(_rounds(frames)))):
        yield Finding("sim output kept", f"`--sim-output` is wrongly kept or dropped for {what}")
    elif output.exists():
        written = RecordingReader(BytesIO(output.read_bytes()), "the output").header
        if written != Header("sim mode", True, header.skipped, header.skipped_from):
            yield Finding("sim output's header", f"`--sim-output` has a wrong header for {what}")


class _Due:
    """What there is to say of a whole recording, from a replay that `verification` judges."""

    def __init__(self, recording: bytes, verify: bool) -> None:
        self.lines: list[str] = []
        self.errors: list[str] = []
        self.is_wrong = False
        self._verify, self._counts = verify, Counter[str]()
        self._failing: list[int] = []  # the rounds that make the command fail
        reader = RecordingReader(BytesIO(recording), "the changed recording")
        self._header, self._seen = reader.header, list[Observation]()
        replay = Replay(make_core, reader)
        replay.on_wrong_snapshot = self._take_snapshot
        for replayed in replay:
            self._seen.append(seen := replayed.observation)
            for error in seen.errors:
                self.errors.append(f"round {seen.round}: {escaped(error)}")
                self._take("error", seen.round, [])
            if mismatch := replayed.mismatch:
                kind = "doubt" if mismatch.inconclusive else "mismatch"
                self._take(kind, seen.round, _mismatch_lines(mismatch, seen.hosts))
        self.tally = _tally(self._seen, self._counts)

    def status(self, harm: str) -> Exit:
        header = self._header
        if harm == "damaged":
            return Exit.BAD_INPUT
        if any(not header.skipped or each < header.skipped_from for each in self._failing):
            return Exit.FINDING
        is_blind = not self._seen or any(seen.usage is None for seen in self._seen)
        is_unsure = harm or header.skipped or (self._verify and is_blind)
        return Exit.INCONCLUSIVE if is_unsure else Exit.AGREE

    def _take_snapshot(self, wrong: WrongSnapshot) -> None:
        head = f"the snapshot after round {wrong.round} differs in {wrong.what}"
        lines = head, f"  recorded  {wrong.recorded}", f"  sim       {wrong.own}"
        self._take("snapshot", wrong.round + 1, [*map(escaped, lines)])

    def _take(self, kind: str, number: int, lines: list[str]) -> None:
        self._counts[kind] += 1
        if self._verify and self._counts[kind] <= _MOST_SHOWN:
            self.lines += lines
        if kind != "doubt":
            self.is_wrong = True
            self._failing += [number] * (self._verify or kind == "error")


def _mismatch_lines(mismatch: Mismatch, hosts: Sequence[str]) -> list[str]:
    head = f"round {mismatch.round} (time {mismatch.time}): "
    doubt = " (inconclusive: usage is unavailable)" * mismatch.inconclusive
    if not mismatch.position:
        return [f"{head}usage or an allocation differs from the recorded digest{doubt}"]
    return [
        f"{head}decision {mismatch.position} differs{doubt}",
        f"  recorded  {decision_words(mismatch.recorded, hosts)}",
        f"  sim       {decision_words(mismatch.own, hosts)}",
    ]


def _decision_lines(rounds: list[Observation]) -> Iterator[str]:
    for seen in rounds:
        for at, decision in enumerate(seen.decisions):
            words = decision_words(decision, seen.hosts)
            mark = " (reconstructed)" * (at < seen.reconstructed)
            yield f"round {seen.round} (time {seen.time}): {words}{mark}"


def _tally(rounds: list[Observation], wrong: Counter[str] | None = None) -> str:
    wrong = wrong or Counter()
    own = Counter(type(made) for seen in rounds for _, made in seen.decisions[seen.reconstructed :])
    blind = sum(seen.usage is None for seen in rounds)
    doubts = f"{wrong['doubt']:,} with an inconclusive difference"
    parts = (
        (True, counted(len(rounds), "round")),
        (True, f"{own[Allocation]:,} dispatched"),
        (own[Preemption], f"{own[Preemption]:,} preempted"),
        (True, f"{sum(seen.reconstructed for seen in rounds):,} reconstructed"),
        (True, f"{counted(wrong['mismatch'], 'round')} unlike the recording"),
        (blind, f"usage unavailable in {counted(blind, 'round')} ({doubts})"),
        (wrong["snapshot"], f"{counted(wrong['snapshot'], 'snapshot')} unlike the replay"),
        (wrong["error"], counted(wrong["error"], "error")),
    )
    return ", ".join(text for is_shown, text in parts if is_shown)
