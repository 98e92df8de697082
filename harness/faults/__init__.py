"""Bugs planted from outside the scheduler, to measure what the harness can find."""
