"""What no decision may do, under any policy."""

from collections.abc import Collection, Iterator
from enum import StrEnum
from math import isclose

from attrs import frozen

from harness.ledger.amounts import RESIDUE
from harness.ledger.ledger import Dispatch, Ledger
from harness.ledger.requests import Aspect, rusage_names, shortfall
from harness.reference.cluster import counted
from harness.reference.jobs import Job
from xce.model.errors import InputError, quoted, suggestion
from xce.model.formatting import hosts_text
from xce.model.hostsets import HostSet, amount_on, names_of, planes_of
from xce.model.jobs import JobId, job_label, number_of
from xce.model.resources import SLOTS


class Rule(StrEnum):
    """The names that a target may waive. docs/legality.md states each."""

    PENDING = "pending"
    HOST = "host"
    CAPACITY = "capacity"
    LIMITS = "limits"
    HOST_LIMITS = "host-limits"
    CLOSED_HOST = "closed-host"
    CLOSED_QUEUE = "closed-queue"
    TASKS = "tasks"
    SELECT = "select"
    SPAN = "span"
    RUSAGE = "rusage"
    EXCLUSIVE = "exclusive"
    THROTTLE = "throttle"
    AFTER = "after"
    PREEMPTION = "preemption"

    DRAIN = "drain"
    FILL = "fill"


ALL_RULES = frozenset(Rule)
ACCOUNTING_RULES = frozenset(
    {Rule.PENDING, Rule.HOST, Rule.CAPACITY, Rule.LIMITS, Rule.HOST_LIMITS}
)

_ASPECTS = {aspect: Rule[str(aspect.name)] for aspect in Aspect}


def rules_without(waived: Collection[str]) -> frozenset[Rule]:
    for name in sorted(waived):
        if name not in ALL_RULES:
            advice = suggestion(name, list(Rule)) or f"; the rules are {', '.join(Rule)}"
            raise InputError(f"there is no rule {quoted(name)}{advice}", "waives")
    return ALL_RULES.difference(waived)


@frozen
class Violation:
    rule: Rule
    job: JobId
    text: str  # what the job does, as the rest of a sentence
    accounted: str = ""  # what `accounting` calls it, if it breaks that property too
    overdraft: tuple[str, float, int] | None = None  # of what, the amount in use, and the total
    dispatch: Dispatch | None = None

    @property
    def summary(self) -> str:
        return f"job {job_label(self.job)} {self.text}"


class Rules:
    """Some of the rules, applied to the decisions of one ledger.

    A cluster that `is_sketched` comes from a log, which may leave out resources and whole hosts.
    """

    def __init__(self, ledger: Ledger, rules: Collection[Rule], is_sketched: bool = False) -> None:
        self._ledger, self._rules, self._is_sketched = ledger, rules, is_sketched
        self._aspects = Aspect(sum(a.value for a, rule in _ASPECTS.items() if rule in rules))

    def of_dispatch(self, dispatch: Dispatch) -> Violation | None:
        """The first rule that it breaks. The ledger has just yielded it."""
        for violation in self._broken_by(dispatch):
            if violation.rule in self._rules:
                return violation
        return None

    def of_round(self) -> Violation | None:
        """The first that the round's other decisions break, once the ledger has them all."""
        for name in self._ledger.stray_pends if Rule.PENDING in self._rules else ():
            return Violation(Rule.PENDING, name, f"gets a PEND, but {self._standing(name)}")
        return None

    def _broken_by(self, dispatch: Dispatch) -> Iterator[Violation]:
        """Those of `accounting` come first."""
        job = dispatch.job
        if dispatch.unknown_host is not None:
            text = f"is dispatched to the unknown host {dispatch.unknown_host!r}"
            yield _by(dispatch, Rule.HOST, text, "no such host")
        elif job is None:
            text = f"is dispatched, but {self._standing(dispatch.id)}"
            yield _by(dispatch, Rule.PENDING, text, "not pending")
        elif not dispatch.forced:
            yield from self._overdrafts(dispatch)
            if not (self._is_sketched and dispatch.hosts & self._ledger.cluster.undescribed):
                yield from self._misplacements(dispatch, job)

    def _standing(self, name: JobId) -> str:
        jobs = self._ledger.jobs
        if name in jobs.live:
            return "runs already"
        if jobs.named(name):
            return "is an array, and not one of its elements"
        return "is gone" if jobs.was_submitted(number_of(name)) else "was never submitted"

    def _misplacements(self, dispatch: Dispatch, job: Job) -> Iterator[Violation]:
        cluster, spec = self._ledger.cluster, job.spec
        if closed := dispatch.hosts & cluster.closed:
            yield _by(dispatch, Rule.CLOSED_HOST, f"is on the closed {self._hosts(closed)}")
        if (queue := cluster.queues.get(spec.queue)) and queue.closed:
            yield _by(dispatch, Rule.CLOSED_QUEUE, f"starts from the closed queue {queue.name}")
        if self._aspects and (
            short := shortfall(spec, dispatch.parts, dispatch.shared, cluster, self._aspects)
        ):
            yield _by(dispatch, _ASPECTS[short[0]], short[1])
        for held, hosts in dispatch.parts:
            for name in held:
                having = cluster.totals(name)[1]
                if hosts & ~having and (having or not self._is_sketched):
                    if name == SLOTS or name in rusage_names(spec.request):
                        text = f"takes {name} on {self._hosts(hosts & ~having)}, where there is none"
                        yield _by(dispatch, Rule.CAPACITY, text)

    def _hosts(self, hosts: HostSet) -> str:
        names = hosts_text(names_of(hosts, self._ledger.cluster.names))
        return f"host{'s' * (hosts.bit_count() > 1)} {names}"

    def _overdrafts(self, dispatch: Dispatch) -> Iterator[Violation]:
        """Each consumable that the dispatch drew on, and of which more is in use than there is."""
        ledger = self._ledger
        cluster = ledger.cluster

        def over(rule: Rule, kind: str, what: str, used: float, total: int) -> Violation:
            accounted = f"overdrawn {kind}" if kind != "limit" or ledger.our_policy else ""
            overdraft = what, used, total
            text = "takes more than is left"
            return Violation(rule, dispatch.id, text, accounted, overdraft, dispatch)

        for name, amount in dispatch.shared.items():
            used = ledger.shared.get(name, 0)
            if amount > 0 and name in cluster.shared and _exceeds(used, cluster.shared[name]):
                yield over(Rule.CAPACITY, "shared", f"shared {name}", used, cluster.shared[name])
        for held, hosts in dispatch.parts:
            for name, amount in held.items():
                totals, having = cluster.totals(name)
                # Another scheduler may keep count of something that no host lists.
                checked = hosts if ledger.our_policy else hosts & having
                at = ledger.hosts.first_above(name, totals, checked)
                if amount > 0 and at is not None:
                    used, total = ledger.hosts.on(at, name), amount_on(totals, at)
                    yield over(Rule.CAPACITY, "host", f"{cluster.names[at]} {name}", used, total)
        for limit in dispatch.limits:
            if not limit.per_host:
                wanted = counted(dispatch.total(), limit.caps)
                for name, cap in limit.caps.items():
                    used = ledger.limits[limit.name].get(name, 0)
                    if wanted[name] > 0 and _exceeds(used, cap):
                        yield over(Rule.LIMITS, "limit", f"{limit.name} {name}", used, cap)
            elif on_hosts := ledger.host_limits.get(limit.name):
                for held, hosts in dispatch.parts:
                    wanted = counted(held, limit.caps)
                    for name, cap in limit.caps.items():
                        at = on_hosts.first_above(name, planes_of([(cap, hosts)]), hosts)
                        if wanted[name] > 0 and at is not None:
                            where = f"{limit.on(cluster.names[at])} {name}"
                            yield over(Rule.HOST_LIMITS, "limit", where, on_hosts.on(at, name), cap)


def _by(dispatch: Dispatch, rule: Rule, text: str, accounted: str = "") -> Violation:
    return Violation(rule, dispatch.id, text, accounted, dispatch=dispatch)


def _exceeds(used: float, total: int) -> bool:
    return used > total and (type(used) is int or not isclose(used, total, abs_tol=RESIDUE))
