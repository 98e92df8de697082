"""Our own scheduler behind the protocol: as a class, and with `python -m` as an executable."""

from collections.abc import Iterator, Sequence
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from harness.faults.planting import Build
from harness.jsonl import fields
from harness.jsonl.fields import Fields, Message
from harness.jsonl.reading import Translator
from harness.jsonl.serving import serve
from harness.jsonl.snapshots import SnapshotDraft
from harness.jsonl.writing import observation_messages
from harness.targets.builtin import BuiltinReplay, Restartable
from harness.targets.outside.declaration import OUR_OBSERVATIONS
from harness.targets.replay_options import REPLAY_PROPERTIES, ReplayOptions
from strategies.features import Feature
from xce.model.events import Acknowledge, AttemptEvent, Event, Requeue
from xce.model.plain import plain
from xce.model.recordings import Header, RecordedRound, Snapshot
from xce.normal.memory import MemoryTransport
from xce.wire.reader import RecordingReader
from xce.wire.recorder import Recorder


class Scheduler:
    features = tuple(Feature)
    observations = OUR_OBSERVATIONS
    policy = recording = "xce"
    replay_properties: Sequence[str] = REPLAY_PROPERTIES
    build = Build()

    def __init_subclass__(cls) -> None:
        """One with a replay of its own takes no options unless it says so."""
        if "replay" in vars(cls) and "replay_properties" not in vars(cls):
            cls.replay_properties = ()

    def live(self, messages: Iterator[Message], recording: Path) -> Iterator[Message]:
        translator = Translator()
        draft = SnapshotDraft(Fields(next(messages)), translator)
        message = next(messages)
        while message["type"] in draft.parts:
            draft.parts[message["type"]](Fields(message))
            message = next(messages)
        scheduler = Restartable(self.build, draft.snapshot(), MemoryTransport())
        before: list[Event] = []
        during: list[Event] = []
        snapshots: set[int] = set()
        with recording.open("wb") as stream:
            recorder = Recorder(stream, Header(origin="xce check"))
            scheduler.driver.record_to(recorder, snapshots)
            while message["type"] != "end":
                if message["type"] == "round":
                    if message.get("snapshot"):
                        snapshots.add(message["round"])
                    scheduler.round(message["time"], before, during)
                    before, during = [], []
                    yield from observation_messages(plain(scheduler.driver.observe()))
                elif message["type"] == "restart":
                    scheduler.restart()
                    scheduler.driver.record_to(recorder, snapshots)
                else:
                    event = translator.events[message["type"]](Fields(message))
                    (during if message.get("mid_round") else before).append(event)
                message = next(messages)
            recorder.close()

    def replay(
        self,
        recording: Path,
        after_round: int | None = None,
        allocations: bool = True,
        early: Sequence[Message] = (),
    ) -> Iterator[Message]:
        filed: dict[int, list[AttemptEvent]] = {}
        for line in early:
            kind = Requeue if line["type"] == "requeue" else Acknowledge
            event = kind(fields.job(line["job"]), line["attempt"])
            filed.setdefault(line["round"], []).append(event)
        options = ReplayOptions(after_round, allocations, filed)
        with recording.open("rb") as stream:
            varied = _varied(stream, options) if options.keys() else stream
            for replayed in BuiltinReplay(self.build).replay(varied):
                yield from observation_messages(plain(replayed.seen))


def _varied(recording: BinaryIO, options: ReplayOptions) -> BinaryIO:
    reader = RecordingReader(recording, "the recording")
    frames = [frame if isinstance(frame, RecordedRound) else frame.load() for frame in reader]
    start, rounds = options.applied(
        [frame for frame in frames if isinstance(frame, Snapshot)],
        [frame for frame in frames if isinstance(frame, RecordedRound)],
    )
    recorder = Recorder(varied := BytesIO(), reader.header)
    recorder.snapshot(start)
    for each in rounds:
        recorder.round(each)
    recorder.close()
    varied.seek(0)
    return varied


if __name__ == "__main__":
    serve(Scheduler)
