"""Messages whose checksums hold: whatever the daemon accepts, it records, and that verifies."""

import io
from collections.abc import Iterable

from fuzz._recordings import mutate as mutate
from fuzz._recordings import resealed, short_runs
from xce.core.core import make_core
from xce.model.decisions import Published
from xce.model.errors import InputError
from xce.model.recordings import Header
from xce.normal.daemon import Session
from xce.sim.replay import Replay
from xce.wire.messages import (
    Hello,
    decode_hello,
    decode_published,
    encode_events,
    encode_hello,
    encode_published,
)
from xce.wire.reader import RecordingReader
from xce.wire.recorder import Recorder

SEEDS = [
    encode_hello(Hello(initial)) + b"".join(map(encode_events, rounds))
    for initial, rounds, _ in short_runs()
]


def check(data: bytes) -> None:
    messages = resealed(data)
    initial, speed = decode_hello(next(messages, b""))
    if initial is None:
        return
    published: list[Published] = []
    try:
        recording = _serve(Session(initial, speed, published.append), messages)
        replayed = list(Replay(make_core, RecordingReader(io.BytesIO(recording), "capture")))
        assert [decode_published(encode_published(one)) for one in published] == published
    except InputError as error:
        raise AssertionError("what the daemon accepted is refused later") from error
    assert len(replayed) == len(published)
    assert not any(one.mismatch for one in replayed)


def _serve(session: Session, messages: Iterable[bytes]) -> bytes:
    stream = io.BytesIO()
    recorder = Recorder(stream, Header())
    session.driver.record_to(recorder)
    for message in messages:
        try:
            session.inbox.put(message)
        except InputError:
            continue
        if session.inbox.round_is_due:
            session.driver.run_round()
    recorder.close()
    return stream.getvalue()
