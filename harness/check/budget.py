"""How much the costly properties may spend on one input, and on a search.

Budgets are in steps, not seconds, so a check does the same on every machine. `equivalence` and
`accounting` have none: they hold in every round.
"""

from collections.abc import Iterator

from harness.check.playing import job_count
from harness.properties.registry import SEARCH_SHARES
from harness.targets.seam import LiveRound
from harness.targets.subject import Subject
from xce.model.fields import amended
from xce.workload.pruning import without_unknown_names
from xce.workload.values import Workload

# The properties of our sim driver, which replay their rounds several times.
WHOLE_STEPS = 50_000
SAMPLE_STEPS = 4000

# Those of them that write out each decision's hosts, whose step is one host in one decision.
NAMING_HOSTS = "sim-command", "read-back", "wording"
SAMPLE_NAMING_STEPS = 100_000

# The reference model, whose step is a look at one job or one host.
WHOLE_MODEL_STEPS = 1_000_000
SAMPLE_MODEL_STEPS = 100_000

WHOLLY_CHECKED = 6
"""A search's first workloads get every property, since many bugs show in them."""

# A bug outside the core mostly shows in one workload of a few, so early ones are the best place to
# look for it. Large ones are few. The costly properties see this many times their share of both.
EARLY, _LARGE_SIZE, _TIMES_THE_SHARE = 150, 64, 3
_GOLDEN_RATIO = 40_503  # of 2 ** 16: its multiples spread evenly, in step with no period
_ROUND_STEPS = 10
_SETUP_STEPS = 200  # for the replays and the debugger session of one window
_HOSTS_PER_STEP = 8
_STEPS_OF_JOB_THAT_RUNS = 4  # its submission, dispatch, acknowledgement and end


def left_out(subject: Subject, number: int | None, size: int = 0) -> list[str]:
    """The properties that a search spares its generated workload of this number.

    A smaller share lies within a larger one, so that properties still share their replays.
    """
    is_asked = subject.is_outside or subject.properties or subject.thorough
    if is_asked or (number or 0) < WHOLLY_CHECKED:
        return []
    place = (number or 0) * _GOLDEN_RATIO % 2**16 / 2**16
    place /= _TIMES_THE_SHARE if (number or 0) < EARLY or size == _LARGE_SIZE else 1
    return [name for name, share in SEARCH_SHARES.items() if place >= share]


def sample_model_steps(workload: Workload) -> int:
    """More for a very large input, or the model could not afford one round of it."""
    return max(SAMPLE_MODEL_STEPS, 20 * len(workload.hosts), 10 * job_count(workload))


def state_steps(hosts: int, jobs: int) -> int:
    """For the snapshots of such a state."""
    return _SETUP_STEPS + hosts // _HOSTS_PER_STEP + jobs


def round_steps(played: LiveRound) -> int:
    return _ROUND_STEPS + len(played.events) + len(played.seen.decisions or ())


def naming_steps(played: LiveRound, hosts: int) -> int:
    return hosts * (1 + len(played.seen.decisions or ()))


def least_rounds(workload: Workload) -> int:
    return len({job.spec.submit for job in workload.jobs})


def beginnings(workload: Workload) -> Iterator[Workload]:
    """Ever fewer of its first jobs."""
    jobs = sorted(workload.jobs, key=lambda job: job.spec.submit)
    count = min(len(jobs), WHOLE_STEPS // _ROUND_STEPS)
    while count := count // 2:
        events = tuple(event for event in workload.events if event.at <= jobs[count].spec.submit)
        part = without_unknown_names(amended(workload, jobs=tuple(jobs[:count]), events=events))
        yield with_snapshots(part) if part.probes.snapshots else part


def with_snapshots(workload: Workload) -> Workload:
    """Two are all that it can afford: after the first round, and about half way."""
    rounds = tuple(sorted({1, 1 + least_rounds(workload) // 2}))
    return amended(workload, probes=amended(workload.probes, snapshots=rounds))


def least_steps(workload: Workload) -> int:
    """What the whole run takes if its jobs start, so that a hopeless one is not played twice."""
    jobs = job_count(workload)
    rounds = _ROUND_STEPS * least_rounds(workload)
    return state_steps(len(workload.hosts), jobs) + _STEPS_OF_JOB_THAT_RUNS * jobs + rounds
