"""Immutable values that every other layer shares."""
