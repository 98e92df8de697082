"""`xce faults`: list the planted faults, or measure how soon each is found."""

from __future__ import annotations

import argparse
import json
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.faults.catalogue import all_faults, batch_faults, fault_named
from harness.options import positive_count
from xce.command import Exit
from xce.files import Content, add_force_option, check_writable, replacing
from xce.model.errors import InputError
from xce.model.formatting import count_text, printable

if TYPE_CHECKING:
    from harness.check.scores import Score
    from harness.faults.planting import Fault

_DEFAULT_SEEDS = 3
_COLUMNS = {
    "workloads": "median_examples",
    "at most": "max_examples",
    "find s": "median_search_seconds",
    "shrink s": "median_shrink_seconds",
    "jobs": "median_jobs",
    "hosts": "median_hosts",
    "limits": "median_limits",
    "events": "median_events",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these faults")
    parser.add_argument("--list", action="store_true", help="describe them, and measure nothing")
    parser.add_argument(
        "--seeds",
        type=positive_count,
        metavar="N",
        help=f"search with seeds 1 to N (default: {_DEFAULT_SEEDS})",
    )
    parser.add_argument("--json", action="store_true", help="print a list as JSON")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="save each fault's simplest case as DIR/NAME.toml"
    )
    parser.add_argument(
        "--batch",
        type=Path,
        metavar="FILE",
        help="measure the source edits in this file: a default run on one seed, with no shrinking",
    )
    parser.add_argument(
        "--default-run",
        action="store_true",
        help="measure the catalogue as --batch does, but without the corpus, which holds its cases",
    )
    add_force_option(parser.add_argument)


def run(args: argparse.Namespace) -> int:
    prefix = f"{args.batch}:" if args.batch else ""
    faults = [fault_named(prefix + name) for name in dict.fromkeys(args.names)]
    faults = faults or (batch_faults(args.batch) if args.batch else all_faults())
    if (args.batch or args.default_run) and not args.list:
        if args.out:
            option = "--batch" if args.batch else "--default-run"
            raise InputError("this shrinks nothing, so --out does not apply", option)
        return _measure_default_runs(faults, args.batch, args.seeds or 1, args.json)
    if not args.list:
        return _measure(faults, args.seeds or _DEFAULT_SEEDS, args.json, args.out, args.force)
    if args.seeds or args.out:
        raise InputError("this measures nothing, so --seeds and --out do not apply", "--list")
    if args.json:
        keys = "name", "summary", "property", "deep"
        rows = [(fault.name, fault.summary, fault.caught_by, fault.deep) for fault in faults]
        print(json.dumps([dict(zip(keys, row, strict=True)) for row in rows], indent=2))
    else:
        for fault in faults:
            summary = fault.summary + " (deep)" * fault.deep
            print(_label(fault.name, fault.caught_by, faults), summary, sep="  ")
    return Exit.AGREE


def _measure(faults: list[Fault], seeds: int, as_json: bool, out: Path | None, force: bool) -> Exit:
    from harness.check.drawing import use_cache_folder
    from harness.check.scores import middle, score_of
    from harness.commands.progress import ProgressLine
    from xce.command import set_up_process

    if out:
        out.mkdir(parents=True, exist_ok=True)
        for fault in faults:
            check_writable(out / f"{fault.name}.toml", Content.WORKLOAD, force=force)
    use_cache_folder()
    progress = ProgressLine(len(faults))

    def show(name: str, caught_by: str, found: str, cells: list[str]) -> None:
        if not as_json:
            progress.clear()
            columns = map(str.rjust, [found, *cells], map(len, ["  found", *_COLUMNS]))
            print(_label(name, caught_by, faults), *columns, sep="  ", flush=True)

    show("fault", "caught by", "found", list(_COLUMNS))
    rows: list[dict[str, Any]] = []
    with set_up_process():
        for fault in faults:
            score = score_of(fault, range(1, seeds + 1))
            rows.append(score.figures())
            show(fault.name, fault.caught_by, f"{len(score.caught)}/{seeds}", _cells(rows[-1]))
            progress.checked()
            if out:
                _save_simplest(score, out / f"{fault.name}.toml", force)
    progress.clear()
    missed = [row for row in rows if row["found"] < seeds]
    if as_json:
        print(json.dumps(rows, indent=2))
    else:
        medians = {key: middle(row[key] for row in rows) for key in _COLUMNS.values()}
        show("median", "", "", _cells(medians))
        for row in missed:
            crashes = f"; on {row['crashed']} it showed only as a crash" * bool(row["crashed"])
            print(
                f"{row['name']} was missed on {count_text(seeds - row['found'], 'seed')}{crashes}"
            )
        print(f"{len(rows) - len(missed)} of {count_text(len(rows), 'fault')} found on every seed")
    return Exit.FINDING if missed else Exit.AGREE


def _measure_default_runs(
    faults: list[Fault], batch: Path | None, seeds: int, as_json: bool
) -> Exit:
    from harness.check.drawing import use_cache_folder
    from harness.check.plan import SearchPlan
    from harness.check.scores import default_run
    from harness.corpus.variations import varied_workload
    from xce.command import set_up_process

    for fault in faults:
        fault.build()  # so that a stale one shows at once
    names = [fault.name.rpartition(":")[2] for fault in faults]
    width = max(map(len, names))

    def show(name: str, deep: str, seed: object, count: object, seconds: str, text: str) -> None:
        if not as_json:
            line = f"{name:{width}}  {deep:4}  {seed:>4}  {count:>9}  {seconds:>6}  {text}"
            print(printable(line), flush=True)

    use_cache_folder()
    show("fault", "deep", "seed", "workloads", "CPU s", "finding")
    rows, missed = [], set()
    with set_up_process():
        for (name, fault), seed in product(zip(names, faults, strict=True), range(1, seeds + 1)):
            plan = SearchPlan(seed, variations=varied_workload if batch else None, shrinks=False)
            row = default_run(fault, plan, batch and batch.with_name(f"{name}.toml")) | {
                "name": name
            }
            rows.append(row)
            if not (text := row["finding"]):
                missed.add(name)
                text = f"MISSED (its witness: {row['witness']})" if row["witness"] else "MISSED"
            seconds = f"{row['cpu_seconds']:.2f}"
            show(name, "deep" * fault.deep, seed, row["workloads"], seconds, text)
    found = f"{len(faults) - len(missed)} of {count_text(len(faults), 'fault')} found on every seed"
    print(json.dumps(rows, indent=2) if as_json else found)
    return Exit.FINDING if missed else Exit.AGREE


def _label(name: str, caught_by: str, faults: list[Fault]) -> str:
    names = max(len(fault.name) for fault in faults)
    properties = max(len("caught by"), *(len(fault.caught_by) for fault in faults))
    return f"{name:{names}}  {caught_by:{properties}}"


def _cells(row: dict[str, Any]) -> list[str]:
    return [
        "-" if row[key] is None else format(row[key], ".2f" if key.endswith("seconds") else "g")
        for key in _COLUMNS.values()
    ]


def _save_simplest(score: Score, path: Path, force: bool) -> None:
    from harness.shrink.order import sort_key
    from xce.workload.toml_writer import workload_text

    if cases := [failure.workload for failure in score.caught if failure.workload]:
        with replacing(path, Content.WORKLOAD, force) as stream:
            stream.write(workload_text(min(cases, key=sort_key)).encode())
