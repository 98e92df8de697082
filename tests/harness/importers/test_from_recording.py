import io

import pytest
from attrs import evolve

from harness.importers.from_recording import workload_from
from harness.importers.loading import Source
from strategies.decoder import seeded_workload
from strategies.features import ALL_FEATURES, Feature
from tests.running import frames_of, live, recording_of, said, workload
from xce.model.decisions import Allocation
from xce.model.events import Acknowledge, Kill, Requeue, SetHostClosed
from xce.model.jobs import JobSpec, job_id
from xce.model.plain import PlainAllocation
from xce.model.recordings import RecordedRound, Snapshot
from xce.wire.errors import RecordingDamaged
from xce.workload.toml_writer import workload_text
from xce.workload.values import Force, Quirks

IMPERFECT = {Feature.LATE_ACKS, Feature.REFUSALS, Feature.REPEATS, Feature.MID_ROUND}
HOST = 'hosts = [{ name = "n1", slots = 2 }]\n'
BACKLOG = (
    HOST
    + """
jobs = [
    { id = 9, tasks = 2, runtime = 10 },
    { id = 5, submit = 1, tasks = 2, runtime = 10 },
    { id = 3, submit = 2, tasks = 2, runtime = 10 },
]
probes = { snapshots = [3] }
"""
)


def text_of(played):
    return workload_text(played).partition("\n")[2]


def turned_back(recording):
    return workload_from(io.BytesIO(recording), "test")


def decisions(observations):
    return [(seen.time, seen.decisions) for seen in observations]


def dispatches(observations, after=-1):
    return [
        (seen.time, job, outcome)
        for seen in observations
        for job, outcome in seen.decisions
        if isinstance(outcome, PlainAllocation) and seen.time > after
    ]


def from_second_snapshot(recording):
    frames = frames_of(recording)
    return frames[[i for i, frame in enumerate(frames) if isinstance(frame, Snapshot)][1] :]


def test_a_prompt_workload_gives_the_same_decisions_in_the_same_rounds():
    for index in range(40):
        seen, recording = live(text_of(seeded_workload(1, index, ALL_FEATURES - IMPERFECT)))
        again, _ = live(text_of(turned_back(recording).workload))
        assert decisions(again) == decisions(seen), index


def test_an_imperfect_controller_gives_the_same_dispatches():
    for index in range(40):
        seen, recording = live(text_of(seeded_workload(2, index)))
        again, _ = live(text_of(turned_back(recording).workload))
        assert dispatches(again) == dispatches(seen), index


@pytest.mark.parametrize(
    "quirk",
    ["ack_delay = 3", "refusals = 2, ack_delay = 1", "tick = 4", "repeat = 2", "array = [1, 2, 3]"],
)
def test_quirks_come_back_as_quirks(quirk):
    text = HOST + f"jobs = [{{ id = 1, runtime = 10, {quirk} }}]"
    assert turned_back(live(text)[1]) == (workload(text), ())


@pytest.mark.parametrize("stop", ["finish", "requeue", "kill"])
@pytest.mark.parametrize("at", [5, 10])
def test_a_forced_start_that_is_stopped_at_once_comes_back_exactly(stop, at):
    seen, recording = live(
        HOST
        + f"""
        jobs = [{{ id = 1, tasks = 2, runtime = 10 }}, {{ id = 2, runtime = 3 }}]
        events = [{{ at = {at}, force = 2, hosts = {{ n1 = 2 }} }}, {{ at = {at}, {stop} = 2 }}]
        """
    )
    loaded = turned_back(recording)
    assert (decisions(live(text_of(loaded.workload))[0]), loaded.notes) == (decisions(seen), ())


def test_a_recording_that_begins_in_a_backlog_goes_on_as_it_did():
    seen, recording = live(BACKLOG)
    loaded = turned_back(recording_of(from_second_snapshot(recording)))
    again, _ = live(text_of(loaded.workload))
    assert [type(event.action) for event in loaded.workload.events].count(Force) == 1
    assert dispatches(again, after=2) == dispatches(seen, after=2)
    assert [job for _, job, _ in dispatches(again)] == [job_id(9), job_id(5), job_id(3)]


def test_an_unknown_allocation_is_counted_and_not_invented():
    first, *rest = from_second_snapshot(live(BACKLOG)[1])
    stripped = evolve(first, jobs=tuple(job._replace(allocation=None) for job in first.jobs))
    loaded = turned_back(recording_of([stripped, *rest]))
    assert not any(isinstance(event.action, Force) for event in loaded.workload.events)
    assert loaded.notes == (
        "1 job ran on an unknown allocation, and will be scheduled like any other",
    )


def test_elements_that_were_modified_before_the_snapshot_stay_so():
    seen, recording = live(
        HOST
        + """
        jobs = [{ id = 1, tasks = 2, runtime = 5, array = [1, 2, 3] }]
        events = [{ at = 1, modify = "1[3]", priority = 9 }]
        probes = { snapshots = [2] }
        """
    )
    again, _ = live(text_of(turned_back(recording_of(from_second_snapshot(recording))).workload))
    assert dispatches(again, after=1) == dispatches(seen, after=1)
    assert said(again[1])[0].startswith("1[3] DISPATCH")


def test_every_cut_of_a_file_gives_a_workload_that_says_so(tmp_path):
    text = 'limits = [{ name = "late", per_host = ["n2"], max = { jobs = 1 } }]\n' + BACKLOG
    recording = live('events = [{ at = 25, add_host = { name = "n2", slots = 1 } }]\n' + text)[1]
    path = tmp_path / "cut.replay"
    counts = set()
    for size in range(recording.index(b"ROUN"), len(recording), 61):
        path.write_bytes(recording[:size])
        loaded = Source(path).load()
        assert "cut short" in loaded.notes[0]
        counts.add((len(loaded.workload.jobs), len(loaded.workload.limits)))
    assert counts == {(0, 0), (1, 0), (2, 0), (3, 0), (3, 1)}


def test_damage_is_bad_input():
    recording = bytearray(live(BACKLOG)[1])
    recording[-60] ^= 1
    with pytest.raises(RecordingDamaged):
        turned_back(recording)


def foreign(*rounds):
    start = frames_of(live(HOST + "jobs = [{ id = 1 }]")[1])
    (_, placed), *_ = start[1].decisions
    assert isinstance(placed, Allocation)
    recorded = [
        RecordedRound(number, time, events, [(job, placed) for job in started])
        for number, (time, events, started) in enumerate(rounds, 1)
    ]
    return turned_back(recording_of([start[0], *recorded]))


def test_an_acknowledgement_filed_with_its_dispatch_is_no_forced_start():
    one = job_id(1)
    loaded = foreign((5, [JobSpec(1, 5), Acknowledge(one, 1)], [one]), (9, [Kill(one)], []))
    assert [type(event.action) for event in loaded.workload.events] == [Kill]
    assert (loaded.workload.jobs[0].quirks, loaded.notes) == (Quirks(), ())


def test_what_a_workload_cannot_say_is_counted():
    one = job_id(1)
    loaded = foreign(
        (5, [JobSpec(1, 4), JobSpec(2, 3), JobSpec(3, queue="gone")], [one]),
        (5, [Requeue(one, 1), SetHostClosed("n9", True)], []),
        (5, [Kill(job_id(2))], []),
    )
    assert loaded.notes == (
        "left out 1 job in a queue that did not exist",
        "1 job arrived after a later one, and will now rank behind it",
        "1 job stopped in the second of its start, and will stop a second later",
        "left out 1 event for a host or queue that did not exist",
        "1 event of a second's third or later round moved to its second",
    )
