"""Running a target so that a crash or a hang becomes a value."""

import signal
import threading
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from types import FrameType
from typing import Generic, Self, TypeVar

from harness.targets.seam import LiveRound, ReplayRound, TargetFailure
from xce.command import is_out_of_memory

T = TypeVar("T")

_LOOKS = 4  # per time allowed
_FRAMES_SHOWN = 6


class _Hang(BaseException):
    """Not an `Exception`, which the core would take for a plugin's error."""


class Rounds(Generic[T]):
    """What a target yielded. Iterating raises its failure, if any, after the last round.

    So a difference is reported in preference to a crash that it led to.
    """

    def __init__(self) -> None:
        self.done: list[T] = []
        self.failure: TargetFailure | None = None

    def __iter__(self) -> Iterator[T]:
        yield from self.done
        if self.failure:
            raise self.failure

    def whole(self) -> list[T]:
        if self.failure:
            raise self.failure
        return self.done


class Watchdog:
    """Counts this process's CPU time, so a loaded machine never makes a hang.

    Python delivers signals only to the main thread: in another, a hang is not caught.
    """

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._running: list[object] | None = None
        self._progress = 0
        self._idle_looks = 0

    def __enter__(self) -> Self:
        self._armed = threading.current_thread() is threading.main_thread()
        if self._armed:
            self._handler = signal.signal(signal.SIGVTALRM, self._look)
            step = self.seconds / _LOOKS
            self._timer = signal.setitimer(signal.ITIMER_VIRTUAL, step, step)
        return self

    def __exit__(self, *_: object) -> None:
        if self._armed:
            signal.setitimer(signal.ITIMER_VIRTUAL, *self._timer)
            signal.signal(signal.SIGVTALRM, self._handler)

    def run(self, actor: str, rounds: Iterable[T]) -> Rounds[T]:
        """Exhaust `rounds`. `actor` says whose they are, such as `sim driver`."""
        result: Rounds[T] = Rounds()
        self._progress = self._idle_looks = 0
        try:
            try:
                self._running = result.done  # type: ignore[assignment]
                result.done.extend(rounds)
            finally:
                self._running = None
        except TargetFailure as failure:
            what, summary = f"{actor} {failure.what}", f"the {actor}: {failure.summary}"
            result.failure = TargetFailure(what, summary, failure.detail)
            return result
        except _Hang as hang:
            summary = f"the {actor} spent {self.seconds:.3g} s of CPU time on one round"
            result.failure = TargetFailure(f"{actor} hang", summary, _trace(hang, spare=1))
        except (OSError, MemoryError):
            raise  # the machine's trouble, such as a full disk
        except (Exception, SystemExit) as error:
            result.failure = crash(actor, error)
        last = result.done[-1] if result.failure and result.done else None
        if result.failure and isinstance(last, LiveRound | ReplayRound):
            result.failure.round = last.seen.round + 1
        return result

    def batches(self, actor: str, rounds: Iterator[T], size: int) -> Iterator[list[T]]:
        """The same for a run that is too long to keep. A failure is raised after its last round."""
        while True:
            batch = self.run(actor, islice(rounds, size))
            yield batch.done
            if len(batch.whole()) < size:
                return

    @contextmanager
    def resting(self) -> Iterator[None]:
        """For work of the harness's own in the middle of a run."""
        running, self._running = self._running, None
        try:
            yield
        finally:
            self._running, self._idle_looks = running, 0

    def _look(self, _signal: int, _frame: FrameType | None) -> None:
        if self._running is None:
            return
        if len(self._running) != self._progress:
            self._progress, self._idle_looks = len(self._running), 0
            return
        self._idle_looks += 1
        if self._idle_looks >= _LOOKS:
            raise _Hang


def crash(actor: str, error: BaseException) -> TargetFailure:
    if is_out_of_memory(error):  # the process is ours, so no driver is to blame
        raise MemoryError from error
    name = type(error).__name__
    return TargetFailure(f"{actor} {name}", f"the {actor} raised {name}: {error}", _trace(error))


def _trace(error: BaseException, spare: int = 0) -> str:
    """The innermost frames, without so many that are the watchdog's own."""
    frames = traceback.format_tb(error.__traceback__, -_FRAMES_SHOWN - spare)
    return "".join(frames[: len(frames) - spare]).rstrip()
