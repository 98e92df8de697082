"""A search over what a Hypothesis strategy draws. Our own shrinker takes over from there."""

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity, given, settings
from hypothesis.strategies import SearchStrategy

from harness.check.checked import checked
from harness.check.checker import Checker
from harness.check.outcome import SearchResult
from harness.check.plan import Drawn, Plan
from harness.check.search import Search
from xce.model.errors import InputError
from xce.workload.validation import validate
from xce.workload.values import Workload


class _Over(BaseException):
    """Hypothesis would take an `Exception` for a failure, and run the example again."""


def search_strategy(
    checker: Checker, plan: Plan, strategy: SearchStrategy[Workload]
) -> SearchResult:
    """An invalid workload is an `InputError`: it is the strategy's fault, not the scheduler's."""
    running = Search(checker, plan)
    seed = "{}/{}/{}".format(plan.seed, *plan.shard)

    # Everything is spelt out, because a CI variable changes Hypothesis's defaults.
    @settings(
        settings.get_profile("default"),
        max_examples=max(len(plan.indexes()), 1),
        phases=[Phase.generate],
        database=None,
        derandomize=False,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @hypothesis.seed(seed)
    @given(strategy)
    def check(workload: Workload) -> None:
        try:
            validate(workload)
        except InputError as error:
            raise _Over from error.within("a workload that the strategy drew")
        number = running.outcome.coverage.workloads + 1
        running.take(checked(checker, Drawn(workload, f"Hypothesis's example {number}")))
        if running.is_over:
            raise _Over

    try:
        check()
    except _Over as over:
        if over.__cause__:
            raise over.__cause__ from None
    except KeyboardInterrupt:
        running.outcome.interrupted = True
    return running.finish()
