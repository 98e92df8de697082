"""The debugger's two properties, beyond the planted faults that the catalogue's tests find."""

from contextlib import suppress
from random import Random

import pytest
from attrs import evolve

from harness.check.checker import Checker
from strategies.decoder import seeded_workload
from strategies.draw.scripts import draw_script
from strategies.draw.source import ByteSource
from tests.repl.driving import QUEUE, opened, tell
from tests.running import workload
from xce.core.trace_builder import JobTracer
from xce.model.errors import InputError
from xce.repl.commands import COMMANDS, command_named
from xce.repl.job_lists import Watchlist
from xce.repl.timeline import Timeline
from xce.workload.values import Probes

OURS = "non-interference", "trace"


def first_kind(workloads):
    with Checker() as checker:
        findings = (checker.check(each, OURS).finding for each in workloads)
        return next((finding.kind for finding in findings if finding), None)


def generated():
    return (seeded_workload(5, index) for index in range(20))


def test_generated_scripts_use_every_command_and_have_one_wrong_one():
    commands = {
        command for index in range(60) for command in seeded_workload(5, index).probes.script
    }
    # Sixty scripts may lack a rare command by chance, so many more are drawn for fixed jobs.
    chance, jobs = Random(5), workload(QUEUE).jobs
    for _ in range(400):
        commands.update(draw_script(ByteSource(chance.randbytes(128)), jobs))
    assert {command_named(each.split()[0]) for each in commands} == set(COMMANDS) - {"help", "quit"}
    debugger, accepted = opened(QUEUE), set()
    for command in sorted(commands):
        with suppress(InputError):
            tell(debugger, command)
            accepted.add(command)
    assert commands - accepted <= {"step back"}


def test_an_honest_debugger_passes():
    assert first_kind(generated()) is None


@pytest.mark.parametrize(
    ("owner", "method", "stub", "kind"),
    [
        (JobTracer, "rollback", None, "trace: misses a rollback"),
        (JobTracer, "_shared_checks", (), "trace: has a shared check that belies the outcome"),
        (Watchlist, "expect", False, "trace: missing"),
        (Timeline, "finish", (), "non-interference: output"),
    ],
)
def test_a_broken_debugger_is_caught(monkeypatch, owner, method, stub, kind):
    monkeypatch.setattr(owner, method, lambda *_: stub)
    assert first_kind(generated()) == kind


def test_a_workloads_script_cannot_write_files(tmp_path):
    script = f"trace on file {tmp_path}/t", f"set output {tmp_path}/o", "continue"
    assert first_kind([evolve(workload(QUEUE), probes=Probes(script=script))]) is None
    assert not list(tmp_path.iterdir())
