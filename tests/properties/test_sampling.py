from harness.properties.sampling import without_a_flood
from harness.reference.model import ReferenceModel
from harness.targets.seam import LiveRound
from xce.model.jobs import JobSpec, job_id
from xce.model.recordings import Snapshot
from xce.model.resources import Host, Queue


def test_a_flood_of_bystanders_is_dropped_and_no_decision_changes(monkeypatch):
    def played(events):
        return [LiveRound(events, ReferenceModel(initial).round(0, events))]

    initial = Snapshot((Host("a", (("slots", 1),)),), (Queue("normal"),))
    live = played([JobSpec(1, array=tuple(range(1, 9))), JobSpec(2), JobSpec(3, tasks=2)])
    assert without_a_flood(initial, live) is live

    monkeypatch.setattr("harness.properties.sampling._FLOOD_STEPS", 3)
    (thinned,) = without_a_flood(initial, live)
    assert list(thinned.seen.states) == [job_id(1, 1), job_id(1, 2), job_id(3)]
    assert played(thinned.events) == [thinned]
