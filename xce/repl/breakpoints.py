"""Where `continue` and `step` stop."""

from collections.abc import Sequence

from xce.core.jobs import Job
from xce.core.table import JobTable
from xce.model.decisions import Reason
from xce.model.errors import InputError
from xce.model.jobs import JobId
from xce.model.recordings import RecordedRound
from xce.repl.job_decisions import JobDecisions
from xce.repl.selection import JobSelection, Watchlist
from xce.repl.words import at_most, keyword, leading_jobs, number

DECISION_KINDS = ("dispatch", "pend", "reconstructed")
BREAK_WORDS = ("round", "job", *DECISION_KINDS, "mismatch", "error")


class Breakpoint:
    def __init__(self, kind: str, jobs: Watchlist | None = None, before: int | None = None) -> None:
        self.kind = kind  # one of BREAK_WORDS; "job" is any decision
        self.jobs = jobs  # none for any job
        self.round = before  # none for every round
        self.hits = 0

    def text(self) -> str:
        if self.kind == "round":
            return f"the beginning of {f'round {self.round}' if self.round else 'every round'}"
        if self.kind in ("mismatch", "error"):
            return "a mismatch with the recording" if self.kind == "mismatch" else "an error"
        what = {"job": "any decision", "reconstructed": "a reconstructed dispatch"}.get(self.kind)
        whose = self.jobs.selection.text() if self.jobs else "any job"
        return f"{what or 'a ' + self.kind.upper()} for {whose}"

    def may_hit_in(self, table: JobTable, upcoming: RecordedRound) -> bool:
        """Whether a decision of this round could hit it. Call it before each round."""
        return self.jobs.expect(table, upcoming) if self.jobs else self.kind in DECISION_KINDS

    def is_before(self, upcoming: int) -> bool:
        return self.kind == "round" and self.round in (None, upcoming)

    def is_for_dispatch_of(self, job: JobId) -> bool:
        return self.kind in ("job", "dispatch") and (not self.jobs or job in self.jobs.selection)

    def jobs_hit(self, decisions: JobDecisions, table: JobTable) -> list[Job]:
        if self.jobs:
            jobs = decisions.took_part(self.jobs.live(table))
        else:
            jobs = decisions.everyone() if self.kind == "pend" else decisions.dispatched
        if self.kind == "reconstructed":
            return [job for job in jobs if job.id in decisions.reconstructed]
        if self.kind == "pend":
            return [job for job in jobs if isinstance(decisions.outcome(job), Reason)]
        return [job for job in jobs if self.kind == "job" or job.allocation]


def parse_breakpoint(words: Sequence[str]) -> Breakpoint:
    if not words:
        raise InputError(f"expected one of {', '.join(BREAK_WORDS)}")
    if words[0][:1].isdigit():
        raise InputError("say which: `break round N` or `break job N`")
    kind, rest = keyword(words[0], BREAK_WORDS, "breakpoint"), words[1:]
    if kind == "round":
        at_most(1, rest)
        return Breakpoint(kind, before=number(rest[0], "a round's number") if rest else None)
    if kind == "job":
        jobs, rest = leading_jobs(rest)
        at_most(1, rest)
        kind = keyword(rest[0], DECISION_KINDS, "kind of decision") if rest else kind
        return Breakpoint(kind, Watchlist(JobSelection(jobs)))
    at_most(0, rest)
    return Breakpoint(kind)
