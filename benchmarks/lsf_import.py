"""How fast `xce import` reads a synthetic `lsb.acct`, and how that grows with its size.

Run `python -m benchmarks.lsf_import [RECORDS] [toml|replay]`.
"""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory


def record(*fields: object) -> str:
    """A line of an LSF log: text in quotes, and a list after its count."""
    words = []
    for field in fields:
        if isinstance(field, list):
            words.append(f"{len(field)} {record(*field)}".strip())
        else:
            words.append('"' + field.replace('"', '""') + '"' if type(field) is str else str(field))
    return " ".join(words) + "\n"


def job_finish(
    job: int,
    submit: int,
    start: int,
    end: int,
    hosts: Sequence[str] = ("a",),
    effective: str = "",
    *,
    slots: int = 1,
    user: str = "ann",
    queue: str = "normal",
    request: str = "",
    name: str = "",
    index: int = 0,
    options: int = 0,
    dependency: str = "",
    asked: Sequence[str] = (),
    run_limit: int = -1,
    reason: int = 0,
    host_usage: Sequence[object] = (0,),
    version: str = "10.108",
) -> str:
    fields: list[object] = ["JOB_FINISH", version, end, job, 1501, options, slots, submit, 0, 0]
    fields += [start, user, queue, request, dependency, "", "login", "/home/ann/work", "", "", ""]
    fields += [f"{submit}.{job}", [*asked], [*hosts], 64, 1.0, name, 'cd run;echo "a  b" > out']
    fields += [0.032031, 0.031228, 1756, 0, -1, 0, 0, 1180, 3, 0, 800, 0, -1, 0, 0, 0, 12, 3, -1]
    fields += [
        "",
        "default",
        0,
        slots,
        "",
        "",
        index,
        2048,
        0,
        "",
        "",
        "",
        "",
        0,
        "",
        reason,
        "",
        -1,
    ]
    fields += ["", "", "", "", -1, "", "", 5136, "", start, "", ""]
    if not version.startswith("7"):
        fields += [2, 1110, "default", 1086, "-1 " * 12, *host_usage, run_limit, 0, 2048, effective]
        fields += ["", -1, "", -1, 0, "", 0, 0, "", end - start, "/home/ann", 0, "", 0.0, 0.0, 0.0]
    return record(*fields)


def synthetic_log(records: int) -> Iterator[str]:
    """A thousand hosts, 300 users and some 2,000 different requests."""
    random = Random(1)
    for job in range(1, records + 1):
        submit = 1_700_000_000 + job // 2
        start = submit + random.randrange(600)
        slots, count = random.choice([(1, 1), (1, 1), (1, 1), (4, 1), (8, 1), (8, 4)])
        hosts = [f"node{n}" for n in random.sample(range(1000), count) for _ in range(slots)]
        request = (
            f"select[type == local] order[r15s:pg] rusage[mem={random.randrange(1, 250) * 256}.00"
            f"{random.choice(['', '', ':lic=1.00:duration=5m'])}] span[ptile={slots}] "
        )
        user, queue = f"user{random.randrange(300)}", f"queue{random.randrange(5)}"
        end = start + random.randrange(7200)
        yield job_finish(
            job, submit, start, end, hosts, request, slots=len(hosts), user=user, queue=queue
        )


def measure(records: int, suffix: str) -> tuple[float, float]:
    """CPU seconds and peak MB of the whole command."""
    with TemporaryDirectory() as folder:
        log, out = Path(folder, "lsb.acct"), Path(folder, f"out.{suffix}")
        with log.open("w") as stream:
            stream.writelines(synthetic_log(records))
        words = [sys.executable, "-m", "harness", "import", str(log), "-o", str(out)]
        _, status, usage = os.wait4(os.posix_spawn(sys.executable, words, os.environ), 0)
    if status:
        raise SystemExit("the import failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main(records: str = "1000000", suffix: str = "toml") -> None:
    sizes = int(records) // 10, int(records)
    small, large = (measure(size, suffix) for size in sizes)
    for size, (seconds, memory) in zip(sizes, (small, large), strict=True):
        print(f"{size:,} records: {size / seconds:,.0f} a CPU-second, {memory:,.0f} MB")
    print(f"growth: time {large[0] / small[0]:.1f}, memory {large[1] / small[1]:.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
