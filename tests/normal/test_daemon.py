"""The daemon in this process, stepped by hand, with real sockets and files."""

import logging
import os
import socket
import stat
from contextlib import ExitStack
from pathlib import Path

import pytest
from attrs import evolve

from tests.running import frames_of, replayed
from xce.model.decisions import Allocation, Share
from xce.model.errors import InputError
from xce.model.events import AddHost, ForceStart
from xce.model.jobs import JobSpec, JobState, job_id
from xce.model.recordings import Snapshot
from xce.model.resources import Host, Queue
from xce.normal import connection, inbox
from xce.normal.connection import listening
from xce.normal.daemon import MAX_CONNECTIONS, Daemon
from xce.normal.durable import check_new
from xce.wire.frames import Tag, frame
from xce.wire.messages import (
    Hello,
    MessageSplitter,
    decode_goodbye,
    decode_hello,
    decode_published,
    encode_events,
    encode_hello,
)

SOCKET, RECORD = Path("s"), Path("out.replay")
START = Snapshot((Host("n1", (("slots", 1),)),), (Queue("normal"),), time=100)
HELLO, RESUME = encode_hello(Hello(START)), encode_hello(Hello(None))


def submit(number, held=False):
    return encode_events([JobSpec(number)], held)


class Rig(ExitStack):
    def __init__(self):
        super().__init__()
        self.daemon = self.enter_context(Daemon(self.enter_context(listening(SOCKET)), RECORD))
        # Always readable, so that a step never waits.
        self.ready, other = map(self.enter_context, socket.socketpair())
        other.send(b"x")

    def step(self):
        self.daemon.step(self.ready)

    def connect(self, greeting=b""):
        peer = self.enter_context(socket.socket(socket.AF_UNIX))
        peer.connect(str(SOCKET))
        peer.setblocking(False)
        self.step()
        if greeting:
            self.exchange(peer, greeting)
        return peer

    def exchange(self, peer, data):
        peer.sendall(data)
        self.step()
        return self.answers(peer)

    def answers(self, peer):
        splitter = MessageSplitter()
        try:
            splitter.feed(peer.recv(1 << 16))
        except BlockingIOError:
            return []
        return list(splitter)

    def recorded(self, path=RECORD):
        """The job numbers that each round submitted, once the recording has verified."""
        self.close()
        rounds = replayed(path.read_bytes())
        assert not any(one.mismatch for one in rounds)
        return [[event.number for event in one.recorded.events] for one in rounds]


@pytest.fixture
def rig(caplog):
    caplog.set_level(logging.INFO)
    with Rig() as rig:
        yield rig


def test_a_round_is_synced_before_it_is_published(rig, monkeypatch):
    peer = rig.connect(HELLO)
    synced = []
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append((os.fstat(fd), rig.answers(peer))))
    before = RECORD.stat().st_size
    (answer,) = rig.exchange(peer, submit(1))
    ((status, answered),) = synced
    monkeypatch.setattr(os, "fsync", lambda fd: None)
    assert before < status.st_size == RECORD.stat().st_size
    assert not answered
    assert decode_published(answer).decisions == [(job_id(1), Allocation((Share(1, (), 1),)))]


def test_the_clock_runs_from_the_snapshot_at_the_chosen_speed(rig, monkeypatch):
    now = 5.0
    monkeypatch.setattr("time.monotonic", lambda: now)
    peer = rig.connect(encode_hello(Hello(START, 60)))
    now += 2.5
    assert decode_published(*rig.exchange(peer, submit(1))).time == 100 + 150


def test_messages_that_arrive_together_share_a_round_and_held_ones_wait(rig):
    peer = rig.connect(HELLO)
    assert len(rig.exchange(peer, submit(1) + submit(2) + submit(3, held=True))) == 1
    assert not rig.exchange(peer, submit(4, held=True) + submit(5)[:30])
    assert len(rig.exchange(peer, submit(5)[30:])) == 1
    assert rig.recorded() == [[1, 2], [3, 4, 5]]


ASTRAY = ForceStart(job_id(1), 1, Allocation((Share(1, (), 0b100),)))


@pytest.mark.parametrize(
    ("rubbish", "why"),
    [
        (b"GET / HTTP/1.1\r\nHost: example\r\n\r\n", "a frame's head fails its checksum"),
        (submit(9)[:-1] + b"\xff", "a frame's content fails its checksum"),
        (frame(Tag.EVENTS, 0, b"\1" * 9), "malformed Events message"),
        (HELLO, "expected a message of kind 'EVTS', not 'HELO'"),
        (
            encode_events([JobSpec(9), AddHost(Host("n2", ())), ASTRAY]),
            "an allocation uses host number 3 of 2",
        ),
    ],
    ids=["text", "flipped", "malformed", "out of turn", "unknown host"],
)
def test_rubbish_ends_the_connection_and_costs_no_round(rig, caplog, rubbish, why):
    published, goodbye = rig.exchange(rig.connect(HELLO), submit(1) + rubbish + submit(8))
    assert decode_published(published).round == 1
    assert decode_goodbye(goodbye) == why
    assert caplog.messages[-1] == f"lost the controller after round 1: {why}"
    rig.exchange(rig.connect(RESUME), submit(2))
    assert rig.recorded() == [[1], [2]]


def test_a_controller_that_vanishes_can_resume(rig, caplog):
    peer = rig.connect(HELLO)
    peer.sendall(submit(1) + submit(2)[:-1])
    peer.close()
    rig.step()
    rig.step()
    assert caplog.messages[-1].endswith("round 1: disconnected in the middle of a message")
    state = decode_hello(*rig.exchange(rig.connect(), RESUME)).snapshot
    assert [(job.id, job.state) for job in state.jobs] == [(job_id(1), JobState.STARTING)]
    assert rig.recorded() == [[1]]


def test_there_is_one_controller_at_a_time(rig):
    assert "nothing to resume" in decode_goodbye(*rig.exchange(rig.connect(), RESUME))
    first = rig.connect(HELLO)
    assert decode_goodbye(*rig.exchange(rig.connect(), HELLO)) == "another controller is connected"
    silent = [rig.connect() for _ in range(MAX_CONNECTIONS)]
    assert decode_goodbye(*rig.answers(silent[0])) == "too many connections are silent"
    rig.exchange(first, submit(1))
    assert rig.recorded() == [[1]]


def test_a_fresh_start_gets_a_file_of_its_own(rig):
    Path("out.2.replay").write_text("earlier")
    for number in 1, 2:
        with rig.connect(HELLO) as peer:
            rig.exchange(peer, submit(number))
        rig.step()
    assert (rig.recorded(), rig.recorded(Path("out.3.replay"))) == ([[1]], [[2]])
    assert Path("out.2.replay").read_text() == "earlier"


def test_a_recording_begun_while_a_job_runs(rig):
    peer = rig.connect(HELLO)
    rig.exchange(peer, submit(1))
    rig.daemon.begin_recording()
    rig.exchange(peer, submit(2))
    assert (rig.recorded(), rig.recorded(Path("out.2.replay"))) == ([[1]], [[2]])
    (running,) = frames_of(Path("out.2.replay").read_bytes())[0].jobs
    assert running.allocation.hosts == 1


def test_held_events_are_bounded(rig, monkeypatch):
    monkeypatch.setattr(inbox, "MAX_HELD_BYTES", 1000)
    answers = rig.exchange(rig.connect(HELLO), submit(1, held=True) * 10)
    assert "events are held" in decode_goodbye(*answers)


def test_a_controller_that_does_not_read_is_dropped(rig, monkeypatch, caplog):
    monkeypatch.setattr(connection, "MAX_UNSENT_BYTES", 0)
    many = tuple(Host(f"{number:01000}", ()) for number in range(1000))
    peer, hello = rig.connect(), encode_hello(Hello(evolve(START, hosts=many)))
    while hello:
        hello = hello[peer.send(hello) :]
        rig.step()
    peer.sendall(submit(2))
    rig.step()
    assert caplog.messages[-1].endswith("decisions are unread")


def test_only_the_owner_may_use_the_socket_and_it_goes_at_the_end():
    with listening(SOCKET):
        assert stat.S_IMODE(SOCKET.stat().st_mode) == 0o600
        with pytest.raises(InputError, match="another process is listening"), listening(SOCKET):
            pass
        assert SOCKET.exists()
    assert not SOCKET.exists()


def test_no_file_is_replaced():
    RECORD.write_text("earlier")
    with pytest.raises(InputError, match="not a socket"), listening(RECORD):
        pass
    with pytest.raises(InputError, match="exists already"):
        check_new(RECORD)
    assert RECORD.read_text() == "earlier"
