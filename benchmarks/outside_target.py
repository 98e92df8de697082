"""What the harness itself costs for each workload when a Python class is the target.

    python -m benchmarks.outside_target [TARGET] [--examples N]

The time is this process's CPU time: drawing, playing and every default property. The target runs in
other processes, whose time is given beside it.
"""

import argparse
import os

from harness.check.checker import Checker
from harness.check.drawing import use_cache_folder
from harness.check.search import search
from harness.options import add_search_options, plan_from
from harness.targets.subject import Subject
from xce.command import Exit, set_up_process


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", nargs="?", default="examples/fifo.py:Fifo")
    add_search_options(parser.add_argument)
    parser.set_defaults(seed=1)
    args = parser.parse_args()
    use_cache_folder()
    plan, before = plan_from(args, is_outside=True), os.times()
    with set_up_process(), Checker(Subject(live=args.target, replay=args.target)) as checker:
        result = search(checker, plan)
    own, own_system, theirs, their_system = (
        b - a for a, b in zip(before[:4], os.times(), strict=False)
    )
    assert result.status is Exit.AGREE, result.finding or result.why_inconclusive
    each = 1000 / result.coverage.workloads
    print(f"{result.coverage.totals()}; properties: {', '.join(checker.properties)}")
    print(f"harness: {(own + own_system) * each:.1f} ms a workload")
    print(f"target:  {(theirs + their_system) * each:.1f} ms a workload")


if __name__ == "__main__":
    main()
