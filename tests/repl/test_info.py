import re

import pytest
from attrs import evolve

from harness.corpus.index import shipped_folder
from tests.repl.driving import QUEUE, opened, stripped, tell
from tests.running import frames_of, live, recording_of
from xce.model.events import Finish, Kill, Tick
from xce.model.jobs import job_id, job_label
from xce.repl.job_lists import JobSelection

CLUSTER = """
shared = { lic = 2 }
hosts = [{ name = "n[1-2]", slots = 4, mem = "16G" }, { name = "big", slots = 8, ssd = true }]
queues = [{ name = "high", priority = 5 }]
limits = [
    { name = "fair", per_user = ["all"], max = { slots = 6 } },
    { name = "few", per_host = ["all"], users = ["ann"], max = { jobs = 1 } },
]
[[jobs]]
id = 1
user = "ann"
tasks = 4
resreq = "rusage[mem=12800,lic=2] span[ptile=2]"
"""


def why(job, extra=""):
    debugger = opened(f"{CLUSTER}[[jobs]]\nid = 2\n{job}\n{extra}")
    return stripped(tell(debugger, "step", "why 2")[2:])


def test_usage_is_shown_against_totals():
    debugger = opened(CLUSTER)
    assert tell(debugger, "step", "info worker") == [
        "n[1-2]  open  slots=4 used=2  mem=16G used=12.5G",
        "big     open  slots=8 used=0  ssd=true",
    ]
    assert tell(debugger, "set units mb", "info worker n2") == [
        "n2  open  slots=4 used=2  mem=16384M used=12800M",
        "  runs job 1",
    ]
    assert tell(debugger, "info limit") == [
        "limit fair: max slots=6 per_user=all",
        "  limit=fair/u=ann  slots=6 used=4  (1 job)",
        "limit few: max jobs=1 users=ann per_host=all",
        "  limit=few/h=n[1-2]  jobs=1 used=1",
    ]
    assert tell(debugger, "info shared") == ["lic=2 used=2"]
    assert [line.split() for line in tell(debugger, "info queue")[1:]] == [
        ["high", "5", "open", "0", "0"],
        ["normal", "0", "open", "0", "1"],
    ]


@pytest.mark.parametrize("command", ["info worker", "info limit", "info shared", "info job 1"])
def test_unknown_usage_is_unavailable_and_never_a_number(command):
    snapshot = frames_of(live(CLUSTER + "[probes]\nsnapshots = [1]")[1])[2]
    bare = evolve(snapshot, jobs=(snapshot.jobs[0]._replace(allocation=None),))
    said = "\n".join(tell(opened(recording_of([bare])), command))
    assert "unavailable" in said
    assert said.count("used=") == said.count("used=unavailable")


def test_jobs_that_are_not_there_are_accounted_for():
    assert tell(opened(QUEUE), "step", "info job 2 3") == [
        "job 2: submitted in round 2, which is next; `step begin` goes there",
        "job 3: not submitted so far",
    ]
    assert tell(opened(QUEUE), "goto 9", "why 1") == ["job 1: finished or killed"]


def test_a_listing_keeps_to_its_budget():
    debugger = opened('jobs = [{ id = 1, array = "1-100" }]')
    lines = tell(debugger, "step", "set lines 10", "info job")
    assert len(lines) == 10
    assert "92 lines left out" in lines[-1]


@pytest.mark.parametrize(
    ("text", "selected"),
    [
        ("12", [(12, None), (12, 3), (12, 4)]),
        ("12[3]", [(12, 3)]),
        ("12[2-9:2]", [(12, 4)]),
        ("5,12[ 3, 4 ]", [(5, None), (12, 3), (12, 4)]),
        ("1-11", [(5, None)]),
        (" ".join(map(str, range(1, 20_000, 2))), [(5, None)]),
    ],
    ids=lambda value: str(value)[:12],
)
def test_selections(text, selected):
    jobs = (5, None), (12, None), (12, 3), (12, 4)
    selection = JobSelection(text.split())
    assert [job for job in jobs if job_id(*job) in selection] == selected


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        (
            'resreq = "rusage[lic=1]"',
            [
                "short of shared lic: wants 1, 0 of 2 free; held by job 1 (ann, 2)",
                "it fits once running jobs end",
            ],
        ),
        (
            'user = "ann"\ntasks = 3',
            [
                "short of slots under limit=fair/u=ann: wants 3, 2 of 6 free;"
                " held by job 1 (ann, 4)",
                "it fits once running jobs end",
            ],
        ),
        (
            'resreq = "select[!ssd] rusage[mem=20G]"',
            [
                "1 of 3 hosts (big) not selected",
                "2 of 3 hosts (n[1-2]) short of mem: wants 20G, at most 3.5G free;"
                " held by job 1 (ann, 25G)",
                "it can never fit as the cluster is configured; even when idle:"
                " big not selected; n[1-2] short of mem",
            ],
        ),
        (
            'user = "ann"\ntasks = 2\nresreq = "span[ptile=1]"',
            [
                "2 of 3 hosts (n[1-2]) short of jobs under limit=few: wants 1 a host,"
                " none free; held by job 1 (ann, 1)",
                "too few hosts: wants 2 hosts with room for 1 task, and finds 1",
                "it fits once running jobs end",
            ],
        ),
    ],
)
def test_why_names_the_shortage_its_holders_and_the_prospect(job, expected):
    assert why(job) == expected


def test_why_tells_a_closed_queue_from_a_hopeless_job():
    assert why('queue = "high"\npriority = -1', '[[events]]\nat = 0\nclose_queue = "high"') == [
        "queue high is closed",
        "it fits on an idle cluster only once what is closed is opened",
    ]


def test_why_does_not_give_up_on_a_compound_that_another_job_could_shift():
    text = """
    hosts = [{ name = "n[1-2]", slots = 1 }]
    jobs = [{ id = 1, resreq = "1*{-} + 1*{select[hname==n1]}" },
            { id = 2, resreq = "1*{-} + 1*{select[hname==n9]}" }]
    """
    assert "only if other jobs shifted it" in tell(opened(text), "step", "why 1")[-1]
    assert "can never fit" in tell(opened(text), "step", "why 2")[-1]


@pytest.mark.parametrize(
    "job",
    [
        'resreq = "1*{rusage[lic=2]} + 1*{rusage[lic=1]}"',
        'resreq = "4*{-} + 4*{-}"',  # the limit allows 6
        'resreq = "9*{span[block=1]} + 9*{span[block=1]}"\nuser = "root"',  # there are 16
    ],
)
def test_why_knows_that_members_which_fit_alone_can_never_fit_together(job):
    text = CLUSTER.replace('per_user = ["all"]', 'per_user = ["all", "~root"]')
    debugger = opened(f"{text}[[jobs]]\nid = 2\n{job}")
    assert "can never fit" in tell(debugger, "step", "why 2")[-1]


def test_a_limit_with_a_slash_in_its_name_has_its_instances():
    debugger = opened(CLUSTER.replace('"fair"', '"lab/fair"'))
    assert "limit=lab/fair/u=ann" in tell(debugger, "step", "info limit lab/fair")[1]


def test_jobs_are_listed_by_state():
    debugger = opened(QUEUE)
    assert tell(debugger, "step", "info job pending") == ["none is pending"]
    assert [row[0] for row in tell(debugger, "step 2", "info job pend")[1:]] == ["2", "3"]
    assert tell(debugger, "info job 1-3 running")[0] == "job 1 is RUN on n1(slots=1)"


def test_in_a_daemons_capture_each_job_that_ticks_was_seen_to_start_and_uses_its_host():
    recording = (shipped_folder() / "busy-day.replay").read_bytes()
    debugger = opened(recording)
    started, ticks = {}, 0
    while upcoming := debugger.timeline.cursor.upcoming:
        ended = {event.job for event in upcoming.events if isinstance(event, Finish | Kill)}
        ticking = {event.job for event in upcoming.events if isinstance(event, Tick)} - ended
        for job in ticking:
            worker = tell(debugger, f"info worker {started[job_label(job)]}")[0]
            assert int(re.search(r"slots=\d+ used=(\d+)", worker)[1]) > 0
            ticks += 1
        echo = "\n".join(tell(debugger, "step"))
        started |= dict(re.findall(r"job (\S+) DISPATCH ([^ (]+)", echo))
    assert debugger.timeline.core.round > 100
    assert ticks > 10
