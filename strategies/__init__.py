"""Hypothesis strategies for contended workloads."""
