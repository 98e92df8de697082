"""Whether `--sim-verify` would sum a replay up, and exit, as its rounds call for."""

from collections.abc import Sequence
from itertools import product

from attrs import asdict

from harness.properties.verdicts import Finding
from xce.command import Exit
from xce.model.decisions import Allocation
from xce.sim.driver import Replayed
from xce.sim.replay import Tally

_SIDES = "expected", "sim"


def misjudged(rounds: Sequence[Replayed], verdict: Exit) -> Finding | None:
    tally = Tally()
    for replayed in rounds:
        tally.add(replayed)
    seen = [each.observation for each in rounds]
    doubts = [each.mismatch.inconclusive for each in rounds if each.mismatch]
    decided = [outcome for each in seen for _, outcome in each.decisions[each.reconstructed :]]
    counted = Tally(
        rounds=len(rounds),
        dispatches=sum(type(outcome) is Allocation for outcome in decided),
        reconstructed=sum(each.reconstructed for each in seen),
        mismatches=doubts.count(False),
        inconclusive=doubts.count(True),
        unavailable=sum(each.usage is None for each in seen),
    )
    expected, found = asdict(counted), asdict(tally)
    for verify, cut_short in product((True, False), repeat=2):
        case = "exit" + " with --sim-verify" * verify + " if cut short" * cut_short
        status = verdict if verify else Exit.AGREE
        expected[case] = Exit.INCONCLUSIVE if cut_short and status is Exit.AGREE else status
        found[case] = tally.status(verify, cut_short)
    rows = tuple((k, str(v), str(found[k])) for k, v in expected.items() if v != found[k])
    return Finding("summary", "the sim sums up wrongly", sides=_SIDES, rows=rows) if rows else None
