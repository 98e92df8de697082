"""`--hypothesis-show-statistics` for a search, which runs Hypothesis once for each chunk.

Hypothesis's plugin shows only a test's last run, and only if the test itself has `@given`. So the
figures are added up here, from what Hypothesis observes.
"""

from collections import Counter

from hypothesis import settings
from hypothesis.observability import ObservabilityConfig, Observation


class Statistics:
    def __init__(self) -> None:
        self._statuses: Counter[str] = Counter()
        self._events: Counter[str] = Counter()

    def observability(self) -> ObservabilityConfig:
        """The profile's setting, with this as one more listener."""
        own = ObservabilityConfig(coverage=False, callbacks=(self._observe,))
        return own | settings().observability

    def lines(self, test: str) -> list[str]:
        passed, failed = self._statuses["passed"], self._statuses["failed"]
        counts = f"{passed} passing, {failed} failing, and {self._statuses['gave_up']} invalid"
        events = (f"    * {n / (passed + failed):.2%}, {e}" for e, n in self._events.most_common())
        return [f"Hypothesis statistics of {test}:", f"  - {counts} test cases", *events]

    def _observe(self, seen: Observation) -> None:
        if seen.type == "test_case" and "generate phase" in seen.how_generated:
            self._statuses[seen.status] += 1
            if seen.status != "gave_up":
                self._events.update(
                    f"{name}: {value}" if value else name for name, value in seen.features.items()
                )
