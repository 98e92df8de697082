"""Checking workloads in several processes, with the results in the workloads' order."""

import multiprocessing
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import cycle
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from harness.check.checked import Checked, WorkerLost, checked
from harness.check.checker import Checker
from harness.check.plan import Plan
from harness.faults.planting import Build
from harness.targets.seam import CRASH_SIGNALS
from harness.targets.subject import Subject
from xce.model.errors import InputError

_SECONDS_TO_STOP = 5


def checked_by_workers(checker: Checker, plan: Plan, indexes: range) -> Iterator[Checked]:
    """Each takes every Nth workload, and runs ahead for as long as its pipe has room."""
    subject = checker.subject
    # A fork costs no imports, but would inherit the pipes to a user's running program.
    outside = subject.live or subject.replay
    context = (
        multiprocessing.get_context("spawn") if outside else multiprocessing.get_context("fork")
    )
    if checker.targets.second:
        checker.targets.second.close()
    workers: list[tuple[BaseProcess, Connection]] = []
    count = min(plan.workers, len(indexes))
    try:
        for number in range(count):
            results, sender = context.Pipe(duplex=False)
            inherited = [] if outside else [results, *(pipe for _, pipe in workers)]
            arguments = subject, checker.build, plan, indexes[number::count], sender, inherited
            process = context.Process(target=_work, args=arguments)
            with sender, _ctrl_c_ignored():
                process.start()
                workers.append((process, results))
        for index, (worker, results) in zip(indexes, cycle(workers), strict=False):
            yield _received(worker, results, index)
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


def _received(worker: BaseProcess, results: Connection, index: int) -> Checked:
    try:
        answer: Checked | Exception = results.recv()
    except (EOFError, OSError):
        worker.join()
        status = worker.exitcode or 0
        how = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
        raise WorkerLost(index, how, crashed=-status in CRASH_SIGNALS) from None
    if isinstance(answer, Exception):
        raise answer
    return answer


def _work(
    subject: Subject,
    build: Build | None,
    plan: Plan,
    indexes: range,
    sender: Connection,
    inherited: list[Connection],
) -> None:
    for pipe in inherited:
        pipe.close()  # or sending would not fail when the parent has gone
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it closes its targets
    with suppress(BrokenPipeError, KeyboardInterrupt):
        try:
            with Checker(subject, build) as checker:
                for index in indexes:
                    sender.send(checked(checker, plan.draw(index, checker.targets.features)))
        except (InputError, OSError) as error:
            sender.send(error)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
