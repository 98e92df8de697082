"""`xce run`: a workload played in memory, and what became of each job, as a summary and a table."""

import csv
import io
from collections.abc import Iterator
from operator import attrgetter
from typing import BinaryIO

from xce.controller.controller import Controller, Ending, Run, play
from xce.core.core import Core, CoreFactory, make_core
from xce.model.decisions import Allocation, Reason
from xce.model.formatting import count_text, jobs_text, outcome_text
from xce.model.hostsets import indexes_of
from xce.model.jobs import job_label
from xce.model.plain import plain_outcome
from xce.model.recordings import Header
from xce.normal.driver import NormalDriver
from xce.normal.memory import MemoryScheduler, MemoryTransport
from xce.workload.values import Workload

COLUMNS = (
    "job_id",
    "submission_time",
    "starting_time",
    "finish_time",
    "requested_number_of_resources",
    "final_state",
    "hosts",
)
# Batsim's names for the endings.
_FINAL_STATES: dict[str, str] = {
    Ending.FINISHED: "COMPLETED_SUCCESSFULLY",
    Ending.KILLED: "COMPLETED_KILLED",
    Ending.OUT_OF_TIME: "COMPLETED_WALLTIME_REACHED",
    "running": "RUNNING",
    "pending": "PENDING",
}


class Schedule:
    def __init__(self, keep_jobs: bool) -> None:
        self.errors = 0  # as its caller counts them
        self._runs: list[Run] | None = [] if keep_jobs else None
        self._states = dict.fromkeys(_FINAL_STATES, 0)
        self._waits: list[int] = []
        self._hosts: tuple[str, ...] = ()
        self._present = 0
        self._closing: list[str] = []

    def rounds(
        self,
        workload: Workload,
        recording: BinaryIO | None = None,
        core_factory: CoreFactory = make_core,
        driver_type: type[NormalDriver] = NormalDriver,
    ) -> Iterator[Core]:
        """Run a round for each item. The schedule is whole once they are exhausted."""
        controller = Controller(workload, self.add)
        transport = MemoryTransport()
        scheduler = MemoryScheduler(core_factory, controller.initial, transport, driver_type)
        driver, core = scheduler.driver, scheduler.driver.core
        core.reports_pends = recording is not None
        if recording:
            from xce.wire.recorder import Recorder  # the codec is slow to load

            driver.record_to(Recorder(recording, Header("xce run")), workload.probes.snapshots)
        for _ in play(controller, scheduler):
            yield core
        if driver.recorder:
            driver.recorder.close()
        self.finish(controller, core)

    def add(self, run: Run) -> None:
        self._states[_state(run)] += 1
        if run.started is not None:
            self._waits.append(run.started - run.spec.submit)
        if self._runs is not None:
            self._runs.append(run)

    def finish(self, controller: Controller, core: Core) -> None:
        """Take in the jobs that are left when the last round has run."""
        for run in controller.runs.values():
            self.add(run)
        self._hosts = core.cluster.names()
        self._present = len(core.cluster.index)
        self._closing = [f"{count_text(core.round, 'round')}, the last at time {core.time}"]
        if controller.preemptions:
            self._closing.insert(0, count_text(controller.preemptions, "preemption"))
        for job, outcome in core.decisions_with_pends():
            if isinstance(outcome, Reason):
                waiting = [other.id for other in core.table.jobs[job].job_class.pending]
                reason = outcome_text(plain_outcome(outcome, self._hosts))
                self._closing.append(f"{jobs_text(sorted(waiting))} {reason}")

    def summary(self) -> list[str]:
        states = [
            f"{self._states[state]:,} {state}" for state in _FINAL_STATES if self._states[state]
        ]
        jobs = count_text(sum(self._states.values()), "job")
        head = f"{jobs} on {count_text(self._present, 'host')}"
        lines = [f"{head}: {', '.join(states)}" if states else head]
        if waits := self._waits:
            lines.append(f"wait: mean {sum(waits) / len(waits):,.0f} s, longest {max(waits):,} s")
        return lines + self._closing

    def write_csv(self, stream: BinaryIO) -> None:
        text = io.TextIOWrapper(stream, encoding="utf-8", newline="")
        table = csv.writer(text, lineterminator="\n")
        table.writerow(COLUMNS)
        for run in sorted(self._runs or (), key=attrgetter("id")):
            hosts = self._hosts_cell(run.allocation) if run.allocation else ""
            times = run.spec.submit, run.started, run.ended
            state = _FINAL_STATES[_state(run)]
            table.writerow((job_label(run.id), *times, run.spec.tasks, state, hosts))
        text.detach()

    def _hosts_cell(self, allocation: Allocation) -> str:
        tasks_on: dict[int, str] = {}
        for tasks, _, hosts in allocation.shares:
            tasks_on |= dict.fromkeys(indexes_of(hosts), f":{tasks}")
        cell = " ".join([self._hosts[index] + tasks_on[index] for index in sorted(tasks_on)])
        # A spreadsheet would run a cell that starts like a formula.
        return "'" + cell if cell.startswith(("=", "+", "-", "@")) else cell


def _state(run: Run) -> str:
    return run.ending or ("running" if run.running else "pending")
