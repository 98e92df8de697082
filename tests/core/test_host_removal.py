"""Removing a host, as docs/policy.md has it."""

from tests.running import both, frames_of, live, recording_of, replayed, said
from xce.model.fields import amended
from xce.model.jobs import JobState, job_id
from xce.model.plain import plain


def test_two_jobs_share_the_host_and_a_gang_releases_everything_once():
    seen = both("""
        shared = { lic = 2 }
        hosts = [{ name = "n[1-2]", slots = 2, mem = 4 }]
        limits = [
          { name = "all", max = { slots = 9 } },
          { name = "node", per_host = ["all"], max = { mem = 4 } },
        ]
        jobs = [
          { id = 1, tasks = 2, resreq = "rusage[mem=3,lic=2] span[ptile=1]" },
          { id = 2, runtime = 5 },
        ]
        events = [{ at = 1, remove_host = "n1", repeat = 1 }]
    """)
    assert said(seen[1]) == ["1 PEND too few hosts", "2 DISPATCH n2(slots=1)"]
    for after in seen[1:3]:
        assert (after.res_in_use, after.shared_in_use) == ({"n2": {"slots": 1}}, {})
        assert after.limits == {
            "limit=all": {"jobs": 1, "slots": 1},
            "limit=node/h=n2": {"jobs": 1},
        }
    assert [one.time for one in seen] == [0, 1, 2, 6]


AGAIN = """
    hosts = [{ name = "n1", slots = 1, closed = true }, { name = "n2", slots = 1 }]
    limits = [{ name = "node", per_host = ["n1"], max = { jobs = 1 } }]
    jobs = [{ id = 1, array = "1-3", submit = 2 }]
    events = [{ at = 0, remove_host = "n1" }, { at = 1, add_host = { name = "n1", slots = 4 } }]
    probes = { snapshots = [2] }
"""


def test_a_name_that_is_added_again_goes_last_and_inherits_nothing():
    assert said(both(AGAIN)[-1]) == [
        "1[1] DISPATCH n2(slots=1)",
        "1[2] DISPATCH n1(slots=1)",
        "1[3] PEND n2 short of slots; n1 short of limit=node",
    ]


def test_a_replay_can_begin_at_a_snapshot_with_an_empty_place():
    seen, recording = live(AGAIN)
    *_, snapshot, last = frames_of(recording)
    assert [host.name for host in snapshot.present_hosts()] == ["n2", "n1"]
    [again] = replayed(recording_of([snapshot, last]))
    assert (plain(again.observation), again.mismatch) == (seen[-1], None)


def test_a_dispatch_onto_a_host_that_goes_in_mid_round_never_finishes():
    seen = both("""
        hosts = [{ name = "n[1-2]", slots = 1 }]
        jobs = [{ id = 1, runtime = 0 }]
        events = [{ at = 0, remove_host = "n1", mid_round = true }]
    """)
    assert [*map(said, seen)] == [["1 DISPATCH n1(slots=1)"], ["1 DISPATCH n2(slots=1)"], []]
    assert seen[-1].states == {job_id(1): JobState.GONE}


def test_a_forced_start_does_not_outlive_its_host_in_one_round():
    [seen] = both("""
        hosts = [{ name = "n[1-2]", slots = 1 }]
        jobs = [{ id = 1 }]
        events = [{ at = 0, force = 1, hosts = { n2 = 1 } }, { at = 0, remove_host = "n2" }]
    """)
    assert (said(seen), seen.reconstructed) == (["1 DISPATCH n1(slots=1)"], 0)


def test_a_job_on_an_unknown_allocation_shows_by_its_dispatch_that_it_lost_its_host():
    seen, recording = live("""
        hosts = [{ name = "n[1-2]", slots = 1 }]
        jobs = [{ id = 1, runtime = 5 }]
        events = [{ at = 1, remove_host = "n1" }]
        probes = { snapshots = [1] }
    """)
    _, _, snapshot, *rounds = frames_of(recording)
    bare = amended(snapshot, jobs=(snapshot.jobs[0]._replace(allocation=None),))
    assert [plain(one.observation) for one in replayed(recording_of([bare, *rounds]))] == seen[1:]
