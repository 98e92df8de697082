"""What no decision may do, under any policy."""

from collections.abc import Collection, Iterable, Iterator
from enum import StrEnum
from math import ceil

from attrs import frozen

from harness.ledger.amounts import is_short
from harness.ledger.ledger import Dispatch, Ledger
from harness.ledger.requests import Aspect, rusage_names, shortfall
from harness.reference.cluster import counted
from harness.reference.jobs import Job
from xce.model.errors import InputError, quoted, suggestion
from xce.model.events import Acknowledge, Event, Finish, Tick
from xce.model.formatting import hosts_text
from xce.model.hostsets import HostSet, amount_on, names_of, planes_of
from xce.model.jobs import JobId, job_label, number_of
from xce.model.resources import JOBS, SLOTS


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
    WAKE = "wake"


ALL_RULES = frozenset(Rule)
ACCOUNTING_RULES = frozenset(
    {Rule.PENDING, Rule.HOST, Rule.CAPACITY, Rule.LIMITS, Rule.HOST_LIMITS}
)

_ASPECTS = {aspect: Rule[str(aspect.name)] for aspect in Aspect}


def check_waivers(waived: Collection[str], target: str) -> None:
    for name in sorted(waived):
        if name not in ALL_RULES:
            advice = suggestion(name, map(str, Rule)) or f"; the rules are {', '.join(Rule)}"
            raise InputError(f"waives: there is no rule {quoted(name)}{advice}", target)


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
        self._owed: dict[JobId, JobId] = {}  # a job that has not started, and a victim of it
        self._aspects = Aspect(sum(a.value for a, rule in _ASPECTS.items() if rule in rules))

    def of_dispatch(self, dispatch: Dispatch) -> Violation | None:
        """The first rule that it breaks. The ledger has just yielded it."""
        for violation in self._broken_by(dispatch):
            if violation.rule in self._rules:
                return violation
        return None

    def of_round(self, events: Iterable[Event]) -> Violation | None:
        """The first that the round's other decisions break, once the ledger has them all."""
        ledger = self._ledger
        if ledger.stray_pends and Rule.PENDING in self._rules:
            name = ledger.stray_pends[0]
            return Violation(Rule.PENDING, name, f"gets a PEND, but {self._standing(name)}")
        if (self._owed or ledger.preemptions) and Rule.PREEMPTION in self._rules:
            return self._vain_preemption(events)
        return None

    def of_reserve(self, name: JobId) -> Violation | None:
        if Rule.PENDING not in self._rules or self._ledger.has_pended(name):
            return None
        return Violation(Rule.PENDING, name, f"gets a reservation, but {self._standing(name)}")

    def _vain_preemption(self, events: Iterable[Event]) -> Violation | None:
        """The job has the next round too, unless that brings something which could stop it."""
        ledger, owed = self._ledger, self._owed
        self._owed = {}
        # A job that started in this round may have been preempted since.
        started = {victim for victim, _, _ in ledger.preemptions}
        started.update(name for name in ledger.jobs.changed if name in ledger.running)
        for victim, preemption, ran in ledger.preemptions:
            beneficiary = preemption.for_job
            if not ran:
                return Violation(Rule.PREEMPTION, victim, "is preempted, but does not run")
            if beneficiary is not None and beneficiary not in started:
                if not ledger.has_pended(beneficiary):
                    text = f"is preempted for job {job_label(beneficiary)}, which"
                    return Violation(
                        Rule.PREEMPTION, victim, f"{text} {self._standing(beneficiary)}"
                    )
                self._owed[beneficiary] = victim
        if all(isinstance(event, Acknowledge | Finish | Tick) for event in events):
            for name, victim in owed.items():
                if name not in started and name not in ledger.dropped:
                    text = f"has not started, though job {job_label(victim)} was preempted for it"
                    return Violation(Rule.PREEMPTION, name, text)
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
        if spec.exclusive or spec.throttle or spec.after or self._ledger.exclusive.whole:
            yield from self._intrusions(dispatch, job)
        if self._aspects and (
            short := shortfall(spec, dispatch.parts, dispatch.shared, cluster, self._aspects)
        ):
            yield _by(dispatch, _ASPECTS[short[0]], short[1])
        for held, hosts in dispatch.parts:
            for name in held:
                having = cluster.totals(name)[1]
                lacking = hosts & ~having if having or not self._is_sketched else 0
                if lacking and (name == SLOTS or name in rusage_names(spec.request)):
                    text = f"takes {name} on {self._hosts(lacking)}, where there is none"
                    yield _by(dispatch, Rule.CAPACITY, text)

    def _intrusions(self, dispatch: Dispatch, job: Job) -> Iterator[Violation]:
        """What it does in spite of other jobs."""
        ledger, spec = self._ledger, job.spec
        for held, hosts in dispatch.parts:
            if spec.exclusive:
                own = planes_of([(ceil(held[SLOTS]), hosts)])
                at, text = ledger.hosts.first_above(SLOTS, own, hosts), "is exclusive, but shares"
            else:
                at, text = ledger.exclusive.first_above(JOBS, (), hosts), "shares"
            if at is not None:
                others = (n for n, d in ledger.running.items() if d.hosts >> at & 1 and n != job.id)
                whom = f"{'the exclusive ' * (not spec.exclusive)}job {job_label(next(others))}"
                yield _by(dispatch, Rule.EXCLUSIVE, f"{text} {self._hosts(1 << at)} with {whom}")
        if spec.throttle and (running := ledger.throttled[spec.number]) > spec.throttle:
            text = f"makes {running} running elements, in an array throttled to {spec.throttle}"
            yield _by(dispatch, Rule.THROTTLE, text)
        for number in ledger.awaited_by(job):
            if ledger.jobs.was_submitted(number) or not self._is_sketched:
                yield _by(dispatch, Rule.AFTER, f"starts before job {number} is gone")

    def _hosts(self, hosts: HostSet) -> str:
        names = hosts_text(names_of(hosts, self._ledger.cluster.names))
        return f"host{'s' * (hosts.bit_count() > 1)} {names}"

    def _overdrafts(self, dispatch: Dispatch) -> Iterator[Violation]:
        """Each consumable that the dispatch drew on, and of which more is in use than there is."""
        ledger = self._ledger
        cluster, over = ledger.cluster, self._overdraft
        for name, amount in dispatch.shared.items():
            used = ledger.shared.get(name, 0)
            if amount > 0 and name in cluster.shared and is_short(cluster.shared[name], used):
                yield over(
                    dispatch, Rule.CAPACITY, "shared", f"shared {name}", used, cluster.shared[name]
                )
        for held, hosts in dispatch.parts:
            for name, amount in held.items():
                totals, having = cluster.totals(name)
                # Another scheduler may keep count of something that no host lists.
                checked = hosts if ledger.our_policy else hosts & having
                at = ledger.hosts.first_above(name, totals, checked)
                if amount > 0 and at is not None:
                    used, total = ledger.hosts.on(at, name), amount_on(totals, at)
                    yield over(
                        dispatch, Rule.CAPACITY, "host", f"{cluster.names[at]} {name}", used, total
                    )
        for limit in dispatch.limits:
            if not limit.per_host:
                wanted = counted(dispatch.total(), limit.caps)
                for name, cap in limit.caps.items():
                    used = ledger.limits[limit.name].get(name, 0)
                    if wanted[name] > 0 and is_short(cap, used):
                        yield over(
                            dispatch, Rule.LIMITS, "limit", f"{limit.name} {name}", used, cap
                        )
            elif on_hosts := ledger.host_limits.get(limit.name):
                for held, hosts in dispatch.parts:
                    wanted = counted(held, limit.caps)
                    for name, cap in limit.caps.items():
                        at = on_hosts.first_above(name, planes_of([(cap, hosts)]), hosts)
                        if wanted[name] > 0 and at is not None:
                            where = f"{limit.name}/h={cluster.names[at]} {name}"
                            yield over(
                                dispatch,
                                Rule.HOST_LIMITS,
                                "limit",
                                where,
                                on_hosts.on(at, name),
                                cap,
                            )

    def _overdraft(
        self, dispatch: Dispatch, rule: Rule, kind: str, what: str, used: float, total: int
    ) -> Violation:
        accounted = f"overdrawn {kind}" if kind != "limit" or self._ledger.our_policy else ""
        text = "takes more than is left"
        return Violation(rule, dispatch.id, text, accounted, (what, used, total), dispatch)


def _by(dispatch: Dispatch, rule: Rule, text: str, accounted: str = "") -> Violation:
    return Violation(rule, dispatch.id, text, accounted, dispatch=dispatch)
