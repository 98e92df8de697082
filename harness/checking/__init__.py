"""The two ways in which `harness.checker` checks a workload: whole, or as a stream."""
