"""Files that are cut, altered or something else: every whole round, then a message."""

import gzip
import io
from bisect import bisect_right
from itertools import pairwise

import pytest

from tests.running import recording_of
from tests.wire import samples
from xce.cli import main
from xce.model.errors import InputError
from xce.model.recordings import RecordedRound
from xce.wire import messages
from xce.wire.errors import RecordingCutShort, RecordingDamaged, RecordingError
from xce.wire.frames import FORMAT_VERSION, HEAD_BYTES, MAGIC, Tag, frame, parse_head
from xce.wire.reader import RecordingReader

DATA = recording_of(samples.ITEMS)


def frame_starts():
    starts = [len(MAGIC)]
    while starts[-1] < len(DATA):
        starts.append(starts[-1] + HEAD_BYTES + parse_head(DATA[starts[-1] :], starts[-1])[1])
    return starts


STARTS = frame_starts()  # of the header, each item and the end record, and the end of the file


def read_until_error(data):
    items = []
    try:
        for item in RecordingReader(io.BytesIO(data), "x.replay"):
            items.append(item if isinstance(item, RecordedRound) else item.load())
    except RecordingError as error:
        return items, error
    pytest.fail("it was read without complaint")


def assert_stops_at(byte, data, kind):
    """The frames before the one with this byte are read, and the message says where it begins."""
    index = bisect_right(STARTS, byte) - 1
    whole = samples.ITEMS[: max(index - 1, 0)]
    items, error = read_until_error(data)
    assert items == whole
    assert type(error) is kind
    assert error.offset == STARTS[index] if index >= 0 else error.offset <= byte
    after = f"after round {whole[-1].round}" if whole else "before any round"
    assert error.place == f"x.replay: byte {error.offset}, {after}"


def flipped(data, byte, bit):
    return data[:byte] + bytes([data[byte] ^ 1 << bit]) + data[byte + 1 :]


def test_cut_at_every_byte():
    for size in range(1, len(DATA)):
        assert_stops_at(size, DATA[:size], RecordingCutShort)


def test_a_bit_flipped_in_every_byte():
    for byte in range(len(DATA)):
        assert_stops_at(byte, flipped(DATA, byte, byte % 8), RecordingDamaged)


def test_every_bit_of_a_message():
    message = messages.encode_events(samples.EVENTS[:1])
    for bit in range(len(message) * 8):
        with pytest.raises(InputError, match="checksum"):
            messages.decode_events(flipped(message, *divmod(bit, 8)))


def test_a_frame_dropped_or_repeated():
    for start, end in pairwise(STARTS[:-1]):
        assert_stops_at(start, DATA[:start] + DATA[end:], RecordingDamaged)
        assert_stops_at(end, DATA[:end] + DATA[start:], RecordingDamaged)


def test_two_recordings_in_one_file():
    items, error = read_until_error(DATA + DATA)
    assert (items, error.offset) == (samples.ITEMS, len(DATA))
    assert "bytes after the end record" in error.cause


@pytest.mark.parametrize(
    ("items", "cause"),
    [
        (samples.ITEMS[1:], "the first snapshot is missing"),
        (samples.ITEMS[:1] + samples.ITEMS[2:], "round 6 follows round 4"),
        (samples.ITEMS[:2] + samples.ITEMS[5:], "a snapshot of round 8 follows round 5"),
    ],
)
def test_frames_out_of_sequence(items, cause):
    _, error = read_until_error(recording_of(items))
    assert error.cause == f"the recording is damaged: {cause}"


def test_an_error_comes_again_and_is_never_taken_for_the_end():
    reader = RecordingReader(io.BytesIO(DATA[:-1]), "x")
    for _ in range(2):
        with pytest.raises(RecordingCutShort):
            list(reader)


def test_only_whole_snapshots_are_listed():
    reader = RecordingReader(io.BytesIO(DATA[: STARTS[7] - 1]), "x")
    assert [snapshot.round for snapshot in reader.snapshots()] == [4]


NEWER = MAGIC + frame(Tag.HEADER, FORMAT_VERSION + 1, b"anything", len(MAGIC))
BARE_CAPNP = DATA[STARTS[1] + HEAD_BYTES : STARTS[2]]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "the file is empty"),
        (b"format = 1\n", "not an XCE recording"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not an XCE recording"),
        (BARE_CAPNP, "convert it to the JSON Lines format of docs/captures.md"),
        (gzip.compress(DATA, mtime=0), "unpack it with gunzip"),
        (DATA.replace(b"\r\n", b"\n"), "byte 0, before any round: the recording is damaged"),
        (NEWER, "format version 3 is newer than 2"),
    ],
    ids=["empty", "text", "image", "foreign", "gzip", "line ends", "newer"],
)
def test_other_files_get_one_message_and_no_output(tmp_path, capsys, data, message):
    path = tmp_path / "x.replay"
    path.write_bytes(data)
    assert main(["-s", str(path), "--sim-verify", "--sim-output", str(tmp_path / "out")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"xce_scheduler: {path}: ")
    assert message in line
    assert list(tmp_path.iterdir()) == [path]
