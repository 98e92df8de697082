"""One round under the debugger: what is kept of it, and how it is told."""

from collections.abc import Iterator, Sequence

from xce.core.jobs import Job
from xce.core.trace_builder import RoundTracer
from xce.model.decisions import Allocation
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
        watched = echo or tracing or self._armed
        self.replayed = timeline.advance(self._capture, self._decided if watched else None)
        self._capture = None  # it refers back to this round, which would then linger
        self.seen = seen = self.replayed.observation
        self.pending = pending_count(core)
        self.dispatched = [type(outcome) for _, outcome in seen.decisions].count(Allocation)
        self._followed: dict[JobId, Allocation] = {}  # dispatches that only the recording has
        self._withdrawn: list[JobId] = []  # the sim's, of jobs that the recording leaves pending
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
        if self.dispatched or self.echoes or self.replayed.mismatch or seen.errors:
            return False
        return self.pending == pending_before and JobState.PEND not in seen.states.values()

    def lines(self) -> Iterator[str]:
        seen, style = self.seen, self._debugger.style
        yield heading(seen, seen, self.dispatched, self._own_pending())
        if self._echo and self.replayed.recorded.events:
            yield f"  events: {events_text(self.replayed.recorded.events)}"
        shown: set[JobId] = set()
        for jobs, outcome, reconstructed in self.echoes:
            mark = " (reconstructed)" * reconstructed
            yield f"  {jobs_brief(jobs)} {style.outcome(outcome)}{mark}"
            if trace := self.traces.get(jobs[0]):
                tried = trace.attempt.job if trace.attempt else trace.job
                lines = trace_lines(trace, style, self._full, repeat=tried not in shown)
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
        own, jobs = dict(self.seen.decisions), self._core.table.jobs
        for job, outcome in self.replayed.recorded.decisions:
            allocation = jobs[job].allocation if job in jobs else None
            if allocation and allocation == outcome != own.get(job):
                self._followed[job] = allocation
        for job, outcome in own.items():
            if isinstance(outcome, Allocation) and jobs[job].state is JobState.PEND:
                self._withdrawn.append(job)
        for number, point in self._armed.items():
            if started := [job for job in self._followed if point.is_for_dispatch_of(job)]:
                self.hits[number] = sorted({*self.hits.get(number, ()), *started})

    def _own_pending(self) -> int:
        """As the sim's decisions left it, before it followed the recording."""
        own = dict(self.seen.decisions) if self._followed else {}
        started = [job for job in self._followed if not isinstance(own.get(job), Allocation)]
        return self.pending + len(started) - len(self._withdrawn)

    def _overruling(self) -> Iterator[str]:
        if self._followed or self._withdrawn:
            yield "  the replay goes on as recorded:"
        if self._withdrawn:
            yield f"    {jobs_brief(self._withdrawn)} left pending"
        for job, allocation in self._followed.items():
            yield f"    {jobs_brief([job])} {self._debugger.style.outcome(allocation)}"

    def _chosen(self) -> list[Job]:
        traced, table = self._debugger.traced, self._core.table
        return traced.live(table) if traced else list(table.jobs.values())

    def _decided(self, seen: Observation) -> None:
        decisions = JobDecisions(self._core, seen, self._capture.attempts if self._capture else {})
        told = decisions.took_part(self._chosen()) if self._capture else []
        if told:
            self.traces = decisions.traces(told)
        for number, point in self._armed.items():
            if hit := point.jobs_hit(decisions, self._core.table):
                self.hits[number] = [job.id for job in hit]
                told += hit
        if self._echo or told:
            jobs = decisions.everyone() if self._echo else dict.fromkeys(told)
            self.echoes = decisions.echoes(jobs, self.traces)

    def _copy_to_file(self, lines: Sequence[str]) -> Iterator[str]:
        outputs = self._debugger.outputs
        if outputs and (path := outputs.trace_path):
            try:
                outputs.write_trace("".join(f"{printable(line)}\n" for line in lines))
            except OSError as error:
                outputs.open_trace_file(None)
                yield f"{path}: {error.strerror}; traces are no longer copied to it"


def heading(first: Observation, last: Observation, dispatched: int, pending: int) -> str:
    apart = f" {last.reconstructed:,} reconstructed," * bool(last.reconstructed)
    own = dispatched - last.reconstructed
    return f"{rounds_text(first, last)}: {own:,} dispatched,{apart} {pending:,} pending"
