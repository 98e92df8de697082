"""Checking the files that a user gives."""
