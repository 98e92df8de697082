"""Decisions, events, hosts and tables as short text that is safe on a terminal.

Each has one renderer, which the scheduler, the debugger, the reports and the page all use.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby, islice
from typing import assert_never

from xce.model import events
from xce.model.decisions import CauseKind, Preemption
from xce.model.jobs import JobId, JobSpec, index_of, job_label, number_of
from xce.model.plain import (
    Held,
    PlainAllocation,
    PlainCause,
    PlainDecision,
    PlainOutcome,
    PlainReason,
)

_MOST_RANGE_DIGITS = 18  # that we read

_CAUSES = {
    CauseKind.QUEUE_CLOSED: "queue {} is closed",
    CauseKind.SHARED: "short of shared {}",
    CauseKind.LIMIT: "short of {}",
    CauseKind.HOST_CLOSED: "closed",
    CauseKind.NOT_SELECTED: "not selected",
    CauseKind.RESOURCE: "short of {}",
    CauseKind.HOST_LIMIT: "short of {}",
    CauseKind.TOO_FEW_HOSTS: "too few hosts",
    CauseKind.FOREIGN: "{}",
    CauseKind.WAITING: "waiting for job {}",
    CauseKind.THROTTLED: "its array is throttled",
    CauseKind.EXCLUSIVE: "exclusive",
}


def printable(text: str) -> str:
    """The text with its control characters escaped, so that it cannot drive a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def count_text(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def hosts_text(names: Iterable[str]) -> str:
    """Host names in their order, with numbered runs folded: `n[1-3] gpu7`."""
    runs: list[tuple[str, str, str]] = []
    for name in names:
        stem = name.rstrip("0123456789")
        digits = name[len(stem) :]
        if runs and 0 < len(digits) <= _MOST_RANGE_DIGITS:
            last_stem, first, last = runs[-1]
            if last and last_stem == stem and str(int(last) + 1).zfill(len(first)) == digits:
                runs[-1] = stem, first, digits
                continue
        runs.append((stem, digits, digits))
    folded = (stem + a if a == b else f"{stem}[{a}-{b}]" for stem, a, b in runs)
    return printable(" ".join(folded))


def jobs_text(jobs: Sequence[JobId]) -> str:
    """Ascending job ids, with runs folded: `job 7` or `jobs 1-3 9[1-4,6]`."""
    parts = []
    for is_plain, alike in groupby(jobs, lambda job: index_of(job) is None):
        if is_plain:
            parts += number_runs(map(number_of, alike))
        else:
            for number, elements in groupby(alike, number_of):
                parts.append(
                    f"{number}[{','.join(number_runs(index_of(e) or 0 for e in elements))}]"
                )
    return " ".join(["job" if len(jobs) == 1 else "jobs", *parts])


def number_runs(numbers: Iterable[int]) -> list[str]:
    runs = []
    for _, pairs in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        first, *rest = (number for _, number in pairs)
        runs.append(f"{first}-{rest[-1]}" if rest else str(first))
    return runs


def held_text(held: Held) -> str:
    return printable(",".join(f"{name}={amount}" for name, amount in sorted(held.items())))


def cause_text(cause: PlainCause) -> str:
    path = [f"choice {cause.choice}"] * bool(cause.choice)
    path += [f"member {cause.member}"] * bool(cause.member)
    where = f"{hosts_text(cause.hosts)} " if cause.hosts else ""
    text = where + _CAUSES[cause.kind].format(printable(cause.name))
    return f"{' '.join(path)}: {text}" if path else text


def outcome_text(
    outcome: PlainOutcome,
    amounts_text: Callable[[Held], str] = held_text,
    most: int | None = None,
) -> str:
    """`DISPATCH n[1-2](slots=4) shared(lic=1)`, `PEND n1 short of mem` or `PREEMPT for job 7`.

    Past `most` groups of hosts, or causes, the rest are counted.
    """
    match outcome:
        case PlainAllocation(hosts, shared):
            groups = groupby(hosts, hosts.__getitem__)
            parts = [f"{hosts_text(alike)}({amounts_text(held)})" for held, alike in groups]
            parts = first_of(parts, len(parts), most or len(parts))
            if shared:
                parts.append(f"shared({amounts_text(shared)})")
            return " ".join(["DISPATCH", *parts])
        case PlainReason(causes):
            texts = first_of(map(cause_text, causes), len(causes), most or len(causes))
            return "PEND " + "; ".join(texts)
        case Preemption(job):
            return "PREEMPT" if job is None else f"PREEMPT for job {job_label(job)}"
        case _:
            assert_never(outcome)


def decision_text(decision: PlainDecision | None, absent: str = "no decision") -> str:
    """`job 7 DISPATCH n1(slots=1)`."""
    return f"job {job_label(decision[0])} {outcome_text(decision[1])}" if decision else absent


def event_verb(event: events.Event) -> str:
    match event:
        case JobSpec():
            return "submit"
        case events.Forced() | events.ForceStart():
            return "force"
        case events.AddHost():
            return "add"
        case events.RemoveHost():
            return "remove"
        case events.UpdateHost():
            return "update"
        case events.SetHostClosed() | events.SetQueueClosed():
            return "close" if event.closed else "open"
    return type(event).__name__.lower()


def event_text(event: events.Event) -> str:
    """`submit job 7`, `close host n1` or `reconfigure`."""
    match event:
        case JobSpec():
            subject = f"job {event.number}"
        case events.AddHost(host):
            subject = f"host {host.name}"
        case events.RemoveHost(name) | events.UpdateHost(name) | events.SetHostClosed(name):
            subject = f"host {name}"
        case events.SetQueueClosed(name):
            subject = f"queue {name}"
        case events.Reconfigure():
            return event_verb(event)
        case _:
            subject = f"job {job_label(event.job)}"
    return printable(f"{event_verb(event)} {subject}")


def table_lines(rows: Iterable[Sequence[str]], gap: int = 2) -> list[str]:
    """Rows of equal length, in left-aligned columns."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [(" " * gap).join(map(str.ljust, row, widths)).rstrip() for row in cells]


def first_of(texts: Iterable[str], count: int, most: int) -> list[str]:
    """Up to `most` of `count` texts, and how many more there are."""
    return [*islice(texts, most), *[f"and {count - most:,} more"] * (count > most)]
