from itertools import count

from attrs import evolve

from harness.check.checker import _TIMEOUT_FACTORS, Checker
from harness.check.failure import Standing
from harness.check.investigation import investigate
from harness.faults.planting import Build
from harness.properties.verdicts import Finding
from harness.report import saving
from harness.report.report import Report
from harness.report.text import finding_lines
from harness.shrink.order import size_of
from harness.targets.seam import Timeout
from harness.targets.subject import Subject
from strategies.decoder import seeded_workload
from tests.builds import checker_with, late
from tests.running import workload
from xce.normal.driver import NormalDriver

WORKLOAD = seeded_workload(1, 1)
ONE_JOB = workload('hosts = [{ name = "n1", slots = 1 }]\njobs = [{ id = 1, runtime = 1 }]')


def failure_of(checker, workload=WORKLOAD):
    return investigate(checker, workload, checker.check(workload), "a test")


def test_a_crash_is_shrunk_and_keeps_its_traceback():
    failure = failure_of(checker_with(lambda seen: seen.decisions and 1 // 0))
    assert failure.finding.kind == "equivalence: sim driver ZeroDivisionError"
    assert "test_investigation.py" in failure.finding.detail
    assert (failure.standing, size_of(failure.workload).jobs) == (Standing.MINIMAL, 1)


def test_a_crash_names_its_round():
    failure = failure_of(checker_with(lambda seen: seen.round == 3 and 1 // 0))
    assert failure.finding.round == 3


def test_a_hang_is_shrunk(monkeypatch):
    monkeypatch.setitem(_TIMEOUT_FACTORS, Timeout.LONG, 1.25)  # so as not to wait for ten times

    def hang(seen):
        while seen.decisions:
            pass

    failure = failure_of(checker_with(hang, timeout=0.4), ONE_JOB)
    assert failure.finding.summary == "the sim driver spent 0.5 s of CPU time on one round"
    assert "_Hang" not in failure.finding.detail
    assert (failure.standing, failure.workload.hosts) == (Standing.MINIMAL, ())


def test_a_run_that_never_ends_is_a_finding():
    class StartsAgain(NormalDriver):
        def run_round(self):
            super().run_round()
            result = self.transport.result
            self.first = getattr(self, "first", result.decisions)
            self.transport.publish(result._replace(decisions=self.first))

    no_end = workload('hosts = [{ name = "n1", slots = 1 }]\njobs = [{ id = 1 }]')
    job = no_end.jobs[0]
    no_end = evolve(no_end, jobs=(evolve(job, quirks=evolve(job.quirks, ack_delay=1)),))
    finding = Checker(build=Build(normal_driver=StartsAgain)).check(no_end, ["snapshot"]).finding
    assert finding.kind == "snapshot: normal driver never ends"


def test_a_failure_that_does_not_repeat_keeps_its_recording(tmp_path):
    rounds = count()
    checker = checker_with(lambda seen: None if next(rounds) else late(seen))
    result = checker.check(WORKLOAD)
    failure = investigate(checker, WORKLOAD, result, "a test")
    assert (failure.standing, failure.workload) == (Standing.NON_DETERMINISTIC, WORKLOAD)
    report = Report(failure, checker, tmp_path)
    saving.publish(report)
    assert "non-deterministic" in report.text()
    assert "--repeat 20" in report.command()
    assert [path.read_bytes() for path in tmp_path.glob("*.replay")] == [result.recording]


def test_repeat_exposes_and_shrinks_an_intermittent_failure():
    def one_run_in_three():
        runs = count(1)
        return lambda seen: late(seen) if seen.round == 1 and next(runs) % 3 == 0 else None

    assert not checker_with(one_run_in_three()).check(WORKLOAD).finding
    failure = failure_of(checker_with(one_run_in_three(), repeat=3))
    assert sum(size_of(failure.workload)) <= 2


def test_ctrl_c_keeps_the_best_so_far():
    runs = count()

    def impatient(seen):
        if seen.round == 1 and next(runs) == 5:
            raise KeyboardInterrupt
        return late(seen)

    checker = checker_with(impatient)
    failure = failure_of(checker)
    assert failure.standing is Standing.INTERRUPTED
    assert size_of(failure.workload) < size_of(WORKLOAD)
    assert checker.check(failure.workload).recording == failure.recording


def test_the_command_names_the_property_where_another_would_fail_first(tmp_path):
    with Checker(Subject("finish-releases-twice")) as checker:
        results = (
            (w, checker.check(w, ["policy"])) for w in map(seeded_workload, [1] * 99, count())
        )
        failing, result = next(pair for pair in results if pair[1].finding)
        failure = investigate(checker, failing, result, "a test")
        assert checker.check(failure.workload).finding.property_name == "accounting"
    assert failure.standing is Standing.MINIMAL
    assert Report(failure, checker, tmp_path).command().endswith("--property policy")


def test_saving_never_replaces_what_differs(tmp_path):
    files = {".toml": b"one", ".replay": b"two"}
    assert saving.save(tmp_path, "case", files) == saving.save(tmp_path, "case", files)
    (tmp_path / "case.toml").write_bytes(b"edited")
    assert saving.save(tmp_path, "case", files) == tmp_path / "case-2"
    assert (tmp_path / "case.toml").read_bytes() == b"edited"
    assert (tmp_path / "case-2.toml").read_bytes() == b"one"


def test_long_values_wrap_side_by_side_and_names_stay_text():
    rows = (("decision 1", "word " * 12, "\x1b[2J"),)
    finding = Finding("x", "they differ", 3, 7, ("live", "replay"), rows, property_name="policy")
    assert finding_lines(finding) == [
        "policy fails in round 3 (time 7): they differ",
        "",
        "               live                                           replay",
        "  decision 1   word word word word word word word word word   \\x1b[2J",
        "               word word word",
    ]
