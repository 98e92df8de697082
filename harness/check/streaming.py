"""Checking a large workload in bounded memory.

Equivalence is compared in every round, as the rounds come. The other properties see stretches.
"""

import pickle
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile, gettempdir
from typing import IO, Any, TypeVar

from harness.check.playing import played
from harness.check.result import Result, may_have_started
from harness.check.windows import Stretches, cut_out
from harness.properties import equivalence
from harness.properties.comparison import compare_runs
from harness.properties.trial import LIVE, SIM, Trial
from harness.properties.verdicts import Verdict
from harness.targets.pair import Targets
from harness.targets.seam import LiveRound, ReplayRound
from harness.targets.watchdog import Rounds, Watchdog
from strategies.features import Feature
from xce.controller.controller import initial_snapshot
from xce.workload.textfiles import collector_paused
from xce.workload.values import Workload

T = TypeVar("T")

_EQUIVALENCE = "equivalence"
_SPELT_OUT = "accounting", "policy"  # host by host, so they afford fewer rounds
_BATCH = 128


class _Spool:
    """Values set aside on disk, to be read back once, in order."""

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
    ) -> None:
        self.targets, self.watchdog, self.names = targets, watchdog, names
        self.others = [name for name in names if name != _EQUIVALENCE]
        self.result = Result()
        self.thorough = thorough
        self.seekable = targets.live.native and Feature.SNAPSHOTS in targets.features
        self.stretches = Stretches(thorough, self.seekable) if self.others else None
        if self.stretches and self.seekable:
            snapshots = tuple(sorted({*workload.probes.snapshots, *self.stretches.snapshots()}))
            workload = workload._replace(probes=workload.probes._replace(snapshots=snapshots))
        self.workload = workload
        self.first_replayed: Rounds[ReplayRound] = Rounds()

    def run(self) -> Result:
        try:
            return self._run()
        except OSError as error:
            error.filename = error.filename or gettempdir()  # so that a full disk is named
            raise

    def _run(self) -> Result:
        result = self.result
        with ExitStack() as self.held:
            self.path = Path(self.held.enter_context(TemporaryDirectory(prefix="xce-")), "r")
            self.kept = self._spool()
            with collector_paused():
                result.take(self.names[0], self._run_both)
            if not result.finding and self.stretches:
                result.take(self.others[0], self._judge_stretches, self.stretches)
            if result.finding:
                result.recording = self.path.read_bytes()
        return result

    def _run_both(self) -> Verdict:
        live: Iterable[LiveRound] = chain.from_iterable(self._live_batches())
        if _EQUIVALENCE not in self.names:
            deque(live if self.targets.live.native else chain(live, self._replayed()), 0)
            return None
        comparable = self.targets.comparable
        return compare_runs(
            (comparable(one.seen) for one in live),
            (comparable(one.seen) for one in self._replayed()),
            equivalence.SIDES,
            self.targets.observed,
        )

    def _live_batches(self) -> Iterator[list[LiveRound]]:
        """The recording holds each batch by the time that it comes."""
        if self.targets.live.streams and self.targets.replay.streams:
            return self._playing()
        spool = self._spool()
        for batch in self._playing():
            spool.add(batch)
        return iter(spool)

    def _playing(self) -> Iterator[list[LiveRound]]:
        result = self.result
        recording = self.held.enter_context(self.path.open("wb"))
        rounds = self.held.enter_context(
            closing(played(self.targets.live, self.workload, recording))
        )
        for batch in self.watchdog.batches(LIVE, rounds, _BATCH):
            recording.flush()
            if self.stretches and (wanted := self.stretches.within(result.rounds, batch)):
                self.kept.add(wanted)
            result.rounds += len(batch)
            result.started = result.started or any(may_have_started(one.seen) for one in batch)
            yield batch

    def _replayed(self) -> Iterator[ReplayRound]:
        recording = self.held.enter_context(self.path.open("rb"))
        rounds = self.held.enter_context(closing(self.targets.replay.replay(recording)))
        done = 0
        for batch in self.watchdog.batches(SIM, rounds, _BATCH):
            if self.stretches and not self.targets.live.native:
                self.first_replayed.done += self.stretches.within(done, batch)
            done += len(batch)
            yield from batch

    def _judge_stretches(self, stretches: Stretches) -> None:
        result = self.result
        seen_by: Counter[str] = Counter()
        for trial in self._trials(stretches):
            if trial.initial.round:
                # If the stretch's snapshot is wrong, no other property is to blame for it.
                blamed = "snapshot" if "snapshot" in self.names else self.others[0]
                result.take(blamed, equivalence.check, trial)
            result.judge(trial, self.others)
            if result.finding:
                return
            counts = dict.fromkeys(self.others, len(trial.live.done))
            if trial.policy_rounds is not None:
                counts |= {name: trial.policy_rounds for name in _SPELT_OUT if name in counts}
            seen_by.update(counts)
        result.sampled = {name: count for name, count in seen_by.items() if count < result.rounds}

    def _trials(self, stretches: Stretches) -> Iterator[Trial]:
        kept = chain.from_iterable(self.kept)
        probes, initial = self.workload.probes, initial_snapshot(self.workload)
        checked = stretches.checked(self.result.rounds)
        parts = cut_out(self.path, checked) if self.targets.live.native else None
        for after, last in stretches.of(self.result.rounds):
            live: Rounds[LiveRound] = Rounds()
            live.done += islice(kept, last - after)
            if (after, last) not in checked:
                continue
            snapshot, recording = next(parts) if parts else (initial, b"")
            trial = Trial(
                self.targets,
                self.watchdog,
                self.others,
                probes._replace(snapshots=tuple(n for n in probes.snapshots if after < n <= last)),
                snapshot if after else initial,
                live,
                recording,
                is_sample=not self.thorough,
            )
            if not parts:
                trial.replayed = self.first_replayed
            yield trial

    def _spool(self) -> _Spool:
        return _Spool(self.held.enter_context(TemporaryFile()))
