"""A target's program in the place of the normal driver, or of the sim driver."""

import shutil
from collections.abc import Generator, Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, ClassVar, TypeGuard

from harness.jsonl.fields import Message, line_bytes
from harness.jsonl.writing import event_message, round_message, snapshot_messages
from harness.targets.outside.declaration import CAUSES, OPTIONAL_FIELDS, PENDS, Recording
from harness.targets.outside.program import Program
from harness.targets.outside.requests import ParsedRequests
from harness.targets.replay_options import ReplayOptions
from harness.targets.restarts import Restarts
from harness.targets.seam import (
    Field,
    LiveRound,
    LiveTarget,
    ReplayRound,
    ReplayTarget,
    Seen,
    Sequel,
    Target,
    TargetFailure,
    all_rounds,
)
from strategies.features import Feature
from xce.controller.controller import Controller
from xce.model.decisions import Allocation, CauseKind, Decision, Preemption, Published, Share
from xce.model.errors import InputError
from xce.model.events import AttemptEvent, Event, RemoveHost, follow_hosts
from xce.model.hostsets import host_set
from xce.model.jobs import JobSpec
from xce.model.observations import Observation
from xce.model.plain import PlainAllocation, PlainObservation, PlainOutcome, PlainReason, plain
from xce.workload.values import Workload

_SPARE_ROUNDS = 1000
_ANYWHERE = Allocation(())
_USUAL = JobSpec, AttemptEvent


class _Outside(Target):
    driver: ClassVar[str]

    def __init__(
        self, target: str, timeout: float | None, alone: bool, beside_ours: bool = False
    ) -> None:
        """`alone`: the other driver is ours. `beside_ours`: it is compared with our scheduler."""
        self.program = Program(target, timeout)
        declared = self.program.declaration
        self.name, self.features, self.resources = target, declared.features, declared.resources
        self.waives, self.work_conserving = declared.waives, declared.work_conserving
        self.places_freely, self.restart_ways = declared.places_freely, declared.restart_ways
        self.is_slow, self.has_our_policy = declared.is_slow, declared.has_our_policy
        self.max_size = declared.max_size
        self.observed = frozenset(
            [
                Field.DECISIONS,
                *(f for k, f in OPTIONAL_FIELDS.items() if k in declared.observations),
            ]
        )
        self._has_pends = PENDS in declared.observations
        self._has_causes = CAUSES in declared.observations
        if not self._has_pends:
            self.not_compared = ("PEND decisions",)
        elif (alone or beside_ours) and not self._has_causes:
            self.not_compared = ("pend reasons",)
        self.converts = alone and declared.recording is Recording.CAPTURE
        self.native = self.converts or declared.recording is Recording.XCE
        if cause := self._why_unfit(alone):
            self.close()
            raise InputError(cause, target)

    def comparable(self, seen: Seen) -> Seen:
        if self._has_causes or (isinstance(seen, Observation) and seen.usage is None):
            return seen
        seen = plain(seen)
        if self._has_pends and not any(_is_in_our_terms(o) for _, o in seen.decisions or ()):
            return seen
        decisions = [
            (job, _InOurTerms(outcome.causes) if _is_in_our_terms(outcome) else outcome)
            for job, outcome in seen.decisions or ()
            if self._has_pends or not isinstance(outcome, PlainReason)
        ]
        return seen._replace(decisions=decisions)

    def reset(self) -> bool:
        return self.program.reset()

    def close(self) -> None:
        self.program.close()

    def opening(self, recording: Path) -> Message:
        return {"type": self.driver, "recording": str(recording)}

    def _why_unfit(self, alone: bool) -> str | None:
        declared = self.program.declaration
        if self.driver not in declared.drivers:
            return f"the target has no {self.driver} driver"
        if alone and not (declared.has_our_policy and self.native):
            own = "recording format" if declared.has_our_policy else "policy"
            return (
                f"the target has a {own} of its own, so our other driver cannot be its match;"
                " put it behind both, with --target or with --live and --replay"
            )
        return None


class OutsideLive(_Outside, LiveTarget):
    driver = "live"

    def play(
        self, workload: Workload, recording: BinaryIO, sequel: Sequel = ()
    ) -> Generator[LiveRound, None, None]:
        controller = Controller(workload)
        snapshots = workload.probes.snapshots if Feature.SNAPSHOTS in self.features else ()
        loses_hosts = any(type(event.action) is RemoveHost for event in workload.events)
        scheduler = _Lockstep(self.program, controller, snapshots, self.restarts, loses_hosts)
        with self.program.run(self.timeout) as path:
            self.program.send(_lines([self.opening(path), *snapshot_messages(controller.initial)]))
            for events in all_rounds(controller, scheduler, sequel):
                yield LiveRound(events, scheduler.seen)
            self.program.send(line_bytes({"type": "end"}))
            if self.program.next_round():
                raise TargetFailure("wrong round", "it answered the end line with a round")
        if self.is_replayed or (path.is_file() and not self.restarts):
            self._collect(path, recording)

    def _collect(self, path: Path, recording: BinaryIO) -> None:
        if not path.is_file():
            raise TargetFailure("no recording", "it wrote no recording")
        if not self.converts:
            with path.open("rb") as written:
                shutil.copyfileobj(written, recording)
            return

        from harness.importers.capture import import_capture

        try:
            import_capture(path, recording)
        except InputError as error:
            cause = str(error).replace(str(path), "its capture")
            raise TargetFailure("bad capture", cause) from None


class OutsideReplay(_Outside, ReplayTarget):
    driver = "replay"

    def __init__(self, target: str, timeout: float | None, alone: bool) -> None:
        super().__init__(target, timeout, alone)
        self.replay_properties = self.program.declaration.replay_properties

    def replay(
        self, recording: BinaryIO, output: BinaryIO | None = None
    ) -> Generator[ReplayRound, None, None]:
        return self.replay_with(recording, ReplayOptions())

    def replay_with(
        self, recording: BinaryIO, options: ReplayOptions
    ) -> Generator[ReplayRound, None, None]:
        with self.program.run(self.timeout) as path:
            with path.open("wb") as handed:
                self._hand_over(recording, handed)
                most_rounds = handed.tell() + _SPARE_ROUNDS
            self.program.send(line_bytes(self.opening(path) | options.keys()))
            for count, seen in enumerate(iter(self.program.next_round, None)):
                if count > most_rounds:
                    raise TargetFailure("flood", "it reports more rounds than were recorded")
                yield ReplayRound(seen)

    def _hand_over(self, recording: BinaryIO, handed: BinaryIO) -> None:
        if not self.converts:
            shutil.copyfileobj(recording, handed)
            return

        from harness.importers.capture_export import export_capture
        from xce.wire.reader import RecordingReader

        export_capture(RecordingReader(recording, "the recording"), handed)


class _Lockstep:
    """The program as a controller's scheduler."""

    seen: PlainObservation

    def __init__(
        self,
        program: Program,
        controller: Controller,
        snapshots: Iterable[int],
        restarts: Restarts | None,
        loses_hosts: bool,
    ) -> None:
        self._restarts, self._loses_hosts = restarts, loses_hosts
        parses = program.declaration.parsed_requests
        self._requests = ParsedRequests(controller.initial) if parses else None
        self._program = program
        self._controller = controller
        self._snapshots = frozenset(snapshots)
        self._round = 0
        self._heard = controller.initial.host_order()  # the hosts, as the target knows them
        self._late: list[Event] = []

    def round(self, now: int, before: list[Event], during: list[Event]) -> Published:
        if self._restarts and self._restarts.is_due(during):
            how = {"how": self._restarts.way} if self._restarts.way else {}
            self._program.send_alone(line_bytes({"type": "restart", **how}))
        self._round += 1
        hosts = self._controller.hosts.names
        lines = [self._line(event, hosts, False) for event in before]
        lines += (self._line(event, hosts, True) for event in during)
        snapshot = {"snapshot": True} if self._round in self._snapshots else {}
        lines.append(line_bytes(round_message(self._round, now) | snapshot))
        self._program.send(b"".join(lines))
        seen = self._program.next_round()
        if seen is None or (seen.round, seen.time) != (self._round, now):
            answer = f"round {seen.round} at time {seen.time}" if seen else "the end line"
            summary = f"it answered round {self._round} at time {now} with {answer}"
            raise TargetFailure("wrong round", summary)
        self.seen = seen
        follow_hosts(self._heard, (*self._late, *before))
        self._late = during
        decisions: list[Decision] = []
        for job, outcome in seen.decisions or ():
            if isinstance(outcome, PlainAllocation):
                where = self._somewhere(outcome.hosts) if self._loses_hosts else _ANYWHERE
                decisions.append((job, where))
            elif isinstance(outcome, Preemption):
                decisions.append((job, outcome))
        return Published(seen.round, now, decisions, seen.reconstructed)

    def _line(self, event: Event, hosts: Sequence[str], mid_round: bool) -> bytes:
        is_usual = isinstance(event, _USUAL)
        line = _usual_line(event) if is_usual else line_bytes(event_message(event, hosts))
        more = self._requests.keys_for(event) if self._requests else b""
        if mid_round:
            more += b',"mid_round":true'
        return b"%b%b}\n" % (line[:-2], more) if more else line

    def _somewhere(self, names: Iterable[str]) -> Allocation:
        """All that the controller needs of an allocation: whose removal would stop the job."""
        present = self._heard.present
        return Allocation((Share(1, (), host_set(present[n] for n in names if n in present)),))


class _InOurTerms(PlainReason):
    """A reason that no scheduler's own words can contradict."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PlainReason) and (
            not _is_in_our_terms(other) or self.causes == other.causes
        )

    def __ne__(self, other: object) -> bool:
        return not self == other


def _is_in_our_terms(outcome: PlainOutcome) -> TypeGuard[PlainReason]:
    return isinstance(outcome, PlainReason) and outcome.causes[0].kind is not CauseKind.FOREIGN


@lru_cache(maxsize=1024)  # a second run sends them all again
def _usual_line(event: JobSpec | AttemptEvent) -> bytes:
    return line_bytes(event_message(event, ()))


def _lines(messages: Iterable[Message]) -> bytes:
    return b"".join(map(line_bytes, messages))
