"""Expected decisions are worked out from the policy. Each case runs in both drivers."""

import pytest

from tests.running import both, said

UNEVEN = """
shared = { lic = 2 }
hosts = [
  { name = "a", slots = 1, mem = 100 },
  { name = "b", slots = 4, mem = 100, ssd = true },
  { name = "c", slots = 3, mem = 10 },
]
"""


@pytest.mark.parametrize(
    ("tasks", "resreq", "decision"),
    [
        (1, "", "DISPATCH a(slots=1)"),
        (4, "", "DISPATCH b(slots=4)"),
        (7, "", "DISPATCH c(slots=3) b(slots=4)"),
        (8, "", "PEND too few hosts"),  # 4+4, 3+3+2: a has one slot
        (5, "span[hosts=1]", "PEND a b c short of slots"),
        (7, "span[ptile=3]", "DISPATCH a(slots=1) b c(slots=3)"),
        (6, "span[block=1]", "DISPATCH a c(slots=1) b(slots=4)"),
        (6, "span[block=2]", "DISPATCH c(slots=2) b(slots=4)"),
        (8, "span[block=2]", "PEND a short of slots; too few hosts"),
        (2, "rusage[mem=60/task]", "DISPATCH a b(mem=60,slots=1)"),
        (3, "rusage[mem=10/job]", "DISPATCH b(mem=12,slots=3)"),
        (2, "rusage[lic=1/task,mem=0]", "DISPATCH b(slots=2) shared(lic=2)"),
        (1, "rusage[lic=3,mem=999]", "PEND short of shared lic"),
        (1, "select[!ssd] rusage[nosuch=1]", "PEND b not selected; a c short of nosuch"),
        (3, "1*{select[ssd] rusage[mem=5]} + 2*{rusage[mem=7]}", "DISPATCH b(mem=12,slots=3)"),
        (
            2,
            "1*{-} + 1*{select[hname==a]}",
            "PEND member 2: b c not selected; member 2: a short of slots",
        ),
        (1, "{rusage[lic=3]} || {select[ssd]}", "DISPATCH b(slots=1)"),
        (
            1,
            "{rusage[lic=3]} || {select[0]}",
            "PEND choice 1: short of shared lic; choice 2: a b c not selected",
        ),
    ],
)
def test_one_job_on_uneven_hosts(tasks, resreq, decision):
    (seen,) = both(f'{UNEVEN}jobs = [{{ id = 1, tasks = {tasks}, resreq = "{resreq}" }}]')
    assert said(seen) == [f"1 {decision}"]


def test_order_and_one_pend_for_each_class():
    (seen,) = both("""
        hosts = [{ name = "n1", slots = 3 }]
        queues = [{ name = "high", priority = 1 }]
        jobs = [
          { id = 1 }, { id = 2 }, { id = 3 }, { id = 4, priority = 9, tasks = 3 },
          { id = 5, queue = "high" }, { id = 6, priority = 1 },
        ]
    """)
    assert said(seen) == [
        "5 DISPATCH n1(slots=1)",
        "4 PEND too few hosts",
        "6 DISPATCH n1(slots=1)",
        "1 DISPATCH n1(slots=1)",
        "2 PEND n1 short of slots",
    ]


def test_a_dispatch_can_make_a_compound_of_a_failed_class_fit():
    (seen,) = both("""
        hosts = [{ name = "n[1-2]", slots = 2, tmp = 1, mem = 1 }]
        jobs = [
          { id = 1, resreq = "1*{rusage[mem=1,tmp=1]} + 1*{select[hname==n1] rusage[mem=1]}" },
          { id = 2, resreq = "rusage[tmp=1]" },
          { id = 3, resreq = "1*{rusage[mem=1,tmp=1]} + 1*{select[hname==n1] rusage[mem=1]}" },
        ]
    """)
    assert said(seen) == [
        "1 PEND member 2: n2 not selected; member 2: n1 short of mem",
        "2 DISPATCH n1(slots=1,tmp=1)",
        "3 DISPATCH n1(mem=1,slots=1) n2(mem=1,slots=1,tmp=1)",
    ]


def test_a_dispatch_can_make_a_block_request_take_fewer_hosts_and_fit_its_limit():
    (seen,) = both("""
        hosts = [{ name = "n1", slots = 1, mem = 9 }, { name = "n2", slots = 2, mem = 9 }]
        limits = [{ name = "m", max = { mem = 5 } }]
        jobs = [
          { id = 1, tasks = 2, resreq = "rusage[mem=5] span[block=1]" },
          { id = 2 },
          { id = 3, tasks = 2, resreq = "rusage[mem=5] span[block=1]" },
        ]
    """)
    assert said(seen) == [
        "1 PEND short of limit=m",
        "2 DISPATCH n1(slots=1)",
        "3 DISPATCH n2(mem=5,slots=2)",
    ]


def test_a_remembered_failure_does_not_hold_up_a_smaller_job():
    first, second, third = both("""
        hosts = [{ name = "n[1-3]", slots = 1 }]
        jobs = [
          { id = 1, tasks = 5, resreq = "span[block=1]" },
          { id = 2, tasks = 4, resreq = "span[block=1]", submit = 1 },
          { id = 3, tasks = 3, resreq = "span[block=1]", submit = 2 },
        ]
    """)
    assert said(first) == ["1 PEND too few hosts"]
    assert said(second) == ["1 PEND too few hosts", "2 PEND too few hosts"]
    assert said(third)[2] == "3 DISPATCH n[1-3](slots=1)"
