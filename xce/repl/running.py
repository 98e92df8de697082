"""The commands that move through the recording, and what stops them."""

from collections.abc import Iterator, Sequence
from itertools import count

from xce.model.errors import InputError, quoted
from xce.model.formatting import event_text, first_of
from xce.model.observations import Observation
from xce.repl.breakpoints import INSIDE_WORDS, Breakpoint
from xce.repl.debugger import Blocks, Debugger
from xce.repl.job_decisions import pending_count
from xce.repl.job_lists import JobSelection
from xce.repl.rounds import Round, heading
from xce.repl.style import events_text, jobs_brief
from xce.repl.words import at_most, keyword, number, time_in
from xce.wire.errors import RecordingCutShort

GOTO_WORDS = ("round", "time")
_EVENTS_NAMED = 6


def step(debugger: Debugger, words: Sequence[str]) -> Blocks:
    at_most(1, words)
    if words and words[0][:1].isalpha():
        try:
            return _run(debugger, None, Breakpoint(keyword(words[0], INSIDE_WORDS, "stop")))
        except InputError:
            cause = f"expected a number of rounds, begin or decision, not {quoted(words[0])}"
            raise InputError(cause) from None
    return _run(debugger, number(words[0], "a number of rounds") if words else 1)


def resume(debugger: Debugger, words: Sequence[str]) -> Blocks:
    at_most(0, words)
    return _run(debugger, None)


def goto(debugger: Debugger, words: Sequence[str]) -> Blocks:
    timeline = debugger.timeline
    if words and words[0][:1].isalpha():
        unit, words = keyword(words[0], GOTO_WORDS, "place"), words[1:]
    else:
        unit = "round"
    word, rest = words[0] if words else "", words[1:]
    stop = keyword(rest[0], INSIDE_WORDS, "stop") if rest else None
    jobs = JobSelection(rest[1:]) if stop == "decision" else None
    at_most(len(rest) if jobs else 1, rest)
    if unit == "time":
        wanted = timeline.round_at(time_in(word))
    else:
        wanted = number(word, "a round's number", least=0)
    if wanted < timeline.first_round:
        raise InputError(f"the recording begins with round {timeline.first_round}")
    debugger.inside = None
    for _ in timeline.travel(wanted):
        yield ()
        if debugger.interrupted:
            yield ["interrupted"]
            break
    else:
        if stop and not debugger.enter((lambda job: job.id in jobs) if jobs else None):
            missing = f"decision for {jobs.text()}" if jobs else "selection"
            yield [f"round {wanted} has no {missing}"]
    if trusted := timeline.unverified_snapshot():
        yield [f"starting from the snapshot after round {trusted}, which is not yet verified"]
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


def _run(debugger: Debugger, rounds: int | None, until: Breakpoint | None = None) -> Blocks:
    """Step through so many rounds, or until a stop inside one. Without either, continue."""
    echo = bool(rounds or until)
    timeline = debugger.timeline
    pending = pending_count(timeline.core)
    fold: tuple[Observation, Observation] | None = None  # its first and last round
    stops: list[str] = []
    for _ in count() if rounds is None else range(rounds):
        if stops or not timeline.cursor.upcoming:
            break
        if (inside := _stop_inside(debugger, until)) is not None:
            stops = inside
            break
        debugger.inside = None
        ran = Round(debugger, echo)
        if not echo and ran.is_uneventful(pending):
            fold = fold[0] if fold else ran.seen, ran.seen
            yield ()
        else:
            if fold:
                yield [heading(*fold, pending)]
            fold, pending = None, ran.pending
            yield ran.lines()
        stops += _stops(debugger, ran)
    if fold:
        yield [heading(*fold, pending)]
    yield stops
    if stops or debugger.inside or not timeline.cursor.upcoming:
        yield from arrival(debugger)


def _stop_inside(debugger: Debugger, until: Breakpoint | None) -> list[str] | None:
    """Go to the next stop in the upcoming round, if there is one, and say what it is."""
    timeline, upcoming = debugger.timeline, debugger.timeline.cursor.upcoming
    points = {**debugger.breakpoints, 0: until} if until else debugger.breakpoints
    if not (points and upcoming):
        return None
    hit = {n: p for n, p in points.items() if not debugger.inside and p.is_at_begin(upcoming)}
    if not (hit and debugger.enter(None)):
        hit = {n: p for n, p in points.items() if p.may_stop_in(timeline.core.table, upcoming)}
        if not (hit and debugger.enter(lambda job: any(p.is_for(job.id) for p in hit.values()))):
            return None
    job = debugger.inside and debugger.inside.job
    lines = [] if job or not upcoming.events else [f"events: {events_text(upcoming.events)}"]
    for label, point in hit.items():
        if label and (not job or point.is_for(job.id)):
            point.hits += 1
            arrived = point.events_hit(upcoming)
            named = "; ".join(first_of(map(event_text, arrived), len(arrived), _EVENTS_NAMED))
            lines.append(f"breakpoint {label}, {point.text()}" + (f": {named}" if named else ""))
    return lines


def _stops(debugger: Debugger, ran: Round) -> Iterator[str]:
    upcoming = debugger.timeline.cursor.upcoming
    for label, point in debugger.breakpoints.items():
        jobs = ran.hits.get(label)
        if (
            jobs
            or (upcoming and point.is_before(upcoming, ran.seen.time))
            or (point.kind == "mismatch" and ran.replayed.mismatch)
            or (point.kind == "error" and ran.seen.errors)
        ):
            point.hits += 1
            yield f"breakpoint {label}, {point.text()}" + (f": {jobs_brief(jobs)}" if jobs else "")
            if point.kind == "mismatch":
                yield "`info trace` shows how the sim came to its decision"
    if debugger.interrupted:
        yield "interrupted"
