import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest

from harness.cli import main
from harness.corpus.index import shipped_folder

# Job 2 waits for the licence, and job 3 for its user's limit.
SITE = """format = 1
shared = { lic = 1 }
hosts = [{ name = "n[1-2]", slots = 2 }]
limits = [{ name = "fair", per_user = ["bob"], max = { slots = 1 } }]
jobs = [
  { id = 1, runtime = 10, tasks = 3, resreq = "rusage[lic=1]" },
  { id = 2, runtime = 10, resreq = "rusage[lic=1]" },
  { id = 3, runtime = 20, user = "bob", array = [1, 2] },
]
events = [{ at = 20, close_host = "n2" }]
"""
OURS = "harness.targets.outside.ours:Scheduler"


@pytest.fixture
def report(tmp_path, monkeypatch):
    """Gives the status, the page and the figures in it."""
    monkeypatch.chdir(tmp_path)
    Path("site.toml").write_text(SITE)

    def run(*words):
        status = main(["report", *words, "-o", "page.html", "--property", "equivalence"])
        page = Path("page.html").read_text()
        return status, page, json.loads(re.search(r'application/json">(.*)</script>', page)[1])

    return run


def bars(data, side, kind="runs"):
    """(job, where or why, first step, last step), with `True` after one that was followed."""
    return [
        (data["jobs"][job][0], data["whats"][what], start, end, *[True] * followed)
        for job, what, start, end, followed in data["sides"][side][kind]
    ]


def test_timelines_usage_and_limits(report):
    status, page, data = report("site.toml")
    assert status == 0
    assert data["times"] == [0, 10, 20, 40]
    on_n1, on_n2 = [1, "", [0, 1]], [1, "", [1, 2]]
    assert bars(data, 0) == [
        ("1", [[on_n2, [2, "", [0, 1]]], "lic=1"], 0, 1),
        ("3[1]", [[on_n2], ""], 0, 2),
        ("2", [[on_n1], "lic=1"], 1, 2),
        ("3[2]", [[on_n1], ""], 2, 3),
    ]
    assert bars(data, 0, "waits") == [
        ("2", "short of shared lic", 0, 1),
        ("3[2]", "short of limit=fair/u=bob", 0, 2),
    ]
    assert data["sides"][0]["runs"] == data["sides"][1]["runs"]
    assert data["shut"] == [[1, 2, None]]
    gauges = {gauge["name"]: (gauge["capacity"][1], gauge["used"][1]) for gauge in data["gauges"]}
    assert gauges == {
        "slots": ([4], [[0, 1, 2, 3], [4, 2, 1, 0]]),
        "lic": ([1], [[0, 2], [1, 0]]),
        "limit=fair/u=bob slots": ([1], [[0, 3], [1, 0]]),
        "pending jobs": ([], [[0, 1, 2], [2, 1, 0]]),
    }
    assert not re.search(r"https?:|\bsrc=|\bhref=|url\(|@import", page)


def test_a_failure_is_marked_and_can_be_reproduced(report):
    status, page, data = report("site.toml", "--fault", "sim-skips-accounting")
    assert (status, data["marked"]) == (1, 1)
    assert "xce check site.toml --fault sim-skips-accounting" in page
    assert "<td>job 2 PEND short of shared lic</td>" in page
    assert "[[jobs]]" in page
    assert ("2", [[[1, "", [0, 1]]], "lic=1"], 1, 2) in bars(data, 0)
    assert not [bar for bar in bars(data, 1) if bar[0] == "2"]
    assert data["gauges"][0]["differs"]


def test_a_recording_is_drawn_as_the_run_that_made_it(report):
    _, _, live = report(str(shipped_folder() / "busy-day.replay"), "--replay", OURS)
    assert live["sides"][0]["name"] == "live"
    main(["run", str(shipped_folder() / "busy-day.replay"), "--record", "again.replay"])
    status, _, recorded = report("again.replay")
    assert status == 0
    assert len(bars(live, 0)) > 50
    assert bars(recorded, 0) == bars(recorded, 1) == bars(live, 0) == bars(live, 1)


def test_after_a_mismatch_the_replay_follows_the_recording(report):
    status, _, data = report(str(shipped_folder() / "slurm-run.replay"))
    assert (status, data["marked"], len(data["mismatches"])) == (1, 0, 95)
    recorded = [(job, where, start + 1, end) for job, where, start, end in bars(data, 0)]
    followed = [bar[:4] for bar in bars(data, 1) if len(bar) == 5]
    assert len(followed) > 50
    assert all(bar in recorded for bar in followed)


def test_a_recording_that_was_cut_short_is_inconclusive(report):
    Path("cut.replay").write_bytes((shipped_folder() / "joined-late.replay").read_bytes()[:15_000])
    status, page, data = report("cut.replay")
    assert (status, data["first"]) == (3, 17)
    assert page.count("cut short") == 1
    assert report("cut.replay", "--target", OURS)[0] == 3


def test_a_page_never_takes_the_place_of_a_recording(report):
    Path("day.replay").write_text("a capture")
    assert main(["report", "site.toml", "-o", "day.replay"]) == 2
    assert Path("day.replay").read_text() == "a capture"


def test_a_capture_is_drawn_as_its_recording(report):
    main(["run", "site.toml", "--record", "site.replay"])
    main(["import", "site.replay", "-o", "site.jsonl"])
    assert report("site.jsonl")[2] == report("site.replay")[2]


def test_a_stretch_has_the_jobs_that_began_before_it(report):
    _, page, data = report("site.toml", "--rounds", "2-3")
    assert data["times"] == [10, 20]
    assert [(job, a, b) for job, _, a, b in bars(data, 1)] == [
        ("3[1]", 0, 1),
        ("2", 0, 1),
        ("3[2]", 1, 2),
    ]
    assert "Rounds 2 to 3 are drawn" in page


@pytest.mark.parametrize(
    "words", [["site.toml", "--rounds", "5-9"], ["absent.toml"], ["page.html"], ["bad.replay"]]
)
def test_bad_input_leaves_an_earlier_page(report, words):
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


def hostile_page(report):
    name = "<img src=x>.toml"
    text = SITE.replace('"bob"', '"<img>"').replace("n2", "<b>2").replace("n[1-2]", "<b>[1-2]")
    closing = "\"rusage[lic=1] select[hname!='</script><img src=x>']\""
    Path(name).write_text(text.replace('"rusage[lic=1]"', closing))
    return report(name, "--fault", "sim-skips-accounting")


def test_users_names_stay_text(report):
    _, page, data = hostile_page(report)
    assert data["hosts"] == ["<b>1", "<b>2"]
    assert "</script>" in data["jobs"][0][-1]
    tags = Tags(page).seen
    assert (tags.count("img"), tags.count("script"), tags.count("b")) == (0, 2, 1)


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_a_browser_draws_it(report, tmp_path):
    _, _, data = hostile_page(report)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom enable-logging=stderr"
    flags += " no-sandbox" * (os.geteuid() == 0)
    words = [f"--{flag}" for flag in flags.split()] + [f"--user-data-dir={tmp_path / 'profile'}"]
    page = (tmp_path / "page.html").as_uri()
    done = subprocess.run(["chromium", *words, page], capture_output=True, text=True, timeout=120)
    assert ":CONSOLE" not in done.stderr
    # Two timelines, and each gauge but the count of pending jobs, which have bars here.
    assert len(re.findall(r'<canvas [^>]*width="\d{3}', done.stdout)) == len(data["gauges"]) + 1
    assert "img" not in Tags(done.stdout).seen


def test_a_long_run_is_drawn_around_its_first_difference(report, monkeypatch):
    monkeypatch.setattr("harness.report.html.chart.MAX_ROUNDS", 2)
    status, page, data = report("site.toml", "--fault", "sim-skips-accounting")
    assert (status, data["times"], data["marked"]) == (1, [0, 10], 1)
    assert "the first 2 rounds" in page
