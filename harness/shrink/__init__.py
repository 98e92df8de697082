"""Reducing a failing workload to a minimal one."""
