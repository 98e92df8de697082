"""Our own scheduler, dressed as other people's ports of it."""

import io

from harness.faults.catalogue import fault_named
from harness.importers.capture import import_capture
from harness.importers.capture_export import export_capture
from harness.targets.outside.ours import Scheduler
from xce.wire.reader import RecordingReader


class Faulty(Scheduler):
    build = fault_named("sim-skips-accounting").build()


class Port(Scheduler):
    """It records captures, and gives reasons in its own words."""

    observations = ("pends", "res_in_use")
    recording = "capture"
    replay_properties = ()

    def live(self, messages, recording):
        yield from map(reworded, super().live(messages, recording))
        reader = RecordingReader(io.BytesIO(recording.read_bytes()), "own")
        with recording.open("wb") as capture:
            export_capture(reader, capture)

    def replay(self, recording):
        own = recording.with_suffix(".own")
        with own.open("wb") as stream:
            import_capture(recording, stream)
        return map(reworded, super().replay(own))


class Terse(Port):
    observations = ()


def reworded(message):
    if message["type"] != "pend":
        return message
    return {"type": "pend", "job": message["job"], "reason": "busy"}
