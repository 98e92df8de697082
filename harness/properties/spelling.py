"""However the manual lets a workload be written, it reads as the same value.

`read-back` meets only the forms that our writer chooses. Here `toml_speller` and `request_speller`
choose among all of them, for the workload itself or for one of the `specimens`.
"""

import gzip
from collections.abc import Iterator
from io import StringIO
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from harness.properties.chance import Chance
from harness.properties.read_back import of_request
from harness.properties.request_speller import RequestSpeller
from harness.properties.round_trips import is_same, lost
from harness.properties.specimens import Specimen
from harness.properties.toml_speller import TomlSpeller
from harness.properties.trial import Trial
from harness.properties.verdicts import Finding, Verdict
from xce.model.checks import MAX_REQUEST
from xce.model.errors import InputError
from xce.model.events import Modify, Reconfigure, RemoveHost
from xce.model.fields import amended
from xce.model.resources import Host
from xce.model.resreq import Alternative, Compound, Defined, Name, Op, Primary, Request, Text
from xce.model.tuning import Tuning
from xce.workload.foreign_requests import parse_foreign_request
from xce.workload.formats import format_of
from xce.workload.loading import format_suffix, head_of, load_workload
from xce.workload.textfiles import lines_of
from xce.workload.toml_reader import parse_workload
from xce.workload.toml_writer import workload_text
from xce.workload.values import Probes, Workload

SIDES = "meant", "read"

_ONE_OWN_IN = 4  # workloads is spelled itself, and the others choose a specimen
_MOST_OWN_ITEMS = 2000
_MOST_SHOWN = 4000  # characters
_MORE_THAN_A_READ = 70_000  # characters


def check(trial: Trial) -> Verdict:
    found = trial.watchdog.run("reader", _findings(trial.workload, trial.probes)).whole()
    return next(filter(None, found), None)


def _findings(own: Workload | None, probes: Probes) -> Iterator[Finding | None]:
    chance = Chance.of(probes)
    is_small = own and len(own.hosts) + len(own.jobs) + len(own.events) <= _MOST_OWN_ITEMS
    if own and is_small and probes.alter_decision % _ONE_OWN_IN == 0:
        text = TomlSpeller(chance).workload(own)
        if len(text) <= MAX_REQUEST:  # or our spaces might make a request too long
            yield _read("another spelling", own, text)
            return
    specimen = Specimen(chance).workload()
    yield _of_format(specimen)
    if chance.one_in(3):
        yield _read("our TOML", specimen, workload_text(specimen))
    elif chance.one_in(4):
        yield _of_file(specimen, chance)
    else:
        yield _read("another spelling", specimen, TomlSpeller(chance).workload(specimen))
    request = Specimen(chance).request(4)
    yield of_request(request) if chance.one_in(3) else _of_foreign(request, chance)


def _of_format(specimen: Workload) -> Finding | None:
    if (due := _format_of(specimen)) == (written := format_of(specimen)):
        return None
    summary = f"a workload is written as format {written}, not {due}"
    return Finding("format", summary, detail=_shown(workload_text(specimen)))


def _shown(text: str) -> str:
    return f"the text was:\n{text[:_MOST_SHOWN]}"


def _compared(carrier: str, meant: Any, read: Any, text: str) -> Finding | None:
    if isinstance(read, InputError):
        finding = Finding(f"{carrier} refused", f"{carrier} is valid, but is refused: {read}")
    elif is_same(meant, read):
        return None
    else:
        finding = lost(carrier, meant, read, SIDES)
    return finding._replace(detail=_shown(text))


def _read(carrier: str, meant: Workload, text: str) -> Finding | None:
    try:
        return _compared(carrier, meant, parse_workload(text, "the text"), text)
    except InputError as error:
        return _compared(carrier, meant, error, text)


def _of_foreign(request: Request, chance: Chance) -> Finding | None:
    speller, carrier = RequestSpeller(chance, foreign=True), "another scheduler's request"
    text = speller.request(request)
    try:
        read, left_out = parse_foreign_request(text)
    except InputError as error:
        return _compared(carrier, request, error, text)
    named = _compared("the parts left out", sorted(speller.left_out), sorted(left_out), text)
    return _compared(carrier, request, read, text) or named


def _of_file(meant: Workload, chance: Chance) -> Finding | None:
    """As editors save it, perhaps long or gzipped, and perhaps with `--hosts`."""
    hosts, cluster = None, meant.hosts
    if chance.one_in(2):
        groups = [(chance.randint(1, 12), chance.pick((1, 8, 128))) for _ in range(3)]
        parts = (f"{count}{chance.pick('xxX*')}{slots}" for count, slots in groups)
        hosts = chance.pick((",", ", ", "+")).join(parts)
        sizes = enumerate((slots for count, slots in groups for _ in range(count)), 1)
        cluster = tuple(Host(f"n{number}", (("slots", slots),)) for number, slots in sizes)
        meant = amended(meant, limits=(), events=())  # which may name the hosts that go
    saved = text = TomlSpeller(chance).workload(meant)
    meant = amended(meant, hosts=cluster)
    if chance.one_in(3):
        saved = f"# {'-' * chance.pick((61, 98))}\n" * (_MORE_THAN_A_READ // 64) + text
    if list(lines_of(StringIO(saved))) != saved.split("\n")[:-1]:
        return Finding("lines", "a text is not read as its lines", detail=_shown(text))
    data = (chance.pick(("", "\ufeff")) + saved.replace("\n", chance.pick(("\n", "\r\n")))).encode()
    carrier = "a file with --hosts" if hosts else "a file"
    text = f"# --hosts {hosts}\n" * bool(hosts) + text
    suffix = chance.pick((".toml", ".TOML", ".toml.gz", ".1.Toml.GZ"))
    with NamedTemporaryFile(prefix="xce-", suffix=suffix) as file:
        file.write(gzip.compress(data, 1) if chance.one_in(2) else data)
        file.flush()
        path = Path(file.name)
        if format_suffix(path) != ".toml" or head_of(path)[:200] != saved[:200]:
            return Finding(
                "kind of file", f"a file that ends in {suffix} is not seen for what it is"
            )
        try:
            return _compared(carrier, meant, load_workload(path, hosts).workload, text)
        except InputError as error:
            return _compared(carrier, meant, InputError(error.cause), text)


def _format_of(workload: Workload) -> int:
    """As "Formats" in docs/workloads.md says."""
    specs, actions = [job.spec for job in workload.jobs], [e.action for e in workload.events]
    tables = [workload.shared, *(a.shared or () for a in actions if isinstance(a, Reconfigure))]
    names = {"swap", *(name for table in tables for name, _ in table)}

    def is_new(part: object) -> bool:
        match part:
            case Op("==", (Name("type"), Text("local")) | (Name("model"), Text("any"))):
                return True
            case Name(name) | Defined(name):
                return name in names
            case Primary(inner) | (int(), inner):
                return is_new(inner)
            case Op(_, parts) | Alternative(parts) | Compound(parts):
                return any(map(is_new, parts))
        return False

    return 1 + (
        any(s.run_limit or s.exclusive or s.throttle or s.after or is_new(s.request) for s in specs)
        or any(type(a) is RemoveHost or (type(a) is Modify and is_new(a.request)) for a in actions)
        or any(queue.preempts for queue in workload.queues)
        or amended(workload.probes, snapshots=(), alter_decision=0, script=()) != Probes()
        or workload.tuning != Tuning()
    )
