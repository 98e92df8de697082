"""Every property, over generated workloads. No two parts share a workload."""

import pytest

import strategies
from harness.check.plan import Plan
from harness.suite.session import Session, plan_of
from xce.model.errors import InputError

_PARTS_PER_WORKER = 4
_FEWEST_IN_A_PART = 10
_PER_HYPOTHESIS_EXAMPLE = 10


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    try:
        plan = plan_of(metafunc.config)
    except InputError:
        plan = Plan(0, 1)  # the fixture will say what is wrong
    workers = getattr(metafunc.config, "workerinput", {}).get("workercount", 1)
    parts = _PARTS_PER_WORKER * workers
    if metafunc.function is test_hypothesis_workloads:
        plan, parts = _for_hypothesis(plan), workers
    parts = max(1, min(parts, len(plan.indexes()) // _FEWEST_IN_A_PART))
    plan = plan._replace(seconds=plan.seconds and plan.seconds * min(1, workers / parts))
    numbers = range(1, parts + 1)
    plans = [plan.part(number, parts) for number in numbers]
    metafunc.parametrize("part", plans, ids=[f"{number}of{parts}" for number in numbers])


def _for_hypothesis(plan: Plan) -> Plan:
    fewest = _FEWEST_IN_A_PART * plan.shard[1]
    return plan._replace(
        examples=plan.examples and max(plan.examples // _PER_HYPOTHESIS_EXAMPLE, fewest),
        seconds=plan.seconds and plan.seconds / _PER_HYPOTHESIS_EXAMPLE,
    )


def test_generated_workloads(xce: Session, part: Plan) -> None:
    """Together these check what `xce check` does with the same seed."""
    xce.search(plan=part)


def test_hypothesis_workloads(xce: Session, part: Plan) -> None:
    xce.search(strategies.workloads(xce.checker.targets.features), part)
