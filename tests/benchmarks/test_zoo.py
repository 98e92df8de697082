import pytest

from benchmarks.zoo import forgetful, illegal, stuck
from benchmarks.zoo.__main__ import FAULTS, catch, check
from benchmarks.zoo.correct import CORRECT


@pytest.mark.parametrize("target", CORRECT)
def test_a_correct_policy_that_is_not_ours_is_not_accused(target):
    result = check(target, 1, "--examples", "10")
    assert (result["status"], result["failures"]) == (0, [])
    assert {"legality", "progress", "restart"} <= set(result["properties"])


@pytest.mark.parametrize(
    ("fault", "found_by"),
    [
        (illegal.PerTaskTakenOnce, "legality"),
        (stuck.KillLeaksSlots, "progress"),
        (forgetful.NewJobsJumpTheQueue, "restart"),
    ],
)
def test_a_fault_in_both_modes_is_found_and_shrunk(fault, found_by):
    assert fault in FAULTS
    caught = catch(fault, 1)
    assert caught.kind.startswith(found_by)
    assert caught.jobs <= 3
