"""The drain and the final fill, against our own scheduler with fewer features or a fault."""

import pytest

from harness.check.checker import Checker
from harness.check.investigation import investigate
from harness.faults.planting import build_with
from harness.ledger.fitting import Habits, surely_fits
from harness.ledger.ledger import Ledger
from harness.properties.trial import decoded
from harness.targets.subject import Subject
from strategies.decoder import seeded_workload
from strategies.features import ALL_FEATURES, Feature
from tests.running import workload
from xce.controller.controller import initial_snapshot
from xce.core.core import Core
from xce.core.table import JobTable
from xce.model.events import AddHost

KILLED = """
hosts = [{ name = "n[1-2]", slots = 3 }]
jobs = [{ id = 1 }]
events = [{ at = 1, kill = 1 }]
"""


def checked(text, *properties, fault=None, features=ALL_FEATURES, build=None, **declared):
    with Checker(Subject(fault, properties=properties or ("progress",)), build) as checker:
        checker.targets.features = frozenset(features)
        vars(checker.targets.live).update(declared)
        return checker.check(workload(text), may_wait=False)


@pytest.mark.parametrize(
    "features",
    [
        [],
        ["parallel"],
        ["parallel", "span-hosts"],
        ["parallel", "span-block"],
        ["parallel", "span-ptile", "kill"],
    ],
)
def test_a_hidden_leak_shows_whatever_the_fill_may_ask_for(features):
    assert checked(KILLED, features=features).finding is None
    finding = checked(KILLED, fault="kill-hides-lost-slot", features=features).finding
    assert finding.kind == "progress: fill"
    assert "The workload ends in round 2" in finding.detail


def test_the_fill_can_be_waived():
    assert not checked(KILLED, fault="kill-hides-lost-slot", waives={"fill"}).finding


def test_a_leak_shows_in_a_run_too_large_to_keep():
    text = KILLED.replace("{ id = 1 }", '{ id = 1 }, { id = 2, array = "1-13000", runtime = 1 }')
    text = text.replace("slots = 3", "slots = 3000")
    result = checked(text, "equivalence", "progress", fault="kill-hides-lost-slot")
    assert result.finding.kind == "progress: fill"


ASLEEP = """
hosts = [{ name = "n1", slots = 2 }]
queues = [{ name = "q", closed = true }]
jobs = [{ id = 1, tasks = 3 }, { id = 2, queue = "q" }]
events = [{ at = 1, open_queue = "q" }]
"""


def test_a_job_that_is_never_woken_is_named():
    finding = checked(ASLEEP, fault="opened-queue-never-wakes").finding
    assert finding.summary == "job 2 did not start in 8 rounds, though nothing ran (rule drain)"
    assert "kill job 1" in finding.detail


def test_without_kill_a_scheduler_may_block_behind_a_job_that_never_fits():
    features = ALL_FEATURES - {Feature.KILL}
    assert not checked(ASLEEP, fault="opened-queue-never-wakes", features=features).finding


def test_a_work_conserving_scheduler_is_accused_at_once():
    finding = checked(ASLEEP, fault="opened-queue-never-wakes", work_conserving=True).finding
    assert (finding.what, finding.round) == ("work-conserving", 2)


def test_whatever_surely_fits_our_own_scheduler_starts():
    with Checker(Subject(properties=("progress",))) as checker:
        checker.targets.live.work_conserving = True
        for index in range(40):
            assert checker.check(seeded_workload(5, index)).finding is None


def test_only_a_finding_of_progress_has_the_drain_in_its_recording():
    honest = checked(KILLED, "equivalence", "progress")
    assert list(decoded(honest.recording))[-1].round == honest.rounds == 2
    leaky = checked(KILLED, "equivalence", "progress", fault="kill-hides-lost-slot")
    assert list(decoded(leaky.recording))[-1].round == leaky.finding.round > 2


class LosesKillOfPending(JobTable):
    def kill(self, event):
        if any(job.allocation for job in self.named(event.job)):
            super().kill(event)


def test_what_only_the_drain_provokes_is_restated_as_a_workload():
    case = workload('hosts = [{ name = "n1", slots = 1 }]\njobs = [{ id = 1, tasks = 2 }]')
    subject = Subject(properties=("legality", "progress"))
    with Checker(subject, build_with(LosesKillOfPending)) as checker:
        result = checker.check(case)
        failure = investigate(checker, case, result, "a test")
    assert (result.finding.kind, failure.finding.kind) == ("progress: pending", "legality: pending")
    assert len(failure.workload.events) == 1


EXACT, UNKNOWN = Habits(shares_hosts=True, exact_up_to=2), Habits()


@pytest.mark.parametrize(
    ("job", "habits", "fits"),
    [
        ("tasks = 4", EXACT, True),
        ("tasks = 5", EXACT, False),  # it fits as 4 and 1, but not evenly
        ('resreq = "1*{-} + 1*{select[ssd]}"', EXACT, False),  # the first may take the ssd
        ('resreq = "1*{select[!ssd]} + 1*{select[ssd]}"', EXACT, True),
        ('user = "few"', EXACT, True),
        ('user = "few"', UNKNOWN, False),  # a whole host would break the limit
        ('user = "few", tasks = 2, resreq = "rusage[mem=5]"', EXACT, False),  # as would two hosts
        ('user = "few", tasks = 2, resreq = "rusage[mem=5] span[hosts=1]"', EXACT, True),
        ('resreq = "{rusage[lic=2]} || {rusage[lic=1]}"', UNKNOWN, True),
        ('resreq = "rusage[gpu=1]"', EXACT, False),
    ],
)
def test_what_surely_fits(job, habits, fits):
    case = workload(f"""
    shared = {{ lic = 1 }}
    hosts = [{{ name = "a", slots = 4, mem = 8, ssd = true }}, {{ name = "b", slots = 1, mem = 8 }}]
    limits = [{{ name = "few", users = ["few"], max = {{ slots = 2, mem = 8 }} }}]
    jobs = [{{ id = 1, {job} }}]
    """)
    ledger = Ledger(initial_snapshot(case), our_policy=False)
    assert surely_fits(case.jobs[0].spec, ledger, habits) == fits


class AddedHostWakesNobody(Core):
    """It looks at its pending jobs only in a round in which some job changed state."""

    def decide(self):
        if self.table.changes:
            super().decide()


def test_a_lost_wakeup_is_provoked_and_then_restated_as_a_workload():
    case = workload("""
    hosts = [{ name = "n1", slots = 1 }]
    jobs = [{ id = 1, runtime = 1 }]
    probes = { alter_other = 2 }
    """)
    with Checker(Subject(properties=("progress",)), build_with(AddedHostWakesNobody)) as checker:
        checker.targets.features = frozenset({Feature.ADD_HOST, Feature.NO_RUNTIME})
        result = checker.check(case)
        failure = investigate(checker, case, result, "a test")
    assert (result.finding.what, failure.finding.what) == ("wake probe", "wake")
    assert [type(event.action) for event in failure.workload.events] == [AddHost]
