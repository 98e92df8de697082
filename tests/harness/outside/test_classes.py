import json
import shlex
import subprocess
import sys
from contextlib import closing
from io import BytesIO

import pytest

from harness.check.checker import Checker
from harness.check.plan import SearchPlan
from harness.check.search import search
from harness.cli import main
from harness.targets.outside.declaration import OBSERVATIONS
from harness.targets.outside.drivers import OutsideLive
from harness.targets.outside.program import command_of
from harness.targets.subject import Subject
from strategies.decoder import seeded_workload
from strategies.features import Feature
from tests.docs import ROOT, blocks
from tests.running import workload
from xce.workload.loading import load_workload

FIFO = f"{ROOT}/examples/fifo.py:Fifo"
OURS = "harness.targets.outside.ours:Scheduler"
CONTENDED = """
hosts = [{name = "n1", slots = 1}]
jobs = [{id = 1, runtime = 10}, {id = 2}]
"""
KILLED = CONTENDED + "events = [{at = 5, kill = 1}]"


def foreign(name):
    return f"tests.harness.outside.schedulers:{name}"


def changed(name):
    return f"tests.harness.outside.ours_changed:{name}"


def result_of(target, text=CONTENDED):
    with Checker(Subject(live=target, replay=target)) as checker:
        return checker.check(workload(text))


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("subject", "not_compared"),
    [
        (Subject(live=OURS, replay=OURS, properties=("equivalence", "accounting", "policy")), []),
        (Subject(live=shlex.join([sys.executable, "-m", "harness.targets.outside.ours"])), []),
        (Subject(live=changed("Port")), ["sharedInUse", "limits", "states", "pend reasons"]),
        (
            Subject(replay=changed("Terse")),
            ["resInUse", "sharedInUse", "limits", "states", "PEND decisions"],
        ),
    ],
    ids=["both", "executable", "live-port", "replay-port"],
)
def test_our_scheduler_passes_behind_the_protocol(subject, not_compared):
    with Checker(subject) as checker:
        assert checker.targets.not_compared() == not_compared
        for index in range(8):
            result = checker.check(seeded_workload(1, index), may_wait=False)
            assert (result.finding, result.inconclusive) == (None, {})
            assert result.rounds


def test_a_fault_shows_through_the_protocol():
    with Checker(Subject(replay=changed("Faulty"))) as checker:
        assert checker.check(workload(CONTENDED)).finding.property_name == "equivalence"


@pytest.mark.parametrize("option", ["--live", "--replay"])
def test_another_policy_is_not_compared_with_our_other_driver(option, capsys):
    assert main(["check", option, FIFO]) == 2
    assert "has a policy of its own" in capsys.readouterr().err


def test_reasons_are_opaque_values_and_printing_does_no_harm():
    assert result_of(foreign("Coded")).finding is None
    (row,) = result_of(foreign("Miscoded")).finding.rows
    assert row[1:] == tuple(f'job 2 PEND {{"code": {code}, "hosts": []}}' for code in (7, 8))


def test_accounting_catches_a_bug_that_both_modes_share():
    assert result_of(foreign("Leaking"), KILLED).finding.kind == "accounting: resInUse"


def test_an_exception_is_a_finding_with_its_traceback():
    finding = result_of(foreign("Raising")).finding
    assert finding.what == "sim driver crash"
    assert "LookupError: no such thing" in finding.detail


@pytest.mark.parametrize("name", ["Idle", "Unknowing"])
def test_a_target_that_reports_nothing_is_not_a_pass(name):
    assert main(["check", "--target", foreign(name), "--examples=5", "--workers=1"]) == 3


def test_repeat_exposes_and_shrinks_an_intermittent_failure(tmp_path):
    jobs = "jobs = [{id = 1, runtime = 3}, {id = 2}, {id = 3, submit = 9}, {id = 4, submit = 9}]"
    (tmp_path / "w.toml").write_text(f'format = 1\nhosts = [{{name = "n1", slots = 1}}]\n{jobs}')
    command = ["check", "w.toml", "--target", foreign("Intermittent"), "--out=out"]
    assert main(command) == 0
    assert main([*command, "--repeat=5"]) == 1
    (saved,) = tmp_path.glob("out/*.toml")
    assert len(load_workload(saved, None).workload.jobs) <= 2


@pytest.mark.parametrize(("target", "shared"), [(FIFO, True), (foreign("Stateful"), False)])
def test_only_a_reusable_target_does_two_runs_in_one_process(target, shared):
    with closing(OutsideLive(target, None, alone=False)) as live:
        for _ in range(2):
            assert len(list(live.play(workload(CONTENDED), BytesIO()))) == 2
        assert live.reset() is shared
        assert not live.reset()


def test_a_run_that_was_abandoned_does_not_disturb_the_next():
    with closing(OutsideLive(FIFO, None, alone=False)) as live:
        with closing(live.play(workload(KILLED), BytesIO())) as rounds:
            next(rounds)
        assert [seen.time for _, seen in live.play(workload(CONTENDED), BytesIO())] == [0, 10]


def test_the_manual_shows_what_is_really_sent_and_answered(tmp_path):
    (shown,) = (block.text for block in blocks("docs/protocol.md") if block.title == "live.txt")
    sent, answered = ([n[2:] for n in shown.splitlines() if n[0] == way] for way in "><")
    tapped = shlex.join(["sh", "-c", f"tee sent | {shlex.join(command_of(FIFO))}"])
    with closing(OutsideLive(tapped, None, alone=False)) as live:
        list(live.play(workload(CONTENDED), BytesIO()))
    assert (tmp_path / "sent").read_text().splitlines()[1:] == sent[1:]
    done = subprocess.run(command_of(FIFO), input="\n".join(sent), capture_output=True, text=True)
    hello, *answers = done.stdout.splitlines()
    assert answers == answered[1:]
    assert json.loads(answered[0]).items() <= json.loads(hello).items()


def test_the_manual_names_every_feature_and_observation():
    page = (ROOT / "docs/protocol.md").read_text()
    assert [word for word in (*Feature, *OBSERVATIONS) if f"`{word}`" not in page] == []


def test_a_scheduler_may_preempt_if_it_reports_the_state():
    late = CONTENDED.replace("{id = 2}", "{id = 2, submit = 5, runtime = 1}")
    result = result_of(foreign("Preempting"), late)
    assert (result.finding, result.why_inconclusive) == (None, [])
    assert result_of(foreign("PreemptingUntold"), late).finding.property_name == "accounting"


def test_a_class_gets_no_more_hosts_or_jobs_than_it_declares(tmp_path):
    (tmp_path / "small.py").write_text(
        "from examples.fifo import Fifo\n"
        "class Small(Fifo):\n"
        "    max_size = 16\n"
        "    def schedule(self):\n"
        "        assert len(self.slots) <= 16\n"
        "        return super().schedule()\n"
    )
    target = f"{tmp_path / 'small.py'}:Small"
    with Checker(Subject(live=target, replay=target, properties=("accounting",))) as checker:
        assert checker.targets.max_size == 16
        assert not search(checker, SearchPlan(seed=1, examples=30)).failures
