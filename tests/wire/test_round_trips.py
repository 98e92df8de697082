import io
import tracemalloc
from random import Random
from zlib import crc32

import pytest
from attrs import evolve

from strategies.decoder import seeded_workload
from tests.running import frames_of, recording_of
from tests.wire import samples
from xce.controller.controller import Controller, play
from xce.core.core import make_core
from xce.model.decisions import Allocation, Cause, CauseKind, Published, Reason, Share
from xce.model.errors import InputError
from xce.model.fields import amended
from xce.model.jobs import JobSpec, job_id
from xce.model.observations import Usage
from xce.model.recordings import Header, RecordedRound, Snapshot
from xce.model.resources import Host, Queue
from xce.model.resreq import Number, Primary
from xce.normal.memory import MemoryScheduler, MemoryTransport
from xce.wire import messages
from xce.wire.digest import digest
from xce.wire.reader import RecordingReader
from xce.wire.recorder import Recorder

EMPTY = Snapshot((), (Queue("normal"),))


class Collector(list):
    snapshot = round = list.append


def test_every_value():
    assert repr(frames_of(recording_of(samples.ITEMS))) == repr(samples.ITEMS)


def test_generated_workloads_as_messages_and_recordings():
    for index in range(100):
        workload = seeded_workload(1, index)
        controller, transport, frames = Controller(workload), MemoryTransport(), Collector()
        hello = messages.Hello(controller.initial, 0.5)
        assert messages.decode_hello(messages.encode_hello(hello)) == hello
        scheduler = MemoryScheduler(make_core, controller.initial, transport)
        scheduler.driver.record_to(frames, workload.probes.snapshots)
        for events in play(controller, scheduler):
            assert messages.decode_events(messages.encode_events(events)) == events
            published = transport.result
            assert messages.decode_published(messages.encode_published(published)) == published
        assert frames_of(recording_of(frames)) == frames


def test_a_backlog_that_grows_shrinks_repeats_and_is_reordered():
    random = Random(1)
    frames, jobs = [EMPTY], []
    for number in range(1, 500):
        for _ in range(random.choice([0, 1, 2, 40])):
            jobs.insert(random.randint(0, len(jobs)), job_id(random.randrange(200)))
        for _ in range(min(len(jobs), random.choice([0, 1, 3, 50]))):
            del jobs[random.randrange(len(jobs))]
        if random.random() < 0.1:
            random.shuffle(jobs)
        frames.append(RecordedRound(number, 0, [], [(job, samples.SHORT) for job in jobs]))
    assert frames_of(recording_of(frames)) == frames


def test_a_round_that_repeats_its_pends_does_not_grow_with_them():
    def cost_of_second_round(count):
        pends = [(job_id(number), samples.SHORT) for number in range(count)]
        first, second = RecordedRound(1, 0, [], pends), RecordedRound(2, 0, [], pends[1:])
        return len(recording_of([EMPTY, first, second])) - len(recording_of([EMPTY, first]))

    assert cost_of_second_round(1000) == cost_of_second_round(10)


def reason(kind):
    return Reason((Cause(CauseKind.RESOURCE, "mem", kind + 1),))


def test_reasons_that_change_together_or_alone():
    random = Random(1)
    frames, kinds = [EMPTY], {}
    for number in range(1, 200):
        merged = random.choices(range(6), k=2)
        kinds = {
            j: merged[0] if k == merged[1] else k
            for j, k in kinds.items()
            if random.random() < 0.97
        }
        kinds |= {random.randrange(300): random.randrange(6) for _ in range(random.choice([0, 9]))}
        pends = [(job_id(job), reason(kind)) for job, kind in sorted(kinds.items())]
        frames.append(RecordedRound(number, 0, [], pends + pends[: random.choice([0, 0, 1])]))
    assert frames_of(recording_of(frames)) == frames


def test_a_round_of_mixed_reasons_grows_only_with_what_changed():
    def cost_of_second_round(count):
        first, second = (
            RecordedRound(n, 0, [], [(job_id(j), reason(j % 3 * n)) for j in range(50 * n, count)])
            for n in (1, 2)
        )
        return len(recording_of([EMPTY, first, second])) - len(recording_of([EMPTY, first]))

    assert cost_of_second_round(3000) == cost_of_second_round(300)


@pytest.mark.parametrize(
    "hosts", [1, 0b1011, (1 << 5000) - 1, 1 | 7 << 3000, int("10" * 900, 2)], ids=range(5)
)
@pytest.mark.parametrize("first", [0, 1023, 1024, 90_000])
def test_a_set_of_hosts_costs_no_more_for_being_far_down_the_order(hosts, first):
    def published(hosts):
        return Published(1, 0, [(job_id(1), Allocation((Share(1, (), hosts),)))], 0)

    message = messages.encode_published(published(hosts << first))
    assert messages.decode_published(message) == published(hosts << first)
    assert len(message) < 400 + 4 * (hosts ^ hosts << 1).bit_count()


def test_the_digest_of_a_wide_round_is_that_of_all_its_entries():
    dispatches = [(job_id(n), Allocation((Share(1, (), 1),))) for n in range(400)]
    entries = [b"d\0%d\nt\0001\0001\0\1" % job for job, _ in dispatches]
    assert digest(dispatches, Usage({}, {}, {}, {})) == crc32(b"\n".join(entries))


def test_values_that_python_finds_equal():
    for value in 1, True, 1.0:
        snapshot = evolve(EMPTY, hosts=(Host("n1", (("x", value),)),))
        assert repr(frames_of(recording_of([snapshot]))) == repr([snapshot])
    # Whichever spelling a process meets first, the bytes are the same.
    for first, second in (7001, 7001.0), (7002.0, 7002):
        for value in first, second:
            message = messages.encode_events([JobSpec(1, request=Primary(Number(value)))])
            assert type(messages.decode_events(message)[0].request.select.value) is int


def test_messages_are_split_however_their_bytes_arrive():
    sent = [messages.encode_events(samples.EVENTS), messages.encode_events([])] * 2
    data = b"".join(sent)
    for size in 1, 23, len(data):
        splitter, received = messages.MessageSplitter(), []
        for start in range(0, len(data), size):
            splitter.feed(data[start : start + size])
            received += splitter
        assert (received, splitter.pending_bytes) == (sent, 0)


@pytest.mark.parametrize("change", [{"number": 2**39}, {"tasks": 2**63}, {"user": "\ud800"}])
def test_a_round_that_cannot_be_encoded_is_refused_and_spoils_no_later_one(change):
    job = amended(JobSpec(1), **change)
    stream = io.BytesIO()
    recorder = Recorder(stream, Header())
    recorder.snapshot(EMPTY)
    good = RecordedRound(1, 0, [JobSpec(5)], [])
    with pytest.raises(InputError, match="beyond 64 bits, or text that is not Unicode"):
        recorder.round(good._replace(events=[JobSpec(5), job]))
    recorder.round(good)
    recorder.close()
    assert frames_of(stream.getvalue()) == [EMPTY, good]


def test_reading_goes_on_from_any_snapshot():
    reader = RecordingReader(io.BytesIO(recording_of(samples.ITEMS)), "x")
    first, second = reader.snapshots()  # and none for the host called SNAP
    for frame, position in (second, 5), (first, 0):
        reader.seek(frame)
        read = [item if isinstance(item, RecordedRound) else item.load() for item in reader]
        assert read == samples.ITEMS[position:]


def test_the_memory_for_reading_does_not_follow_the_length():
    dense = int("10" * 200_000, 2)

    def pend(number):
        return job_id(1), Reason((Cause(CauseKind.RESOURCE, "mem", dense + number),))

    rounds = (RecordedRound(number, 0, [], [pend(number)]) for number in range(1, 1001))
    data = recording_of([EMPTY, *rounds])
    tracemalloc.start()
    try:
        count = sum(1 for _ in RecordingReader(io.BytesIO(data), "x"))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert count == 1001
    assert peak < len(data) / 4
