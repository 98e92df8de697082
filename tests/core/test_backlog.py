"""A core that reports no PENDs skips what cannot fit. It must dispatch as one that tries it all."""

from random import Random

import pytest
from attrs import evolve

from strategies import decoder
from tests.running import workload
from xce.controller.controller import Controller, play
from xce.core.core import make_core
from xce.core.placement import Placer
from xce.model.decisions import Allocation
from xce.model.tuning import Tuning
from xce.normal.memory import MemoryScheduler, MemoryTransport

REQUESTS = (
    "rusage[mem={mem}]",
    "rusage[mem={mem}/task,lic=1]",
    "select[mem>{mem}] rusage[mem={mem}] span[block=1]",
    "{{rusage[mem={mem}] span[hosts=1]}} || {{select[ssd] rusage[mem={mem}/job]}}",
    "1*{{rusage[mem={mem}]}} + 2*{{select[ssd] rusage[mem={mem}]}}",
)


def own_memory(count, requests=REQUESTS, gap=0):
    random = Random(count)
    jobs = []
    for number in range(1, count + 1):
        request = random.choice(requests).format(mem=random.randrange(1, 9000))
        tasks = 3 if "+" in request else random.choice((1, 2, 4))
        jobs.append(
            f'{{id={number},submit={number * gap},tasks={tasks},user="u{number % 3}",'
            f'runtime={random.randrange(1, 99)},resreq="{request}"}}'
        )
    return workload(f"""
        hosts = [{{name="n[1-3]",slots=4,mem=9000}}, {{name="s[1-2]",slots=6,mem=20000,ssd=true}}]
        shared = {{lic=2}}
        limits = [{{name="each",per_user=["all"],max={{slots=7,mem=30000}}}}]
        jobs = [{",".join(jobs)}]
    """)


def tuned(played, many):
    return evolve(played, tuning=Tuning(many_classes=many))


def history(played, reports_pends):
    controller = Controller(played)
    scheduler = MemoryScheduler(make_core, controller.initial, MemoryTransport())
    core = scheduler.driver.core
    core.reports_pends = reports_pends
    rounds = [
        [each for each in core.decisions if isinstance(each[1], Allocation)]
        for _ in play(controller, scheduler)
    ]
    return rounds, core.decisions_with_pends(), core.snapshot().jobs


@pytest.mark.parametrize("many", [0, 4, 128])
def test_generated_workloads_get_the_same_dispatches_and_last_pends(many):
    for index in range(40):
        played = tuned(decoder.seeded_workload(many, index), many)
        assert history(played, False) == history(played, True), index


@pytest.mark.parametrize("gap", [0, 2])
def test_jobs_with_their_own_memory_get_the_same_dispatches(gap):
    played = own_memory(150, gap=gap)
    assert history(tuned(played, 8), False) == history(tuned(played, 1000), True)


def all_decisions(played):
    controller = Controller(played)
    scheduler = MemoryScheduler(make_core, controller.initial, MemoryTransport())
    return [scheduler.driver.core.decisions for _ in play(controller, scheduler)]


def test_the_index_changes_no_reason():
    workloads = [own_memory(100), own_memory(90, gap=2), own_memory(80, REQUESTS[:1], gap=1)]
    workloads += (decoder.seeded_workload(1, index) for index in range(40))
    for played in workloads:
        assert all_decisions(tuned(played, 0)) == all_decisions(tuned(played, 128))


def test_searches_grow_with_the_jobs_and_not_with_their_square(monkeypatch):
    searches = []
    place = Placer.place
    monkeypatch.setattr(Placer, "place", lambda *given: searches.append(1) or place(*given))
    counts = []
    for count in 200, 800:
        searches.clear()
        history(tuned(own_memory(count, REQUESTS[:1]), 8), False)
        counts.append(len(searches))
    assert counts[1] < 6 * counts[0]
