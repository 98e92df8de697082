"""Holding one mutant to the properties, on the generated workloads likeliest to show it."""

import os
import resource
from collections.abc import Iterator, Sequence
from pathlib import Path

from coverage import Coverage

from benchmarks.mutation.mutants import Mutant
from harness.check.checker import Checker
from harness.faults.planting import Build
from harness.targets.subject import Subject
from harness.targets.watchdog import Watchdog
from strategies.decoder import seeded_workload
from xce.controller.controller import Controller, play
from xce.core.core import make_core
from xce.model.observations import Observation
from xce.normal.memory import MemoryScheduler, MemoryTransport
from xce.workload.values import Workload

SURVIVED = "survived"

_HANG_SECONDS = 0.2
_MOST_BYTES = 2 << 30
_LIVE = "live"
# Shares of the workloads:
_TRACED = 1 / 4  # checked once under coverage
_CHECKED = 1 / 8  # for a mutant that a bare live run does not reach
_CHECKED_IF_LIVE = 1 / 40  # for one that it does, besides those in which that run changes


class Judge:
    def __init__(self, files: Sequence[Path], seed: int, count: int) -> None:
        self.workloads = [seeded_workload(seed, index) for index in range(count)]
        # With a build of our own there is no second process, which would not have the mutant.
        self.checker = Checker(Subject(timeout=_HANG_SECONDS), Build())
        self.honest = [list(_bare_live_run(workload)) for workload in self.workloads]
        self.reached = self._coverage(files)

    def verdict(self, mutant: Mutant) -> str:
        """The property that killed it, `crash`, or `SURVIVED`."""
        reader, writer = os.pipe()
        if not (child := os.fork()):
            try:
                resource.setrlimit(resource.RLIMIT_AS, (_MOST_BYTES, _MOST_BYTES))
                mutant.apply()
                os.write(writer, b" ")
                os.write(writer, self._hunt(mutant).encode())
            finally:
                os._exit(0)
        os.close(writer)
        with open(reader) as answer:
            verdict = answer.read()
        os.waitpid(child, 0)
        if not verdict:
            raise SystemExit(f"could not apply {mutant.place}: {mutant.change}")
        return verdict.strip() or "crash"  # it took the process with it

    def _hunt(self, mutant: Mutant) -> str:
        for workload in self._candidates(mutant):
            try:
                finding = self.checker.check(workload).finding
            except Exception:  # a value of the wrong type, which the properties cannot even compare
                return "crash"
            if finding:
                return "crash" if finding.crashed else finding.property_name
        return SURVIVED

    def _candidates(self, mutant: Mutant) -> Iterator[Workload]:
        reached = self.reached[mutant.path]
        # A default value is on a line that never runs.
        lines = mutant.lines if not mutant.change.startswith("def ") else reached
        contexts = {context for line in lines for context in reached.get(line, ())}
        indexes = sorted(map(int, contexts - {_LIVE, ""}))
        share = _CHECKED_IF_LIVE if _LIVE in contexts else _CHECKED
        yield from (self.workloads[index] for index in indexes[: self._share(share)])
        if _LIVE in contexts:
            for workload, honest in zip(self.workloads, self.honest, strict=True):
                with Watchdog(_HANG_SECONDS) as watchdog:
                    run = watchdog.run(_LIVE, _bare_live_run(workload))
                if run.failure or run.done != honest:
                    yield workload

    def _coverage(self, files: Sequence[Path]) -> dict[Path, dict[int, list[str]]]:
        """For each line, the workloads that reach it, and whether a bare live run does."""
        coverage = Coverage(data_file=None, include=[str(file.resolve()) for file in files])
        with coverage.collect():
            for index, workload in enumerate(self.workloads[: self._share(_TRACED)]):
                coverage.switch_context(str(index))
                if finding := self.checker.check(workload).finding:
                    raise SystemExit(f"workload {index} fails with no mutant: {finding.summary}")
            coverage.switch_context(_LIVE)
            for workload in self.workloads:
                list(_bare_live_run(workload))
        data = coverage.get_data()
        return {file: data.contexts_by_lineno(str(file.resolve())) for file in files}

    def _share(self, share: float) -> int:
        return max(1, round(len(self.workloads) * share))


def _bare_live_run(workload: Workload) -> Iterator[Observation]:
    """A twentieth of the cost of a check. It only chooses workloads, and never kills."""
    controller = Controller(workload)
    scheduler = MemoryScheduler(make_core, controller.initial, MemoryTransport())
    for _ in play(controller, scheduler):
        yield scheduler.driver.observe()
