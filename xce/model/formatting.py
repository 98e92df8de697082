"""Decisions, hosts and users' names as short text that is safe on a terminal."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from xce.model.decisions import CauseKind
from xce.model.jobs import JobId, index_of, number_of
from xce.model.plain import Held, PlainAllocation, PlainCause, PlainReason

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
}


def printable(text: str) -> str:
    """The text with its control characters spelt out, so that it cannot drive a terminal."""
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
        if runs and digits:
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


def outcome_text(outcome: PlainAllocation | PlainReason) -> str:
    """`DISPATCH n[1-2](slots=4) shared(lic=1)` or `PEND n1 short of mem; too few hosts`."""
    if isinstance(outcome, PlainReason):
        return "PEND " + "; ".join(map(cause_text, outcome.causes))
    parts = [
        f"{hosts_text(hosts)}({held_text(held)})"
        for held, hosts in groupby(outcome.hosts, outcome.hosts.__getitem__)
    ]
    if outcome.shared:
        parts.append(f"shared({held_text(outcome.shared)})")
    return " ".join(["DISPATCH", *parts])
