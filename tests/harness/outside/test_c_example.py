import os
import re
import subprocess
import sys

import pytest

from harness.check.checker import Checker
from harness.cli import main
from harness.report.text import finding_lines
from harness.targets.subject import Subject
from strategies.decoder import seeded_workload
from tests.docs import blocks
from tests.running import workload
from xce.workload.loading import load_workload

BUG = "-DSIM_ACCOUNTING_BUG"
SANITIZE = "-fsanitize=address,undefined"


def check(target, out, *options):
    return main(
        ["check", f"--target={target}", "--seed=1", "--workers=1", f"--out={out}", *options]
    )


def test_it_passes_as_both_drivers_with_a_policy_of_its_own(compiled, tmp_path, capsys):
    assert check(compiled(), tmp_path, "--examples=100", "--no-variations") == 0
    said = capsys.readouterr().out
    assert re.search(r"Properties: equivalence, accounting.*, restart\n", said)
    assert "Waived: rusage, span\n" in said
    assert "Not compared: sharedInUse, limits, states\n" in said


def test_policy_is_checked_on_request(compiled):
    jobs = 'hosts = [{name = "a", slots = 1}, {name = "b", slots = 2}]\njobs = [{id = 1}]'
    with Checker(Subject(live=compiled(), replay=compiled(), properties=("policy",))) as checker:
        finding = checker.check(workload(jobs)).finding
    assert finding.rows[0][1:] == ("job 1 DISPATCH b(slots=1)", "job 1 DISPATCH a(slots=1)")


def test_its_sim_bug_is_caught_and_shrunk_by_xce_check(compiled, tmp_path, capsys):
    assert check(compiled(BUG), tmp_path, "--no-variations") == 1
    assert "live and replay differ in" in capsys.readouterr().out
    (path,) = tmp_path.glob("*.toml")
    assert len(load_workload(path, None).workload.jobs) <= 2
    assert main(["check", str(path), "--target", compiled()]) == 0


def test_its_unaccounted_running_job_is_caught_by_reconciliation(compiled, tmp_path, capsys):
    assert check(compiled("-DRECONCILIATION_BUG"), tmp_path, "--no-variations") == 1
    said = capsys.readouterr().out
    assert "reconciliation fails in round 1" in said
    assert re.search(r"resInUse n1 slots +1 +0", said)
    (path,) = tmp_path.glob("*.toml")
    assert len(load_workload(path, None).workload.jobs) == 1
    assert main(["check", str(path), "--target", compiled()]) == 0


def test_its_restart_bug_is_caught_across_a_real_exec(compiled, tmp_path, capsys):
    assert check(compiled("-DRESTART_BUG"), tmp_path, "--no-variations") == 1
    assert "restart fails" in capsys.readouterr().out
    (path,) = tmp_path.glob("*.toml")
    case = load_workload(path, None).workload
    assert len(case.jobs) + len(case.events) == 2  # the one that waits, and what starts a round
    assert main(["check", str(path), "--target", compiled()]) == 0


def test_the_manual_shows_that_bug_as_it_is_reported(compiled):
    killed = """
    hosts = [{name = "n1", slots = 1, mem = 1}]
    jobs = [{id = 1, resreq = "rusage[mem=1]"}]
    events = [{at = 1, kill = 1}]
    """
    with Checker(Subject(live=compiled(BUG), replay=compiled(BUG))) as checker:
        finding = checker.check(workload(killed)).finding
    shown = next(block.text for block in blocks("docs/targets.md") if block.language == "text")
    assert finding_lines(finding) == shown.splitlines()


def test_its_sim_bug_is_caught_and_shrunk_by_pytest(compiled, tmp_path):
    options = [f"--xce-target={compiled(BUG)}", "--xce-seed=1", "--xce-examples=200"]
    command = ["pytest", "-n", "auto", "--pyargs", "harness.suite", "-x", "--xce-out=out", *options]
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    done = subprocess.run(
        [sys.executable, "-m", *command, "-k", "generated"],
        cwd=tmp_path,
        env=env | {"PYTEST_XDIST_AUTO_NUM_WORKERS": "2"},
        capture_output=True,
        text=True,
    )
    assert done.returncode in (1, 2), done.stdout + done.stderr
    assert "live and replay differ in" in done.stdout
    saved = [load_workload(path, None).workload for path in tmp_path.glob("out/*.toml")]
    assert saved
    assert all(len(shrunk.jobs) <= 2 for shrunk in saved)


def first_finding(target, count):
    with Checker(Subject(live=target, replay=target)) as checker:
        features = checker.targets.features
        results = (checker.check(seeded_workload(1, n, features)) for n in range(count))
        return next((result.finding for result in results if result.finding), None)


def test_it_is_clean_under_sanitizers(compiled):
    assert first_finding(compiled(SANITIZE), 10) is None


@pytest.mark.parametrize(
    ("old", "new", "sanitizer", "words"),
    [
        ("free(job->tasks_on);", "", "LeakSanitizer", "detected memory leaks"),
        (
            "job->attempt++;",
            "job->attempt += 0x7fffffff + job_count;",
            "UndefinedBehaviorSanitizer",
            "signed integer overflow",
        ),
    ],
)
def test_a_sanitizer_report_is_a_finding(compiled, old, new, sanitizer, words):
    if sanitizer == "LeakSanitizer" and sys.platform != "linux":
        pytest.skip("leak detection is on by default only on Linux")
    finding = first_finding(compiled(SANITIZE, old=old, new=new), 3)
    assert finding.what == f"normal driver {sanitizer}"
    assert words in finding.detail
