"""Having Hypothesis draw a chunk of workloads. All that a search generates comes from here.

A chunk is one run of a `@given` test, seeded by the search's seed and the chunk's place. The check
runs inside that test, so Hypothesis's statistics and observability see each workload and its marks.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from hashlib import shake_128
from pathlib import Path

from attrs import Factory, frozen
from hypothesis import HealthCheck, Phase, assume, event, given, reject, seed, settings
from hypothesis import strategies as st
from hypothesis.errors import Unsatisfiable

from harness.check.coverage import Checked
from harness.check.plan import CHUNK, Drawn, SearchPlan, size_at
from harness.check.playing import job_count
from harness.check.side_by_side import is_small
from strategies.decoder import BLOCK_SIZE, decode_workload
from strategies.features import Features, resources_of
from xce.model.errors import InputError
from xce.model.events import AddHost
from xce.workload.validation import validate
from xce.workload.values import Workload

_PER_VARIATION = 21
# A draw costs a microsecond a byte, so a short one is stretched. Zeros would begin every chunk.
_BLOCKS = st.binary(min_size=32, max_size=32).filter(any)
# In a run of 10 or more, Hypothesis begins with tiny examples and makes six near copies of each
# later one, if the strategy makes several choices. A check costs too much to be spent on those.
_SHORT_RUN = 7


class Fails(Exception):
    """Ends a chunk at a failing workload, which Hypothesis then counts as one."""


class Stop(BaseException):
    """Ends a chunk for any other reason. Hypothesis would take an `Exception` for a failure."""


@frozen
class Drawer:
    """Draws from the user's strategy or, without one, generated workloads and corpus variations."""

    plan: SearchPlan
    features: Features
    strategy: st.SearchStrategy[Workload] | None = None
    resources: frozenset[str] | None = None  # that hosts may have, where a target lists them
    keeps_small: bool = False  # for a slow target
    max_size: int | None = None  # in hosts and in jobs
    _seen: set[int] = Factory(set)  # hashes of what the strategy gave

    def run(self, chunk: range, visit: Callable[[Drawn], object]) -> None:
        """Visit each of these workloads, until `visit` raises."""
        if self.strategy is None:
            # A shard may begin inside a chunk. Passing over a draw does not change the next.
            self._run(chunk, chunk.start - chunk.start % CHUNK, visit)
        else:
            for start in chunk[::_SHORT_RUN]:
                self._run(range(start, min(start + _SHORT_RUN, chunk.stop)), start, visit)

    def _run(self, chunk: range, number: int, visit: Callable[[Drawn], object]) -> None:
        ending: Exception | None = None

        @self._settings(len(chunk))
        @seed(f"{self.plan.seed}/{number}")
        @given(st.data())
        def check_workload(data: st.DataObject) -> None:
            nonlocal number, ending
            drawn = data.draw(self._strategy_at(number))
            if number < chunk.start:
                number += 1
                reject()
            if not ending:  # or else Hypothesis is confirming the failure, which we do ourselves
                try:
                    if is_new := self._is_new(drawn.workload):
                        visit(drawn)
                except Exception as error:
                    ending = error
                else:
                    assume(is_new)
                    number += 1
                    return
            raise Fails(str(ending))

        try:
            with suppress(Fails):
                check_workload()
        except Unsatisfiable as error:
            if not self._seen:  # or else it has only run out of new ones
                raise InputError(f"it gave no workload: {error}", "the strategy") from None
        if ending:
            raise ending

    def workload_at(self, number: int) -> Drawn:
        drawn: list[Drawn] = []
        self.run(range(number, number + 1), drawn.append)
        return drawn[0]

    def _settings(self, examples: int) -> settings:
        """The user's profile, but for what would repeat a run or blame Hypothesis's own limits."""
        return settings(
            max_examples=examples,
            phases=[Phase.generate],  # our shrinker takes over
            database=None,  # failures are saved as workloads
            derandomize=False,  # which any CI variable turns on
            deadline=None,
            suppress_health_check=list(HealthCheck),
            observability=self.plan.observability or settings().observability,
        )

    def _strategy_at(self, number: int) -> st.SearchStrategy[Drawn]:
        if self.strategy is not None:
            origin = f"Hypothesis's example {number + 1}"
            return self.strategy.map(lambda workload: Drawn(workload, origin))
        # One block is one choice, which Hypothesis can neither cut short nor repeat with a small
        # change. So every workload is new and of full size.
        return _BLOCKS.map(lambda block: self._sized(_stretched(block), number))

    def _sized(self, block: bytes, number: int) -> Drawn:
        """A workload that is too large gives way to a whole new one, since cutting it down would
        leave its events and limits without the jobs that they were drawn for.
        """
        size = 0 if self.keeps_small else size_at(number, self.max_size)[0]
        drawn = self._decoded(block, number, size, may_vary=not size)
        while not self._fits(drawn.workload):
            block, size = _stretched(block), size // 2
            drawn = self._decoded(block, number, size, may_vary=False)
        return drawn

    def _fits(self, workload: Workload) -> bool:
        if self.keeps_small:
            return is_small(workload)
        if self.max_size is None:
            return True
        added = sum(isinstance(event.action, AddHost) for event in workload.events)
        return max(len(workload.hosts) + added, job_count(workload)) <= self.max_size

    def _decoded(self, block: bytes, number: int, size: int, may_vary: bool) -> Drawn:
        plan = self.plan
        origin = f"workload {number + 1} of seed {plan.seed}"
        if may_vary and plan.variations and (number + 1) % _PER_VARIATION == 0:
            varied = plan.variations(block, plan.seed, number, self.features)
            if varied and (self.resources is None or resources_of(varied[1]) <= self.resources):
                return Drawn(varied[1], f"{origin}, a variation of {varied[0]}", True, number)
        workload = decode_workload(block, self.features, self.resources, size, size_at(number)[1])
        return Drawn(workload, origin, number=number)

    def _is_new(self, workload: Workload) -> bool:
        """Each run of a user's strategy begins with the same, simplest workload."""
        if self.strategy is None:
            return True
        try:
            validate(workload)
        except InputError as error:  # the strategy's fault, not the scheduler's
            raise error.within("a workload that the strategy drew") from None
        before = len(self._seen)
        self._seen.add(hash(workload))
        return len(self._seen) > before


def _stretched(block: bytes) -> bytes:
    return shake_128(block).digest(BLOCK_SIZE)


def report_events(checked: Checked) -> None:
    """Tell Hypothesis what the workload that it has just drawn reached."""
    for mark in checked.marks:
        event(mark)
    if checked.failed and checked.failed[1].finding:
        event("failed", checked.failed[1].finding.kind)


def profile_examples() -> int | None:
    """The budget that the user's Hypothesis profile sets, if it sets one."""
    examples = settings().max_examples
    return None if examples == settings.get_profile("default").max_examples else examples


def use_cache_folder() -> None:
    """Keep Hypothesis's caches out of the working folder, unless observations are to go there."""
    if not settings().observability:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
        os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", str(cache / "xce" / "hypothesis"))
