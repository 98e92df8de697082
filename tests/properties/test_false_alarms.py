"""Shrunk workloads on which a property once accused the honest scheduler."""

import pytest

from harness.check.checker import Checker
from tests.running import workload

CASES = {
    "a plugin's error while the index of classes looks ahead": """
        hosts = [{ name = "n1", slots = 1 }]
        jobs = [
            { id = 1, resreq = "1*{-} + 1*{-}" },
            { id = 2 },
            { id = 3, project = "p1", resreq = "1*{-} + 1*{-}" },
        ]
        tuning = { kept_demands = 1, many_classes = 1 }
        probes = { alter_decision = 3, alter_other = 2 }
    """,
    "a preemption altered to name a job that has just finished": """
        hosts = [{ name = "n1", slots = 2, mem = 1 }]
        queues = [{ name = "q1", priority = 1, preempts = ["normal"] }]
        jobs = [
            { id = 1, tasks = 2 },
            { id = 2, resreq = "rusage[mem=1]" },
            { id = 3, runtime = 1 },
            { id = 4, submit = 1, queue = "q1", resreq = "rusage[mem=1]" },
        ]
        events = [{ at = 0, force = 3, hosts = { n1 = 1 } }]
        probes = { alter_how = "job", alter_other = 1 }
    """,
}


@pytest.mark.parametrize("name", CASES)
def test_it_passes(name):
    with Checker() as checker:
        assert checker.check(workload(CASES[name]), may_wait=False).finding is None
