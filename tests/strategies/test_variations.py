from collections import Counter
from hashlib import shake_128

from hypothesis import given, settings

from strategies.decoder import seeded_workload
from strategies.features import ALL_FEATURES, Feature, features_of
from strategies.variations import BLOCK_SIZE, MAX_HOSTS, MAX_JOBS, Original, variations
from xce.model.events import Kill, Reconfigure
from xce.model.jobs import JobSpec, job_id
from xce.workload.notation import parse_hosts
from xce.workload.validation import validate
from xce.workload.values import Job, Quirks, Timed, Workload

LONG = Workload(
    parse_hosts("500x8"),
    tuple(
        Job(JobSpec(n, 100 * n, tasks=1 + n % 700), 5000, Quirks(tick=1)) for n in range(1, 2001)
    ),
    events=tuple(Timed(100 * n + 7, Kill(job_id(n))) for n in range(1, 2001, 2)),
)
IMPOSED = {"run-limit", "exclusive", "throttle", "dependencies", "preemption", "remove-host"}


def blocks(count):
    return [shake_128(b"%d" % n).digest(BLOCK_SIZE) for n in range(count)]


def test_variations_are_valid_and_keep_to_the_features():
    features = sorted(ALL_FEATURES)
    kept = 0
    for index, block in enumerate(blocks(300)):
        allowed = frozenset(features if index % 3 else features[index % 4 :: 1 + index % 5])
        varied = Original(seeded_workload(5, index)).varied(block, allowed)
        validate(varied)
        assert features_of(varied) <= allowed
        kept += bool(varied.jobs)
    assert kept > 270


def test_a_long_log_gives_small_windows_with_every_kind_of_change():
    original = Original(LONG)
    changes, imposed, firsts = Counter(), Counter(), set()
    for block in blocks(100):
        varied = original.varied(block)
        validate(varied)
        assert 0 < len(varied.jobs) <= MAX_JOBS
        assert 0 < len(varied.hosts) <= MAX_HOSTS
        assert all(
            job.spec.tasks <= 8 * MAX_HOSTS and job.quirks.tick > 1000 for job in varied.jobs
        )
        firsts.add(varied.jobs[0].spec.number // 200)
        kills = [event for event in varied.events if isinstance(event.action, Kill)]
        changes["capacity"] += any(host.attributes != (("slots", 8),) for host in varied.hosts)
        changes["limit"] += bool(varied.limits)
        changes["reconfigured"] += any(isinstance(e.action, Reconfigure) for e in varied.events)
        changes["moved"] += any(event.at % 100 != 7 for event in kills)
        for feature in IMPOSED & features_of(varied):
            imposed[feature] += 1
        changes["dropped"] += len(kills) < len(varied.jobs) // 2
    assert len(firsts) == 10
    assert imposed.keys() == IMPOSED
    assert min(changes.values()) >= 15, changes


@settings(max_examples=10, derandomize=True, deadline=None, database=None)
@given(variations([LONG, seeded_workload(1, 1)], ALL_FEATURES - {Feature.KILL}))
def test_the_strategy_draws_valid_workloads(workload):
    validate(workload)
    assert workload.jobs
    assert Feature.KILL not in features_of(workload)
