"""Small workloads through either driver, with the results spelt out."""

import io
from pathlib import Path

from harness.check.audit import audit
from xce.controller.controller import Controller, play
from xce.core.core import make_core
from xce.model.decisions import Allocation
from xce.model.formatting import outcome_text
from xce.model.jobs import job_label
from xce.model.plain import plain
from xce.model.recordings import Header, RecordedRound
from xce.normal.memory import EncodedTransport, MemoryScheduler
from xce.sim.replay import Replay
from xce.wire.reader import RecordingReader
from xce.wire.recorder import Recorder
from xce.workload.toml_reader import parse_workload


def workload(text):
    return parse_workload("format = 1\n" + text, "test")


def live(text, factory=make_core):
    """The observations of a live run, and its recording."""
    played = workload(text)
    controller = Controller(played)
    scheduler = MemoryScheduler(factory, controller.initial, EncodedTransport())
    stream = io.BytesIO()
    recorder = Recorder(stream, Header())
    scheduler.driver.record_to(recorder, played.probes.snapshots)
    seen = [plain(scheduler.driver.observe()) for _ in play(controller, scheduler)]
    recorder.close()
    return seen, stream.getvalue()


def replayed(recording, factory=make_core):
    return list(Replay(factory, RecordingReader(io.BytesIO(recording), "test")))


def both(text, factory=make_core):
    """The observations, once the sim driver has made the same ones."""
    seen, recording = live(text, factory)
    again = replayed(recording, factory)
    assert [plain(one.observation) for one in again] == seen
    assert not any(one.mismatch for one in again)
    return seen


def said(observation):
    return [f"{job_label(job)} {outcome_text(outcome)}" for job, outcome in observation.decisions]


def frames_of(recording):
    reader = RecordingReader(io.BytesIO(recording), "test")
    return [frame if isinstance(frame, RecordedRound) else frame.load() for frame in reader]


def recording_of(frames, has_pends=True):
    stream = io.BytesIO()
    recorder = Recorder(stream, Header(has_pends=has_pends))
    for frame in frames:
        (recorder.round if isinstance(frame, RecordedRound) else recorder.snapshot)(frame)
    recorder.close()
    return stream.getvalue()


def audited(path="out.replay"):
    """The audit's finding on a recording, and how many dispatches there were to audit."""
    with open(path, "rb") as stream:
        rounds = [each for each in RecordingReader(stream, path) if isinstance(each, RecordedRound)]
    outcomes = (outcome for each in rounds for _, outcome in each.decisions)
    return audit(Path(path)), sum(isinstance(outcome, Allocation) for outcome in outcomes)
