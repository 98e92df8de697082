from benchmarks.baseline import Match, summary
from benchmarks.contestant import SEARCHING, SHRUNK, Go, ours, peer
from benchmarks.state_machine import run_machine
from harness.check.scores import checker_for
from harness.faults.catalogue import fault_named
from strategies.features import ALL_FEATURES, features_of
from xce.workload.validation import validate


def test_the_peer_draws_valid_workloads_with_every_feature():
    drawn = []
    run_machine(drawn.append, 1, examples=200)
    for workload in drawn:
        validate(workload)
    assert frozenset().union(*map(features_of, drawn)) == ALL_FEATURES


def test_both_sides_shrink_the_same_fault_and_the_peer_can_time_out():
    with checker_for(fault_named("sim-reads-wall-clock")) as checker:
        for go in ours(checker, 1), peer(checker, 1, 600):
            assert (go.stage, go.jobs) == (SHRUNK, 1)
        assert peer(checker, 1, -1).stage == SEARCHING


def test_time_outs_are_reported_apart():
    quick = Go(SHRUNK, 1, 1)
    matches = [
        Match("a", 1, quick, Go(SHRUNK, 2, 1), 2, 2),
        Match("b", 1, quick, Go(SHRUNK, 8, 1), 2, 8),
        Match("c", 1, quick, Go(SEARCHING, 32, None), 2, 32),
    ]
    assert summary(matches) == [
        "Where the peer finished (2 of 3):",
        "  without start-up: geometric mean 4.0, least 2.0 (a)",
        "  whole process: geometric mean 2.0, least 1.0 (a)",
        "The peer timed out while searching (1): c (1)",
        "With each time-out counted as a finish, so at least:",
        "  without start-up: geometric mean 8.0, least 2.0 (a)",
        "  whole process: geometric mean 4.0, least 1.0 (a)",
    ]
