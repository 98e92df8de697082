"""Adapters for real schedulers, which `--target NAME` chooses by the name of their package.

Each is an ordinary target. It runs as a program of its own, speaks the protocol of
docs/protocol.md, and takes its options from the words that follow its name.
"""
