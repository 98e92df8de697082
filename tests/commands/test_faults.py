import json
import signal
import time

import pytest

from harness.check.plan import DEFAULT_EXAMPLES
from harness.cli import main
from harness.faults import sim_driver
from harness.faults.catalogue import all_faults
from harness.faults.planting import Build, Fault
from tests.running import workload


def plant(monkeypatch, build):
    fault = Fault("planted", "for this test", "equivalence", lambda: build)
    monkeypatch.setattr(sim_driver, "FAULTS", [fault])


def test_list(capsys):
    assert main(["faults", "--list"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[:2] for line in lines] == [[f.name, f.caught_by] for f in all_faults()]
    assert main(["faults", "--list", "--json"]) == 0
    assert sum(row["deep"] for row in json.loads(capsys.readouterr().out)) >= 5


def test_json_and_saved_cases(tmp_path, capsys):
    name = "sim-reads-wall-clock"
    assert main(["faults", name, "--seeds", "2", "--json", "--out", str(tmp_path)]) == 0
    (row,) = json.loads(capsys.readouterr().out)
    expected = {"name": name, "seeds": 2, "found": 2, "median_examples": 1, "median_jobs": 1}
    assert row.items() >= expected.items()
    assert main(["check", str(tmp_path / f"{name}.toml")]) == 0


def test_a_fault_that_is_missed_fails_the_command_and_the_corpus_is_no_help(monkeypatch, capsys):
    plant(monkeypatch, Build())
    drawn, tiny = [], workload("jobs = [{ id = 1 }]")
    monkeypatch.setattr(
        "harness.check.drawing.decode_workload", lambda *key: drawn.append(key) or tiny
    )
    assert main(["faults", "planted", "--seeds", "1"]) == 1
    assert len(drawn) == DEFAULT_EXAMPLES
    assert capsys.readouterr().out.splitlines()[-2:] == [
        "planted was missed on 1 seed",
        "0 of 1 fault found on every seed",
    ]


def test_the_catalogue_can_be_measured_as_a_default_run(capsys):
    assert main(["faults", "member-leaks-claims", "--default-run", "--json"]) == 0
    (row,) = json.loads(capsys.readouterr().out)
    assert (row["seed"], row["witness"]) == (1, None)
    assert row["finding"].startswith("accounting")


def test_a_crash_does_not_count(monkeypatch, capsys):
    plant(monkeypatch, Build(sim_core=lambda snapshot: 1 / 0))
    assert main(["faults", "planted", "--seeds", "1", "--json"]) == 1
    (row,) = json.loads(capsys.readouterr().out)
    assert (row["found"], row["crashed"], row["median_jobs"]) == (0, 1, None)


def test_ctrl_c_is_not_a_miss(monkeypatch, capsys):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("harness.check.drawing.decode_workload", interrupt)
    assert main(["faults", "--json"]) == 130
    assert capsys.readouterr().out == ""


def test_a_signal_that_is_handled_in_a_finalizer_still_ends_the_run(monkeypatch):
    class Litter:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    def score(*_):
        Litter()
        for _ in range(1000):
            time.sleep(0.01)

    monkeypatch.setattr("harness.check.scores.score_of", score)
    assert main(["faults", "sim-reads-wall-clock"]) == 130


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["sim-skips-acounting"], "did you mean sim-skips-accounting?"),
        (["--list", "--seeds", "2"], "--seeds and --out do not apply"),
    ],
)
def test_bad_usage(words, message, capsys):
    assert main(["faults", *words]) == 2
    assert message in capsys.readouterr().err


def test_a_default_run_measures_a_fault_of_the_catalogue(capsys):
    assert main(["faults", "--default-run", "cause-omits-member", "--json"]) == 0
    (row,) = json.loads(capsys.readouterr().out)
    assert (row["name"], row["finding"]) == ("cause-omits-member", "wording: a decision")
