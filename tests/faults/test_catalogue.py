import pytest
from attrs import evolve

from harness.check.checker import Checker
from harness.check.failure import Standing
from harness.check.scores import checker_for, score_of
from harness.faults.catalogue import all_faults, fault_named
from harness.faults.planting import Side, build_with
from harness.properties.registry import PROPERTIES
from harness.targets.subject import Subject
from tests.docs import ROOT
from tests.running import workload
from xce.core.core import Core, make_core
from xce.core.gauges import Gauge
from xce.core.placement import Placer
from xce.model.errors import InputError
from xce.model.events import Reconfigure
from xce.model.recordings import Snapshot
from xce.workload.pruning import without_unknown_names
from xce.workload.toml_reader import parse_workload
from xce.workload.toml_writer import workload_text

FAULTS = all_faults()
WITH_A_PROPERTY = [fault for fault in FAULTS if fault.properties]


def each_without_one(items):
    return [items[:at] + items[at + 1 :] for at in range(len(items))]


def with_one_thing_removed(case):
    """Written apart from the shrinker's own removals, which it checks."""
    for field in "jobs", "hosts", "limits", "events":
        for rest in each_without_one(getattr(case, field)):
            yield without_unknown_names(evolve(case, **{field: rest}))
    for job in case.jobs:
        for array in filter(None, each_without_one(job.spec.array)):
            less = evolve(job, spec=evolve(job.spec, array=array))
            yield evolve(case, jobs=tuple(less if each is job else each for each in case.jobs))
    for event in case.events:
        if isinstance(event.action, Reconfigure):
            for limits in each_without_one(event.action.limits or ()):
                less = evolve(event, action=Reconfigure(limits, event.action.shared))
                yield evolve(case, events=tuple(less if e is event else e for e in case.events))


@pytest.mark.parametrize("fault", WITH_A_PROPERTY, ids=lambda fault: fault.name)
def test_its_property_catches_it_and_the_case_is_minimal(fault):
    (failure,) = score_of(fault, range(1, 2)).caught
    finding = failure.finding
    assert (finding.property_name, finding.crashed) == (fault.caught_by, False)
    assert failure.standing is Standing.MINIMAL
    case = parse_workload(workload_text(failure.workload), "shrunk")
    with checker_for(fault) as checker:
        assert checker.like(case, finding)
        for smaller in with_one_thing_removed(case):
            assert not checker.like(smaller, finding), workload_text(smaller)
    with Checker(Subject(properties=(fault.caught_by,))) as honest:
        assert honest.check(case).finding is None


def test_every_property_has_a_fault_and_some_faults_are_deep():
    alone = set(PROPERTIES) - {"against"}  # which needs a second scheduler
    assert {fault.caught_by for fault in WITH_A_PROPERTY} == alone
    assert len({fault.name for fault in FAULTS}) == len(FAULTS) >= 30
    assert sum(fault.deep for fault in FAULTS) >= 5


def test_the_manual_lists_every_fault_as_the_catalogue_does():
    page = (ROOT / "docs/faults.md").read_text()
    for fault in FAULTS:
        summary = fault.summary + " (deep)" * fault.deep
        assert f"| `{fault.name}` | {summary} | {fault.caught_by} |" in page


def test_the_scheduler_names_no_fault():
    source = "".join(path.read_text() for path in (ROOT / "xce").rglob("*.py"))
    assert [fault.name for fault in FAULTS if fault.name in source] == []


def test_a_fault_reaches_only_the_cores_that_it_makes():
    build, empty = fault_named("sim-pends-every-job").build(), Snapshot((), ())
    assert type(build.sim_core(empty).placer) is not Placer
    assert type(build.live_core(empty).placer) is Placer
    assert type(make_core(empty).placer) is Placer


class Renamed(Core):
    def acount(self): ...


class OtherArguments(Core):
    def account(self, eagerly): ...


class Unused(Gauge): ...


@pytest.mark.parametrize(
    ("faulty", "why"),
    [
        (Renamed, r"Core has no method acount\(self\)"),
        (OtherArguments, r"Core has no method account\(self, eagerly\)"),
        (Unused, "the core is no longer made from Gauge"),
    ],
)
def test_a_stale_fault_fails_loudly(faulty, why):
    with pytest.raises(InputError, match=f"{faulty.__name__}: this fault no longer fits.*{why}"):
        build_with(faulty, Side.SIM)


def test_a_fault_in_both_cores_escapes_equivalence():
    case = workload("hosts = [{ name = 'n1', slots = 1 }]\njobs = [{id=1, runtime=1}, {id=2}]")
    with Checker(Subject(fault="cache-outlives-release")) as checker:
        assert checker.check(case, ["equivalence"]).finding is None
        assert checker.check(case, ["policy"]).finding.property_name == "policy"
        assert checker.check(case).finding.property_name == "progress"
