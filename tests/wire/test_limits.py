"""Content that passes its checksums and is too large, too deep or senseless, and full disks."""

import struct
import sys
from zlib import crc32

import pytest
from attrs import evolve

from tests.limited import run_limited
from tests.running import both, frames_of, recording_of
from tests.wire import samples
from xce.model.checks import MAX_NESTING
from xce.model.decisions import Allocation, Share
from xce.model.errors import InputError
from xce.model.fields import unchecked
from xce.model.jobs import JobSpec, JobState, job_id
from xce.model.recordings import JobSnapshot, RecordedRound, Snapshot
from xce.model.resources import Host, Limit, Queue
from xce.model.resreq import Alternative, Name, Number, Op, Primary, Rusage, Span, SpanKind
from xce.wire.errors import RecordingDamaged
from xce.wire.frames import HEAD_BYTES, MAX_PAYLOAD_BYTES, Tag, frame
from xce.wire.schema import Struct

HOST = Host("n1", (("slots", 1),))
START = Snapshot((HOST,), (Queue("normal"),))
OPENING = recording_of([START])[:-HEAD_BYTES]


def submitting(request, tasks=1):
    return [START, RecordedRound(1, 0, [unchecked(JobSpec)(1, 0, tasks, request)], [])]


def dispatching(*shares):
    return [START, RecordedRound(1, 0, [], [(job_id(1), Allocation(shares))])]


def holding(spec, state=JobState.PEND, allocation=None):
    return [evolve(START, jobs=(JobSnapshot(job_id(1), spec, state, 0, allocation),))]


def nested(depth):
    expr = Name("x")
    for _ in range(depth):
        expr = Op("!", (expr,))
    return Primary(expr)


@pytest.mark.parametrize(
    ("items", "cause"),
    [
        (submitting(nested(MAX_NESTING + 1)), "select is nested more than 64 deep"),
        (submitting(Primary(Number(1 << 8192))), "over 1024 bytes long"),
        (submitting(Primary(Op("**", (Number(2), Number(2))))), "cannot apply '**' to 2"),
        (submitting(Alternative(())), "cannot have 0 choices"),
        (submitting(Primary(), tasks=0), "tasks must be at least 1"),
        (submitting(samples.COMPOUND, tasks=5), "add up to 6 tasks, not 5"),
        (submitting(Primary(span=Span(SpanKind.PTILE, 0))), "size must be at least 1"),
        (submitting(Primary(rusage=(Rusage("mem", -1),))), "amount must be at least 0"),
        (submitting(Primary(rusage=(Rusage("slots", 1),))), "rusage cannot name slots"),
        (dispatching(Share(1, (), 0b10)), "uses host number 2 of 1"),
        (dispatching(Share(1, (), 1), Share(2, (), 1)), "lists a host twice"),
        ([START, RecordedRound(1, 0, [samples.FORCE_START], [])], "must be recorded as a bare RUN"),
        ([evolve(START, hosts=(HOST, HOST))], "host 'n1' is given twice"),
        ([evolve(START, queues=())], "the queue 'normal' is missing"),
        (holding(JobSpec(1, queue="gone")), "job 1: unknown queue 'gone'"),
        (holding(JobSpec(1), allocation=samples.ALLOCATION), "a pending job has an allocation"),
    ],
)
def test_senseless_content_is_refused_with_its_cause(items, cause):
    with pytest.raises(RecordingDamaged) as caught:
        frames_of(recording_of(items))
    assert cause in caught.value.cause


@pytest.mark.parametrize(
    "select", ["!" * MAX_NESTING + "slots", " && ".join(f"hname!=x{i}" for i in range(1000))]
)
def test_the_deepest_select_and_a_long_one_pass_through_both_drivers(select):
    text = f"""
        hosts = [{{ name = "n1", slots = 1 }}]
        jobs = [{{ id = 1, resreq = "select[{select}]" }}]
    """
    assert both(text)[0].states == {job_id(1): JobState.STARTING}


def test_too_much_data_is_refused_for_its_size(monkeypatch):
    monkeypatch.setattr("xce.wire.schema.MAX_PAYLOAD_BYTES", 10)
    with pytest.raises(InputError, match="a frame of 11 bytes is over the limit"):
        Struct("Published").pack(2**64, 0, bytes(11))


def head_claiming(length):
    checked = struct.pack("<4sIQI", Tag.ROUND, length, 1, 0)
    return checked + crc32(checked, len(OPENING)).to_bytes(4, "little")


def round_of(**fields):
    return frame(Tag.ROUND, 1, Struct("Round").encode(**fields), len(OPENING))


def round_of_ranges(first, end):
    shape = Struct("Shape").encode(causes=[{"kind": 5}])
    parts = struct.pack("<I", len(shape)) + shape + struct.pack("<4I", 12, 1 << 31 | 8, first, end)
    return round_of(parts=parts, jobs=bytes(8), outcomes=struct.pack("<III", 1, 0, 1))


def round_of_empty_limits(count):
    """A list of structs without fields takes no room, however long it claims to be."""
    event = bytearray(Struct("OtherEvent").encode(reconfigure={"setsLimits": True, "limits": [{}]}))
    pointer = len(event) - 8 * 12  # then the other pointer, the list's tag, and a limit's nine
    struct.pack_into("<II", event, pointer, 1 << 2 | 1, 7)
    struct.pack_into("<II", event, pointer + 16, count << 2, 0)
    return round_of(
        parts=len(event).to_bytes(4, "little") + event, events=struct.pack("<qqII", 0, 0, 0, 8)
    )


def test_a_limit_without_fields_is_well_formed():
    end = frame(Tag.END, 1, b"", len(OPENING + round_of_empty_limits(1)))
    (event,) = frames_of(OPENING + round_of_empty_limits(1) + end)[1].events
    assert event.limits == (unchecked(Limit)("", ()),)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")
@pytest.mark.parametrize(
    ("tail", "cause"),
    [
        (head_claiming(2**32 - 1), f"over the limit of {MAX_PAYLOAD_BYTES:,}"),
        (round_of(outcomes=struct.pack("<III", 2**32 - 1, 0, 0)), "differ in number"),
        (round_of(hasChanges=True, jobs=bytes(8)), "a new job without an outcome"),
        (round_of_ranges(0, 2**32 - 1), "and end by host 1,000,000"),
        (round_of(parts=b"\xff" * 4), "a part is longer than its frame"),
        (round_of_empty_limits(2**29 - 1), "malformed OtherEvent message"),
    ],
    ids=["frame", "decisions", "changes", "ranges", "part", "list"],
)
def test_a_small_file_that_claims_to_be_huge_is_refused_under_caps(tmp_path, tail, cause):
    path = tmp_path / "x.replay"
    path.write_bytes(OPENING + tail)
    done = run_limited(["-s", path, "--sim-verify"], AS=200 << 20, CPU=10)
    assert done.returncode == 2
    (line,) = done.stderr.splitlines()
    assert line.startswith(f"xce_scheduler: {path}: byte {len(OPENING)}, before any round: ")
    assert line.endswith(cause)


def test_a_full_disk_spares_the_earlier_output(tmp_path):
    path, output = tmp_path / "x.replay", tmp_path / "out.replay"
    path.write_bytes(recording_of([START, *(RecordedRound(n, 0, [], []) for n in range(1, 500))]))
    output.write_bytes(earlier := recording_of([START]))
    done = run_limited(["-s", path, "--sim-output", output], FSIZE=10_000)
    assert (done.returncode, done.stderr) == (2, f"xce_scheduler: {output}: File too large\n")
    assert output.read_bytes() == earlier
    assert set(tmp_path.iterdir()) == {path, output}
