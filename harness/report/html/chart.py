"""Two runs of the same rounds, gathered for drawing."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from copy import copy
from itertools import accumulate
from typing import Any, assert_never

from harness.report.html.nearby_rounds import TableRow, abridged
from harness.report.html.plots import Plots, series_row
from harness.report.html.track import RECORDING, AnyReason, Bar, Decided, OneJob, Track
from harness.report.html.usage import Capacity, UsageHistory
from harness.targets.seam import Field, LiveRound, ReplayRound, Seen
from xce.model.decisions import Allocation, Preemption, Reason
from xce.model.events import Event
from xce.model.formatting import outcome_text, printable
from xce.model.hostsets import HostSet, host_set
from xce.model.jobs import job_label
from xce.model.plain import PlainAllocation, PlainOutcome, PlainReason, plain_outcome
from xce.model.recordings import Snapshot
from xce.model.resources import SLOTS
from xce.model.resreq import Request
from xce.workload.request_text import request_text

MAX_ROUNDS = 50_000
_TABLE_ROUNDS = 12


class Chart:
    """Give it the first side's rounds, then the replay's. Each yields once a round."""

    def __init__(
        self, initial: Snapshot, names: tuple[str, str], marked: int | None, rounds: range | None
    ) -> None:
        self.before = initial.round
        first = self.before + 1
        if rounds is None:
            start = max(first, (marked or 0) - MAX_ROUNDS * 9 // 10)
            rounds = range(start, start + MAX_ROUNDS)
        self.rounds = range(max(first, rounds.start), rounds.stop)
        self.marked = marked - self.rounds.start if marked and marked in self.rounds else None
        self.last_round = self.before
        self.goes_on = False  # beyond the rounds that are drawn
        self.table: dict[int, TableRow] = {}
        stop = _TABLE_ROUNDS if self.marked is None else self.marked + 2
        self._tabled = range(max(0, stop - _TABLE_ROUNDS), stop)
        self._classes: dict[tuple[Any, ...], int] = {}
        self.tracks = [Track(name, initial, self._classes, self._tabled) for name in names]
        self.capacity = Capacity(initial)
        self.times: list[int] = []
        self._past: list[tuple[Sequence[Event], Decided]] = []
        self._mismatches: list[int] = []

    def first_side(self, rounds: Iterable[LiveRound]) -> Iterator[None]:
        for events, seen in rounds:
            self.first_round(events, seen)
            if self.goes_on:
                return
            yield

    def first_round(self, events: Sequence[Event], seen: Seen) -> None:
        if self.last_round + 1 >= self.rounds.stop:
            self.goes_on = True
            return
        self.last_round += 1
        step = self.last_round - self.rounds.start
        self.capacity.round(max(0, step), events)
        self._past.append((events, self.tracks[0].round(step, events, seen)))
        if step >= 0:
            self.times.append(seen.time)
        if step in self._tabled:
            self.table[step] = TableRow(self.last_round, seen.time, events, [seen])

    def replay_alike(self) -> None:
        """In place of `replay_side`, where a check has shown that it would be the same."""
        recorded, replay = self.tracks[0], copy(self.tracks[0])
        replay.name, self.tracks[1] = self.tracks[1].name, replay
        if recorded.name == RECORDING:  # it was given the replay's usage, and holds none itself
            recorded.usage = UsageHistory()
            recorded.usage.counts.series = replay.usage.counts.series | {"unavailable": {0: 1}}
        for row in self.table.values():
            row.sides *= 2

    def replay_side(self, rounds: Iterable[ReplayRound]) -> Iterator[None]:
        track, first = self.tracks[1], self.before + 1 - self.rounds.start
        both = zip(self._past, rounds, strict=False)
        for step, ((events, decided), replayed) in enumerate(both, first):
            track.round(step, events, replayed.seen)
            if replayed.mismatch:
                track.follow(step + 1, decided)
                self._mismatches += [step] * (step >= 0)
            if step in self.table:
                self.table[step].sides.append(replayed.seen)
            yield

    def no_second_side(self) -> None:
        """In place of `replay_side`, for a scheduler that has no replay mode."""
        self.tracks[1] = self.tracks[0]

    def second_live_side(self, rounds: Iterable[LiveRound]) -> Iterator[None]:
        """In place of `replay_side`. Once the runs differ, each hears events of its own."""
        steps = range(self.before + 1 - self.rounds.start, len(self.times))
        for step, (events, seen) in zip(steps, rounds, strict=False):
            self.tracks[1].round(step, events, seen)
            if step in self.table:
                self.table[step].sides.append(seen)
            yield

    def data(self, observed: Collection[Field], finding_text: str) -> dict[str, Any]:
        """What model.js reads. Bars and reasons give places in the lists that the sides share."""
        jobs = sorted({bar.job for track in self.tracks for bar in track.bars})
        places = {job: at for at, job in enumerate(jobs)}
        outcomes = _Outcomes(self.capacity)
        end = len(self.times)
        submitted, settings = self.tracks[0].submitted, self.tracks[0].settings

        def bar_row(bar: Bar) -> tuple[Any, ...]:
            where = None if bar.allocation is None else outcomes.place(bar.allocation)
            until = end if bar.end is None else bar.end
            span = places[bar.job], bar.job_class, where, max(-1, bar.start), until
            return *span, bar.attempt, int(bar.followed), bar.ending

        def history(track: Track) -> dict[str, Any]:
            reasons = {
                f"job {job_label(key.job)}" if isinstance(key, OneJob) else str(key): [
                    (span.start, span.reason and outcomes.place(span.reason), int(span.hosts_vary))
                    for span in spans
                ]
                for key, spans in track.reasons.items()
            }
            # A round's events and states come in no one order.
            bars = sorted(track.bars, key=lambda bar: (bar.start, bar.job))
            return {"bars": list(map(bar_row, bars)), "reasons": reasons}

        one = history(self.tracks[0])
        other = one if self.tracks[0].bars is self.tracks[1].bars else history(self.tracks[1])
        plots = Plots(self.capacity, [track.usage for track in self.tracks], self.marked)
        drawn, others = plots.drawn(observed, finding_text)
        return {
            "first": self.rounds.start,
            "times": list(accumulate(self.times, max)),
            "marked": self.marked if (self.marked or 0) < end else None,
            "mismatches": self._mismatches,
            "hosts": list(map(printable, self.capacity.index)),
            "slots": self.capacity.slots(),
            "outOfService": self.capacity.out_of_service,
            "jobs": [(job_label(job), submitted.get(job), settings.get(job, "")) for job in jobs],
            "classes": [_class_row(*each[:5]) for each in self._classes],
            "outcomes": outcomes.rows,
            "names": list(dict.fromkeys(track.name for track in self.tracks)),
            "sides": [one] if one == other else [one, other],
            "unavailable": list(map(series_row, plots.unavailable)),
            "plots": drawn,
            "otherPlots": others,
        }


class _Outcomes:
    """Each allocation and reason once, whichever side made it and in whichever form.

    A row is its text, then an allocation's slots on each run of hosts, or a reason's causes alone.
    """

    def __init__(self, capacity: Capacity) -> None:
        self.rows: list[tuple[Any, ...]] = []
        self._index, self._names = capacity.index, capacity.order.names
        self._by_row: dict[tuple[Any, ...], int] = {}
        self._by_outcome: dict[Allocation | Reason, int] = {}

    def place(self, outcome: Allocation | PlainAllocation | AnyReason) -> int:
        if not isinstance(outcome, Allocation | Reason):
            return self._place_plain(outcome)
        if outcome not in self._by_outcome:
            self._by_outcome[outcome] = self._place_plain(plain_outcome(outcome, self._names))
        return self._by_outcome[outcome]

    def _place_plain(self, outcome: PlainOutcome) -> int:
        match outcome:
            case PlainAllocation():
                row = self._allocation_row(outcome)
            case PlainReason(causes):
                anywhere = PlainReason(tuple(cause._replace(hosts=()) for cause in causes))
                row = _text(outcome), _text(anywhere)
            case Preemption():
                row = (_text(outcome),)
            case _:
                assert_never(outcome)
        if row not in self._by_row:
            self._by_row[row] = len(self.rows)
            self.rows.append(row)
        return self._by_row[row]

    def _allocation_row(self, allocation: PlainAllocation) -> tuple[Any, ...]:
        """Hosts come in the cluster's order. One that does not exist is named and not drawn."""
        index, (hosts, shared) = self._index, allocation
        ordered = sorted(hosts, key=lambda host: index.get(host, len(index)))
        alike: dict[float, list[int]] = {}
        for host in filter(index.__contains__, ordered):
            alike.setdefault(hosts[host].get(SLOTS, 0), []).append(index[host])
        text = _text(PlainAllocation({host: hosts[host] for host in ordered}, shared))
        return text, *((slots, *_edges(host_set(members))) for slots, members in alike.items())


def _text(outcome: PlainOutcome) -> str:
    """Without its DISPATCH or PEND."""
    return abridged(outcome_text(outcome).partition(" ")[2])


def _class_row(user: str, queue: str, project: str, tasks: int, request: Request) -> list[str]:
    return list(map(printable, (user, queue, project, str(tasks), abridged(request_text(request)))))


def _edges(hosts: HostSet) -> list[int]:
    """The first host and the one past the last, of each run of hosts."""
    return [edge for run in re.finditer("1+", f"{hosts:b}"[::-1]) for edge in run.span()]
