"""How a replay is summed up, and how `xce_scheduler` exits."""

import pytest

from xce.command import Exit
from xce.model.decisions import Allocation, Cause, CauseKind, Reason, Share
from xce.model.observations import Observation, Usage
from xce.sim.driver import Replayed
from xce.sim.replay import Tally
from xce.sim.verification import Mismatch

DISPATCH = Allocation((Share(1, (), 1),))
PEND = Reason((Cause(CauseKind.TOO_FEW_HOSTS),))
IDLE = Usage({}, {}, {}, {})


def replayed(outcomes=(), reconstructed=0, usage=IDLE, inconclusive=None):
    seen = Observation(1, 0, list(enumerate(outcomes)), reconstructed, usage, {}, (), ())
    mismatch = None if inconclusive is None else Mismatch(1, 0, 0, None, None, inconclusive)
    return Replayed(None, seen, None, mismatch)


def test_each_kind_of_round_is_counted():
    tally = Tally()
    tally.add(replayed([DISPATCH, DISPATCH, DISPATCH, PEND], reconstructed=1))
    tally.add(replayed(inconclusive=False))
    tally.add(replayed(usage=None, inconclusive=True))
    tally.add(replayed(usage=None))
    assert tally == Tally(
        rounds=4, dispatches=2, reconstructed=1, mismatches=1, inconclusive=1, unavailable=2
    )


@pytest.mark.parametrize(
    ("tally", "verified", "if_cut_short"),
    [
        (Tally(rounds=1), Exit.AGREE, Exit.INCONCLUSIVE),
        (Tally(rounds=1, mismatches=1), Exit.FINDING, Exit.FINDING),
        (Tally(rounds=1, unavailable=1, inconclusive=1), Exit.INCONCLUSIVE, Exit.INCONCLUSIVE),
    ],
)
def test_the_exit_status(tally, verified, if_cut_short):
    assert tally.status(verify=True, cut_short=False) is verified
    assert tally.status(verify=True, cut_short=True) is if_cut_short
    assert tally.status(verify=False, cut_short=False) is Exit.AGREE
    assert tally.status(verify=False, cut_short=True) is Exit.INCONCLUSIVE
