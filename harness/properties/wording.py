"""Decisions, causes and events are printed in the manual's words.

Other properties take their expected text from `xce.model.formatting`. This one holds that to a
second statement, which starts from the bits of host sets and job ids.
"""

import re
from collections.abc import Iterator, Sequence
from typing import assert_never

from harness.properties.chance import Chance
from harness.properties.specimens import Specimen
from harness.properties.trial import Trial
from harness.properties.verdicts import Finding, Verdict
from xce.model import events, formatting
from xce.model.decisions import (
    Allocation,
    Cause,
    CauseKind,
    Decision,
    Outcome,
    Preemption,
    Reason,
    Share,
)
from xce.model.jobs import JobId, JobSpec
from xce.model.observations import Observation
from xce.model.plain import plain_outcome

_ROUNDS = _DECISIONS = 4  # that are worded, of a run and of a round
_WORDS = {
    CauseKind.QUEUE_CLOSED: "queue * is closed",
    CauseKind.SHARED: "short of shared *",
    **dict.fromkeys((CauseKind.LIMIT, CauseKind.RESOURCE, CauseKind.HOST_LIMIT), "short of *"),
    CauseKind.HOST_CLOSED: "closed",
    CauseKind.NOT_SELECTED: "not selected",
    CauseKind.TOO_FEW_HOSTS: "too few hosts",
    CauseKind.FOREIGN: "*",
    CauseKind.WAITING: "waiting for job *",
    CauseKind.THROTTLED: "its array is throttled",
    CauseKind.EXCLUSIVE: "exclusive",
}
_VERBS = {
    **dict.fromkeys((events.Forced, events.ForceStart), "force"),
    events.AddHost: "add",
    events.RemoveHost: "remove",
    events.UpdateHost: "update",
}
_ODD_NAMES = "mem", "é", "a b", "{0}", "a\nb", "\x1b[2J", "\u2028", "a\\b"


def check(trial: Trial) -> Verdict:
    chance = Chance.of(trial.probes)
    done = trial.live.whole()
    for played in done[:: 1 + len(done) // _ROUNDS]:
        seen = played.seen
        assert isinstance(seen, Observation)
        if finding := _first(_of_round(seen, played.events)):
            return finding._replace(round=seen.round, time=seen.time)
    return _first(_of_specimens(chance))


def _first(texts: Iterator[tuple[str, object, object]]) -> Finding | None:
    for what, due, printed in texts:
        if due != printed:
            rows = ((what, str(due), str(printed)),)
            summary = f"{what} is printed in other words than the manual's"
            return Finding(what, summary, sides=("manual", "printed"), rows=rows)
    return None


def _of_round(seen: Observation, arrived: Sequence[events.Event]) -> Iterator[tuple[str, str, str]]:
    for job, outcome in seen.decisions[:: 1 + len(seen.decisions) // _DECISIONS]:
        printed = formatting.decision_text((job, plain_outcome(outcome, seen.hosts)))
        yield "a decision", decision_words((job, outcome), seen.hosts), printed
    for event in {type(event): event for event in arrived}.values():
        yield "an event", _event_words(event), formatting.event_text(event)


def _of_specimens(chance: Chance) -> Iterator[tuple[str, object, object]]:
    """What a run seldom has: odd names, another scheduler's decisions, and lists that are cut."""
    pick, specimen = chance.pick, Specimen(chance)
    names = [*dict.fromkeys([*specimen.host_names(), *specimen.host_names(), pick(("é", "\a"))])]
    every, some = (1 << len(names)) - 1, chance.getrandbits(len(names)) | 1
    causes = [
        Cause(
            pick([*_WORDS]),
            pick(_ODD_NAMES),
            pick((0, some, every)),
            *chance.choices((0, 1, 12), k=2),
        )
        for _ in range(pick((1, 2, 3)))
    ]
    amounts = tuple(sorted({pick(_ODD_NAMES): pick((1, 1024, 2**60 + 1)) for _ in "ab"}.items()))
    shares = Share(1, (), some), Share(1000, amounts, ~some & every | every + 1)
    job, most = JobId(pick((0, 7, 2**39 - 1)) << 24 | pick((0, 1, 2**24 - 1))), pick((1, 2, 3))
    for outcome in (
        Reason(tuple(causes)),
        Allocation(shares, amounts),
        Preemption(pick((None, job))),
    ):
        printed = formatting.outcome_text(plain_outcome(outcome, names), most=most)
        yield "a decision", _outcome_words(outcome, names, most), printed
    count = pick((0, 1, 2, 11, 21, 101, 1000, 1001, 1234567))
    yield "a count", counted(count, "job"), formatting.count_text(count, "job")
    rows = [[pick(("", *_ODD_NAMES)) for _ in range(3)] for _ in range(3)]
    lines, gap = [""] * len(rows), pick((1, 2))
    for column in zip(*rows, strict=True):
        start = max(map(len, lines))
        lines = [
            a.ljust(start) + escaped(b) + " " * gap for a, b in zip(lines, column, strict=True)
        ]
    yield "a table", [line.rstrip() for line in lines], formatting.table_lines(rows, gap)


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def escaped(text: str) -> str:
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def decision_words(decision: Decision | None, hosts: Sequence[str]) -> str:
    if decision is None:
        return "no decision"
    return f"{_job_words(decision[0])} {_outcome_words(decision[1], hosts)}"


def _job_words(job: int) -> str:
    number, element = divmod(job, 2**24)
    return f"job {number}" + f"[{element - 1}]" * (element > 0)


def _outcome_words(outcome: Outcome, hosts: Sequence[str], most: int | None = None) -> str:
    def cut(parts: list[str]) -> list[str]:
        return parts[:most] + [
            f"and {len(rest):,} more" for rest in [parts[most:]] if most and rest
        ]

    match outcome:
        case Allocation(shares, shared):
            parts = [
                _host_words(members, hosts) + _amount_words([("slots", tasks), *resources])
                for tasks, resources, members in shares
            ]
            parts = ["DISPATCH", *cut(parts), *["shared" + _amount_words(shared)] * bool(shared)]
            return escaped(" ".join(parts))
        case Reason(causes):
            return escaped("PEND " + "; ".join(cut([_cause_words(each, hosts) for each in causes])))
        case Preemption(job):
            return "PREEMPT" if job is None else f"PREEMPT for {_job_words(job)}"
        case _:
            assert_never(outcome)


def _amount_words(amounts: Sequence[tuple[str, int]]) -> str:
    return "(" + ",".join(f"{name}={amount}" for name, amount in sorted(amounts)) + ")"


def _cause_words(cause: Cause, hosts: Sequence[str]) -> str:
    part = f"choice {cause.choice} " * (cause.choice > 0)
    part += f"member {cause.member} " * (cause.member > 0)
    where = _host_words(cause.hosts, hosts) + " " if cause.hosts else ""
    return (part and part[:-1] + ": ") + where + _WORDS[cause.kind].replace("*", cause.name)


def _host_words(members: int, hosts: Sequence[str]) -> str:
    """A run goes on while each name is the next that its range would give."""
    words: list[str] = []
    stem = first = following = ""
    for at in (bit.start() for bit in re.finditer("1", bin(members)[::-1])):
        name = hosts[at] if at < len(hosts) else f"#{at + 1}"
        if name == following and len(name) - len(stem) <= 18:
            words[-1] = f"{stem}[{first}-{name[len(stem) :]}]"
        else:
            words.append(name)
            stem, first = re.findall("(?s)^(.*?)([0-9]*)\\Z", name)[0]
        following = first and f"{stem}{int(name[len(stem) :]) + 1:0{len(first)}}"
    return " ".join(words)


def _event_words(event: events.Event) -> str:
    verb = _VERBS.get(type(event), type(event).__name__.lower())
    match event:
        case JobSpec(number):
            return f"submit job {number}"
        case events.Reconfigure():
            return verb
        case events.SetHostClosed(name, closed) | events.SetQueueClosed(name, closed):
            noun = "host" if isinstance(event, events.SetHostClosed) else "queue"
            return escaped(f"{'close' if closed else 'open'} {noun} {name}")
        case events.AddHost(host):
            return escaped(f"{verb} host {host.name}")
        case events.RemoveHost(name) | events.UpdateHost(name):
            return escaped(f"{verb} host {name}")
    return f"{verb} {_job_words(event.job)}"
