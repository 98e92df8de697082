"""Sim mode: replay a recording, reconcile and verify."""
