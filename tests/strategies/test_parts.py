import re
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import strategies
from strategies.features import Feature, features_of
from xce.model.jobs import JobSpec
from xce.model.resources import Host
from xce.workload.validation import validate
from xce.workload.values import Job

FEW = settings(
    max_examples=15, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)


@FEW
@given(strategies.workloads())
def test_no_example_is_trivial(workload):
    validate(workload)
    assert len(features_of(workload)) > 5


@FEW
@given(strategies.workloads(frozenset([Feature.KILL])))
def test_features_are_kept_to(workload):
    assert features_of(workload) == {Feature.KILL}


@FEW
@given(st.data())
def test_the_parts_make_a_valid_whole(data):
    cluster = data.draw(strategies.clusters())
    tasks, request = data.draw(strategies.requests(cluster))
    cluster = cluster._replace(limits=data.draw(strategies.limits(cluster)))
    extra = Job(JobSpec(1000, tasks=tasks, request=request))
    workload = cluster._replace(jobs=(*data.draw(strategies.jobs(cluster)), extra))
    validate(workload._replace(events=data.draw(strategies.events(workload))))


OWN_HOSTS = (Host("big", (("fpga", 8), ("lic", 2), ("slots", 3))),)


@FEW
@given(
    strategies.workloads(
        hosts=st.just(OWN_HOSTS),
        limits=lambda cluster: st.just(()),
        jobs=lambda cluster: strategies.jobs(cluster).map(lambda jobs: jobs[:2]),
        events=strategies.events,
        scripts=lambda workload: st.just([f"why {workload.jobs[0].spec.number}"]),
    )
)
def test_parts_can_be_replaced(workload):
    validate(workload)
    assert (workload.hosts, workload.limits, len(workload.jobs)) == (OWN_HOSTS, (), 2)
    assert workload.probes.script == (f"why {workload.jobs[0].spec.number}",)


def test_the_manual_s_examples():
    page = (Path(__file__).parents[2] / "docs/strategies.md").read_text(encoding="utf-8")
    names = {}
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, names)
    tests = [test for name, test in names.items() if name.startswith("test_")]
    assert tests
    for test in tests:
        FEW(test)()


def test_the_manual_lists_every_feature():
    page = (Path(__file__).parents[2] / "docs/strategies.md").read_text(encoding="utf-8")
    assert [feature for feature in Feature if f"`{feature}`" not in page] == []
