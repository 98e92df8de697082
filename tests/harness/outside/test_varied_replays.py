"""`snapshot`, `reconciliation` and `degradation` of an outside sim driver."""

import json
from pathlib import Path

import pytest

from harness.check import budget
from harness.check.checker import Checker
from harness.cli import main
from harness.targets.subject import Subject
from tests.running import workload

FILE = Path(__file__).with_name("varied_replays.py")
TARGET = f"{FILE}:Varied"
THREE = "snapshot", "reconciliation", "degradation"
QUEUED = """hosts = [{ name = "n1", slots = 1 }]
jobs = [{ id = 1, runtime = 5 }, { id = 2, runtime = 5 }, { id = 3, submit = 1, runtime = 1 }]
"""


@pytest.fixture
def check(tmp_path, capsys):
    def run(*words, target=TARGET):
        status = main(["check", "--target", target, "--out", str(tmp_path), "--json", *words])
        out, err = capsys.readouterr()
        return status, json.loads(out) if out else err

    return run


def test_a_correct_target_is_held_to_all_three_by_default(check):
    status, told = check("--seed=1", "--workers=1", "--examples=40", "--no-variations")
    assert (status, told["doubts"]) == (0, [])
    assert set(THREE) <= set(told["properties"])


@pytest.mark.parametrize(
    ("bug", "kind"),
    [
        ("drops-priority", "snapshot: decisions"),
        ("never-reconciles", "reconciliation: decisions"),
        ("hides-reconstructed", "reconciliation: decisions"),
        ("invents-usage", "degradation: invented usage"),
        ("unknown-is-zero", "degradation: invented usage"),
        ("never-recovers", "degradation: availability"),
        ("dies-without-allocation", "degradation: sim driver crash"),
    ],
)
def test_each_bug_is_found_and_shrunk(check, monkeypatch, bug, kind):
    monkeypatch.setenv("BUG", bug)
    status, told = check("--seed=1", "--workers=1", "--no-variations")
    (failure,) = told["failures"]
    assert (status, failure["kind"]) == (1, kind)
    assert failure["workload"].count("[[jobs]]") <= 3
    assert "its replay line also had" in failure["detail"]


def test_a_file_that_asks_for_no_snapshot_gets_one(check, monkeypatch, tmp_path):
    monkeypatch.setenv("BUG", "unknown-is-zero")
    (path := tmp_path / "given.toml").write_text(f"format = 1\n{QUEUED}")
    assert check(str(path))[1]["failures"][0]["property"] == "degradation"


@pytest.mark.parametrize("bug", ["", "never-reconciles"])
def test_the_first_jobs_of_a_large_workload_are_checked(monkeypatch, bug):
    monkeypatch.setenv("BUG", bug)
    monkeypatch.setattr(budget, "WHOLE_STEPS", 1000)
    jobs = ", ".join(f"{{ id = {n}, submit = {n}, runtime = 1 }}" for n in range(1, 100))
    with Checker(Subject(live=TARGET, replay=TARGET)) as checker:
        result = checker.check(workload(f'hosts = [{{ name = "a", slots = 1 }}]\njobs = [{jobs}]'))
    if bug:
        assert result.finding.property_name == "reconciliation"
    else:
        assert not result.finding
        assert 0 < result.sampled["reconciliation"] < result.rounds


def test_what_is_not_declared_is_refused(check):
    status, said = check("--property=snapshot", target="examples/fifo.py:Fifo")
    assert (status, "replay_properties" in said) == (2, True)
    status, said = check(target=f"{FILE}:WithoutSnapshots")
    assert (status, 'needs the feature "snapshots"' in said) == (2, True)
