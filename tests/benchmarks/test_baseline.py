from benchmarks.baseline import Match, summary
from benchmarks.contestant import FOUND, SEARCHING, SHRUNK, Go, find, ours, peer
from benchmarks.state_machine import run_machine
from harness.check.scores import checker_for
from harness.faults.catalogue import fault_named
from strategies.features import ALL_FEATURES, ONLY_DRAWN, features_of
from xce.workload.validation import validate


def test_the_peer_draws_valid_workloads_with_every_feature():
    drawn = []
    run_machine(drawn.append, 1, examples=200)
    for workload in drawn:
        validate(workload)
    assert frozenset().union(*map(features_of, drawn)) == ALL_FEATURES - ONLY_DRAWN


def test_both_sides_shrink_the_same_fault_and_the_peer_can_time_out():
    with checker_for(fault_named("sim-reads-wall-clock")) as checker:
        for go in ours(checker, 1), peer(checker, 1, 600):
            assert (go.stage, go.jobs) == (SHRUNK, 1)
        assert peer(checker, 1, -1).stage == SEARCHING


def test_a_search_alone_ends_at_the_first_finding_or_counts_at_the_limit():
    with checker_for(fault_named("sim-reads-wall-clock")) as checker:
        assert [find(checker, side, 1, 600).stage for side in ("ours", "peer")] == [FOUND, FOUND]
        assert find(checker, "peer", 1, -1) == Go(SEARCHING, -1)


def test_finding_and_shrinking_are_reported_apart_with_time_outs_at_their_limit():
    quick = Go(SHRUNK, 1, 1, 1)
    matches = [
        Match("a", 1, quick, Go(SHRUNK, 2, 6, 1, 2), 4, 8),
        Match("b", 1, quick, Go(SEARCHING, 32), 4, 32),
    ]
    assert summary(matches)[2:] == [
        "| find | 1.000 s | 17.000 s | 8.0 | 2.0 (a) |",
        "| shrink | 1.000 s | 6.000 s | 6.0 | 6.0 (a) |",
        "| find and shrink | 2.000 s | 20.000 s | 8.0 | 4.0 (a) |",
        "| both, the peer with our shrinker | 2.000 s | 18.000 s | 5.7 | 2.0 (a) |",
        "| whole process | 4.000 s | 20.000 s | 4.0 | 2.0 (a) |",
        "The peer timed out while searching (1 of 2): b (1)",
    ]
