"""Files that format version 1 wrote. Every later release must read them so; never rewrite them."""

from pathlib import Path
from typing import get_args

from tests.running import frames_of, replayed
from tests.wire import samples
from xce.model.decisions import CauseKind
from xce.model.events import AttemptEvent, Event, RemoveHost
from xce.model.recordings import Header
from xce.wire import messages
from xce.wire.reader import RecordingReader

V1 = Path(__file__).parent.parent / "fixtures/v1"


def header_of(name):
    with (V1 / name).open("rb") as stream:
        return RecordingReader(stream, name).header


def test_a_recording_of_every_value():
    # `repr` tells apart 1, 1.0 and True.
    assert repr(frames_of((V1 / "every-value.replay").read_bytes())) == repr(samples.ITEMS)
    assert header_of("every-value.replay") == Header("", has_pends=False)


def test_every_message():
    splitter = messages.MessageSplitter()
    splitter.feed((V1 / "every-message.frames").read_bytes())
    hello, resume, events, held, published, goodbye = splitter
    assert messages.decode_hello(hello) == samples.HELLO
    assert messages.decode_hello(resume) == (None, 1.0)
    assert repr(messages.decode_events(events)) == repr([*samples.EVENTS, samples.FORCE_START])
    assert (messages.is_held(events), messages.is_held(held)) == (False, True)
    assert messages.decode_published(published) == samples.PUBLISHED
    assert messages.decode_goodbye(goodbye) == "stopping"


def test_a_capture_of_the_daemon_keeps_its_digests():
    rounds = replayed((V1 / "daemon.replay").read_bytes())
    assert [one.recorded.time for one in rounds] == [0, 1, 2, 3]
    assert [one.digest for one in rounds] == [one.recorded.digest for one in rounds]
    assert all(rounds[0].observation.usage)  # so the digests cover every kind of usage
    assert not any(one.mismatch for one in rounds)
    assert header_of("daemon.replay") == Header("the daemon, its clock at 5 times the wall clock")


def test_the_samples_have_every_kind_of_event_and_cause():
    """Of version 1. The later ones are in `fixtures/v2`."""
    kinds = {*get_args(Event), *AttemptEvent.__subclasses__()} - {AttemptEvent, RemoveHost}
    assert {type(event) for event in [*samples.EVENTS, samples.FORCE_START]} == kinds
    assert {cause.kind for cause in samples.EVERY_CAUSE.causes} == {
        kind for kind in CauseKind if kind <= CauseKind.FOREIGN
    }
