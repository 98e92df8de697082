"""Schedulers that are not ours, some correct and many not, to measure `xce check --target` by.

`scheduler` is an outside target, written from the manual and importing nothing of ours. It has its
own order and placement, and `selecting` evaluates its `select` trees. `correct` gives it four other
policies, which must never be accused. `illegal`, `stuck` and `forgetful` each plant faults in it,
in live and replay mode alike. `__main__` runs the harness on them all.
"""
