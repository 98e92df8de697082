"""Checking workloads in several processes, with the results in the workloads' order."""

import multiprocessing
import signal
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from itertools import cycle, islice
from math import inf
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from harness.check.checker import Checker
from harness.check.coverage import Checked
from harness.check.drawing import Drawer, Fails, report_events
from harness.check.plan import Drawn, SearchPlan
from harness.faults.planting import Build
from harness.targets.seam import CRASH_SIGNALS
from harness.targets.subject import Subject
from xce.model.errors import InputError

_SECONDS_TO_STOP = 5


class WorkerLost(Exception):
    def __init__(self, number: int, how: str, crashed: bool) -> None:
        super().__init__(number, how, crashed)
        self.number, self.how, self.crashed = number, how, crashed


def checked_by_workers(
    checker: Checker, plan: SearchPlan, done: int, chunks: Iterator[range]
) -> Generator[Checked, None, None]:
    """The `chunks` that are left after the plan's first `done`.

    Each worker draws every Nth, and runs ahead for as long as its pipe has room.
    """
    subject = checker.subject
    # A fork costs no imports, but would inherit the pipes to a user's running program.
    outside = subject.live or subject.replay or subject.against
    context = (
        multiprocessing.get_context("spawn") if outside else multiprocessing.get_context("fork")
    )
    if checker.targets.second:
        checker.targets.second.close()
    workers: list[tuple[BaseProcess, Connection]] = []
    try:
        for number in range(plan.workers):
            results, sender = context.Pipe(duplex=False)
            inherited = [] if outside else [results, *(pipe for _, pipe in workers)]
            arguments = subject, checker.build, plan, done + number, sender, inherited
            process = context.Process(target=_work, args=arguments)
            with sender, _ctrl_c_ignored():
                process.start()
                workers.append((process, results))
        for chunk, (worker, results) in zip(chunks, cycle(workers), strict=False):
            for number in chunk:
                yield _received(worker, results, number)
        for worker, _ in workers:
            worker.join(_SECONDS_TO_STOP)  # Hypothesis has yet to deliver its last statistics
    finally:
        for worker, _ in workers:
            worker.terminate()
        for worker, results in workers:
            results.close()
            worker.join(_SECONDS_TO_STOP)
            worker.kill()
            worker.join()


@contextmanager
def _ctrl_c_ignored() -> Iterator[None]:
    """A worker inherits this. Ctrl-C is its parent's business."""
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _received(worker: BaseProcess, results: Connection, number: int) -> Checked:
    try:
        answer: Checked | Exception = results.recv()
    except (EOFError, OSError):
        worker.join()
        status = worker.exitcode or 0
        how = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
        raise WorkerLost(number, how, crashed=-status in CRASH_SIGNALS) from None
    if isinstance(answer, Exception):
        raise answer
    return answer


def _work(
    subject: Subject,
    build: Build | None,
    plan: SearchPlan,
    first_chunk: int,
    sender: Connection,
    inherited: list[Connection],
) -> None:
    for pipe in inherited:
        pipe.close()  # or sending would not fail when the parent has gone
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it closes its targets

    def check(drawn: Drawn) -> None:
        checked = Checked.of(drawn, plan.check(checker, drawn, inf))
        report_events(checked)
        sender.send(checked)
        if checked.failed and not plan.keep_going:
            raise Fails

    with suppress(BrokenPipeError, KeyboardInterrupt, Fails):
        try:
            with Checker(subject, build) as checker:
                targets = checker.targets
                drawer = Drawer(
                    plan, targets.features, resources=targets.resources, max_size=targets.max_size
                )
                for chunk in islice(plan.chunks(), first_chunk, None, plan.workers):
                    drawer.run(chunk, check)
        except (InputError, OSError) as error:
            sender.send(error)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
