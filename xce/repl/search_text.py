"""The middle of a trace: choices, members, checks, plans and the verdicts on hosts."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import assert_never

from xce.model.decisions import Allocation, Attempted, Reason
from xce.model.formatting import count_text
from xce.model.hostsets import HostSet, amount_on
from xce.model.jobs import job_label
from xce.model.resreq import SpanKind
from xce.model.traces import (
    Claim,
    HostCheck,
    JobSearch,
    PartSearch,
    Plan,
    PreemptionSearch,
    SharedCheck,
    Victim,
)
from xce.repl.style import (
    Page,
    Style,
    alike_hosts,
    demand_text,
    first_host,
    jobs_brief,
    path_text,
    subject,
)

_FOLD_ABOVE = 3  # more plans than this in a row, with the same verdicts, are told as one


class SearchText:
    def __init__(self, page: Page, style: Style, full: bool) -> None:
        self._page = page
        self._style = style
        self._full = full
        self._alike: dict[HostCheck, list[HostSet]] = {}

    def attempt(self, attempt: JobSearch) -> None:
        add, style = self._page.add, self._style
        add(1, f"cluster-wide limits matched: {', '.join(attempt.limits) or 'none'}")
        if attempt.host_limits:
            add(1, f"host-scoped limits matched: {', '.join(attempt.host_limits)}")
        search = attempt.preemption
        if search and search.victims:
            add(1, f"it does not fit as things stand: {style.causes(search.unaided.causes)}")
            add(1, f"preemption: it fits with {candidates_text(search)} released")
            victims = (f"victim: {victim_text(each, style)}" for each in search.victims)
            self._page.add_many(2, victims, len(search.victims))
            if spared := {*search.candidates}.difference(each.job for each in search.victims):
                add(2, f"spared: {jobs_brief([*spared])}, since it still fits beside them")
            add(1, "it is placed with the victims gone")
        self._parts(attempt)
        if search and search.hopeless:
            add(1, hopeless_text(search, style))

    def _parts(self, attempt: JobSearch) -> None:
        add, style = self._page.add, self._style
        for part, following in zip(attempt.parts, (*attempt.parts[1:], None), strict=False):
            path = path_text(part.choice, part.member)
            if not path:
                self._part(1, part)
                continue
            add(1, f"{path}: {demand_text(part.tasks, part.request)}")
            self._part(2, part)
            add(2, _part_outcome(part.outcome, style))
            if part.abandoned:
                add(1, f"rollback: the earlier members give up {style.hosts(part.abandoned)}")
            is_last = not (following and following.choice == part.choice)
            if part.choice and part.member and is_last and part.outcome is not None:
                fits = isinstance(part.outcome, Allocation)
                add(1, f"choice {part.choice} {'fits' if fits else 'fails'}")

    def _part(self, depth: int, part: PartSearch) -> None:
        add = self._page.add
        for check in part.shared_checks:
            add(depth, f"check {self._shared_check(check)}")
        splits = part.request.span is None
        split_over = 0
        for _, run in groupby(enumerate(part.plans, 1), lambda pair: _verdicts_of(pair[1])):
            plans = list(run)
            folded = plans[1:] if len(plans) > _FOLD_ABOVE else []
            for number, plan in plans[: len(plans) - len(folded)]:
                if splits and _buckets(plan) > split_over + 1:
                    skipped = "-".join(map(str, sorted({split_over + 1, _buckets(plan) - 1})))
                    add(depth, f"splits over {skipped} hosts are skipped: they must fail likewise")
                split_over = _buckets(plan)
                add(depth, f"plan {number}: {_shape(plan, part)}")
                self._plan(depth + 1, plan, part.host_checks)
            if folded:
                (first, _), (last, plan) = folded[0], folded[-1]
                split_over = _buckets(plan)
                add(depth, f"plans {first}-{last} meet the same verdicts, to {_shape(plan, part)}")
        if splits and 0 < split_over < part.tasks and part.plans[-1].rolled_back is not None:
            add(depth, "splits over more hosts are skipped: too few have room")
        if part.room:
            add(depth, f"the hosts have {room_text(part)}")
        for check in part.rechecks:
            add(depth, f"check the real total of {self._shared_check(check)}")

    def _plan(self, depth: int, plan: Plan, checks: Sequence[HostCheck]) -> None:
        for claim in plan.claims:
            self._claim(depth, claim, checks)
        if plan.rolled_back:
            self._page.add(depth, f"not filled; rollback of {self._style.hosts(plan.rolled_back)}")
        else:
            self._page.add(depth, "filled" if plan.rolled_back is None else "not filled")

    def _claim(self, depth: int, claim: Claim, checks: Sequence[HostCheck]) -> None:
        every: list[tuple[HostSet, str | HostCheck]] = [
            (claim.claimed, "claimed"),
            (claim.closed, "closed"),
            (claim.unselected, "not selected"),
            (claim.exclusive, "exclusive"),
            (claim.taken, "already claimed"),
            *zip(claim.short, checks, strict=True),
        ]
        verdicts = [(hosts, verdict) for hosts, verdict in every if hosts]
        counts = ", ".join(f"{hosts.bit_count():,} {_name(each)}" for hosts, each in verdicts)
        tasks = count_text(claim.tasks, "task")
        self._page.add(depth, f"hosts for {tasks}: {counts or 'there are none'}")
        if self._full:
            groups = [
                (alike, verdict)
                for hosts, verdict in verdicts
                for alike in self._split(hosts, verdict)
            ]
            self._page.add_many(depth + 1, self._host_lines(groups, claim.tasks), len(groups))

    def _split(self, hosts: HostSet, verdict: str | HostCheck) -> list[HostSet]:
        """Hosts that are short share a line only where their amounts are alike."""
        if isinstance(verdict, str):
            return [hosts]
        if verdict not in self._alike:
            amounts = verdict.total, verdict.in_use, verdict.held
            self._alike[verdict] = alike_hosts(self._style.every_host, amounts)
        return [common for alike in self._alike[verdict] if (common := alike & hosts)]

    def _host_lines(
        self, groups: list[tuple[HostSet, str | HostCheck]], tasks: int
    ) -> Iterator[str]:
        for hosts, verdict in sorted(groups, key=lambda group: first_host(group[0])):
            line = f"{self._style.hosts(hosts, self._style.lines)} {_name(verdict)}"
            if isinstance(verdict, HostCheck):
                planes = verdict.total, verdict.in_use, verdict.held
                total, in_use, held = (amount_on(each, first_host(hosts)) for each in planes)
                amounts = total, in_use, held - in_use, verdict.wanted(tasks)
                line += f": {self._levels(verdict.resource, amounts)}"
            yield line

    def _shared_check(self, check: SharedCheck) -> str:
        amounts = check.total, check.in_use, check.uncommitted, check.wanted
        text = self._levels(check.resource, amounts)
        return f"{subject(*check[:3])}: {text}: {'short' if check.short else 'enough'}"

    def _levels(self, resource: str, amounts: Sequence[int]) -> str:
        labelled = zip(("total", "in use", "uncommitted", "wanted"), amounts, strict=True)
        return ", ".join(f"{label} {self._style.amount(resource, n)}" for label, n in labelled)


def candidates_text(search: PreemptionSearch) -> str:
    plural = "s" * (len(search.candidates) > 1)
    return f"the candidate{plural}, {jobs_brief(search.candidates)},"


def victim_text(victim: Victim, style: Style) -> str:
    return f"job {job_label(victim.job)}; with it put back: {style.causes(victim.why.causes)}"


def hopeless_text(search: PreemptionSearch, style: Style) -> str:
    assert search.hopeless
    causes = style.causes(search.hopeless.causes)
    return f"preemption does not help; with {candidates_text(search)} released: {causes}"


def room_text(part: PartSearch) -> str:
    tasks = sum(each * hosts.bit_count() for each, hosts in part.room)
    hosts = sum(hosts.bit_count() for _, hosts in part.room)
    uneven = ", but in no even split" if tasks >= part.tasks else ""
    return f"room for {count_text(tasks, 'task')} on {count_text(hosts, 'host')}{uneven}"


def _name(verdict: str | HostCheck) -> str:
    return verdict if isinstance(verdict, str) else f"short of {subject(*verdict[:3])}"


def _verdicts_of(plan: Plan) -> object:
    return plan.rolled_back, [claim[2:] for claim in plan.claims]


def _buckets(plan: Plan) -> int:
    return sum(buckets for _, buckets in plan.shape)


def _shape(plan: Plan, part: PartSearch) -> str:
    span = part.request.span
    if span and span.kind is SpanKind.BLOCK:
        size, blocks = plan.shape[0]
        return f"one pass for {count_text(blocks, 'block')} of {count_text(size, 'task')}"
    return " and ".join(
        f"{count_text(buckets, 'host')} with {count_text(tasks, 'task')}"
        for tasks, buckets in plan.shape
    )


def _part_outcome(outcome: Attempted | None, style: Style) -> str:
    match outcome:
        case None:
            return "cut short by the error"
        case Allocation():
            return f"placed: {style.placement(outcome)}"
        case Reason(causes):
            return f"fails: {style.causes([c._replace(choice=0, member=0) for c in causes])}"
        case _:
            assert_never(outcome)
