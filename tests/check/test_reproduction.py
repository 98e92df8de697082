"""Playing one of our own recordings first changes nothing but the cost of its check."""

from io import BytesIO

import pytest

from harness.check import files
from harness.check.checker import Checker
from harness.faults.planting import Build
from harness.importers.loading import Source
from harness.properties.trial import decoded, encoded
from harness.targets.builtin import BuiltinLive
from harness.targets.subject import Subject
from xce.command import Exit
from xce.model.fields import amended
from xce.model.jobs import JobSpec
from xce.model.recordings import Header, RecordedRound, Snapshot
from xce.model.resources import SLOTS, Host
from xce.workload.values import Job, Probes, Workload

WORKLOAD = Workload(
    hosts=(Host("n1", ((SLOTS, 2),)),),
    jobs=tuple(Job(JobSpec(number, number), 5) for number in range(1, 5)),
    probes=Probes(snapshots=(2,)),
)
OURS = Header("xce run")


def honest():
    stream = BytesIO()
    list(BuiltinLive(Build()).play(WORKLOAD, stream))
    return list(decoded(stream.getvalue()))


def spoilt(frames):
    """Each with one frame wrong."""
    for at, frame in enumerate(frames[1:], 1):
        if isinstance(frame, Snapshot):
            others = [amended(frame, jobs=frame.jobs[1:])]
        else:
            others = [frame._replace(digest=frame.digest ^ 1)]
            others += [frame._replace(decisions=frame.decisions[1:])] * bool(frame.decisions)
        for other in others:
            yield encoded([*frames[:at], other, *frames[at + 1 :]], OURS)


@pytest.fixture
def checked(tmp_path):
    with Checker(Subject(properties=("equivalence", "accounting", "legality"))) as checker:

        def check(recording):
            (path := tmp_path / "r.replay").write_bytes(recording)
            watched = []
            result = files.FileCheck(checker, watch=watched.append).file(Source(path))
            return result.as_json(), result.finding, watched

        yield check


def test_an_honest_recording_needs_no_replay_of_its_own(checked, monkeypatch):
    monkeypatch.setattr(files, "check_recording", None)
    frames = honest()
    facts, _, watched = checked(encoded(frames, OURS))
    assert facts["status"] is Exit.AGREE
    assert [one.recorded for one in watched] == [f for f in frames if type(f) is RecordedRound]


def test_the_result_is_that_of_its_own_replay(checked, monkeypatch):
    whole = encoded(honest(), OURS)
    wrong = [*spoilt(honest()), whole[:-1], whole[:-60], whole[:-40] + b"x" + whole[-39:]]
    results = [checked(recording) for recording in (whole, *wrong)]
    assert all(facts["status"] is not Exit.AGREE for facts, _, _ in results[1:])
    monkeypatch.setattr(files, "may_be_reproduced", lambda *_: False)
    assert [checked(recording) for recording in (whole, *wrong)] == results
