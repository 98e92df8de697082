"""Our own scheduler behind the protocol: as a class, and with `python -m` as an executable."""

from collections.abc import Iterator
from pathlib import Path

from harness.faults.planting import Build
from harness.jsonl.fields import Fields, Message
from harness.jsonl.reading import Translator
from harness.jsonl.serving import serve
from harness.jsonl.snapshots import SnapshotDraft
from harness.jsonl.writing import observation_messages
from harness.targets.builtin import BuiltinReplay, Restartable
from harness.targets.outside.declaration import OUR_OBSERVATIONS
from strategies.features import Feature
from xce.model.events import Event
from xce.model.plain import plain
from xce.model.recordings import Header
from xce.normal.memory import MemoryTransport
from xce.wire.recorder import Recorder


class Scheduler:
    features = tuple(Feature)
    observations = OUR_OBSERVATIONS
    policy = recording = "xce"
    build = Build()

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

    def replay(self, recording: Path) -> Iterator[Message]:
        with recording.open("rb") as stream:
            for replayed in BuiltinReplay(self.build).replay(stream):
                yield from observation_messages(plain(replayed.seen))


if __name__ == "__main__":
    serve(Scheduler)
