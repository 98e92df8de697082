from tests.running import both, said


def test_both_scopes_are_enforced_and_show_their_usage():
    (seen,) = both("""
        hosts = [{ name = "n[1-2]", slots = 4 }]
        limits = [
          { name = "each", per_user = ["all", "~root"], max = { slots = 1 } },
          { name = "node", per_host = ["all"], max = { jobs = 1 } },
          { name = "idle", users = ["nobody"], max = { jobs = 1 } },
        ]
        jobs = [
          { id = 1, user = "u" }, { id = 2, user = "u" }, { id = 3, user = "root", tasks = 2 },
          { id = 4, user = "v" },
        ]
    """)
    assert said(seen) == [
        "1 DISPATCH n1(slots=1)",
        "2 PEND short of limit=each/u=u",
        "3 DISPATCH n2(slots=2)",
        "4 PEND n[1-2] short of limit=node",
    ]
    assert seen.limits == {
        "limit=each/u=u": {"jobs": 1, "slots": 1},
        "limit=each/u=v": {},
        "limit=node/h=n1": {"jobs": 1},
        "limit=node/h=n2": {"jobs": 1},
    }


def test_a_compound_counts_once_towards_jobs():
    (seen,) = both("""
        hosts = [{ name = "n1", slots = 2 }]
        limits = [
          { name = "all", max = { jobs = 1 } },
          { name = "node", per_host = ["n1"], max = { jobs = 1 } },
        ]
        jobs = [{ id = 1, resreq = "1*{-} + 1*{-}" }]
    """)
    assert said(seen) == ["1 DISPATCH n1(slots=2)"]
    assert seen.limits == {"limit=all": {"jobs": 1}, "limit=node/h=n1": {"jobs": 1}}


def test_running_jobs_count_against_new_limits():
    _, lowered, after = both("""
        hosts = [{ name = "n1", slots = 4 }]
        jobs = [{ id = 1, tasks = 3, runtime = 9 }, { id = 2, submit = 5 }]
        [[events]]
        at = 5
        reconfigure = { limits = [{ name = "low", max = { slots = 2 } }] }
    """)
    assert lowered.limits == {"limit=low": {"jobs": 1, "slots": 3}}
    assert said(lowered) == ["2 PEND short of limit=low"]
    assert said(after) == ["2 DISPATCH n1(slots=1)"]
