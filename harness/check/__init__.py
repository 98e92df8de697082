"""Checking one workload, many generated ones, and the files that users give."""
