"""One round under the debugger: what is kept of it, and how it is told."""

from collections.abc import Iterator, Sequence

from xce.core.jobs import Job
from xce.core.trace_builder import RoundTracer
from xce.model.decisions import Allocation, Decision, Preemption
from xce.model.formatting import printable
from xce.model.jobs import JobId, JobState
from xce.model.observations import Observation
from xce.model.traces import Trace
from xce.repl.debugger import Debugger
from xce.repl.job_decisions import Echo, JobDecisions, pending_count
from xce.repl.style import events_text, jobs_brief, rounds_text, within
from xce.repl.trace_text import trace_lines


class Round:
    """Making one runs the upcoming round. With `echo`, every decision is told."""

    def __init__(self, debugger: Debugger, echo: bool) -> None:
        timeline = debugger.timeline
        core, upcoming = timeline.core, timeline.cursor.upcoming
        assert upcoming
        self.echoes: list[Echo] = []
        self.traces: dict[JobId, Trace] = {}
        self.hits: dict[int, list[JobId]] = {}  # by breakpoint
        self._debugger, self._core, self._echo = debugger, core, echo
        self._full = debugger.trace_in_full
        self._armed = {
            number: point
            for number, point in debugger.breakpoints.items()
            if point.may_hit_in(core.table, upcoming)
        }
        traced = debugger.traced
        tracing = debugger.tracing and (not traced or traced.expect(core.table, upcoming))
        self._capture = RoundTracer(self._chosen) if tracing else None
        self._watched = echo or tracing or self._armed
        self._own_pending = 0  # as the sim's decisions left it, before it followed the recording
        self.replayed = timeline.advance(self._capture, self._decided)
        self._capture = None  # it refers back to this round, which would then linger
        self.seen = seen = self.replayed.observation
        self.pending = pending_count(core) if self.replayed.mismatch else self._own_pending
        self._followed: list[Decision] = []  # those that only the recording has
        self._withdrawn: list[JobId] = []  # the sim starts them, and the recording does not
        self._reinstated: list[JobId] = []  # the sim preempts them, and the recording does not
        if self.replayed.mismatch:
            self._note_overruling()
        debugger.style.learn_hosts(seen.hosts)
        had_dropped = debugger.store.dropped
        if self.traces:
            debugger.store.add(list(self.traces.values()), self._full)
        self._filled_store = debugger.store.dropped and not had_dropped

    def is_uneventful(self, pending_before: int) -> bool:
        """Nothing starts, the same jobs pend, and there is nothing else to tell."""
        seen = self.seen
        if seen.reconstructed or self.echoes or self.replayed.mismatch or seen.errors:
            return False
        if Allocation in [type(outcome) for _, outcome in seen.decisions]:
            return False
        return self.pending == pending_before and JobState.PEND not in seen.states.values()

    def lines(self) -> Iterator[str]:
        seen, style = self.seen, self._debugger.style
        yield heading(seen, seen, self._own_pending)
        if self._echo and self.replayed.recorded.events:
            yield f"  events: {events_text(self.replayed.recorded.events)}"
        shown: set[JobId] = set()
        for jobs, outcome, reconstructed in self.echoes:
            mark = " (reconstructed)" * reconstructed
            yield f"  {jobs_brief(jobs)} {style.outcome(outcome)}{mark}"
            if (trace := self.traces.get(jobs[0])) and trace.outcome == outcome:
                tried = trace.attempt.job if trace.attempt else trace.job
                lines = trace_lines(trace, style, self._full, repeat=tried not in shown)
                if not isinstance(outcome, Preemption):
                    shown.add(tried)
                yield from (f"    {line}" for line in lines)
                yield from self._copy_to_file(lines)
        if self._filled_store:
            yield "the trace store is full: from here on the oldest traces are dropped"
        yield from (f"  error: {error}" for error in seen.errors)
        if self.replayed.mismatch:
            head, *rest = self.replayed.mismatch.lines(seen.hosts)
            yield f"mismatch in {head}"
            yield from rest
            yield from within(style.lines, self._overruling())

    def _note_overruling(self) -> None:
        table, own = self._core.table, dict(self.seen.decisions)
        recorded = self.replayed.recorded.decisions
        victims = {job for job, outcome in recorded if isinstance(outcome, Preemption)}
        for job, outcome in recorded:
            is_new = job in table.changes and outcome != own.get(job)  # following it had an effect
            if is_new and (
                isinstance(outcome, Preemption) or outcome == table.jobs[job].allocation
            ):
                self._followed.append((job, outcome))
        for job, outcome in own.items():
            if isinstance(outcome, Allocation) and table.jobs[job].state is JobState.PEND:
                self._withdrawn += [job] * (job not in victims)
            elif isinstance(outcome, Preemption) and job not in victims:
                self._reinstated.append(job)
        for number, point in self._armed.items():
            if hit := [each[0] for each in self._followed if point.is_hit_by(each)]:
                self.hits[number] = sorted({*self.hits.get(number, ()), *hit})

    def _overruling(self) -> Iterator[str]:
        if self._followed or self._withdrawn or self._reinstated:
            yield "  the replay goes on as recorded:"
        if self._withdrawn:
            yield f"    {jobs_brief(self._withdrawn)} left pending"
        if self._reinstated:
            yield f"    {jobs_brief(self._reinstated)} left running"
        for job, outcome in self._followed:
            yield f"    {jobs_brief([job])} {self._debugger.style.outcome(outcome)}"

    def _chosen(self) -> list[Job]:
        traced, table = self._debugger.traced, self._core.table
        return traced.live(table) if traced else list(table.jobs.values())

    def _decided(self, seen: Observation) -> None:
        self._own_pending = pending_count(self._core)
        if not self._watched:
            return
        decisions = JobDecisions(self._core, seen, self._capture.attempts if self._capture else {})
        if self._capture and (traced := decisions.took_part(self._chosen())):
            self.traces = decisions.traces(traced)
        told = set(self.traces)
        for number, point in self._armed.items():
            if hit := point.jobs_hit(decisions, self._core.table):
                self.hits[number] = hit
                told.update(hit)
        if self._echo or told:
            self.echoes = decisions.echoes(None if self._echo else told, self.traces)

    def _copy_to_file(self, lines: Sequence[str]) -> Iterator[str]:
        outputs = self._debugger.outputs
        if outputs and (path := outputs.trace_path):
            try:
                outputs.write_trace("".join(f"{printable(line)}\n" for line in lines))
            except OSError as error:
                outputs.open_trace_file(None)
                yield f"{path}: {error.strerror}; traces are no longer copied to it"


def heading(first: Observation, last: Observation, pending: int) -> str:
    """Of one round, or of several in which nothing starts."""
    own = [type(outcome) for _, outcome in last.decisions[last.reconstructed :]]
    rarer = (own.count(Preemption), "preempted"), (last.reconstructed, "reconstructed")
    counts = (own.count(Allocation), "dispatched"), *(each for each in rarer if each[0])
    told = ", ".join(f"{count:,} {word}" for count, word in counts)
    return f"{rounds_text(first, last)}: {told}, {pending:,} pending"
