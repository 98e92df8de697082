import re
from pathlib import Path

import pytest
from attrs import evolve
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import strategies
from strategies.decoder import draw_workload, seeded_block
from strategies.draw.cluster import Context
from strategies.draw.source import ByteSource
from strategies.features import ALL_FEATURES, Feature, features_of
from xce.model.checks import MAX_INTEGER, MAX_TIME
from xce.model.jobs import JobSpec
from xce.model.resources import Host
from xce.workload.toml_reader import parse_workload
from xce.workload.toml_writer import workload_text
from xce.workload.validation import validate
from xce.workload.values import Job, Workload

FEW = settings(
    max_examples=15, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)


@FEW
@given(strategies.workloads())
def test_every_example_is_valid(workload):
    validate(workload)


@FEW
@given(strategies.workloads(frozenset([Feature.KILL])))
def test_features_are_kept_to(workload):
    assert features_of(workload) <= {Feature.KILL}


@FEW
@given(st.data())
def test_the_parts_make_a_valid_whole(data):
    cluster = data.draw(strategies.clusters())
    tasks, request = data.draw(strategies.requests(cluster))
    cluster = evolve(cluster, limits=data.draw(strategies.limits(cluster)))
    extra = Job(JobSpec(0, tasks=tasks, request=request))  # drawn numbers begin at 1
    workload = evolve(cluster, jobs=(*data.draw(strategies.jobs(cluster)), extra))
    validate(evolve(workload, events=data.draw(strategies.events(workload))))


@pytest.mark.parametrize(
    ("holds", "jobs"),
    [
        (lambda workload: any(job.spec.tasks > 1 for job in workload.jobs), 1),
        (lambda workload: len({job.spec.user for job in workload.jobs}) > 1, 2),
    ],
)
def test_hypothesis_shrinks_to_a_minimal_workload_and_prints_its_toml(holds, jobs):
    @settings(FEW, database=None, phases=[Phase.generate, Phase.shrink])
    @given(strategies.workloads())
    def test(workload):
        assert not holds(workload)

    with pytest.raises(AssertionError) as failed:
        test()
    printed = failed.value.__notes__[0].partition("workload=")[2].rpartition(",")[0]
    shrunk = parse_workload(printed, "printed")
    assert holds(shrunk)
    assert (len(shrunk.jobs), len(shrunk.hosts), shrunk.limits, shrunk.events) == (jobs, 1, (), ())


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


@pytest.mark.parametrize(("submit", "runtime"), [(MAX_TIME - 1, 2), (0, MAX_TIME)])
@FEW
@given(data=st.data())
def test_nothing_is_drawn_past_the_end_of_time(submit, runtime, data):
    own = Workload((Host("n1", (("slots", 2),)),), (Job(JobSpec(1, submit), runtime),))
    validate(evolve(own, events=data.draw(strategies.events(own))))
    validate(evolve(own, jobs=data.draw(strategies.jobs(own))))


@pytest.mark.parametrize(
    ("names", "attributes"),
    [
        (["all", "~a", "a'b\"c"], {}),
        (["n1"], {"lic": "a'b\"c", "type": "a\nb", "a-b": "x", "a b": 2, "duration": 2}),
        (["n1", "n2"], {"mem": MAX_INTEGER, "gpu": MAX_INTEGER}),
    ],
    ids=["names", "facts", "amounts"],
)
def test_what_is_drawn_for_awkward_hosts_is_valid(names, attributes):
    hosts = [Host(name, tuple(sorted((attributes | {"slots": 2}).items()))) for name in names]
    for index in range(40):
        drawn = draw_workload(Context(ByteSource(seeded_block(5, index)), ALL_FEATURES, hosts))
        assert parse_workload(workload_text(drawn), "drawn") == drawn
