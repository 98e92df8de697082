"""A scheduler that is slow, or an input that is large, is no failure."""

from time import process_time

import pytest

from harness.check.checker import Checker
from harness.check.result import OUT_OF_MEMORY
from harness.faults.planting import Build, build_with
from harness.reference.effort import Effort
from harness.reference.model import ReferenceModel
from harness.targets.subject import Subject
from tests.builds import checker_with
from tests.running import workload
from xce.command import Exit
from xce.controller.controller import initial_snapshot
from xce.core.core import Core
from xce.model.plain import PlainAllocation

ONE_JOB = workload('hosts = [{ name = "n1", slots = 1 }]\njobs = [{ id = 1 }]')


def test_our_driver_may_overrun_the_usual_allowance_every_time():
    def slow(seen):
        began = process_time()
        while process_time() < began + 0.25:
            sum(range(10_000))

    result = checker_with(slow, timeout=0.1).check(ONE_JOB)
    assert result.status is Exit.AGREE
    assert result.notes[0].startswith("slow, but it passed")


STALLS = """
import time
from pathlib import Path
from examples.fifo import Fifo

class Stalls(Fifo):
    def handle(self, message):
        marker = Path(__file__).with_name("stalled")
        if message["type"] == "round" and not marker.exists():
            marker.touch()
            time.sleep(600)
        yield from super().handle(message)
"""


def test_an_outside_target_may_stall_once(tmp_path):
    (tmp_path / "stalls.py").write_text(STALLS)
    target = f"{tmp_path}/stalls.py:Stalls"
    with Checker(Subject(live=target, replay=target, timeout=0.3)) as checker:
        result = checker.check(ONE_JOB)
    assert (result.status, len(result.notes)) == (Exit.AGREE, 1)


@pytest.mark.parametrize("method", ["decide", "snapshot"])
def test_running_out_of_memory_is_inconclusive(method):
    def greedy(self):
        raise MemoryError

    result = Checker(build=build_with(type("Greedy", (Core,), {method: greedy}))).check(ONE_JOB)
    assert result.status is Exit.INCONCLUSIVE
    assert OUT_OF_MEMORY in result.why_inconclusive[0]


@pytest.mark.parametrize("span", ["ptile=1", "block=1", "hosts=1", None])
def test_a_huge_task_count_costs_nothing(span):
    request = f', resreq = "span[{span}]"' if span else ""
    played = workload(f"""
    hosts = [{{ name = "n[1-2]", slots = 400_000_000 }}]
    jobs = [{{ id = 1, tasks = 1_000_000_000{request} }}, {{ id = 2, runtime = 1 }}]
    """)
    result = Checker(Subject(properties=("policy",)), Build()).check(played)
    assert (result.status, result.sampled) == (Exit.AGREE, {})


def first_round(played, budget):
    model = ReferenceModel(initial_snapshot(played), Effort(budget))
    return model.round(0, [job.spec for job in played.jobs]).decisions


def test_the_model_looks_at_each_host_a_few_times_for_a_wide_job():
    played = workload("""
    hosts = [{ name = "a[1-100]", slots = 64 }, { name = "b[1-400]", slots = 2 }]
    jobs = [{ id = 1, tasks = 6401 }, { id = 2, tasks = 6400 }]
    """)
    (_, reason), (_, allocation) = first_round(played, budget=10 * 500)
    assert not isinstance(reason, PlainAllocation)
    assert len(allocation.hosts) == 100


def test_the_model_reads_a_select_only_on_the_hosts_that_it_reaches():
    jobs = (f'{{ id = {n}, resreq = "select[mem>{n}]" }}' for n in range(1, 41))
    played = workload(f"""
    hosts = [{{ name = "n[1-2000]", slots = 8, mem = 64000 }}]
    jobs = [{", ".join(jobs)}]
    """)
    assert len(first_round(played, budget=2000)) == 40
