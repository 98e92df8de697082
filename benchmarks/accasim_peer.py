"""Simulate a prepared SWF log with AccaSim: `accasim_peer.py LOG.swf NODES CORES FOLDER`."""

import collections
import collections.abc
import json
import sys
from pathlib import Path


def main(log: str, nodes: str, cores: str, folder: str) -> None:
    # AccaSim 1.1.3 predates the removal of this alias.
    vars(collections)["Mapping"] = collections.abc.Mapping
    from accasim.base.allocator_class import FirstFit
    from accasim.base.scheduler_class import FirstInFirstOut
    from accasim.base.simulator_class import Simulator

    system = Path(folder, "system.json")
    description = {
        "groups": {"node": {"core": int(cores)}},
        "resources": {"node": int(nodes)},
        "equivalence": {"processor": {"core": 1}},
        "start_time": 1_000_000,
    }
    system.write_text(json.dumps(description))
    simulator = Simulator(
        log,
        str(system),
        FirstInFirstOut(FirstFit(), skip_jobs_on_allocation=True),
        scheduling_output=False,
        statistics_output=False,
        show_statistics=False,
        RESULTS_FOLDER_PATH=folder,
    )
    simulator.start_simulation()
    print(f"dispatched {simulator.dispatched_jobs}")


if __name__ == "__main__":
    main(*sys.argv[1:])
