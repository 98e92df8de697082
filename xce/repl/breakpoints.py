"""Where `continue` and `step` stop."""

from collections.abc import Sequence
from typing import assert_never

from attrs import define

from xce.core.core import Core
from xce.core.table import JobTable
from xce.model import events
from xce.model.decisions import Allocation, Decision, Preemption, Reason
from xce.model.errors import InputError
from xce.model.formatting import event_text, event_verb
from xce.model.jobs import JobId, JobSpec, JobState
from xce.model.recordings import RecordedRound
from xce.repl.job_decisions import JobDecisions
from xce.repl.job_lists import JobSelection, Watchlist
from xce.repl.words import at_most, keyword, leading_jobs, number, time_in

DECISION_KINDS = ("dispatch", "pend", "preempt", "reconstructed")
INSIDE_WORDS = ("begin", "decision")
BREAK_WORDS = ("round", "time", *INSIDE_WORDS, "event", "job", *DECISION_KINDS, "mismatch", "error")
_JOB_EVENTS = (
    *("submit", "modify", "kill", "tick", "acknowledge", "refuse", "finish", "requeue", "force"),
)
EVENT_KINDS = (*_JOB_EVENTS, "add", "remove", "update", "open", "close", "reconfigure")
_MAKE_PENDING = JobSpec, events.Requeue, events.Refuse
_ALIASES = {"d": "dispatch", "e": "error", "p": "pend"}


@define
class Breakpoint:
    kind: str  # one of BREAK_WORDS; "job" is any decision
    jobs: Watchlist | None = None  # none for any job
    round: int | None = None  # none for every round
    time: int = 0
    event: str = ""  # one of EVENT_KINDS, or any
    name: str = ""  # of the event's host or queue, or any
    hits: int = 0

    def text(self) -> str:
        which = f"round {self.round}" if self.round else "every round"
        whose = self.jobs.selection.text() if self.jobs else "any job"
        subject = f" for {whose if self.jobs else self.name}" if self.jobs or self.name else ""
        return {
            "round": f"the beginning of {which}",
            "time": f"the first round from time {self.time} on",
            "begin": f"the beginning of selection in {which}",
            "decision": f"the point of deciding {whose}",
            "event": f"any {self.event} event{subject}".replace("  ", " ", 1),
            "job": f"any decision for {whose}",
            "reconstructed": f"a reconstructed decision for {whose}",
            "mismatch": "a mismatch with the recording",
            "error": "an error",
        }.get(self.kind) or f"a {self.kind.upper()} for {whose}"

    def is_past(self, core: Core, upcoming: RecordedRound | None) -> bool:
        if self.kind == "time":
            return not upcoming or self.time <= upcoming.time
        return bool(self.round and self.round <= core.round + (self.kind == "round"))

    def is_before(self, upcoming: RecordedRound, time: int) -> bool:
        """Whether it stops between a round at this time and the upcoming one."""
        if self.kind == "time":
            return time < self.time <= upcoming.time
        return self.kind == "round" and self.round in (None, upcoming.round)

    def is_at_begin(self, upcoming: RecordedRound) -> bool:
        if self.kind == "event":
            return bool(self.events_hit(upcoming))
        return self.kind == "begin" and self.round in (None, upcoming.round)

    def events_hit(self, upcoming: RecordedRound) -> list[events.Event]:
        return [
            event
            for event in (upcoming.events if self.kind == "event" else ())
            if self.event in ("", event_verb(event)) and self._is_about(event)
        ]

    def may_stop_in(self, table: JobTable, upcoming: RecordedRound) -> bool:
        """Whether a job whose decision it stops before could be pending in this round."""
        if self.kind != "decision" or (self.jobs and not self.jobs.expect(table, upcoming)):
            return False
        live = self.jobs.live(table) if self.jobs else table.jobs.values()
        return any(job.state is JobState.PEND for job in live) or any(
            isinstance(event, events.RemoveHost)
            or (isinstance(event, _MAKE_PENDING) and self._is_about(event))
            for event in upcoming.events
        )

    def may_hit_in(self, table: JobTable, upcoming: RecordedRound) -> bool:
        """Whether a decision of this round could hit it. Call it before each round."""
        if self.kind not in ("job", *DECISION_KINDS):
            return False
        return not self.jobs or self.jobs.expect(table, upcoming)

    def is_for(self, job: JobId) -> bool:
        return not self.jobs or job in self.jobs.selection

    def is_hit_by(self, decision: Decision) -> bool:
        job, outcome = decision
        match outcome:
            case Allocation():
                kind = "dispatch"
            case Reason():
                kind = "pend"
            case Preemption():
                kind = "preempt"
            case _:
                assert_never(outcome)
        return self.kind in ("job", kind) and self.is_for(job)

    def jobs_hit(self, decisions: JobDecisions, table: JobTable) -> list[JobId]:
        if self.kind == "reconstructed":
            return [job for job in decisions.reconstructed if self.is_for(job)]
        # A class has one PEND, so those are looked for job by job.
        hit = [each[0] for each in decisions.changes if self.is_hit_by(each)]
        if self.kind in ("job", "pend"):
            jobs = decisions.took_part(self.jobs.live(table)) if self.jobs else decisions.everyone()
            hit += (
                job.id
                for job in jobs
                if self.kind == "job" or isinstance(decisions.outcome(job), Reason)
            )
        return list(dict.fromkeys(hit))

    def _is_about(self, event: events.Event) -> bool:
        if isinstance(event, events.ClusterEvent):
            return not self.jobs and self.name in ("", event_text(event).split(" ", 2)[-1])
        if isinstance(event, JobSpec):
            return not self.jobs or any(map(self.is_for, event.ids()))
        return not self.jobs or self.jobs.selection.overlaps(event.job)


def parse_breakpoint(words: Sequence[str]) -> Breakpoint:
    if not words:
        raise InputError(f"expected one of {', '.join(BREAK_WORDS)}")
    if words[0][:1].isdigit():
        raise InputError("say which: `break round N`, `break time T` or `break job N`")
    kind = _ALIASES.get(words[0].lower()) or keyword(words[0], BREAK_WORDS, "breakpoint")
    rest = words[1:]
    if kind in ("round", "begin"):
        at_most(1, rest)
        return Breakpoint(kind, round=number(rest[0], "a round's number") if rest else None)
    if kind == "time":
        at_most(1, rest)
        return Breakpoint(kind, time=time_in(rest[0] if rest else ""))
    if kind == "decision":
        return Breakpoint(kind, _watched(rest))
    if kind == "event":
        return _parse_event(rest)
    if kind == "job":
        jobs, rest = leading_jobs(rest)
        at_most(1, rest)
        if rest:
            word = "pend" if rest[0].lower() == "p" else rest[0]
            kind = keyword(word, DECISION_KINDS, "kind of decision")
        return Breakpoint(kind, Watchlist(JobSelection(jobs)))
    at_most(0, rest)
    return Breakpoint(kind)


def _parse_event(words: Sequence[str]) -> Breakpoint:
    if not words or not words[0][:1].isalpha():
        return Breakpoint("event", _watched(words))
    event, rest = keyword(words[0], EVENT_KINDS, "event"), words[1:]
    if rest[1:] and rest[0] in ("job", "host", "queue"):  # as `step` echoes it
        rest = rest[1:]
    if event in _JOB_EVENTS:
        return Breakpoint("event", _watched(rest), event=event)
    at_most(0 if event == "reconfigure" else 1, rest)
    return Breakpoint("event", event=event, name="".join(rest))


def _watched(words: Sequence[str]) -> Watchlist | None:
    return Watchlist(JobSelection(words)) if words else None
