"""LSF's logs as job histories, on the site's cluster or else on the least that could run them."""

import gzip
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial, reduce
from operator import or_
from pathlib import Path
from typing import TextIO

from harness.importers.history import (
    Attempt,
    JobHistory,
    JobOptions,
    Log,
    is_resource_name,
    natural_order,
    require_jobs,
)
from harness.importers.lsf_records import LsfJob, jobs_in
from harness.importers.lsf_requests import RequestFitter, primaries_of, read_request
from harness.importers.lsf_site import SIZES, LsfSite
from harness.importers.omissions import Omissions
from harness.importers.sizing import (
    held_on_hosts,
    held_shared,
    peak_use,
    possible_choices,
    warn_if_most_never_fit,
)
from xce.model.checks import MAX_INTEGER, MAX_LINE
from xce.model.errors import InputError
from xce.model.resources import DEFAULT_QUEUE, MEM, SLOTS, Amounts, Host, Limit, Queue, Value
from xce.model.resreq import Per, Request, choices_of
from xce.workload.pruning import without_unknown_names
from xce.workload.textfiles import collector_paused, open_text
from xce.workload.validation import validate
from xce.workload.values import Workload

_Use = tuple[int | None, int | None, Amounts]
_ALIASES = {MEM: ("maxmem",), SLOTS: ("maxslots", "ncpus")}


def read_lsf(
    path: Path,
    hosts: tuple[Host, ...] | None = None,
    site_files: Sequence[Path] = (),
    unit: str | None = None,
    per_task: bool = False,
) -> Log:
    omissions = Omissions()
    site = LsfSite(unit or "MB", omissions, site_files)
    # A job's command is logged in whatever encoding its user had.
    with open_text(path, errors="replace") as text:
        return parse_lsf(_lines(text, omissions), site, omissions, hosts, unit, per_task)


def _lines(text: TextIO, omissions: Omissions) -> Iterator[str]:
    """Unlike `lines_of`, this keeps all that comes before or between damage."""
    number = 0
    try:
        for line in iter(partial(text.readline, MAX_LINE), ""):
            number += 1
            # A crash can leave megabytes of zeros, and the next record follows on the same line.
            piece = line
            while len(piece) == MAX_LINE and not piece.endswith("\n"):
                piece = text.readline(MAX_LINE)
                line = "\0" + (line + piece)[-MAX_LINE:]
            yield line
    except (EOFError, zlib.error, gzip.BadGzipFile):
        omissions.cut(f"the gzip data is damaged or cut short after line {number}")


def parse_lsf(
    lines: Iterable[str],
    site: LsfSite,
    omissions: Omissions,
    hosts: tuple[Host, ...] | None = None,
    unit: str | None = None,
    per_task: bool = False,
) -> Log:
    with collector_paused():
        found = jobs_in(lines, omissions)
        require_jobs(found, omissions)
        cluster = _Cluster(site, hosts, found.values(), unit or "MB", per_task, omissions)
        jobs = [cluster.history(*key, found.pop(key)) for key in sorted(found)]
        empty = cluster.workload(jobs)
    log = Log(
        "imported from an LSF log",
        empty,
        jobs,
        omissions,
        cluster.assumptions,
        min(job.submit for job in jobs),
        numbered_hosts=hosts is not None,
    )
    if any(queue.preempts for queue in empty.queues):
        log.assumptions.append("a job that we preempt starts afresh, where LSF would resume it")
    if cluster.has_sizes or site.limits:
        log.assumptions.append(
            f"took sizes to be in {unit}, as --mem-unit says"
            if unit
            else "assumed that sizes are in MB; --mem-unit gives the site's LSF_UNIT_FOR_LIMITS"
        )
    if cluster.has_rusage:
        log.assumptions.append(
            "took rusage to be for each task, as --rusage-per-task says"
            if per_task
            else "assumed that rusage is for each host; see --rusage-per-task"
        )
    warn_if_most_never_fit(log, "check the hosts and limits, --mem-unit and --rusage-per-task")
    return log


class _Cluster:
    """The cluster decides what a request can mean, and the requests what its size must be."""

    def __init__(
        self,
        site: LsfSite,
        given: tuple[Host, ...] | None,
        jobs: Iterable[LsfJob],
        unit: str,
        per_task: bool,
        omissions: Omissions,
    ) -> None:
        self.assumptions: list[str] = []
        self._site, self._given, self._omissions = site, given, omissions
        texts: set[str] = set()
        lists: set[tuple[str, ...] | None] = set()
        for job in jobs:
            texts.add(job.effective or job.submitted.request)
            lists.update(attempt.hosts for attempt in job.attempts)
        self._logged = sorted({name for names in lists for name in names or ()}, key=natural_order)
        self._facts = self._site_hosts()
        self._by_peak = not self._facts
        self._names = _site_names(self._logged, self._facts)
        reported = {item for facts in self._facts.values() for item in facts.items()}
        selectable = {name for name, _ in reported} | ({"hname"} if not given else set())
        selectable |= {alias for name in selectable for alias in _ALIASES.get(name, ())}
        self._read = {text: read_request(text, unit) for text in texts}
        requests = (request for request, _ in self._read.values())
        rusage = {each for request in requests for p in primaries_of(request) for each in p.rusage}
        used = {each.name for each in rusage if each.name == MEM or is_resource_name(each.name)}
        on_hosts = {each.name for each in rusage if each.per is Per.HOST}
        on_hosts |= {name for name in used if name in SIZES or "gpu" in name}
        consumable = {name for name, value in reported if type(value) is int}
        self._shared = frozenset(used - on_hosts - selectable)
        self.has_rusage = bool(used)
        self.has_sizes = any(size in text for text in texts for size in (*SIZES, "swap"))
        reservable = used if self._by_peak else consumable | self._shared
        known = {} if given else {**{name: name for name in self._facts}, **self._names}
        self._fitter = RequestFitter(
            selectable,
            reservable,
            self._shared,
            site.methods,
            per_task,
            known,
            len({value for name, value in reported if name == "type"}) > 1,
        )
        self._options = cache(self._new_options)
        self._request = cache(self._new_request)
        self._renamed = cache(lambda hosts: tuple(map(self._names.__getitem__, hosts)))
        self._renames = any(old != new for old, new in self._names.items())

    def _site_hosts(self) -> dict[str, dict[str, Value]]:
        site = self._site
        if self._given:
            if site.batch_hosts or site.facts:
                raise InputError("give either --hosts or the output of bhosts or lshosts, not both")
            return {host.name: dict(host.attributes) for host in self._given}
        names = _site_names(site.batch_hosts, site.facts)
        return {
            name: site.facts.get(names[name], {}) | ({} if slots is None else {SLOTS: slots})
            for name, slots in site.batch_hosts.items()
        } or site.facts

    def history(self, number: int, index: int, submit: int, job: LsfJob) -> JobHistory:
        submitted, attempts, cancelled = job.submitted, job.attempts, job.cancelled
        if len(attempts) > 1 or (attempts and cancelled is not None):
            attempts, cancelled = _in_sequence(attempts, cancelled)
        if self._renames:
            attempts = [each._replace(hosts=self._renamed(each.hosts)) for each in attempts]
        tasks = min([sum(each.tasks) for each in attempts], default=submitted.slots)
        text = job.effective or submitted.request
        names = submitted.user, submitted.queue, submitted.project
        options, left_out = self._options(tasks, text, submitted.hosts, names)
        for part in left_out:
            self._omissions.name("left out {} of requests", "part", part)
        extras = submitted.extras
        if job.preempted:
            extras = extras._replace(preempted=tuple(sorted({*job.preempted})))
        return JobHistory(
            number, index or None, submit, options, (*attempts,), cancelled, None, extras
        )

    def _new_options(
        self, tasks: int, text: str, hosts: tuple[str, ...], names: tuple[str, str, str]
    ) -> tuple[JobOptions, tuple[str, ...]]:
        request, left_out = self._request(tasks, text, hosts)
        return JobOptions(tasks, request, *names), left_out

    def _new_request(
        self, tasks: int, text: str, hosts: tuple[str, ...]
    ) -> tuple[Request, tuple[str, ...]]:
        request, unmodelled = self._read[text]
        request, unanswered = self._fitter.fitted(request, tasks, hosts)
        return request, tuple(dict.fromkeys((*unmodelled, *unanswered)))

    def workload(self, jobs: list[JobHistory]) -> Workload:
        """The cluster without jobs."""
        priorities = self._site.priorities
        names = sorted({job.options.queue for job in jobs} - {""} | priorities.keys())
        preempts = self._site.preempts()
        queues = (
            Queue(n, priorities.get(n, 0), preempts=tuple(preempts.get(n, ()))) for n in names
        )
        totals = peak_use(self._shared_uses(jobs)) if self._shared else Counter()
        for name in sorted(self._shared):
            totals[name] = max(totals[name], self._fitter.least_totals.get(name, 0))
            self._omissions.name(
                "took {} as shared, with its peak use as its total", "resource", name
            )
        empty = Workload(
            self._given or self._hosts(jobs),
            queues=tuple(queue for queue in queues if queue != Queue(DEFAULT_QUEUE)),
            limits=tuple(filter(self._is_possible, self._site.limits)),
            shared=tuple((name, min(totals[name], MAX_INTEGER)) for name in sorted(self._shared)),
        )
        self._note_groups(empty, {job.options.user for job in jobs})
        empty = without_unknown_names(empty)
        validate(empty)
        return empty

    def _hosts(self, jobs: list[JobHistory]) -> tuple[Host, ...]:
        facts, used = self._facts, set(self._names.values())
        if self._by_peak:
            if not used:
                raise InputError(
                    "the log does not show the cluster; give --hosts 100x8, or --lsf with the"
                    " output of `bhosts -w`"
                )
            facts = {name: {} for name in self._logged}
            self.assumptions.append(
                "the cluster is the hosts that the log names, each as large as its peak use;"
                " --lsf or --hosts gives the real one"
            )
        for name in sorted(used - facts.keys(), key=natural_order):
            self._omissions.add("the cluster lacks {} that the log names", "host", name)
        if unsized := {name for name in facts if SLOTS not in facts[name]}:
            for name, uses in self._host_uses(jobs, unsized).items():
                peaks = peak_use(uses)
                sizes = peaks if self._by_peak else {SLOTS: peaks[SLOTS]}
                facts[name] |= {key: min(size, MAX_INTEGER) for key, size in sizes.items()}
            for name in () if self._by_peak else sorted(unsized, key=natural_order):
                self._omissions.add(
                    "took the peak use as the slots of {} with no MAX", "host", name
                )
        for name in sorted(self._site.closed & used, key=natural_order):
            self._omissions.add("left {} open that is closed now, but ran jobs", "host", name)
        closed = self._site.closed - used
        return tuple(Host(n, tuple(sorted(facts[n].items())), n in closed) for n in facts)

    def _host_uses(self, jobs: list[JobHistory], wanted: set[str]) -> dict[str, list[_Use]]:
        @cache
        def amounts(request: Request, tasks: tuple[int, ...]) -> list[Amounts]:
            held = held_on_hosts(request, tasks, self._shared)
            return [((SLOTS, count), *more) for count, more in zip(tasks, held, strict=True)]

        uses: defaultdict[str, list[_Use]] = defaultdict(list)
        for job in jobs:
            for ran in job.attempts:
                choice = possible_choices(job.options.request, ran, self._facts, self._shared)[0]
                for host, held in zip(ran.hosts or (), amounts(choice, ran.tasks), strict=True):
                    if host in wanted:
                        uses[host].append((ran.start, ran.end, held))
        return uses

    def _shared_uses(self, jobs: list[JobHistory]) -> Iterator[_Use]:
        @cache
        def amounts(tasks: int, *choices: Request) -> Amounts:
            """Enough for whichever it was."""
            held = (held_shared(choice, tasks, self._shared) for choice in choices)
            return tuple(reduce(or_, held).items())

        for job in jobs:
            request = job.options.request
            if held := amounts(job.options.tasks, *choices_of(request)):
                if not job.attempts:
                    yield None, None, held
                for ran in job.attempts:
                    choices = possible_choices(request, ran, self._facts, self._shared)
                    yield ran.start, ran.end, amounts(sum(ran.tasks), *choices)

    def _is_possible(self, limit: Limit) -> bool:
        if limit.per_host and any(name in self._shared for name, _ in limit.max):
            self._omissions.name("left out {} on a shared resource per host", "limit", limit.name)
            return False
        return True

    def _note_groups(self, cluster: Workload, users: set[str]) -> None:
        known = {"all", *users, *(host.name for host in cluster.hosts)}
        listed = {
            name.removeprefix("~")
            for limit in cluster.limits
            for name in (*limit.users, *limit.per_user, *limit.per_host)
        }
        for name in sorted(listed - known):
            text = "limits list {} of no known user or host; groups are not expanded"
            self._omissions.name(text, "name", name)


def _site_names(names: Iterable[str], site: Iterable[str]) -> dict[str, str]:
    """The site's name for each host. One of the two may have a domain that the other lacks."""
    known = set(site)
    by_stem = defaultdict(list)
    for name in known:
        by_stem[name.partition(".")[0].lower()].append(name)
    found = {}
    for name in names:
        alike = by_stem.get(name.partition(".")[0].lower(), [])
        same = len(alike) == 1 and "@" not in name and not ("." in name and "." in alike[0])
        found[name] = alike[0] if same and name not in known else name
    return found


def _in_sequence(
    attempts: list[Attempt], cancelled: int | None
) -> tuple[list[Attempt], int | None]:
    """Each attempt that something follows was requeued, and was over by then."""
    if cancelled is not None and cancelled < (attempts[-1].end or attempts[-1].start):
        cancelled = None
    following = [*(each.start for each in attempts[1:]), cancelled]
    return [
        each if then is None else each._replace(end=min(each.end or then, then), requeued=True)
        for each, then in zip(attempts, following, strict=True)
    ], cancelled
