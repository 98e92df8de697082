"""`xce run` schedules as the checked run does, and its summary and table say what happened.

Without a recording the core reports no PENDs, and takes short cuts that no other property meets.
"""

import csv
from collections import Counter, deque
from collections.abc import Iterator
from io import BytesIO, StringIO

from harness.ledger.ledger import Ledger
from harness.properties.comparison import compare_runs, first_unlike_line
from harness.properties.controller import followed
from harness.properties.trial import Trial
from harness.properties.verdicts import Verdict
from harness.reference.controller import Life, ReferenceController
from harness.reference.model import class_of
from harness.targets.seam import Field, Seen
from xce.core.core import Core
from xce.model.decisions import Preemption, Reason
from xce.model.events import Modify
from xce.model.formatting import count_text, jobs_text, outcome_text
from xce.model.jobs import JobId, JobSpec, job_label
from xce.model.observations import Observation
from xce.model.plain import plain_outcome
from xce.normal.memory import MemoryScheduler, MemoryTransport
from xce.normal.schedule import Schedule

SIDES = "live", "xce run"

_ACTOR = "run without a recording"
_STATES = {
    "finished": "COMPLETED_SUCCESSFULLY",
    "killed": "COMPLETED_KILLED",
    "out of time": "COMPLETED_WALLTIME_REACHED",
    "running": "RUNNING",
    "pending": "PENDING",
}


def check(trial: Trial) -> Verdict:
    """A window has no summary or table."""
    live = [played.seen for played in trial.live.whole() if isinstance(played.seen, Observation)]
    schedule, build = Schedule(keep_jobs=True), trial.targets.build
    if trial.workload:
        cores = schedule.rounds(trial.workload, None, build.live_core, build.normal_driver)
    else:
        cores = _window(trial)
    # One round more than is due shows a run that goes on, and ends one that would never stop.
    rounds = (_without_pends(core.observe()) for _, core in zip([*live, None], cores, strict=False))
    again = trial.watchdog.run(_ACTOR, rounds)
    verdict = compare_runs(map(_without_pends, live), again, SIDES, [Field.DECISIONS, Field.STATES])
    if verdict or not trial.workload:
        return verdict
    follower = followed(trial)
    if follower.verdict():
        return None  # `controller` reports that
    reference, table = follower.reference, BytesIO()
    lives = sorted([*(reference.ended or ()), *reference.lives.values()], key=lambda life: life.id)
    schedule.write_csv(table)
    rows = list(csv.reader(StringIO(table.getvalue().decode(), newline="")))
    printed = [",".join(row) for row in rows[1:]]
    expected, summary = (
        [_row(life, reference) for life in lives],
        _summary(lives, reference, live, _late_specs(trial)),
    )
    finding = first_unlike_line("table", "`xce run`", printed, expected)
    return finding or first_unlike_line("summary", "`xce run`", schedule.summary(), list(summary))


def _window(trial: Trial) -> Iterator[Core]:
    build = trial.targets.build
    scheduler = MemoryScheduler(
        build.live_core, trial.initial, MemoryTransport(), build.normal_driver
    )
    scheduler.driver.core.reports_pends = False
    for played in trial.live:
        scheduler.round(played.seen.time, list(played.events), [])
        yield scheduler.driver.core


def _without_pends(seen: Observation) -> Seen:
    kept = [decision for decision in seen.decisions if not isinstance(decision[1], Reason)]
    return seen._replace(decisions=kept, usage=None)


def _state(life: Life) -> str:
    return life.ending or ("running" if life.running else "pending")


def _row(life: Life, reference: ReferenceController) -> str:
    hosts = ""
    if life.given and life.started is not None:
        places = sorted(
            (at, tasks)
            for tasks, _, members in life.given.shares
            for at, digit in enumerate(reversed(f"{members:b}"))
            if digit == "1"
        )
        hosts = " ".join(f"{reference.hosts[at]}:{tasks}" for at, tasks in places)
        hosts = "'" * (hosts[0] in "=+-@") + hosts
    cells = job_label(life.id), life.spec.submit, life.started, life.ended, life.spec.tasks
    return ",".join([*("" if c is None else str(c) for c in cells), _STATES[_state(life)], hosts])


def _summary(
    lives: list[Life],
    reference: ReferenceController,
    live: list[Observation],
    specs: dict[JobId, JobSpec],
) -> Iterator[str]:
    counts = Counter(map(_state, lives))
    states = ", ".join(f"{counts[state]:,} {state}" for state in _STATES if counts[state])
    head = f"{count_text(len(lives), 'job')} on {count_text(len(reference.bits), 'host')}"
    yield f"{head}: {states}" if lives else head
    if waits := [life.started - life.spec.submit for life in lives if life.started is not None]:
        yield f"wait: mean {sum(waits) / len(waits):,.0f} s, longest {max(waits):,} s"
    outcomes = [type(outcome) for seen in live for _, outcome in seen.decisions]
    if Preemption in outcomes:
        yield count_text(outcomes.count(Preemption), "preemption")
    yield f"{count_text(len(live), 'round')}, the last at time {live[-1].time}"
    classes: dict[object, list[JobId]] = {}
    for life in lives:
        if _state(life) == "pending":
            classes.setdefault(class_of(specs.get(life.id, life.spec)), []).append(life.id)
    for job, outcome in live[-1].decisions:
        if isinstance(outcome, Reason):
            waiting = jobs_text(classes[class_of(specs.get(job, reference.lives[job].spec))])
            yield f"{waiting} {outcome_text(plain_outcome(outcome, reference.hosts))}"


def _late_specs(trial: Trial) -> dict[JobId, JobSpec]:
    """As the scheduler has them, if a modify came too late for its controller to know its fate."""
    assert trial.workload
    timed = (each for each in trial.workload.events if isinstance(each.action, Modify))
    if not any(each.mid_round for each in timed):
        return {}
    ledger = Ledger(trial.initial, our_policy=False)
    for events, seen in trial.live:
        deque(ledger.follow(events, seen.decisions or (), seen.reconstructed, seen.states), 0)
    return {name: job.spec for name, job in ledger.jobs.live.items()}
