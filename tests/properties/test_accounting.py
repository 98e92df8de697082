"""Accounting over scripted observations, as another scheduler would report them."""

from types import SimpleNamespace

import pytest

from harness.properties import accounting
from harness.properties.trial import Trial
from harness.properties.verdicts import Inconclusive
from harness.targets.seam import LiveRound, Target
from harness.targets.watchdog import Rounds
from tests.running import workload
from xce.controller.controller import initial_snapshot
from xce.model.decisions import Allocation, Share
from xce.model.events import Finish, ForceStart, Kill, Modify, Requeue
from xce.model.jobs import JobSpec, JobState, job_id
from xce.model.plain import PlainAllocation, PlainObservation

CLUSTER = workload("""
shared = { lic = 1 }
hosts = [{ name = "a", slots = 3, mem = 1 }, { name = "b", slots = 1 }]
limits = [{ name = "few", per_project = ["all"], max = { jobs = 1 } }]
""")
SUBMIT = [JobSpec(1), JobSpec(2), JobSpec(3)]
ONE, TWO, THREE = job_id(1), job_id(2), job_id(3)


def on(host, lic=0, **held):
    return PlainAllocation({host: {"slots": 1, **held}}, {"lic": lic} if lic else {})


def reported(events, decisions, hosts, shared=None, limits=None, states=None, reconstructed=0):
    usage = hosts, shared or {}, limits or {}
    return LiveRound(events, PlainObservation(1, 0, decisions, reconstructed, *usage, states))


def verdict_on(*rounds, names=("accounting",)):
    live = Rounds()
    live.done += rounds
    targets = SimpleNamespace(live=Target(), features=Target.features)
    trial = Trial(targets, None, names, CLUSTER.probes, initial_snapshot(CLUSTER), live, b"")
    return accounting.check(trial)


FIRST = reported(SUBMIT, [(ONE, on("a"))], {"a": {"slots": 1}})


def test_another_order_placement_and_reading_of_limits_pass():
    decisions = [(THREE, on("b", mem=5, cores=0.5)), (ONE, on("a"))]
    usage = {"a": {"slots": 1}, "b": {"slots": 1, "mem": 5, "cores": 0.5}}
    assert verdict_on(reported(SUBMIT, decisions, usage, limits={"mine": {"jobs": 7}})) is None


def test_fractions_may_leave_a_residue():
    decisions = [(ONE, on("a", mem=0.1)), (TWO, on("a", mem=0.2)), (THREE, on("a", mem=0.7))]
    assert not verdict_on(
        reported(SUBMIT, decisions, {"a": {"slots": 3, "mem": 1.0000000000000002}}),
        reported([Kill(ONE), Kill(TWO), Kill(THREE)], [], {"a": {"mem": 1e-16}}),
    )


def test_a_job_that_the_target_ends_itself_holds_nothing():
    assert verdict_on(FIRST, reported([], [], {}, states={ONE: JobState.GONE})) is None


def test_a_stale_finish_releases_nothing():
    again = reported([Requeue(ONE, 1)], [(ONE, on("b"))], {"b": {"slots": 1}})
    assert verdict_on(FIRST, again, reported([Finish(ONE, 1)], [], {"b": {"slots": 1}})) is None
    assert verdict_on(FIRST, again, reported([Finish(ONE, 1)], [], {})).what == "resInUse"


FORCE = ForceStart(ONE, 1, Allocation((Share(1, (), 1),)))


def test_only_a_start_that_the_controller_forced_may_overfill():
    usage = {"a": {"slots": 1, "mem": 9}}
    claimed = reported(SUBMIT, [(ONE, on("a", mem=9))], usage, reconstructed=1)
    assert verdict_on(claimed).what == "overdrawn host"
    assert verdict_on(claimed._replace(events=[*SUBMIT, FORCE])) is None


def test_a_change_comes_too_late_for_a_job_that_was_just_forced():
    events = [*SUBMIT, FORCE, Modify(ONE, project="other")]
    limits = {"limit=few/p=default": {"jobs": 1}}
    forced = reported(events, [(ONE, on("a"))], {"a": {"slots": 1}}, {}, limits, reconstructed=1)
    assert verdict_on(forced, names=("accounting", "policy")) is None


def test_a_target_may_decline_a_forced_start():
    later = reported([], [(ONE, on("b"))], {"b": {"slots": 1}})
    ended = reported([Finish(ONE, 1)], [], {})
    assert verdict_on(reported([*SUBMIT, FORCE], [], {}), later, ended) is None


def test_a_leak_is_shown_beside_the_sum():
    finding = verdict_on(FIRST, reported([Finish(ONE, 1)], [], {"a": {"slots": 1}}))
    assert finding.rows == (("resInUse a slots", "1", "0"),)


@pytest.mark.parametrize(
    ("second", "what"),
    [
        (reported([], [(TWO, on("a", lic=2))], {"a": {"slots": 2}}), "overdrawn shared"),
        (reported([], [(TWO, on("b")), (THREE, on("b"))], {}), "overdrawn host"),
        (reported([], [(TWO, on("a", lic=1))], {"a": {"slots": 2}}), "sharedInUse"),
        (reported([], [(ONE, on("a"))], {"a": {"slots": 2}}), "not pending"),
        (reported([Kill(TWO)], [(TWO, on("a"))], {"a": {"slots": 2}}), "not pending"),
        (reported([], [(TWO, on("z"))], {}), "no such host"),
        (reported([Kill(ONE)], [], {}, limits={"mine": {"jobs": 1}}), "limits"),
    ],
)
def test_what_no_policy_allows(second, what):
    assert verdict_on(FIRST, second).what == what


def test_limits_are_held_to_our_policy_on_request():
    both = reported(SUBMIT, [(ONE, on("a")), (TWO, on("a"))], {"a": {"slots": 2}})
    assert verdict_on(both) is None
    assert verdict_on(both, names=("accounting", "policy")).what == "overdrawn limit"


def test_unavailable_usage_is_inconclusive():
    assert isinstance(verdict_on(reported(SUBMIT, [(ONE, on("a"))], None)), Inconclusive)
