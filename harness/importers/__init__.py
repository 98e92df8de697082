"""Logs, captures and recordings as workloads, and logs as recordings."""
