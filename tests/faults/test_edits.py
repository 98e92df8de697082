import json
from pathlib import Path

import pytest

from harness.check.checker import Checker
from harness.cli import main
from harness.faults.catalogue import fault_named
from harness.targets.subject import Subject
from tests.running import workload
from xce.model.errors import InputError
from xce.workload.request_text import parse_request, request_text

KILL = "xce/core/core.py", "events.Kill: self.table.kill", "events.Kill: lambda kill: None"
CASE = "hosts = [{ name = 'n1', slots = 1 }]\njobs = [{ id = 1 }]\nevents = [{ at = 1, kill = 1 }]"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def edit(file, old, new):
    keys = {"name": "bug", "summary": "", "deep": False, "file": file, "old": old, "new": new}
    lines = (f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
    Path("bugs.toml").write_text("[[bugs]]\n" + "".join(lines))
    return "bugs.toml:bug"


def test_an_edit_reaches_only_its_own_checker():
    with Checker(Subject(edit(*KILL))) as faulty, Checker() as honest:
        assert faulty.check(workload(CASE), ["policy"]).finding
        assert not honest.check(workload(CASE), ["policy"]).finding


def test_no_cache_carries_a_result_from_one_version_to_the_other():
    request = parse_request("span[hosts=1]")
    name = edit("xce/workload/request_text.py", 'append(f"span[', 'append(f"spun[')
    planted = fault_named(name).build().planted
    assert request_text(request) == "span[hosts=1]"
    with planted:
        with planted:
            pass
        assert request_text(request) == "spun[hosts=1]"
    assert request_text(request) == "span[hosts=1]"


def test_the_second_process_has_the_edit_too():
    name = edit("xce/sim/replay.py", "digest=replayed.digest", "digest=None")
    with Checker(Subject(name)) as checker:
        finding = checker.check(workload(CASE), ["fixed-point"]).finding
    assert finding.kind == "fixed-point: recording"  # an honest one would give "second process"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ((KILL[0], "no such text", ""), "no longer fits.*0 times, not once"),
        (("xce/core/gone.py", "a", "b"), "no longer fits.*there is no xce/core/gone.py"),
        ((KILL[0], "_ANY_NUMBER = 1 << 128", "_ANY_NUMBER = 1"), "inside the body of a function"),
        ((*KILL[:2], "((("), "does not compile"),
        ((*KILL[:2], KILL[1] + " "), "changes nothing"),
        (("harness/cli.py", "a", "b"), "not a module of the scheduler"),
    ],
)
def test_an_edit_that_does_not_fit_says_why(change, message):
    with pytest.raises(InputError, match=f"bugs.toml: bug.*{message}"):
        fault_named(edit(*change)).build()


def test_it_cannot_be_compared_with_our_own_scheduler():
    with pytest.raises(InputError, match="in both schedulers"):
        Checker(Subject(edit(*KILL), against="xce"))


def test_a_batch_says_whether_the_witness_of_a_miss_fails(monkeypatch, capsys):
    edit(*KILL)
    Path("bug.toml").write_text(f"format = 1\n{CASE}")
    monkeypatch.setattr("harness.check.plan.SearchPlan.chunks", lambda plan: iter(()))
    assert main(["faults", "--batch", "bugs.toml", "--json"]) == 1
    (row,) = json.loads(capsys.readouterr().out)
    assert (row["name"], row["finding"]) == ("bug", None)
    assert row["witness"].startswith("accounting")
