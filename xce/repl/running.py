"""The commands that move through the recording, and what stops them."""

from collections.abc import Iterator, Sequence
from itertools import count

from xce.model.errors import InputError
from xce.model.observations import Observation
from xce.repl.debugger import Blocks, Debugger
from xce.repl.job_decisions import pending_count
from xce.repl.rounds import Round, heading
from xce.repl.style import jobs_brief
from xce.repl.words import at_most, number
from xce.wire.errors import RecordingCutShort


def step(debugger: Debugger, words: Sequence[str]) -> Blocks:
    at_most(1, words)
    return _run(debugger, number(words[0], "a number of rounds") if words else 1)


def resume(debugger: Debugger, words: Sequence[str]) -> Blocks:
    at_most(0, words)
    return _run(debugger, None)


def goto(debugger: Debugger, words: Sequence[str]) -> Blocks:
    at_most(1, words)
    timeline = debugger.timeline
    wanted = number(words[0] if words else "", "a round's number", least=0)
    if wanted < timeline.first_round:
        raise InputError(f"the recording begins with round {timeline.first_round}")
    for _ in timeline.travel(wanted):
        yield ()
        if debugger.interrupted:
            yield ["interrupted"]
            break
    yield from arrival(debugger)


def arrival(debugger: Debugger) -> Blocks:
    """Say where the debugger is. At the end, say how the replay went and write its output."""
    cursor, outputs = debugger.timeline.cursor, debugger.outputs
    yield [debugger.place()]
    if cursor.upcoming:
        return
    if cursor.damage:
        debugger.damage = cursor.damage
        yield [str(cursor.damage)]
    if cursor is debugger.timeline.through:
        yield [cursor.tally.text()]
        if cursor.first_mismatch:
            yield [f"the first mismatch is in round {cursor.first_mismatch.round}"]
        if cursor.wrong_snapshots:
            yield next(iter(cursor.wrong_snapshots.values())).lines()
        # As in a batch run, an output may end as abruptly as its input, but is never made of less.
        cut_short = isinstance(cursor.damage, RecordingCutShort) and cursor.tally.rounds
        if outputs and outputs.sim and (cut_short or not cursor.damage):
            path = outputs.sim.path
            outputs.publish_sim_output()
            yield [f"wrote {path}"]


def _run(debugger: Debugger, rounds: int | None) -> Blocks:
    """Step through so many rounds, or without a number continue."""
    timeline = debugger.timeline
    pending = pending_count(timeline.core)
    fold: tuple[Observation, Observation] | None = None  # its first and last round
    stops: list[str] = []
    for _ in count() if rounds is None else range(rounds):
        if stops or not timeline.cursor.upcoming:
            break
        ran = Round(debugger, echo=rounds is not None)
        if rounds is None and ran.is_uneventful(pending):
            fold = fold[0] if fold else ran.seen, ran.seen
            yield ()
        else:
            if fold:
                yield [heading(*fold, 0, pending)]
            fold, pending = None, ran.pending
            yield ran.lines()
        stops += _stops(debugger, ran)
    if fold:
        yield [heading(*fold, 0, pending)]
    yield stops
    if stops or not timeline.cursor.upcoming:
        yield from arrival(debugger)


def _stops(debugger: Debugger, ran: Round) -> Iterator[str]:
    upcoming = debugger.timeline.cursor.upcoming
    for label, point in debugger.breakpoints.items():
        jobs = ran.hits.get(label)
        if (
            jobs
            or (upcoming and point.is_before(upcoming.round))
            or (point.kind == "mismatch" and ran.replayed.mismatch)
            or (point.kind == "error" and ran.seen.errors)
        ):
            point.hits += 1
            yield f"breakpoint {label}, {point.text()}" + (f": {jobs_brief(jobs)}" if jobs else "")
    if debugger.interrupted:
        yield "interrupted"
