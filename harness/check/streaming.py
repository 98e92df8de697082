"""Checking a large workload in bounded memory.

`equivalence` and the auditor's properties see every round as it comes. The costly ones then see
windows, the most promising first, until their budgets are spent.
"""

import pickle
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, nullcontext
from copy import copy
from itertools import accumulate, chain
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile, gettempdir
from typing import IO, Any

from harness.check import budget
from harness.check.playing import Lag, played
from harness.check.result import Result, may_have_started
from harness.check.windows import Excerpt, Windows
from harness.properties import encoding, equivalence
from harness.properties.auditor import PROGRESS, Auditor
from harness.properties.comparison import compare_runs, wrong_snapshot_finding
from harness.properties.controller import Follower
from harness.properties.registry import PROPERTIES, Needs
from harness.properties.reruns import Comparison
from harness.properties.trial import LIVE, SIM, Frame, Trial, encoded, up_to_round
from harness.properties.verdicts import Finding, Verdict
from harness.targets.builtin import BuiltinLive, BuiltinReplay
from harness.targets.pair import AGAINST, RESTART, Targets
from harness.targets.seam import LiveRound, ReplayRound, TargetFailure
from harness.targets.watchdog import Rounds, Watchdog
from xce.controller.controller import initial_snapshot
from xce.model.fields import amended
from xce.sim.snapshot_check import WrongSnapshot
from xce.wire.reader import RecordingReader, SnapshotFrame
from xce.workload.textfiles import collector_paused
from xce.workload.values import Workload

_IN_WINDOWS = Needs.OUR_SIM, Needs.OURS
_BATCH = 128
_SHARES = 4  # no window gets more than this part of a budget while others wait
_SURE_WINDOWS = 2  # are replayed whatever they cost, or a backlog would hide what is rarest
_LEAST_ROUNDS = 4  # of a window that is replayed at all


class _Spool:
    """Values set aside on disk, to be read back in order."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._count = 0

    def add(self, value: object) -> None:
        pickle.dump(value, self._file)
        self._count += 1

    def __iter__(self) -> Iterator[Any]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._count))


class StreamedCheck:
    def __init__(
        self,
        targets: Targets,
        watchdog: Watchdog,
        names: Sequence[str],
        workload: Workload,
        thorough: bool,
        checked: int = 0,
    ) -> None:
        """The costly properties have seen the first `checked` rounds already."""
        self.targets, self.watchdog, self.names = targets, watchdog, names
        self.workload, self.thorough = workload, thorough
        self.result = Result()
        self._reader: RecordingReader | None = None  # for the snapshots in windows
        self._snapshots: dict[int, SnapshotFrame] = {}  # by round
        self._naming_steps = budget.SAMPLE_NAMING_STEPS  # that are left
        self._wrong_snapshots: list[WrongSnapshot] = []
        self.of_sim = [name for name in names if PROPERTIES[name].needs in _IN_WINDOWS]
        self._controller: Follower | None = None
        if "controller" in names:
            self.of_sim.remove("controller")
            self._controller = Follower(workload)
        self._unreplayed: deque[LiveRound] = deque()  # for `encoding`
        self._lost: Finding | None = None
        self.reruns = [name for name in (RESTART, AGAINST) if name in names]
        self.parted: dict[str, Comparison] = {}
        is_ours = isinstance(targets.live, BuiltinLive) and isinstance(
            targets.replay, BuiltinReplay
        )
        if is_ours and RESTART in names and not thorough:  # ours can begin at a window
            self.reruns.remove(RESTART)
            self.of_sim.append(RESTART)
        costly = [name for name in names if name == "policy" or name in self.of_sim]
        self.seen_by = Counter(dict.fromkeys(costly, checked))
        self.auditor = Auditor(initial_snapshot(workload), targets, names, workload)
        self._holders: deque[Excerpt | None] = deque()  # of each round that awaits its replay
        self._failure: TargetFailure | None = None  # of the live target, in the drain
        ledger = self.auditor.ledger
        self.windows = Windows(workload, ledger, thorough, checked) if costly else None

    def run(self) -> Result:
        # Each window leaves cycles behind, and only a budget bounds their number.
        collecting = nullcontext() if self.thorough else collector_paused()
        try:
            with ExitStack() as self.held, collecting:
                self.path = Path(self.held.enter_context(TemporaryDirectory(prefix="xce-")), "r")
                self._run()
        except OSError as error:
            error.filename = error.filename or gettempdir()  # so that a full disk is named
            raise
        return self.result

    def _run(self) -> None:
        result = self.result
        self._first_run = self._spool() if self.reruns else None
        first = "equivalence" if "equivalence" in self.names else self.names[0]
        result.take(first, self._run_both)
        if self._lost:
            result.finding = self._lost._replace(property_name="encoding")
        if self._failure and result.finding and result.finding.crashed:
            result.finding = None  # of a replay whose recording the drain cut short
        for name in self.auditor.verdicts:
            if not result.finding:
                result.take(name, self.auditor.verdict, name, self._failure)
        if self._controller and not result.finding:
            result.take("controller", self._controller.verdict)
        if self.windows and not result.finding:
            self._judge(list(self.windows.by_priority()))
            self.windows = None  # before the collector wakes and scans them
        if self._wrong_snapshots and not result.finding:
            result.take("snapshot", wrong_snapshot_finding, "wrong", self._wrong_snapshots[0])
        for name in self.reruns:
            if not result.finding:
                result.take(name, self._run_again, name)
        if result.finding:
            result.recording = self.path.read_bytes()
            if self.targets.live.native and result.finding.property_name != PROGRESS:
                result.recording = up_to_round(result.recording, result.rounds)
        else:
            result.sampled = {name: n for name, n in self.seen_by.items() if n < result.rounds}

    # Every round

    def _run_both(self) -> Verdict:
        live = chain.from_iterable(self._live_batches())
        if "equivalence" not in self.names:
            deque(zip(live, self._replayed(), strict=False) if self.of_sim else live, 0)
            return None
        comparable = self.targets.comparable
        return compare_runs(
            (comparable(one.seen) for one in live),
            (comparable(one.seen) for one in self._replayed()),
            equivalence.SIDES,
            self.targets.observed,
        )

    def _run_again(self, name: str) -> Verdict:
        assert self._first_run
        rerun = self.targets.rerun(name, self.workload.probes)
        comparison = Comparison(rerun)
        with (
            TemporaryFile() as recording,
            closing(played(rerun.targets.live, self.workload, recording)) as rounds,
        ):
            batches = self.watchdog.batches(rerun.actor, rounds, _BATCH)
            second = (one.seen for one in chain.from_iterable(batches))
            verdict = comparison.verdict(chain.from_iterable(self._first_run), second)
        if comparison.parted is not None:
            self.parted[name] = comparison
        return verdict

    def _follow(self, rounds: list[LiveRound]) -> None:
        auditor, windows = self.auditor, self.windows
        if "encoding" in self.names:
            self._unreplayed += rounds
        if auditor.is_draining:
            windows = None
        elif self._controller:
            for one in rounds:
                self._controller.follow(one)
        for one in rounds if windows or auditor.verdicts else ():
            if windows and not auditor.has_finding:
                windows.add(one)
                if self.of_sim:
                    self._holders.append(windows.current)
            auditor.follow(one)
        if self.result.finding or auditor.has_finding:
            self.windows = None

    def _live_batches(self) -> Iterator[list[LiveRound]]:
        """The recording holds each batch by the time that it comes."""
        live, replay = self.targets.live, self.targets.replay
        if not replay or (live.streams and replay.streams):
            return self._playing()
        spool = self._spool()
        for batch in self._playing():
            spool.add(batch)
        return iter(spool)

    def _spool(self) -> _Spool:
        return _Spool(self.held.enter_context(TemporaryFile()))

    def _playing(self) -> Iterator[list[LiveRound]]:
        """After a finding only `equivalence` goes on, as its own would be reported first."""
        result, lag = self.result, Lag(self._follow, self.auditor.drain, self.watchdog)
        recording = self.held.enter_context(self.path.open("wb"))
        rounds = self.held.enter_context(
            closing(played(self.targets.live, self.workload, recording, lag))
        )
        for batch in self._without_drain(lag.behind(rounds)):
            lag.catch_up()
            recording.flush()
            if self._first_run:
                self._first_run.add([one.seen for one in batch])
            result.rounds += len(batch)
            result.started = result.started or any(may_have_started(one.seen) for one in batch)
            self._judge_finished_windows()
            yield batch
            if (result.finding or self.auditor.has_finding) and "equivalence" not in self.names:
                return

    def _without_drain(self, rounds: Iterator[LiveRound]) -> Iterator[list[LiveRound]]:
        drain = self.auditor.drain
        try:
            for batch in self.watchdog.batches(LIVE, rounds, _BATCH):
                after = drain.after if drain else None
                yield batch if after is None else batch[: after - self.result.rounds]
        except TargetFailure as failure:
            if not self.auditor.was_cut_off:
                raise
            self._failure = failure

    def _judge_finished_windows(self) -> None:
        """A thorough check keeps every round, so it cannot wait until the end."""
        while self.thorough and self.windows and self.windows.kept[1:]:
            first = self.windows.kept[0]
            if self.of_sim and len(first.recorded) < len(first.live):
                return
            self._judge([self.windows.kept.pop(0)])

    def _replayed(self) -> Iterator[ReplayRound]:
        """Each is asked for just after its live round."""
        assert self.targets.replay
        recording = self.held.enter_context(self.path.open("rb"))
        target = self.targets.replay
        if "snapshot" in self.names and isinstance(target, BuiltinReplay):
            target = copy(target)  # most periodic snapshots lie in no window
            target.on_wrong_snapshot = self._wrong_snapshots.append
        rounds = self.held.enter_context(closing(target.replay(recording)))
        drain = self.auditor.drain
        for one in chain.from_iterable(self.watchdog.batches(SIM, rounds, _BATCH)):
            if self._unreplayed:
                played_round = self._unreplayed.popleft()
                self._lost = self._lost or encoding.of_round(played_round, one)
            if self._holders and (window := self._holders.popleft()) and one.recorded:
                window.recorded.append(one.recorded)
            if not (drain and drain.sent and one.seen.round in drain.rounds):
                yield one

    # Windows

    def _judge(self, windows: list[Excerpt]) -> None:
        if "policy" in self.names:
            self._judge_policy(windows)
        if self.of_sim:
            self._judge_sim(windows)

    def _judge_policy(self, windows: list[Excerpt]) -> None:
        left = most = inf if self.thorough else budget.sample_model_steps(self.workload)
        for done, window in enumerate(windows):
            if left <= 0 or self.result.finding:
                return
            trial = self._trial(window, len(window.live), b"")
            share = max(most / _SHARES, left / (len(windows) - done))
            trial.model_effort.budget = min(left, share)
            self.result.judge(trial, ["policy"])
            left -= trial.model_effort.steps + len(window.start.hosts)
            reached = trial.policy_rounds
            self.seen_by["policy"] += len(window.live) if reached is None else reached

    def _judge_sim(self, windows: list[Excerpt]) -> None:
        left = most = inf if self.thorough else budget.SAMPLE_STEPS
        for done, window in enumerate(windows):
            if self.result.finding:
                return
            steps = list(accumulate(map(budget.round_steps, window.live)))
            count = max(_LEAST_ROUNDS, sum(spent <= most / _SHARES for spent in steps))
            count = min(count, len(window.recorded))
            if not count:
                continue  # the run was cut off
            cost = budget.state_steps(len(window.start.hosts), len(window.start.jobs))
            cost += steps[count - 1]
            if cost > left and done >= _SURE_WINDOWS:
                continue
            left -= cost
            trial = self._trial(window, count, self._recording(window, count))
            if window.start.round:
                # The whole replay agreed, so a difference is in how the sim takes up a snapshot.
                blamed = "snapshot" if "snapshot" in self.names else self.of_sim[0]
                self.result.take(blamed, equivalence.check, trial)
            self._judge_by(trial, [name for name in self.of_sim if name not in budget.NAMING_HOSTS])
            self._judge_naming(window, trial)

    def _judge_naming(self, window: Excerpt, trial: Trial) -> None:
        """On a large cluster they see fewer of a window's rounds, but always the very first one."""
        names = [name for name in self.of_sim if name in budget.NAMING_HOSTS]
        hosts, left = len(window.start.hosts), self._naming_steps
        steps = list(accumulate(budget.naming_steps(one, hosts) for one in trial.live.done))
        share = inf if self.thorough else min(left, budget.SAMPLE_NAMING_STEPS / _SHARES)
        count = max(sum(spent <= share for spent in steps), int(left == budget.SAMPLE_NAMING_STEPS))
        if names and count:
            self._naming_steps -= steps[count - 1]
            if count < len(steps):
                trial = self._trial(window, count, self._recording(window, count))
            self._judge_by(trial, names)

    def _judge_by(self, trial: Trial, names: Sequence[str]) -> None:
        self.result.judge(trial, names)
        self.seen_by.update(dict.fromkeys(names, len(trial.live.done)))

    def _trial(self, window: Excerpt, count: int, recording: bytes) -> Trial:
        live: Rounds[LiveRound] = Rounds()
        live.done += window.live[:count]
        after, probes = window.start.round, self.workload.probes
        within = tuple(number for number in probes.snapshots if after < number <= after + count)
        probes = amended(probes, snapshots=within)
        return Trial(self.targets, self.watchdog, self.names, probes, window.start, live, recording)

    def _recording(self, window: Excerpt, count: int) -> bytes:
        """The window's first rounds as a recording, with the snapshots that were taken in them."""
        if self._reader is None:
            stream = self.held.enter_context(self.path.open("rb"))
            self._reader = RecordingReader(stream, "the recording")
        last = next(reversed(self._snapshots.values()), None)  # the file may have grown since
        for frame in self._reader.snapshots(last.offset + 1 if last else 0):
            self._snapshots[frame.round] = frame
        frames: list[Frame] = [window.start]
        for recorded in window.recorded[:count]:
            frames.append(recorded)
            if recorded.round in self._snapshots:
                frames.append(self._snapshots[recorded.round].load())
        return encoded(frames, self._reader.header)
