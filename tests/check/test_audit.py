"""A recording is held to what no policy allows, on its own decisions."""

import pytest

from harness.check.audit import audit
from harness.properties.trial import encoded
from xce.model.decisions import Allocation, Share
from xce.model.events import Acknowledge, Finish, Forced, Kill
from xce.model.jobs import JobSpec, job_id
from xce.model.recordings import Header, RecordedRound, Snapshot
from xce.model.resources import Host, Queue

CLUSTER = Snapshot((Host("n1", (("slots", 1),)), Host("n2", (("slots", 1),))), (Queue("normal"),))
ONE, TWO = job_id(1), job_id(2)
SUBMIT = [JobSpec(1), JobSpec(2)]
N1, N2 = (Allocation((Share(1, (), mask),)) for mask in (1, 2))


@pytest.fixture
def audited(tmp_path):
    def run(*rounds):
        frames = (RecordedRound(n, n, *each) for n, each in enumerate(rounds, 1))
        (tmp_path / "r").write_bytes(encoded([CLUSTER, *frames], Header()))
        return audit(tmp_path / "r")

    return run


@pytest.mark.parametrize("early", [[], [Acknowledge(ONE, 1), Acknowledge(TWO, 1)]])
def test_an_overcommit_is_named_even_if_reconstructed(audited, early):
    finding = audited((SUBMIT + early, [(ONE, N1), (TWO, N1)]))
    assert (finding.summary, finding.round) == ("job 2 takes more than is left", 1)
    assert finding.rows == (("n1 slots", "2", "1"),)


def test_any_order_and_any_host_pass(audited):
    assert not audited((SUBMIT, [(TWO, N2)]), ([Finish(TWO, 1)], [(ONE, N2)]))
    assert audited((SUBMIT, [(TWO, N2)]), ([], [(ONE, N2)])).round == 2


def test_a_forced_start_is_charged_but_not_checked(audited):
    assert not audited((SUBMIT, [(ONE, N1)]), ([Forced(TWO, 1)], [(TWO, N1)]))
    assert audited(([*SUBMIT, Forced(TWO, 1)], [(TWO, N1), (ONE, N1)]))


def test_a_job_that_is_gone_is_not_dispatched(audited):
    assert audited(([*SUBMIT, Kill(ONE)], [(ONE, N1)])).what == "not pending"


def test_an_unknown_allocation_is_no_finding(audited):
    assert not audited(([*SUBMIT, Forced(ONE, 1)], []), ([], []), ([Finish(ONE, 1)], []))
