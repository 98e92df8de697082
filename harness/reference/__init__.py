"""The scheduling policy, written to be read: host by host, job by job, and with no failure reused.

It shares no logic with `xce.core`, so that the two do not share their mistakes.
"""
