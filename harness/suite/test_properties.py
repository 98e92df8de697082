"""Every property, over generated workloads. No two parts share a workload."""

import pytest
from attrs import evolve

from harness.check.plan import SearchPlan
from harness.suite.fixture import Fixture, plan_of
from xce.model.errors import InputError

_PARTS_PER_WORKER = 4
_FEWEST_IN_A_PART = 10


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    try:
        plan = plan_of(metafunc.config)
    except InputError:
        plan = SearchPlan(0, 1)  # the fixture will say what is wrong
    workers = getattr(metafunc.config, "workerinput", {}).get("workercount", 1)
    parts = _PARTS_PER_WORKER * workers
    if plan.size is not None:
        parts = max(1, min(parts, plan.size // _FEWEST_IN_A_PART))
    plan = evolve(plan, seconds=plan.seconds and plan.seconds * min(1, workers / parts))
    numbers = range(1, parts + 1)
    plans = [plan.part(number, parts) for number in numbers]
    metafunc.parametrize("part", plans, ids=[f"{number}of{parts}" for number in numbers])


def test_generated_workloads(xce: Fixture, part: SearchPlan) -> None:
    """Together these check what `xce check` does with the same seed."""
    part = evolve(part, examples=xce.plan.examples)  # fewer, if the target has said that it is slow
    if part.size == 0:
        pytest.skip("the other parts have all the workloads")
    xce.search(plan=part)
