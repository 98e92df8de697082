"""Two runs of the same rounds, gathered for drawing."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any

from attrs import frozen

from harness.report.html.capacity import Capacity
from harness.report.html.track import Bar, Track, plain_decisions
from harness.report.html.usage import drawn_gauges, unknown_series
from harness.targets.seam import Field, LiveRound, ReplayRound, Seen
from xce.model.decisions import Allocation
from xce.model.events import Event
from xce.model.formatting import decision_text, event_text, held_text, printable
from xce.model.hostsets import HostSet, host_set
from xce.model.jobs import job_label
from xce.model.plain import PlainAllocation
from xce.model.recordings import Snapshot
from xce.model.resources import SLOTS
from xce.workload.request_text import request_text

MAX_ROUNDS = 50_000
_TABLE_ROUNDS = 12
_MAX_LINES = 12
_MAX_WIDTH = 300  # characters


@frozen
class TableRow:
    round: int
    time: int
    events: list[str]
    decisions: list[list[str]]  # of each side that got so far


class Chart:
    """Give it the first side's rounds, then the replay's. Each yields once a round."""

    def __init__(
        self, initial: Snapshot, names: tuple[str, str], marked: int | None, rounds: range | None
    ) -> None:
        self.marked = marked
        self.before = initial.round
        first = self.before + 1
        if rounds is None:
            start = max(first, (marked or 0) - MAX_ROUNDS * 9 // 10)
            rounds = range(start, start + MAX_ROUNDS)
        self.rounds = range(max(first, rounds.start), rounds.stop)
        self.last_round = self.before
        self.goes_on = False  # beyond the rounds that are drawn
        self.table: dict[int, TableRow] = {}
        self.tracks = Track(names[0], initial), Track(names[1], initial)
        self.capacity = Capacity(initial)
        self.times: list[int] = []
        start = self.rounds.start
        stop = marked + 2 if marked and marked in self.rounds else start + _TABLE_ROUNDS
        self._tabled = range(max(start, stop - _TABLE_ROUNDS), min(stop, self.rounds.stop))
        self._past: list[tuple[Sequence[Event], list[Bar]]] = []
        self._mismatches: list[int] = []

    def first_side(self, rounds: Iterable[LiveRound]) -> Iterator[None]:
        for number, (events, seen) in enumerate(rounds, self.before + 1):
            if number >= self.rounds.stop:
                self.goes_on = True
                return
            self.last_round = number
            step = max(0, number - self.rounds.start)
            self.capacity.round(step, events)
            self._past.append((events, self.tracks[0].round(step, events, seen)))
            if number in self.rounds:
                self.times.append(seen.time)
            if number in self._tabled:
                lines = [_decision_lines(seen)]
                self.table[number] = TableRow(
                    number, seen.time, _abridged(map(event_text, events)), lines
                )
            yield

    def replay_side(self, rounds: Iterable[ReplayRound]) -> Iterator[None]:
        track = self.tracks[1]
        both = zip(self._past, rounds, strict=False)
        for number, ((events, dispatched), (seen, mismatch, _)) in enumerate(both, self.before + 1):
            step = number - self.rounds.start
            track.round(max(0, step), events, seen)
            if mismatch:
                track.follow(max(0, step + 1), dispatched)
                self._mismatches += [step] * (step >= 0)
            if number in self.table:
                self.table[number].decisions.append(_decision_lines(seen))
            yield

    def data(self, observed: Collection[Field]) -> dict[str, Any]:
        """What page.js reads. Jobs and allocations are listed once, and bars give their places."""
        jobs: dict[tuple[str, ...], int] = {}
        whats: list[Any] = []
        places: dict[object, int] = {}
        described: dict[object, int] = {}
        end = len(self.times)

        def row(bar: Bar) -> tuple[int, ...]:
            if (bar.job, bar.spec) not in described:
                described[bar.job, bar.spec] = jobs.setdefault(_job_row(bar), len(jobs))
            what = bar.what if isinstance(bar.what, str) else self._shares(bar.what)
            if what not in places:
                places[what] = len(whats)
                whats.append(what if isinstance(what, str) else _allocation_row(*what))
            until = end if bar.end is None else bar.end
            return described[bar.job, bar.spec], places[what], bar.start, until, int(bar.followed)

        waits_drawn = all(track.waits is not None for track in self.tracks)
        sides = [
            {
                "name": track.name,
                "runs": [row(bar) for bar in track.runs],
                "waits": [row(bar) for bar in track.waits or () if waits_drawn],
                "unknown": unknown_series(track.levels),
            }
            for track in self.tracks
        ]
        gauges, others = drawn_gauges(
            self.capacity.levels, [t.levels for t in self.tracks], observed
        )
        marked = self.marked
        return {
            "first": self.rounds.start,
            "times": list(accumulate(self.times, max)),
            "marked": marked - self.rounds.start if marked and marked in self.rounds else None,
            "mismatches": self._mismatches,
            "hosts": list(map(printable, self.capacity.index)),
            "slots": self.capacity.slots,
            "shut": self.capacity.shut,
            "jobs": list(jobs),
            "whats": whats,
            "sides": sides,
            "gauges": gauges,
            "other_gauges": others,
        }

    def _shares(self, allocation: Allocation | PlainAllocation) -> tuple[Any, Any]:
        """In one form, whichever side made it. Hosts that do not exist are left out."""
        index = self.capacity.index
        if isinstance(allocation, Allocation):
            every = (1 << len(index)) - 1
            shares = [(tasks, held, hosts & every) for tasks, held, hosts in allocation.shares]
            return tuple(shares), allocation.shared
        alike: dict[tuple[Any, Any], list[int]] = {}
        for host, amounts in allocation.hosts.items():
            if host in index:
                rest = tuple(sorted(pair for pair in amounts.items() if pair[0] != SLOTS))
                alike.setdefault((amounts.get(SLOTS, 0), rest), []).append(index[host])
        shared = tuple(sorted(allocation.shared.items()))
        return tuple(sorted((*key, host_set(hosts)) for key, hosts in alike.items())), shared


def _job_row(bar: Bar) -> tuple[str, ...]:
    spec = bar.spec
    if spec is None:
        return job_label(bar.job), "", "", "", "", ""
    request = request_text(spec.request)[:_MAX_WIDTH]
    words = spec.user, spec.queue, spec.project, str(spec.tasks), request
    return job_label(bar.job), *map(printable, words)


def _allocation_row(shares: Any, shared: Any) -> list[Any]:
    rows = [[tasks, held_text(dict(held)), _ranges(hosts)] for tasks, held, hosts in shares]
    return [rows, held_text(dict(shared))]


def _ranges(hosts: HostSet) -> list[int]:
    """The first host and the one past the last, of each run of hosts."""
    return [edge for run in re.finditer("1+", f"{hosts:b}"[::-1]) for edge in run.span()]


def _decision_lines(seen: Seen) -> list[str]:
    return _abridged(map(decision_text, plain_decisions(seen)))


def _abridged(texts: Iterable[str]) -> list[str]:
    lines = [text if len(text) <= _MAX_WIDTH else text[:_MAX_WIDTH] + "…" for text in texts]
    if len(lines) > _MAX_LINES:
        lines[_MAX_LINES - 1 :] = [f"and {len(lines) - _MAX_LINES + 1:,} more"]
    return lines
