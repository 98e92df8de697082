"""`xce check --record` keeps any target's runs as captures, judged by their own policy."""

import json
import shlex
from pathlib import Path

import pytest

from harness.check import budget
from harness.cli import main
from tests.docs import ROOT

WORKLOAD = """
format = 1
hosts = [{ name = "n1", slots = 1 }]
jobs = [{ id = 1, runtime = 5 }, { id = 2, runtime = 5 }, { id = 3, runtime = 5 }]
"""
TARGETS = """
class Last:
    features = ["kill", "no-runtime"]
    observations = ["states"]

    def live(self, messages, recording):
        self.pending, self.running, self.states = [], set(), {}
        for message in messages:
            job = message.get("job")
            if message["type"] == "submit":
                self.submit(job)
            elif message["type"] in ("finish", "kill") and job in (*self.running, *self.pending):
                self.running.discard(job)
                self.pending = [each for each in self.pending if each != job]
                self.states[job] = "GONE"
            elif message["type"] == "round":
                self.before_round(message["round"])
                if self.pending and not self.running:
                    self.running.add(job := self.pending.pop())
                    self.states[job] = "RUN"
                    yield {"type": "dispatch", "job": job, "hosts": {"n1": {"slots": 1}}}
                yield message | {"type": "observation", "states": self.states}
                self.states = {}

    def submit(self, job):
        self.pending.append(job)
        self.states[job] = "PEND"

    def before_round(self, number):
        pass


class Rejecting(Last):
    def submit(self, job):
        if job == 2:
            self.states[job] = "GONE"
        else:
            super().submit(job)


class Requeueing(Last):
    def before_round(self, number):
        if number == 2:
            self.pending.insert(0, job := self.running.pop())
            self.states[job] = "PEND"


class Dying(Last):
    def before_round(self, number):
        assert number < 3
"""


@pytest.fixture
def xce(tmp_path, monkeypatch, capsys):
    (tmp_path / "day.toml").write_text(WORKLOAD)
    (tmp_path / "own.py").write_text(TARGETS)
    monkeypatch.chdir(tmp_path)
    return lambda command: (main(shlex.split(command)), "".join(capsys.readouterr()))


def the_capture():
    [path] = Path("runs").iterdir()
    return path, [json.loads(line) for line in path.read_text().splitlines()]


def jobs_of(kind, lines):
    return [line["job"] for line in lines if line["type"] == kind]


@pytest.mark.parametrize("whole_steps", [budget.WHOLE_STEPS, 0], ids=["whole", "streamed"])
def test_another_policy_is_kept_and_not_held_to_ours(xce, monkeypatch, whole_steps):
    with monkeypatch.context() as patch:
        patch.setattr(budget, "WHOLE_STEPS", whole_steps)
        assert xce("check day.toml --target own.py:Last --record runs")[0] == 0
    path, lines = the_capture()
    assert path.name.startswith("day-")
    assert jobs_of("dispatch", lines) == [3, 2, 1]
    status, said = xce(f"check {path}")
    assert (status, "its policy is its own" in said) == (0, True)
    assert "expecting pass" in xce(f"corpus add {path} --corpus mine --why test")[1]
    assert xce("corpus check --corpus mine")[0] == 0

    path.write_text(path.read_text().replace('"policy":"own"', '"policy":"xce"'))
    assert xce(f"check {path}")[0] == 1


def test_its_capture_is_still_audited(xce):
    xce("check day.toml --target own.py:Last --record runs")
    path, _ = the_capture()
    path.write_text(path.read_text().replace('{"n1":{"slots":1}}', '{"n1":{"slots":2}}', 1))
    status, said = xce(f"check {path}")
    assert (status, "takes more than is left" in said) == (1, True)


def test_a_rule_that_it_waives_is_not_audited(xce):
    xce("check day.toml --target own.py:Last --record runs")
    path, _ = the_capture()
    closing = '{"type":"close_host","name":"n1"}\n{"type":"round","round":3'
    path.write_text(path.read_text().replace('{"type":"round","round":3', closing))
    assert xce(f"check {path}")[0] == 1
    path.write_text(path.read_text().replace('"policy"', '"waives":["closed-host"],"policy"'))
    assert xce(f"check {path}")[0] == 0


def test_the_policy_and_waivers_survive_an_import(xce):
    xce("check day.toml --target own.py:Last --record runs")
    path, _ = the_capture()
    path.write_text(path.read_text().replace('"policy"', '"waives":["span"],"policy"'))
    xce(f"import {path} -o day.replay")
    xce("import day.replay -o again.jsonl")
    first = json.loads(Path("again.jsonl").read_text().splitlines()[0])
    assert (first["policy"], first["waives"]) == ("own", ["span"])


@pytest.mark.parametrize(
    ("target", "event", "job"), [("Rejecting", "kill", 2), ("Requeueing", "requeue", 3)]
)
def test_what_only_a_state_told_becomes_an_event(xce, target, event, job):
    Path("day.toml").write_text(WORKLOAD.replace("id = 2,", "id = 2, submit = 1,"))
    xce(f"check day.toml --target own.py:{target} --record runs --property accounting")
    path, lines = the_capture()
    assert jobs_of(event, lines) == [job]
    assert xce(f"check {path}")[0] == 0


def test_a_crash_cuts_it_short_and_shrinking_adds_none(xce):
    assert xce("check day.toml --target own.py:Dying --record runs")[0] == 1
    _, lines = the_capture()
    assert jobs_of("dispatch", lines) == [3, 2]
    assert lines[-1]["type"] != "end"


@pytest.mark.parametrize("target", ["", f"--target {ROOT}/examples/fifo.py:Fifo"])
def test_each_generated_workload_has_one_that_passes(xce, target):
    assert xce(f"check --examples 8 --seed 1 --workers 2 --record runs {target}")[0] == 0
    assert len(list(Path("runs").iterdir())) == 8
    status, said = xce("check runs --property equivalence --property accounting")
    assert status in (0, 3), said  # a generated workload may start nothing
    assert ("its policy is its own" in said) == bool(target)


@pytest.mark.parametrize("name", ["day.toml", "day.jsonl"])
def test_it_needs_a_folder(xce, name):
    status, said = xce(f"check day.toml --record {name}")
    assert (status, "--record needs a folder" in said) == (2, True)
