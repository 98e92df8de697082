"""A Slurm site as our hosts, queues and shared resources, and its jobs' demands as requests."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from harness.importers.history import is_resource_name, natural_order
from harness.importers.omissions import Omissions
from harness.importers.sacct_rows import GRES, LICENCE, Requested, Row
from harness.importers.scontrol import Node, Partition, Site
from harness.importers.sizing import even_shares, peak_use
from xce.model.errors import InputError
from xce.model.resources import (
    DEFAULT_QUEUE,
    MEM,
    SLOTS,
    Amounts,
    Host,
    Queue,
    Value,
)
from xce.model.resreq import (
    Compound,
    Expr,
    Member,
    Name,
    Op,
    Per,
    Primary,
    Request,
    Rusage,
    Span,
    SpanKind,
)
from xce.workload.request_text import parse_request
from xce.workload.values import Workload

_PARTITION, _FEATURE = "in_", "has_"

_Sizes = tuple[Amounts, ...]  # of the nodes of a job


class SlurmCluster:
    def __init__(
        self, site: Site, given: tuple[Host, ...] | None, rows: Sequence[Row], omissions: Omissions
    ) -> None:
        """The hosts are those `given`, else the site's, else the least that could run the rows.

        A row is there once for each array element that it stands for.
        """
        self._omissions = omissions
        self._words: dict[str, str] = {}
        self._taken: set[str] = set()
        self._requests: dict[tuple[Requested, _Sizes], tuple[Request, list[str]]] = {}
        self.notes: list[str] = []
        if given and site.nodes:
            raise InputError("give either --hosts or the output of `scontrol show node`, not both")
        if given:
            nodes = {host.name: Node({SLOTS: int(host.attributes[0][1])}) for host in given}
        else:
            nodes = site.nodes or self._least_nodes(rows)
        nodes = dict(sorted(nodes.items(), key=lambda pair: pair[1].weight))
        demands = sorted({row.demand for row in rows})
        used = {name for demand in demands for name, _ in demand.totals}
        self._on_hosts = {name for node in nodes.values() for name in node.amounts}
        self._features = {feature for node in nodes.values() for feature in node.features}
        names = sorted({demand.partition for demand in demands} - {""} | site.partitions.keys())
        known = site.nodes or not given
        self._partial = {
            name: members
            for name in names
            if known
            and (members := site.members(name)) is not None
            and members < {*members, *nodes}
        }
        self._sizes = {name: tuple(node.amounts.items()) for name, node in site.nodes.items()}
        if len(set(self._sizes.values())) == 1:
            self._sizes = {}
        started = [row for row in rows if row.start is not None]
        down = self._closed("node", nodes, (host for row in started for host in row.hosts or ()))
        hosts = tuple(self._host(name, node, name in down) for name, node in nodes.items())
        down = self._closed("partition", site.partitions, (row.demand.partition for row in started))
        for key in site.unmodelled:
            omissions.name("left out {} that can change a schedule", "setting", key)
        tiers = {name: partition.tier for name, partition in site.partitions.items()}
        preempts = site.preempts()
        queues = tuple(
            Queue(name, tiers.get(name, 0), name in down, tuple(preempts.get(name, ())))
            for name in names
        )
        if preempts and "PreemptType" not in site.settings:
            self.notes.append(
                "assumed that PreemptType is preempt/partition_prio; `scontrol show config` says"
            )
        self.exclusive = {name for name, each in site.partitions.items() if each.exclusive}
        unlisted = {name for name in used if name.startswith(LICENCE)} - site.licences.keys()
        licences = site.licences | self._least_licences(rows, unlisted)
        shared = tuple(sorted((self._word(name), total) for name, total in licences.items()))
        self.empty = Workload(
            hosts, (), tuple(q for q in queues if q != Queue(DEFAULT_QUEUE)), (), shared
        )

    def _closed(
        self, noun: str, things: Mapping[str, Node | Partition], used: Iterable[str]
    ) -> set[str]:
        """`scontrol` shows the state of now. Where a job of the log ran, it was another then."""
        closed = {name for name, each in things.items() if each.closed}
        for name in sorted(closed and closed.intersection(used), key=natural_order):
            self._omissions.add("left {} open that is down now, but ran jobs", noun, name)
            closed.remove(name)
        return closed

    def _least_nodes(self, rows: Sequence[Row]) -> dict[str, Node]:
        rows_on = defaultdict(list)
        for row in rows:
            for host in row.hosts or ():
                rows_on[host].append(row)
        if not rows_on:
            raise InputError(
                "the log does not show the cluster; give --hosts 100x8, or --scontrol with the"
                " output of `scontrol show node`"
            )
        self.notes.append(
            "the cluster is the nodes that the log names, each as large as its peak use;"
            " --scontrol or --hosts gives the real one"
        )
        names = sorted(rows_on, key=natural_order)
        return {
            name: Node(peak_use((r.start, r.end, _node_share(r.demand)) for r in rows_on[name]))
            for name in names
        }

    def _least_licences(self, rows: Sequence[Row], names: set[str]) -> dict[str, int]:
        peaks = peak_use((row.start, row.end, row.demand.totals) for row in (rows if names else ()))
        for name in sorted(names):
            note = "took the peak use as the total of {}, for want of `scontrol show lic`"
            self._omissions.add(note, "licence", name.removeprefix(LICENCE))
        return {name: peaks[name] for name in names}

    def _word(self, name: str) -> str:
        """A name that a request can spell, and that stands for nothing else."""
        if name not in self._words:
            word = re.sub(r"\W", "_", name.removeprefix(LICENCE).removeprefix(GRES))[:100]
            if name not in (SLOTS, MEM) and not is_resource_name(word):
                word = f"r_{word}"
            while word in self._taken:
                word = f"{word.partition('.')[0]}.{len(self._taken)}"
            self._words[name] = word
            self._taken.add(word)
        return self._words[name]

    def _host(self, name: str, node: Node, closed: bool) -> Host:
        attributes: dict[str, Value] = {self._word(k): v for k, v in sorted(node.amounts.items())}
        facts = [_FEATURE + feature for feature in sorted(node.features)]
        facts += (_PARTITION + key for key, members in self._partial.items() if name in members)
        attributes |= dict.fromkeys(map(self._word, facts), True)
        return Host(name, tuple(sorted(attributes.items())), closed)

    def request(self, demand: Requested, hosts: tuple[str, ...] | None, label: str) -> Request:
        """The request of the job with this label, which is noted if something is left out."""
        sizes: _Sizes = ()
        if self._sizes and hosts and len(hosts) == demand.nodes > 1:
            sizes = tuple(sorted(self._sizes.get(host, ()) for host in hosts))
        if (demand, sizes) not in self._requests:
            self._requests[demand, sizes] = self._uneven(demand, sizes) or self._request(demand)
        request, losses = self._requests[demand, sizes]
        for note in losses:
            self._omissions.add(note, "job", label)
        return request

    def _uneven(self, demand: Requested, sizes: _Sizes) -> tuple[Compound, list[str]] | None:
        """A member for each size of node, if equal shares are too large for some of them."""
        totals = {k: v for k, v in ((SLOTS, demand.cpus), *demand.totals) if k in self._on_hosts}
        room = {name: [dict(size).get(name, 0) for size in sizes] for name in totals}
        if not sizes or 0 in room[SLOTS] or any(sum(room[k]) < totals[k] for k in totals):
            return None
        if all(min(room[name]) * len(sizes) >= total for name, total in totals.items()):
            return None
        shares = Counter(zip(*(even_shares(totals[k], room[k]) for k in totals), strict=True))
        rest = tuple(pair for pair in demand.totals if pair[0] not in totals)  # such as licences
        members, losses = [], []
        for (cpus, *amounts), nodes in sorted(shares.items(), reverse=True):
            own = ((k, v * nodes) for k, v in zip([*totals][1:], amounts, strict=True) if v)
            part = demand._replace(cpus=cpus * nodes, nodes=nodes, totals=(*own, *rest))
            request, lost = self._request(part)
            members.append(Member(part.cpus, request))
            losses += lost
            rest = ()
        return Compound(tuple(members)), sorted(set(losses))

    def _request(self, demand: Requested) -> tuple[Primary, list[str]]:
        losses, rusage = [], []
        for name, total in demand.totals:
            if name.startswith(LICENCE):
                rusage.append(Rusage(self._word(name), total))
            elif name not in self._on_hosts:
                losses.append(f"left out the {name.replace('{}', '')} of {{}}: no host has any")
            elif demand.nodes or demand.cpus == 1:
                rusage.append(Rusage(self._word(name), -(-total // (demand.nodes or 1))))
            else:
                rusage.append(Rusage(self._word(name), total, Per.JOB))
        span: Span | None = None
        if demand.nodes > 1:
            span = Span(SpanKind.PTILE, -(-demand.cpus // demand.nodes))
            if demand.cpus % demand.nodes:
                losses.append("the CPUs of {} do not divide among its nodes; ptile is rounded up")
        elif demand.cpus > 1:
            span = Span(SpanKind.HOSTS if demand.nodes else SpanKind.BLOCK, 1)
        conditions: list[Expr] = []
        if demand.partition in self._partial:
            conditions.append(Name(self._word(_PARTITION + demand.partition)))
        if demand.constraints and (wanted := self._constraints(demand.constraints)):
            chained = isinstance(wanted, Op) and wanted.operator == "&&"
            conditions += wanted.operands if isinstance(wanted, Op) and chained else [wanted]
        elif demand.constraints:
            losses.append("left out the constraints of {}: unknown features, or counts of them")
        select = Op("&&", tuple(conditions)) if conditions[1:] else next(iter(conditions), None)
        return Primary(select, tuple(sorted(rusage)), span), losses

    def _constraints(self, text: str) -> Expr | None:
        """`a&(b|c)` as a select. Slurm reads `a|b&c` from the left, so it needs its parentheses."""
        features = re.findall(r"[^&|,()]+", text)
        mixed = any(
            "|" in level and re.search("[&,]", level)
            for level in (re.sub(r"\([^()]*\)", "", text), *re.findall(r"\([^()]*\)", text))
        )
        if mixed or len(text) > 1000 or not self._features.issuperset(features):
            return None
        written = re.sub(r"[^&|,()]+", lambda match: self._word(_FEATURE + match[0]), text)
        try:
            request = parse_request(re.sub("[&,]", "&&", written).replace("|", "||"))
        except InputError:
            return None
        return request.select if isinstance(request, Primary) else None


@lru_cache(maxsize=1 << 15)
def _node_share(demand: Requested) -> Amounts:
    amounts = (SLOTS, demand.cpus), *demand.totals
    return tuple(
        (name, -(-total // demand.nodes)) for name, total in amounts if not name.startswith(LICENCE)
    )
