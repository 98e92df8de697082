"""Job 1 fills the host until time 5, when job 2 takes over."""

import pytest
from attrs import evolve

from tests.running import both, frames_of, live, recording_of, replayed, said
from xce.model.decisions import Allocation, Cause, CauseKind, Reason, Share
from xce.model.events import Acknowledge, Forced
from xce.model.jobs import job_id
from xce.model.plain import plain

CONTENDED = """
shared = { lic = 1 }
hosts = [{ name = "n1", slots = 2 }]
limits = [
  { name = "cap", max = { slots = 9 } },
  { name = "node", per_host = ["all"], max = { slots = 9 } },
]
jobs = [
  { id = 1, runtime = 5, tasks = 2, resreq = "rusage[lic=1]" },
  { id = 2, runtime = 5 },
  { id = 3, submit = 2, tasks = 3 },
]
probes = { snapshots = [1] }
"""
ONE, TWO = job_id(1), job_id(2)
JOB_1_LIMITS = {"limit=cap": {"jobs": 1, "slots": 2}, "limit=node/h=n1": {"jobs": 1, "slots": 2}}


@pytest.fixture(scope="module")
def frames():
    """The first snapshot, round 1, a snapshot, and rounds 2 to 4."""
    return tuple(frames_of(live(CONTENDED)[1]))


def test_usage_is_the_same_in_both_drivers_in_every_round():
    seen = both(CONTENDED)
    assert [one.time for one in seen] == [0, 2, 5, 10]
    assert [one.res_in_use.get("n1") for one in seen] == [{"slots": n} for n in (2, 2, 1)] + [None]
    assert [one.shared_in_use for one in seen] == [{"lic": 1}, {"lic": 1}, {}, {}]
    assert said(seen[1]) == ["2 PEND n1 short of slots", "3 PEND n1 short of slots"]


def test_an_acknowledgement_filed_with_its_dispatch_is_reconstructed_once(frames):
    start, first, _, *rest = frames
    early = first._replace(events=[*first.events, Acknowledge(ONE, 1)])
    rounds = replayed(recording_of([start, early, *rest]))
    seen = [plain(one.observation) for one in rounds]
    assert [one.reconstructed for one in seen] == [1, 0, 0, 0]
    assert said(seen[0]) == ["1 DISPATCH n1(slots=2) shared(lic=1)", "2 PEND n1 short of slots"]
    assert seen[0].limits == seen[1].limits == JOB_1_LIMITS
    assert seen[3].res_in_use == {}
    assert not any(one.mismatch for one in rounds)


def test_a_forced_start_is_a_bare_run_and_a_leading_dispatch():
    text = """
        hosts = [{ name = "n1", slots = 1 }]
        jobs = [{ id = 1 }, { id = 2 }]
        events = [{ at = 0, force = 2, hosts = { n1 = 3 } }]
    """
    (seen,) = both(text)
    assert said(seen) == ["2 DISPATCH n1(slots=3)", "1 PEND n1 short of slots"]
    assert (seen.reconstructed, seen.res_in_use) == (1, {"n1": {"slots": 3}})
    assert frames_of(live(text)[1])[1].events[-1] == Forced(TWO, 1)


def test_a_reconstructed_and_a_live_dispatch_in_one_round_are_each_charged_once():
    (seen,) = both("""
        hosts = [{ name = "n1", slots = 3 }]
        limits = [{ name = "cap", max = { slots = 9 } }]
        jobs = [{ id = 1 }, { id = 2 }]
        events = [{ at = 0, force = 2, hosts = { n1 = 1 } }]
    """)
    assert said(seen) == ["2 DISPATCH n1(slots=1)", "1 DISPATCH n1(slots=1)"]
    assert (seen.reconstructed, seen.res_in_use) == (1, {"n1": {"slots": 2}})
    assert seen.limits == {"limit=cap": {"jobs": 2, "slots": 2}}


def test_a_job_that_has_accounts_is_not_reconciled(frames):
    start, first, _, second, *rest = frames
    again = second._replace(decisions=[first.decisions[0], *second.decisions])
    _, two, three, _ = replayed(recording_of([start, first, again, *rest]))
    assert two.observation.reconstructed == 0
    assert two.mismatch.recorded == first.decisions[0]
    assert plain(two.observation).res_in_use == {"n1": {"slots": 2}}
    assert plain(three.observation).res_in_use == {"n1": {"slots": 1}}


def test_a_bare_run_with_no_recorded_dispatch_has_nothing_invented(frames):
    start, first, _, *rest = frames
    bare = first._replace(events=[*first.events, Forced(ONE, 1)], decisions=first.decisions[1:])
    rounds = replayed(recording_of([start, bare, *rest]))
    assert [one.observation.usage is None for one in rounds] == [True, True, False, False]
    assert not any(one.observation.reconstructed or one.observation.errors for one in rounds)
    assert [one.mismatch and one.mismatch.inconclusive for one in rounds] == [
        True,
        True,
        None,
        None,
    ]


def test_a_replay_from_our_snapshot_is_exact(frames):
    whole = [one.observation for one in replayed(recording_of(frames))]
    assert [one.observation for one in replayed(recording_of(frames[2:]))] == whole[1:]


def test_a_snapshot_without_allocations_makes_usage_unavailable_while_the_job_runs(frames):
    _, _, snapshot, *rest = frames
    bare = evolve(snapshot, jobs=tuple(job._replace(allocation=None) for job in snapshot.jobs))
    during, after, _ = replayed(recording_of([bare, *rest]))
    assert during.observation.usage is None
    assert during.mismatch.inconclusive
    assert after.mismatch is None
    assert plain(after.observation).res_in_use == {"n1": {"slots": 1}}


def test_after_a_mismatch_the_sim_follows_the_recording(frames):
    start, first, _, second, *_ = frames
    small = Allocation((Share(1, (), 1),))
    swapped = first._replace(decisions=[(TWO, small)], digest=None)
    one, two = replayed(recording_of([start, swapped, second._replace(events=[])]))
    assert one.mismatch.lines(["n1"]) == [
        "round 1 (time 0): decision 1 differs",
        "  recorded  job 2 DISPATCH n1(slots=1)",
        "  sim       job 1 DISPATCH n1(slots=2) shared(lic=1)",
    ]
    assert said(plain(two.observation)) == ["1 PEND too few hosts"]
    assert plain(two.observation).shared_in_use == {}


def test_a_source_without_pends_or_with_its_own_reasons_is_no_mismatch(frames):
    start, first, *_ = frames
    dispatch, _ = first.decisions
    theirs = TWO, Reason((Cause(CauseKind.FOREIGN, "Resources"),))

    def mismatch(decisions, has_pends):
        changed = first._replace(decisions=decisions)
        return replayed(recording_of([start, changed], has_pends))[0].mismatch

    assert mismatch([dispatch], has_pends=False) is None
    assert mismatch([dispatch, theirs], has_pends=True) is None
    assert mismatch([dispatch], has_pends=True).position == 2


@pytest.mark.parametrize("lost_first", ["n1", "n2"])
def test_a_modify_between_two_removals_makes_no_mismatch_certain(lost_first):
    """It applied only if job 1 ran on the first host to go, which the snapshot does not say."""
    other = "n2" if lost_first == "n1" else "n1"
    _, recording = live(f"""
        hosts = [{{ name = "n1", slots = 2 }}, {{ name = "n2", slots = 0 }}]
        jobs = [{{ id = 1, tasks = 2 }}, {{ id = 2 }}]
        events = [
          {{ at = 1, remove_host = "{lost_first}" }},
          {{ at = 1, modify = 1, tasks = 1 }},
          {{ at = 1, remove_host = "{other}" }},
        ]
        probes = {{ snapshots = [1] }}
    """)
    _, _, snapshot, *rest = frames_of(recording)
    bare = evolve(snapshot, jobs=tuple(job._replace(allocation=None) for job in snapshot.jobs))
    (again,) = replayed(recording_of([bare, *rest]))
    assert again.observation.usage is not None
    assert again.mismatch.inconclusive if lost_first == "n1" else again.mismatch is None
