"""The recording is what docs/recordings.md says: its frames, its digests and its snapshots.

Our reader and sim share their checksums with our recorder, so they would accept a wrong one, and
refuse every recording of another release. This states each afresh.
"""

from collections.abc import Iterator, Sequence
from io import BytesIO
from itertools import islice
from zlib import crc32

from attrs import frozen

from harness.properties.chance import Chance
from harness.properties.round_trips import lost
from harness.properties.trial import Trial, encoded
from harness.properties.verdicts import Finding, Verdict
from xce.model.decisions import Allocation
from xce.model.jobs import JobId, JobState
from xce.model.observations import Observation, Usage
from xce.model.recordings import Header, Snapshot
from xce.model.resources import Queue
from xce.wire.digest import digest
from xce.wire.reader import RecordingReader, SnapshotFrame

SIDES = "manual", "recording"

_SIGNATURE = bytes.fromhex("89 58 43 45 0d 0a 1a 0a")
_ROUNDS_DIGESTED = 8
_FRAMES_AFTER_SEEK = 3
_MORE_THAN_A_READ = 1_100_000  # bytes


@frozen
class Place:
    """Of a frame in a recording."""

    tag: bytes
    number: int
    offset: int


def check(trial: Trial) -> Verdict:
    _ = trial.frames  # which has a watchdog of its own
    found = trial.watchdog.run("reader", _findings(trial)).whole()
    return next(filter(None, found), None)


def places_in(recording: bytes) -> Iterator[Place]:
    """The frames, for as long as their checksums are right."""
    offset = len(_SIGNATURE)
    while recording.startswith(_SIGNATURE) and (head := recording[offset : offset + 24]):
        length, number = (int.from_bytes(part, "little") for part in (head[4:8], head[8:16]))
        sums = crc32(recording[offset + 24 : offset + 24 + length]), crc32(head[:20], offset)
        if head[16:] != b"".join(each.to_bytes(4, "little") for each in sums):
            return
        yield Place(head[:4], number, offset)
        offset += 24 + length


def _findings(trial: Trial) -> Iterator[Finding | None]:
    chance = Chance.of(trial.probes)
    live = [played.seen for played in trial.live if isinstance(played.seen, Observation)]
    places = list(places_in(trial.recording))
    kinds = [(b"SNAP" if type(f) is Snapshot else b"ROUN", f.round) for f in trial.frames]
    due = [(b"HEAD", 2), *kinds, (b"DONE", kinds[-1][1])]
    if [(place.tag, place.number) for place in places] != due:
        yield Finding("frames", "the recording's frames or checksums are not as the manual says")
        return
    yield _of_snapshot_times(trial, live) if trial.workload else None
    pairs = list(zip(live, trial.rounds, strict=True))
    busiest = max(pairs, key=lambda pair: len(pair[0].states))
    for seen, recorded in busiest, *pairs[:: 1 + len(pairs) // _ROUNDS_DIGESTED]:
        yield _of_digest(seen, recorded.digest)
    wide = _with_wide_usage(busiest[0], chance)
    yield _of_digest(wide, wide.usage and digest(wide.decisions, wide.usage, trial.initial.tuning))
    yield _of_seeking(trial, places[1:], chance)
    yield _of_header(chance)


def _of_snapshot_times(trial: Trial, live: list[Observation]) -> Finding | None:
    """After the rounds that the probes name, and as often as "Tuning" in docs/workloads.md says."""
    tuning, last, jobs = trial.initial.tuning, 0, set[JobId]()
    taken = {frame.round for frame in trial.frames if type(frame) is Snapshot}
    for seen in live:
        jobs.update(seen.states)
        jobs.difference_update(job for job, state in seen.states.items() if state is JobState.GONE)
        waited, items = seen.round - last, len(jobs) + len(seen.hosts)
        is_periodic = waited >= tuning.snapshot_rounds and items <= waited * tuning.snapshot_items
        is_due = is_periodic or seen.round in trial.probes.snapshots
        if is_due != (seen.round in taken):
            summary = "a snapshot is due and not taken" if is_due else "a snapshot is not yet due"
            return Finding("snapshot times", summary, seen.round, seen.time)
        last = seen.round if is_due else last
    return None


def _of_digest(seen: Observation, recorded: int | None) -> Finding | None:
    if (due := _digest(seen)) == recorded:
        return None
    summary = "a round's digest is not the checksum that the manual states"
    rows = (("digest", str(due), str(recorded)),)
    return Finding("digest", summary, seen.round, seen.time, SIDES, rows)


def _with_wide_usage(seen: Observation, chance: Chance) -> Observation:
    """Bitmaps that end about the edge of a byte, which few clusters would give."""
    planes = tuple(chance.getrandbits(chance.pick((8, 9, 16, 17, 65))) for _ in range(2))
    usage = Usage({"é": (*planes, 1 << chance.pick((0, 7, 8, 63)))}, {}, {}, {"l": {"x": (128,)}})
    return seen._replace(usage=usage, decisions=seen.decisions[:2])


def _digest(seen: Observation) -> int | None:
    if (usage := seen.usage) is None:
        return None
    entries = [_entry("r", name, planes=each) for name, each in usage.res_in_use.items()]
    entries += (_entry("s", *pair) for pair in usage.shared_in_use.items())
    for instance, amounts in usage.limits.items():
        entries += (
            _entry("l", instance),
            *(_entry("l", instance, *pair) for pair in amounts.items()),
        )
    for instance, held in usage.host_limits.items():
        entries += (_entry("h", instance, name, planes=each) for name, each in held.items())
    entries.sort()
    for job, outcome in seen.decisions:
        if isinstance(outcome, Allocation):
            entries += _entry("d", job), *(_entry("s", *pair) for pair in outcome.shared)
            for share in outcome.shares:
                entries.append(_entry("t", share.tasks, planes=[share.hosts]))
                entries += (_entry("r", *pair) for pair in share.resources)
    return crc32(b"\n".join(entries))


def _entry(*fields: object, planes: Sequence[int] | None = None) -> bytes:
    texts = [str(field).encode() for field in fields]
    if planes is not None:
        width = max((-(-plane.bit_length() // 8) for plane in planes), default=0)
        texts += b"%d" % width, b"".join(plane.to_bytes(width, "little") for plane in planes)
    return b"\0".join(texts)


class _Stream(BytesIO):
    """While `piece` is set its reads are short, so a small recording is scanned as a large one."""

    piece: int | None = None

    def read(self, size: int | None = -1) -> bytes:
        return super().read(min(size, self.piece) if size and self.piece else size)


def _of_seeking(trial: Trial, places: list[Place], chance: Chance) -> Finding | None:
    """From anywhere in a recording, which need not begin its stream, to any of its snapshots."""
    size, frames, origin = len(trial.recording), trial.frames, chance.pick((0, 0, 5))
    stream = _Stream(bytes(origin) + trial.recording)
    stream.seek(origin)
    reader = RecordingReader(stream, "the recording")
    begun = len(list(islice(reader, chance.pick((0, 2, 3, len(frames) + 1)))))
    starts = {place.offset: at for at, place in enumerate(places) if place.tag == b"SNAP"}
    low, high = sorted(chance.pick([*starts, size]) + chance.pick((-1, 0, 0, 1)) for _ in range(2))
    edge = chance.pick([*starts]) + chance.pick((1, 4, 23, 23, 24))  # in a snapshot's head
    stream.piece = max(chance.pick((7, 61, edge, edge)), size // 100)
    listed, some = reader.snapshots(), reader.snapshots(low, high)
    stream.piece = None
    if [(each.offset, each.round) for each in listed] != [
        (offset, places[at].number) for offset, at in starts.items()
    ] or [each.offset for each in some] != [offset for offset in starts if low <= offset < high]:
        return Finding("listing", "the reader does not list the snapshots that a recording has")
    last, is_whole = starts[listed[-1].offset], chance.one_in(2)
    cut = BytesIO(trial.recording[: places[last + 1].offset - (not is_whole)])
    if len(RecordingReader(cut, "the recording").snapshots()) != len(listed) - (not is_whole):
        return Finding("listing", "the reader misjudges whether the last snapshot is whole")
    target = chance.pick(listed)
    at = starts[target.offset]
    read = [target.load(), *islice(reader, 1)]  # neither may move the reader
    reader.seek(target)
    read += islice(reader, _FRAMES_AFTER_SEEK)
    due = [frames[at], *frames[begun : begun + 1], *frames[at : at + _FRAMES_AFTER_SEEK]]
    loaded = [each.load() if isinstance(each, SnapshotFrame) else each for each in read]
    return None if loaded == due else lost("a seek", due, loaded, ("in order", "after a seek"))


def _of_header(chance: Chance) -> Finding | None:
    """A check's own recordings have only an origin. A long one takes several reads.

    Release 0.1.0 wrote version 1, and a daemon may end a recording before any round.
    """
    notes, rules = ("é", "b")[: chance.randrange(3)], ("span", "tasks")[: chance.randrange(3)]
    origin = "x" * chance.pick((0, 9, _MORE_THAN_A_READ if chance.one_in(10) else 5000))
    header = Header(origin, chance.one_in(2), notes, chance.pick((0, 7)), chance.one_in(2), rules)
    start = Snapshot((), (Queue("normal"),), round=chance.pick((0, 5)))
    data = bytearray(encoded([start], header))
    data[16] = chance.pick((1, 2))
    data[28:32] = crc32(data[8:28], 8).to_bytes(4, "little")
    reader = RecordingReader(BytesIO(data), "the recording")
    due, read = [header, start.round], [reader.header, *(frame.round for frame in reader)]
    return None if read == due else lost("the recording", due, read, ("written", "read back"))
