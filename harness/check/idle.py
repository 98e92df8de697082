"""A run in which no job started. Two idle drivers agree, which alone proves nothing."""

from harness.check.result import Result
from xce.controller.controller import Controller, play
from xce.core.core import make_core
from xce.model.decisions import Allocation, Reason
from xce.model.events import AddHost, UpdateHost
from xce.model.formatting import outcome_text
from xce.model.jobs import job_label
from xce.model.plain import plain_outcome
from xce.model.resources import SLOTS
from xce.normal.memory import MemoryScheduler, MemoryTransport
from xce.workload.values import Workload

NO_JOBS = "it has no job that waits in any round, so no decision was checked"


def explain_idle_run(workload: Workload, result: Result) -> None:
    """Ask our own scheduler whether any job fits. Only if none does can the run be a pass."""
    controller = Controller(workload)
    scheduler = MemoryScheduler(make_core, controller.initial, MemoryTransport())
    waiting, forced = "", False
    for _ in play(controller, scheduler):
        seen = scheduler.driver.observe()
        forced = forced or seen.reconstructed > 0
        for job, outcome in seen.decisions[seen.reconstructed :]:
            if isinstance(outcome, Allocation):
                fits = f"job {job_label(job)} fits at time {seen.time}"
                result.gaps.append(f"the scheduler started no job, although {fits}")
                return
            if isinstance(outcome, Reason) and not waiting:
                waiting = f"job {job_label(job)} {outcome_text(plain_outcome(outcome, seen.hosts))}"
    if waiting:
        why = f"none fits: {waiting}" if _has_slots(workload) else "no host has slots"
        result.notes.append(f"no job started{' unless forced' * forced}, as {why}")
    elif not forced:
        result.gaps.append(NO_JOBS)


def _has_slots(workload: Workload) -> bool:
    actions = [event.action for event in workload.events]
    hosts = [*workload.hosts, *(action.host for action in actions if isinstance(action, AddHost))]
    updates = [action for action in actions if isinstance(action, UpdateHost)]
    reports = [host.attributes for host in hosts] + [update.attributes for update in updates]
    return any(dict(report).get(SLOTS) for report in reports)
