import re
from html.parser import HTMLParser
from pathlib import Path

import pytest

from harness.cli import main
from harness.corpus.index import shipped_folder
from harness.report.html.chart import Chart
from harness.report.html.plots import Plots
from harness.report.html.usage import Capacity, UsageHistory
from harness.targets.seam import ALL_FIELDS
from tests.repl.test_features import PREEMPTING
from tests.report.pages import FEATURES, SITE, hostile_page, report
from tests.running import frames_of, live, recording_of
from xce.controller.controller import initial_snapshot
from xce.model.decisions import Allocation, Preemption, Share
from xce.model.events import AddHost, RemoveHost
from xce.model.jobs import JobSpec, job_id
from xce.model.observations import Observation
from xce.model.plain import PlainObservation
from xce.workload.toml_reader import parse_workload

OURS = "harness.targets.outside.ours:Scheduler"

pytestmark = pytest.mark.usefixtures("site")


def bars(data, side):
    """(job, hosts, first step, last step), with `True` after one that was followed."""
    rows = data["sides"][side % len(data["sides"])]["bars"]
    return [
        (data["jobs"][job][0], data["outcomes"][where][0], start, end, *[True] * followed)
        for job, _, where, start, end, _, followed, _ in rows
        if where is not None
    ]


def charts(data):
    return {f"{plot['name']} {plot['scope']}".strip(): plot for plot in data["plots"]}


def test_timelines_usage_and_limits():
    status, page, data = report("site.toml")
    assert status == 0
    assert data["times"] == [0, 10, 20, 40]
    assert len(data["sides"]) == 1
    assert bars(data, 0) == [
        ("1", "n1(slots=2) n2(slots=1) shared(lic=1)", 0, 1),
        ("3[1]", "n2(slots=1)", 0, 2),
        ("2", "n1(slots=1) shared(lic=1)", 1, 2),
        ("3[2]", "n1(slots=1)", 2, 3),
    ]
    assert data["outOfService"] == [[1, 2, None]]
    assert {name: (each["maximum"][1], *each["used"]) for name, each in charts(data).items()} == {
        "slots on all hosts": ([4], [[0, 1, 2, 3], [4, 2, 1, 0]]),
        "lic shared": ([1], [[0, 2], [1, 0]]),
        "limit=fair/u=bob slots cluster-wide": ([1], [[0, 3], [1, None]]),
        "pending jobs": ([], [[0, 1, 2], [2, 1, 0]]),
    }
    assert not re.search(r'https?:|\bsrc=|\bhref="(?!data:)|url\(|@import', page)


def test_hosts_that_differ_are_charted_although_their_sum_agrees():
    sides = UsageHistory(), UsageHistory()
    for side, host in zip(sides, ("n1", "n2"), strict=True):
        side.round(0, PlainObservation(1, 0, [], 0, {host: {"slots": 1}}, {}, {}, {}), 0)
    capacity = Capacity(initial_snapshot(parse_workload(SITE, "site")))
    drawn, _ = Plots(capacity, sides, 0).drawn(ALL_FIELDS, "")
    differing = [(each["scope"], each["used"]) for each in drawn if each["differsAt"] == 0]
    assert differing == [("on n1", [[[0], [1]], [[0], [0]]]), ("on n2", [[[0], [0]], [[0], [1]]])]


def test_a_preemption_and_a_removed_host_end_attempts():
    initial = initial_snapshot(parse_workload(SITE, "site"))
    chart = Chart(initial, ("recording", "replay"), None, None)
    one, two = job_id(1), job_id(2)
    n2 = [Allocation.of([Share(1, (), 1 << at)], {}) for at in (1, 2)]
    rounds = [
        ([JobSpec(1), JobSpec(2)], [(one, n2[0])]),
        ([], [(one, Preemption(two)), (two, n2[0])]),
        ([RemoveHost("n2")], []),
        ([AddHost(initial.hosts[1])], [(two, n2[1])]),
    ]
    for at, (events, decisions) in enumerate(rounds):
        seen = Observation(at + 1, at, decisions, 0, None, {}, (), ("n1", "n2", "n2"))
        chart.first_round(events, seen)
    data = chart.data(ALL_FIELDS, "")
    assert bars(data, 0) == [
        (job, "n2(slots=1)", at, at + 1) for job, at in zip("122", (0, 1, 3), strict=True)
    ]
    endings = [bar[-1] for bar in data["sides"][0]["bars"] if bar[-1]]
    assert endings == ["preempted for job 2", "host n2 was removed"]
    assert (data["hosts"], data["outOfService"]) == (["n1", "n2"], [[1, 2, 3]])
    assert charts(data)["slots on all hosts"]["maximum"] == [[0, 2, 3], [4, 2, 4]]


def test_a_page_drawn_during_the_check_equals_one_drawn_after_it(monkeypatch):
    path = str(shipped_folder() / "joined-late.replay")
    with monkeypatch.context() as patch:
        patch.delattr("harness.report.html.chart.Chart.replay_side")
        during = report(path)
    monkeypatch.setattr("harness.report.html.page.RecordingPage.watch", lambda *_: None)
    assert report(path) == during


def test_a_failure_is_marked_and_can_be_reproduced():
    status, page, data = report("site.toml", "--fault", "sim-skips-accounting")
    assert (status, data["marked"]) == (1, 1)
    assert "xce check site.toml --fault sim-skips-accounting" in page
    assert '<div class="differs">job 2 PEND short of shared lic</div>' in page
    assert "[[jobs]]" in page
    assert ("2", "n1(slots=1) shared(lic=1)", 1, 2) in bars(data, 0)
    assert [bar[2:] for bar in bars(data, 1) if bar[0] == "2"] == [(2, 2, True)]
    assert data["plots"][0]["differsAt"] == 1


def test_a_recording_is_drawn_as_the_run_that_made_it():
    _, _, live = report(str(shipped_folder() / "busy-day.replay"), "--replay", OURS)
    assert live["names"][0] == "live"
    main(["run", str(shipped_folder() / "busy-day.replay"), "--record", "again.replay"])
    status, _, recorded = report("again.replay")
    assert status == 0
    assert len(bars(live, 0)) > 50
    assert bars(recorded, 0) == bars(recorded, 1) == bars(live, 0) == bars(live, 1)


def test_after_a_mismatch_the_replay_follows_the_recording():
    status, _, data = report(str(shipped_folder() / "slurm-run.replay"))
    assert (status, data["marked"], len(data["mismatches"])) == (1, 0, 95)
    recorded = [(job, where, start + 1, end) for job, where, start, end in bars(data, 0)]
    followed = [bar[:4] for bar in bars(data, 1) if len(bar) == 5]
    assert len(followed) > 50
    assert all(bar in recorded for bar in followed)


def test_a_recording_that_was_cut_short_is_inconclusive():
    Path("cut.replay").write_bytes((shipped_folder() / "joined-late.replay").read_bytes()[:15_000])
    status, page, data = report("cut.replay")
    assert (status, data["first"]) == (3, 17)
    assert page.count("cut short") == 1
    assert report("cut.replay", "--target", OURS)[0] == 3


def test_a_page_never_takes_the_place_of_a_recording():
    Path("day.replay").write_text("a capture")
    assert main(["report", "site.toml", "-o", "day.replay"]) == 2
    assert Path("day.replay").read_text() == "a capture"


def test_a_capture_is_drawn_as_its_recording():
    main(["run", "site.toml", "--record", "site.replay"])
    main(["import", "site.replay", "-o", "site.jsonl"])
    assert report("site.jsonl")[2] == report("site.replay")[2]


def test_a_stretch_has_the_jobs_that_began_before_it():
    _, page, data = report("site.toml", "--rounds", "2-3")
    assert data["times"] == [10, 20]
    assert [(job, a, b) for job, _, a, b in bars(data, 1)] == [
        ("3[1]", -1, 1),
        ("2", 0, 1),
        ("3[2]", 1, 2),
    ]
    assert "Rounds 2 to 3 are drawn" in page


@pytest.mark.parametrize(
    "words", [["site.toml", "--rounds", "5-9"], ["absent.toml"], ["page.html"], ["bad.replay"]]
)
def test_bad_input_leaves_an_earlier_page(words):
    Path("bad.replay").write_text("rubbish")
    Path("page.html").write_text("earlier")
    assert main(["report", *words, "-o", "page.html", "--property", "equivalence"]) == 2
    assert Path("page.html").read_text() == "earlier"


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.seen = []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.seen.append(tag)


def test_users_names_stay_text():
    _, page, data = hostile_page()
    assert data["hosts"] == ["<b>1", "<b>2"]
    assert "</script>" in data["classes"][0][-1]
    tags = Tags(page).seen
    assert (tags.count("img"), tags.count("script"), tags.count("b")) == (0, 2, 1)


def test_a_long_run_is_drawn_around_its_first_difference(monkeypatch):
    monkeypatch.setattr("harness.report.html.chart.MAX_ROUNDS", 2)
    status, page, data = report("site.toml", "--fault", "sim-skips-accounting")
    assert (status, data["times"], data["marked"]) == (1, [0, 10], 1)
    assert "the first 2 rounds" in page


def endings_of(data, side):
    rows = data["sides"][side]["bars"]
    return [(data["jobs"][bar[0]][0], bar[-1]) for bar in rows if bar[-1]]


def test_a_real_run_shows_each_setting_and_what_ended_each_attempt():
    Path("features.toml").write_text(FEATURES)
    status, _, data = report("features.toml")
    assert status == 0
    settings = {label: text for label, _, text in data["jobs"]}
    assert [settings[job] for job in ("1", "3", "4[1]", "5")] == [
        "run_limit 30 · exclusive",
        "priority 2",
        "throttle 1",
        "after job 1",
    ]
    assert [each for each in endings_of(data, 0) if each[1] != "finished"] == [
        ("1", "reached its run limit"),
        ("2", "preempted for job 3"),
        ("2", "host n2 was removed"),
    ]


def test_after_a_mismatch_the_replay_follows_the_recorded_preemptions():
    frames = frames_of(live(PREEMPTING)[1])[:4]
    victims = [(job_id(n), Preemption(job_id(4))) for n in (1, 3)]
    frames[2] = frames[2]._replace(decisions=[*victims, frames[2].decisions[-1]])
    Path("other.replay").write_bytes(recording_of(frames))
    status, _, data = report("other.replay")
    assert status == 1
    assert endings_of(data, 1) == [
        ("1", "preempted for job 4, as recorded"),
        ("2", "preempted for job 4"),
        ("3", "preempted for job 4, as recorded"),
        ("2", "undone, because the recording decides otherwise"),
    ]
    assert bars(data, 1)[-1] == ("2", "n1(slots=2)", 2, 3, True)
