"""The daemon publishes the same rounds, however the bytes of its controller's messages arrive.

The run's events are delivered again in the ways that docs/daemon.md allows: in pieces, in several
messages, held, across a reconnection, and beside messages and peers that must be refused. What it
records meanwhile, in one file or several, must be the live run's recording.
"""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from io import BytesIO
from itertools import count, islice, pairwise
from math import isclose
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from harness.properties.chance import Chance
from harness.properties.comparison import compare_round
from harness.properties.daemon_command import of_the_command
from harness.properties.round_trips import is_same, lost
from harness.properties.trial import Frame, Trial, decoded
from harness.properties.verdicts import Finding, Verdict
from harness.targets.loopback import Client, Loopback, hold_at_most, stand_ins
from harness.targets.seam import LiveRound
from xce.model.decisions import Allocation, Published, Share
from xce.model.errors import InputError
from xce.model.events import AddHost, Event, Forced, ForceStart, Kill, follow_hosts
from xce.model.jobs import MAX_NUMBER, job_id
from xce.model.observations import Observation
from xce.model.recordings import RecordedRound, Snapshot
from xce.model.resources import Host
from xce.normal.durable import check_new
from xce.wire.errors import RecordingCutShort
from xce.wire.frames import HEAD_BYTES, Tag
from xce.wire.messages import Hello, encode_events, encode_hello
from xce.wire.reader import RecordingReader

SIDES = "live", "daemon"

_LARGEST_EXACT_TIME = 1 << 48  # the daemon's clock is a float
_LEAST_ROUNDS = 16  # a shorter run is delivered again in other ways
_ONE_COMMAND_IN = 6  # workloads
_SILENT_PEERS = 20  # more than the daemon keeps
_IDLE_JOB = job_id(MAX_NUMBER)


def check(trial: Trial) -> Verdict:
    live = trial.live.whole()
    if not live or live[-1].seen.time > _LARGEST_EXACT_TIME:
        return None
    for turn in range(1 if trial.is_large else max(1, _LEAST_ROUNDS // len(live))):
        with stand_ins(), ExitStack() as cleanup:
            delivery = _Delivery(trial, trial.probes.alter_other + turn, cleanup)
            if verdict := trial.watchdog.run("daemon", delivery.rounds(live)).whole()[-1]:
                return verdict
    if trial.probes.alter_decision % _ONE_COMMAND_IN != 1:
        return None
    with stand_ins():
        chances = [Chance(trial.probes.alter_other)]
        return trial.watchdog.run("daemon", map(of_the_command, chances)).whole()[0]


def _idle_start(hosts: int) -> ForceStart:
    """No job's next attempt is 0, so only the daemon's check of its hosts heeds it."""
    return ForceStart(_IDLE_JOB, 0, Allocation((Share(1, (), hosts),)))


class _Breach(Exception):
    """Of docs/daemon.md, with a finding's `what` and summary."""


class _Delivery:
    """Its choices come from the workload's probes, and each round's from its time as well.

    So a round is delivered in the same way while others are shrunk away.
    """

    def __init__(self, trial: Trial, seed: int, cleanup: ExitStack) -> None:
        self.trial = trial
        self.initial, self.seed = trial.initial, seed
        self.speed = (1.0, 0.5, 4.0)[self.seed % 3]
        self.on_disk = seed % 11 in (2, 7)
        self.record = None if seed % 11 == 10 else Path("day.replay")
        if self.on_disk:
            folder = Path(cleanup.enter_context(TemporaryDirectory(prefix="xce-")))
            self.record = folder / "day.replay"
            (folder / "day.3.replay").write_bytes(b"taken")
        self.loopback = Loopback(trial.targets.build, self.record, self.on_disk)
        cleanup.callback(lambda: [tape.abandon() for tape in self.loopback.tapes])
        self.greeted = self.initial.time  # the time in the daemon's latest hello
        self.held = self.most_held = 0  # bytes: since a message began a round; the most at once
        self.client = self.loopback.connect()
        self.hosts = self.initial.host_order()  # as of the events sent so far
        self.others = 0  # the recordings of an earlier session
        self.how: list[str] = []  # what was done in this round

    def rounds(self, live: list[LiveRound]) -> Iterator[Verdict]:
        """A verdict for each round, up to the first that is no pass."""
        seen, verdict = None, None
        try:
            self._begin()
            early = 0  # of a round's events, those that were sent while the one before ran
            for played, following in zip(live, [*live[1:], None], strict=True):
                seen, coming = played.seen, list(following.events) if following else []
                verdict, early = self._round(played, early, coming)
                if verdict:
                    break
                yield None
            else:
                seen, verdict = None, self._recordings()
        except InputError as error:
            verdict = Finding("refusal", f"a sound exchange with the daemon failed: {error.cause}")
        except _Breach as breach:
            verdict = Finding(*breach.args)
        if isinstance(verdict, Finding):
            detail = f"the controller {', '.join(self.how) or 'sent one whole message'}"
            verdict = verdict._replace(detail=detail)
            verdict = verdict._replace(round=seen.round, time=seen.time) if seen else verdict
        yield verdict

    def _begin(self) -> None:
        if self.record and self.on_disk:
            check_new(self.record)
        if self.seed % 2:  # a session that must leave nothing behind
            self.client.hello(Snapshot((), self.initial.queues))
            self._send([AddHost(Host("left", ()))], held=True)
            self._reconnect()
            self.held = 0
        self.others = len(self.loopback.tapes)
        self.loopback.seconds = 1024.0
        self._expect_state(self.client.hello(self.initial, self.speed))

    def _round(self, played: LiveRound, early: int, coming: list[Event]) -> tuple[Verdict, int]:
        seen, events = played.seen, list(played.events[early:])
        assert isinstance(seen, Observation)
        chance = Random(self.seed << 64 | seen.time << 8 | len(played.events) & 255)
        self.how = [f"sent {early} held during the round before"] * bool(early)
        self.loopback.seconds = 1024 + (seen.time - self.initial.time + 0.5) / self.speed
        cuts = sorted(chance.randint(0, len(events)) for _ in range(chance.choice((0, 1, 1, 3))))
        *parts, last = (events[low:high] for low, high in pairwise([0, *cuts, len(events)]))
        together = chance.random() < 0.4  # so messages that are not held share the round
        if self.seed % 4 == 1:  # a controller that holds every event
            parts, last, together = [*parts, last], [], False
        for part in parts if not together else ():
            self.how.append(f"held {len(part)}")
            self._send(self._followed(part), held=True)
        if chance.random() < 0.05 or (self.on_disk and len(self.loopback.tapes) < 4):
            self.how.append("saw the daemon begin a new recording")
            self.loopback.daemon.begin_recording()
        if chance.random() < 0.18:
            self._interrupt(chance.randrange(7))
        for part in parts if together else ():
            held = chance.random() < 0.3
            self.how.append(f"{'held' if held else 'sent'} {len(part)} in the same write")
            self._send(self._followed(part), held)
        whole = together or len(seen.hosts) + len(played.events) > 200 or chance.random() < 0.6
        self.client.end.peer.piece = None if whole else chance.choice((23, 24, 25, 61, 200))
        self.how += [f"moved {self.client.end.peer.piece} bytes at a time"] * (not whole)
        during = coming[: chance.randint(0, len(coming))] if chance.random() < 0.3 else []
        follow_hosts(self.hosts, last)
        if self.hosts.present:  # the daemon must know of the newest host, however it was told
            last = [*last, _idle_start(1 << max(self.hosts.present.values()))]
        if babbles := whole and chance.random() < 0.04:
            self.how.append("sent rubbish behind its messages, and resumed")
            self.client.rubbish = b"?" * HEAD_BYTES
        self._note_held(None)
        if during:
            self._note_held(encode_events(during, held=True))
        heard = self.client.round(seen.time, last, self._followed(during))
        self.client.end.peer.piece, self.most_held = None, self.held
        due = (seen.time - self.greeted) / self.speed
        if not isclose(self.client.due_seconds, due, abs_tol=1e-3):
            raise _Breach("pace", "the controller would not wait for the time of the round")
        own = self.loopback.driver.observe()
        if own != seen:
            return compare_round(seen, own, SIDES), 0
        if self.loopback.sent_too_soon:
            raise _Breach("durability", "the daemon published a round before it was on disk")
        if heard != (
            expected := Published(seen.round, seen.time, seen.decisions, seen.reconstructed)
        ):
            return lost("the daemon", expected, heard, SIDES, seen.hosts), 0
        if babbles:
            if not self.client.end.peer.is_closed:
                raise _Breach("accepts", "the daemon kept a controller that sent rubbish")
            self._resume()
        return None, len(during)

    def _send(self, events: list[Event], held: bool) -> None:
        message = encode_events(events, held)
        self._note_held(message if held else None)
        self.client.end.send(message)

    def _note_held(self, message: bytes | None) -> None:
        """The daemon may hold just what it must. `None` is a message that starts a round."""
        self.held = self.held + len(message) if message else 0
        self.most_held = max(self.most_held, self.held)
        hold_at_most(self.most_held)

    def _followed(self, events: list[Event]) -> list[Event]:
        follow_hosts(self.hosts, events)
        return events

    def _recordings(self) -> Finding | None:
        """The reader refuses one that lacks its first snapshot or its end."""
        error = OSError(28, "the disk is full") if self.seed % 7 == 3 else None
        self.how = ["saw the daemon fail" if error else "saw the daemon stop"]
        self.loopback.daemon.__exit__(None, error, None)
        if not self.client.end.unread.startswith(Tag.GOODBYE):
            raise _Breach("goodbye", "the daemon stopped without a goodbye")
        if self.record is None:
            return (
                Finding("unasked", "the daemon recorded unasked") if self.loopback.tapes else None
            )
        tapes, frames = self.loopback.tapes, list[Frame]()
        for tape in tapes[self.others :]:
            content, may_be_cut = tape.content(), [RecordingCutShort] * bool(error)
            if not RecordingReader(BytesIO(content), "it").header.origin.startswith("the daemon"):
                raise _Breach("origin", "a recording does not say that it is the daemon's")
            with suppress(*may_be_cut * (tape is tapes[-1])):
                frames.extend(decoded(content))
                if error and tape is tapes[-1]:
                    raise _Breach("end record", "a daemon that failed ended its recording")
        if self.on_disk:
            free = (f"day.{n}.replay" if n > 1 else "day.replay" for n in count(1) if n != 3)
            is_kept = self.record.with_name("day.3.replay").read_bytes() == b"taken"
            if not is_kept or any(tape.path.name != next(free) for tape in tapes):
                raise _Breach("names", "the daemon's recordings do not take the first free names")
        rounds = [frame for frame in frames if isinstance(frame, RecordedRound)]
        idle = Forced(_IDLE_JOB, 0)
        rounds = [one._replace(events=[e for e in one.events if e != idle]) for one in rounds]
        if is_same(self.trial.rounds, rounds):
            return None
        return lost("the daemon's recordings", self.trial.rounds, rounds, SIDES)

    def _interrupt(self, way: int) -> None:
        """None of these may change the daemon's state, or what it holds."""
        kills: list[Event] = [*map(Kill, islice(self.loopback.driver.core.table.jobs, 3))]
        if way == 0:
            self.how.append("was joined by a second one")
            self._expect_refusal(self.loopback.connect(), "a second controller")
            return
        if way == 5:
            self.how.append("saw many others connect, and say nothing")
            silent = [self.loopback.connect() for _ in range(_SILENT_PEERS)]
            self.loopback.settle()
            for other in silent:
                other.close()
            return
        if way == 6:
            self.how.append("asked to have a byte too much held, and resumed")
            hold_at_most(self.held + len(message := encode_events(kills, held=True)) - 1)
            self.client.end.send(message)
            self._expect_refusal(self.client, "too many held events", greets=False)
        elif way == 1:
            self.how.append("disconnected in the middle of a message, and resumed")
            self.client.end.send(encode_events(kills)[:-1])
        elif way in (2, 3):
            self.how.append("sent a message that ends in a start on no host, and resumed")
            nowhere = (way == 3 and self.hosts.removed) or 2 << len(self.hosts.names)
            bad = [*kills, AddHost(Host("refused", ())), _idle_start(nowhere)]
            self.client.end.send(encode_events(bad))
            self._expect_refusal(self.client, "a start on no host", greets=False)
        else:
            self.how.append("disconnected, and resumed")
            self.client.end.resets = self.seed % 3 == 1
        self._resume()

    def _resume(self) -> None:
        self._reconnect()
        self._expect_state(self.client.hello(None))

    def _reconnect(self) -> None:
        self.client.close()
        self.loopback.settle()
        self.client = self.loopback.connect()

    def _expect_refusal(self, client: Client, what: str, greets: bool = True) -> None:
        if greets:
            client.end.send(encode_hello(Hello(None)))
        self.loopback.settle()
        if not (client.end.peer.is_closed and client.end.unread.startswith(Tag.GOODBYE)):
            raise _Breach("accepts", f"the daemon said no goodbye to {what}")

    def _expect_state(self, told: Snapshot) -> None:
        self.greeted = told.time
        if not is_same(self.loopback.driver.core.snapshot(), told):
            raise _Breach("hello", "the daemon's hello is not the state that it is in")
