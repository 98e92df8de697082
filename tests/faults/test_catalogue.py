import pytest
from attrs import evolve

from harness.check.checker import Checker
from harness.check.failure import Standing
from harness.check.files import FileCheck
from harness.check.plan import SearchPlan
from harness.check.scores import checker_for
from harness.check.search import search
from harness.corpus.index import shipped_folder
from harness.faults.catalogue import all_faults, fault_named
from harness.faults.planting import Side, build_with
from harness.importers.loading import Source
from harness.properties.registry import PROPERTIES
from harness.shrink.order import size_of
from harness.shrink.reduction import LARGE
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
PARTS, SHORT_SEARCH = 4, 20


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


def shrunk_failure(checker, fault):
    """From a short search or, if that misses it, from its case. `xce faults` searches in full."""
    failures = search(checker, SearchPlan(1, SHORT_SEARCH)).failures
    if failures and not failures[0].finding.crashed:
        return failures[0]
    (failure,) = FileCheck(checker).file(Source(shipped_folder() / f"{fault.name}.toml")).failures
    return failure


@pytest.mark.parametrize("part", range(PARTS))
def test_most_faults_are_found_at_once_and_each_shrinks_to_a_minimal_case(part):
    faults, found = WITH_A_PROPERTY[part::PARTS], 0
    for fault in faults:
        with checker_for(fault) as checker:
            failure = shrunk_failure(checker, fault)
            finding, found = failure.finding, found + bool(failure.examples)
            told = finding.property_name, finding.crashed, failure.standing
            assert told == (fault.caught_by, False, Standing.MINIMAL), fault.name
            case = parse_workload(workload_text(failure.workload), "shrunk")
            assert checker.like(case, finding), fault.name
            for smaller in with_one_thing_removed(case) if max(size_of(case)) <= LARGE else ():
                assert not checker.like(smaller, finding), f"{fault.name}\n{workload_text(smaller)}"
        with Checker(Subject(properties=(fault.caught_by,))) as honest:
            assert honest.check(case).finding is None, fault.name
    assert found >= len(faults) / 3


def test_every_property_has_a_fault_and_some_faults_are_deep():
    alone = set(PROPERTIES) - {"against"}  # which needs a second scheduler
    assert {fault.caught_by for fault in WITH_A_PROPERTY} == alone
    assert len({fault.name for fault in FAULTS}) == len(FAULTS) >= 30
    assert sum(fault.deep for fault in FAULTS) >= 5


def test_the_manual_lists_every_fault_with_a_property_as_the_catalogue_does():
    page = (ROOT / "docs/faults.md").read_text()
    for fault in WITH_A_PROPERTY:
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
