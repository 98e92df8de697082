"""A copy of a workload or recording with other names, checked to decide as the original does."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from harness.corpus.renaming import Renaming
from xce.controller.controller import Controller, play
from xce.core.core import make_core
from xce.model.decisions import Decision
from xce.model.errors import InputError
from xce.model.recordings import RecordedRound, Snapshot
from xce.normal.memory import MemoryScheduler, MemoryTransport
from xce.sim.driver import SimDriver
from xce.wire.errors import RecordingCutShort
from xce.wire.reader import RecordingReader
from xce.wire.recorder import Recorder
from xce.workload.toml_writer import workload_text
from xce.workload.values import Workload

ORIGIN = "a recording with its names replaced"


def write_workload(old: Workload, copy: BinaryIO) -> Renaming:
    renaming = Renaming()
    renaming.workload(old)
    renaming.settle()
    new = renaming.workload(old)
    for number, (was, now) in enumerate(zip(_decided(old), _decided(new), strict=False), 1):
        if renaming.decisions(was) != now:
            raise _changes(number)
    copy.write(workload_text(new).encode())
    return renaming


def write_recording(path: Path, copy: BinaryIO) -> Renaming:
    """A recording that was cut short stays so."""
    renaming = Renaming()
    with path.open("rb") as stream, suppress(RecordingCutShort):
        for frame in RecordingReader(stream, str(path)):
            if isinstance(frame, RecordedRound):
                renaming.round(frame)
            else:
                renaming.snapshot(frame.load())
    renaming.settle()
    with path.open("rb") as stream, suppress(RecordingCutShort):
        reader = RecordingReader(stream, str(path))
        recorder = Recorder(copy, reader.header._replace(origin=ORIGIN))
        twins = None
        for frame in reader:
            if isinstance(frame, RecordedRound):
                assert twins
                recorder.round(twins.renamed(frame))
            else:
                snapshot = frame.load()
                twins = twins or _Twins(renaming, snapshot, reader.header.has_pends)
                recorder.snapshot(renaming.snapshot(snapshot))
        recorder.close()
    return renaming


class _Twins:
    """A digest covers limit instances by name, so it takes a replay under each set of names."""

    def __init__(self, renaming: Renaming, initial: Snapshot, has_pends: bool) -> None:
        self._renaming = renaming
        self._old = SimDriver(make_core, initial, has_pends)
        self._new = SimDriver(make_core, renaming.snapshot(initial), has_pends)

    def renamed(self, recorded: RecordedRound) -> RecordedRound:
        renamed = self._renaming.round(recorded)
        was, now = self._old.run_round(recorded), self._new.run_round(renamed._replace(digest=None))
        if self._renaming.decisions(was.observation.decisions) != now.observation.decisions:
            raise _changes(recorded.round)
        if recorded.digest is None or was.digest == now.digest:
            return renamed
        if recorded.digest == was.digest:
            return renamed._replace(digest=now.digest)
        if now.mismatch:
            return renamed._replace(digest=None)  # of other decisions than ours, so beyond remaking
        raise InputError(
            f"round {recorded.round} differs from the replay only in its digest of usage,"
            " which cannot be given other names"
        )


def _decided(workload: Workload) -> Iterator[list[Decision]]:
    controller = Controller(workload)
    scheduler = MemoryScheduler(make_core, controller.initial, MemoryTransport())
    for _ in play(controller, scheduler):
        yield scheduler.driver.core.decisions


def _changes(number: int) -> InputError:
    return InputError(
        f"other names would change the decisions of round {number},"
        " as when a `select` puts a host's name in order with other text"
    )
