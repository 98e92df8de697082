"""The page as its reader meets it, in Chromium."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from harness.check.failure import Failure, Standing
from harness.check.scores import checker_for
from harness.cli import main
from harness.corpus.index import shipped_folder
from harness.faults.catalogue import all_faults
from harness.report.report import Report
from tests.docs import ROOT
from tests.report.pages import FEATURES, SITE, hostile_page, report
from xce.model.decisions import Reason
from xce.model.formatting import outcome_text
from xce.model.jobs import job_label
from xce.model.plain import plain_outcome
from xce.model.recordings import RecordedRound
from xce.wire.reader import RecordingReader
from xce.workload.loading import load_workload

CHROMIUM = shutil.which("chromium")
FLAGS = "gpu", "quic", "background-networking", "component-update", "sync"
CASES = ROOT / "tests" / "fixtures" / "explaining"
PYTHON_VALUE = r"\b(None|True|False)\b|\b[A-Z]\w+\(\w+=|<\w+\.\w+: |\('|\{'|\['|, \(\)"

pytestmark = [
    pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed"),
    pytest.mark.usefixtures("site"),
]


@pytest.fixture(scope="module")
def tab():
    with sync_playwright() as playwright:
        flags = [f"--disable-{flag}" for flag in FLAGS]
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
        yield browser.new_page()
        browser.close()


@pytest.fixture
def visit(tab):
    """Opens page.html. Any error in its script fails the test."""
    errors = []

    def note(error):
        errors.append(error)

    def open_page(width=1280):
        tab.set_viewport_size({"width": width, "height": 900})
        tab.goto(Path("page.html").absolute().as_uri())
        return tab

    for event in "pageerror", "console":
        tab.on(event, note)
    yield open_page
    for event in "pageerror", "console":
        tab.remove_listener(event, note)
    assert not errors


def history_of(page, query):
    page.fill("#find", query)
    return page.inner_text("#story")


def readouts(page):
    return [" ".join(text.split()) for text in page.locator(".readout").all_inner_texts()]


def first_waits(path):
    """The reason for each job's first PEND, as the file has it."""
    waits = {}
    with path.open("rb") as stream:
        frames = RecordingReader(stream, path.name)
        hosts = [host.name for host in next(frames).load().hosts]
        for frame in frames:
            if isinstance(frame, RecordedRound):
                hosts += [event.host.name for event in frame.events if hasattr(event, "host")]
                for job, outcome in frame.decisions:
                    if isinstance(outcome, Reason):
                        text = outcome_text(plain_outcome(outcome, hosts)).removeprefix("PEND ")
                        waits.setdefault(job_label(job), text)
    return waits


@pytest.mark.parametrize("path", sorted(shipped_folder().glob("*.replay")), ids=lambda p: p.stem)
def test_a_waiting_job_has_its_reason_on_each_capture(visit, path):
    _, _, data = report(path)
    page, waits = visit(), first_waits(path)
    if not waits:  # the capture has none, so they are the replay's

        def reasons(label):
            history_of(page, f"job {label}")
            return set(page.locator("#story ol:last-of-type .reason").all_inner_texts())

        assert any(reasons(job[0]) - {"no reason was given"} for job in data["jobs"][:20])
    for job in list(waits)[:: len(waits) // 3 + 1]:
        history = history_of(page, f"job {job}")
        assert history.startswith(f"Job {job}\n")
        assert "Submitted at time" in history
        page.evaluate("for (const more of story.querySelectorAll('summary')) more.click()")
        causes = re.findall("short of [^;]+|closed|too few hosts|not selected", waits[job])
        page.wait_for_function(
            """causes => [...story.querySelectorAll(".reason")].some(
                reason => causes.every(cause => reason.textContent.includes(cause)))""",
            arg=causes,
            timeout=5000,
        )
        assert causes


@pytest.mark.parametrize("caught_by", sorted({name for f in all_faults() for name in f.properties}))
def test_the_page_of_each_kind_of_failure_shows_what_differs(visit, caught_by):
    kinds = set()
    for fault in (fault for fault in all_faults() if fault.caught_by == caught_by):
        case = load_workload(shipped_folder() / f"{fault.name}.toml").workload
        with checker_for(fault) as checker:
            result = checker.check(case)
            if result.finding.kind not in kinds:
                kinds.add(result.finding.kind)
                failure = Failure(case, result.finding, result.recording, "", Standing.MINIMAL)
                Path("page.html").write_bytes(Report(failure, checker, Path("out")).page())
                check_page(visit(), result.finding)
    assert kinds


def check_page(page, finding):
    rows, heading, text, charted = page.evaluate(
        """() => [
            [...document.querySelectorAll("#difference tr:not(.heads)")].map(
                row => [...row.cells].map(cell => cell.innerText)),
            document.querySelector("h1").innerText,
            document.body.innerText,
            [...document.querySelectorAll(".readout")].map(line => line.textContent),
        ]"""
    )
    assert rows == [[cell.strip() for cell in row] for row in finding.rows]
    assert finding.summary in heading
    assert all(line.strip() in text for line in finding.detail.splitlines())
    assert not re.search(PYTHON_VALUE, text)
    assert charted
    if finding.property_name == "equivalence":
        for name, live, replay in finding.rows:
            if name.startswith("limit="):
                assert any(line.startswith(name) and "(differs)" in line for line in charted)
            elif name.startswith(("resInUse", "sharedInUse")):
                assert any(f"live {live} · replay {replay}" in line for line in charted)


def test_a_history_has_each_wait_and_attempt(visit):
    events = "events = [{ at = 5, requeue = 1 }, { at = 7, kill = 2 }]"
    Path("site.toml").write_text(SITE[: SITE.index("events")] + events)
    report("site.toml")
    page = visit()
    assert re.findall("Attempt.*", history_of(page, "1")) == [
        "Attempt 1 ran 5 s, then requeued",
        "Attempt 2 ran 10 s, then finished",
    ]
    assert "n1(slots=2) n2(slots=1) shared(lic=1)" in page.inner_text("#story")
    assert re.search("Waited 7 s, then killed\n.*short of shared lic", history_of(page, "2"), re.S)


def test_a_long_wait_is_summed_up_by_cause(visit):
    events = [
        f'{{ at = {10 * n}, {("open", "close")[n % 2]}_queue = "normal" }}' for n in range(1, 7)
    ]
    jobs = "{ id = 1, runtime = 100 }, { id = 2 }"
    hosts = '{ name = "n1", slots = 1 }'
    text = f"format = 1\nhosts = [{hosts}]\njobs = [{jobs}]\nevents = [{', '.join(events)}]"
    Path("site.toml").write_text(text)
    report("site.toml")
    history = re.sub("\n+", "|", history_of(visit(), "2"))
    assert "|short of slots|1 min 10 s in all|queue normal is closed|30 s in all|all 7 " in history


def test_search_counts_and_steps_through_its_matches(visit):
    report("site.toml")
    page = visit()
    for query, found in [("JOB 2", "1 match"), ("452", "no match"), ("queue bob", "no match")]:
        page.fill("#find", query)
        assert page.inner_text("#found") == found
    assert history_of(page, "user bob").startswith("Job 3[1]")
    page.keyboard.press("Enter")
    assert (page.inner_text("#found"), page.inner_text("h3")) == ("2 of 2 matches", "Job 3[2]")


def test_among_many_jobs_the_found_one_is_shown_and_hovered(visit):
    jobs = ", ".join(f"{{ id = {n}, runtime = {1 + n % 2 * 500} }}" for n in range(1, 500))
    hosts = '[{ name = "n1", slots = 1 }]'
    Path("long.toml").write_text(f"format = 1\nhosts = {hosts}\njobs = [{jobs}]")
    report("long.toml")
    page = visit()
    assert "n1 short of slots" in history_of(page, "job 452")
    page.fill("#find", "job 4")
    assert page.evaluate("view.to") < 10
    page.fill("#find", "job 452")
    page.click("#reset")
    x, y, *_ = page.evaluate("panels[0].boxes(view.job.bars[0].at(-1))[0]")
    page.hover("canvas", position={"x": x + 2, "y": y + 5})
    assert page.inner_text("#tip").startswith("job 452\n")


def test_a_host_limit_is_charted_on_the_host_that_differs(visit):
    report(CASES / "host-limit.toml", "--fault", "sim-skips-accounting")
    limits = [line for line in readouts(visit()) if line.startswith("limit=")]
    assert "limit=node/h=n2 slots on n2 (differs) live 0 · replay 2 · limit 3" in limits
    assert not [line for line in limits if "n1" in line]


def test_the_decision_that_differs_is_never_folded_away(visit):
    report(CASES / "sixteen-decisions.toml", "--fault", "sim-lacks-limits")
    page = visit()
    assert page.locator(".marked .differs:visible").all_inner_texts() == [
        "job 16 PEND short of limit=fair/u=bob",
        "job 16 DISPATCH n2(slots=1)",
    ]
    assert any("replay has no such instance · limit 1" in line for line in readouts(page))


def test_the_page_alone_is_enough_to_reproduce_and_debug(visit, tmp_path, monkeypatch):
    assert main(["check", "site.toml", "--fault", "sim-skips-accounting", "--out", "out"]) == 1
    next(Path("out").rglob("*.html")).rename("page.html")
    page = visit()
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    for link in page.locator("a[download]").all():
        with page.expect_download() as download:
            link.press("Enter")
        download.value.save_as(Path(download.value.suggested_filename).absolute())
    commands = []
    for button in page.locator(".copy").all():
        button.press("Enter")
        page.fill("#find", "")
        page.press("#find", "ControlOrMeta+V")
        commands.append(shlex.split(page.input_value("#find")))
    reproduce, debug = commands
    assert main(reproduce[1:]) == 1
    assert debug[:2] == ["xce", "debug"]
    assert Path(debug[2]).is_file()


def test_the_keyboard_picks_rounds_and_jobs_and_the_axis_keeps_the_zoom(visit):
    report("site.toml")
    page = visit()
    for key in "Home", "ArrowRight", "ArrowDown", "+":
        page.press("canvas", key)
    assert page.inner_text("#moment") == "values in round 2, time 10"
    assert "slots on all hosts 2 · capacity 4" in readouts(page)
    assert page.inner_text("h3") == "Job 2"
    page.select_option("#axis", "time")
    assert page.evaluate("[view.left, view.right]") == [5, 30]
    page.press("canvas", "/")
    page.keyboard.type("1")
    assert page.inner_text("h3") == "Job 1"


def test_on_a_phone_nothing_overflows_and_hosts_can_be_told_apart(visit, tab):
    stem = "compute-gpu-node-of-the-second-hall"
    text = SITE.replace("n[1-2]", f"{stem}[001-002]").replace("n2", f"{stem}002")
    Path("site.toml").write_text(text)
    report("site.toml", "--fault", "sim-skips-accounting")
    page = visit(width=390)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert page.locator(".marked .differs").first.bounding_box()["width"] > 200
    drawn = page.evaluate(
        """() => {
            const texts = [];
            panels[0].pen.fillText = (text) => texts.push(text);
            show();
            return texts;
        }"""
    )
    assert [text[-3:] for text in drawn if text.startswith("comp")] == ["001", "002"]


def test_users_names_stay_text_in_a_browser(visit):
    hostile_page()
    page = visit()
    assert "user <img>" in history_of(page, "<img>")
    assert "</script><img src=x>" in history_of(page, "1")
    assert page.locator("img").count() == 0


def test_a_victims_history_says_what_stopped_it_and_why_it_then_waited(visit):
    Path("features.toml").write_text(FEATURES)
    report("features.toml")
    page = visit()
    told = history_of(page, "2")
    parts = "then preempted for job 3", "not tried in the round", "n1 exclusive", "n2 was removed"
    assert [part for part in parts if part not in told] == []
    assert "no reason" not in told
    assert "run_limit 30 · exclusive" in history_of(page, "1")
