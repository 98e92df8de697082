"""What no dispatch may do, under any policy."""

from collections.abc import Iterator
from math import isclose

from attrs import frozen

from harness.ledger.amounts import RESIDUE
from harness.ledger.ledger import Dispatch, Ledger
from harness.reference.cluster import counted
from xce.model.hostsets import amount_on, planes_of
from xce.model.jobs import job_label


@frozen
class Violation:
    rule: str  # a word or two, without ids, names or amounts
    summary: str
    overdraft: tuple[str, float, int] | None = None  # of what, the amount in use, and the total


def violation_in(dispatch: Dispatch, ledger: Ledger) -> Violation | None:
    """The first rule that it breaks. The ledger has just yielded it."""
    if dispatch.unknown_host is not None:
        summary = f"is dispatched to the unknown host {dispatch.unknown_host!r}"
        return _violation("no such host", dispatch, summary)
    if dispatch.job is None:
        return _violation("not pending", dispatch, "is dispatched, but does not pend")
    if not dispatch.forced and (first := next(_overdrafts(dispatch, ledger), None)):
        return _violation(f"overdrawn {first[0]}", dispatch, "takes more than is left", first[1:])
    return None


def _violation(
    rule: str, dispatch: Dispatch, summary: str, overdraft: tuple[str, float, int] | None = None
) -> Violation:
    return Violation(rule, f"job {job_label(dispatch.id)} {summary}", overdraft)


def _overdrafts(dispatch: Dispatch, ledger: Ledger) -> Iterator[tuple[str, str, float, int]]:
    """Each consumable that the dispatch drew on, and of which more is in use than there is."""
    cluster = ledger.cluster
    for name, amount in dispatch.shared.items():
        used = ledger.shared.get(name, 0)
        if amount > 0 and name in cluster.shared and _exceeds(used, cluster.shared[name]):
            yield "shared", f"shared {name}", used, cluster.shared[name]
    for held, hosts in dispatch.parts:
        for name, amount in held.items():
            totals, having = cluster.totals(name)
            # Only our policy says that a host has none of what it does not list.
            checked = hosts if ledger.our_policy else hosts & having
            if amount > 0 and (at := ledger.hosts.first_above(name, totals, checked)) is not None:
                where = f"{cluster.names[at]} {name}"
                yield "host", where, ledger.hosts.on(at, name), amount_on(totals, at)
    for limit in dispatch.limits:
        if not limit.per_host:
            wanted = counted(dispatch.total(), limit.caps)
            for name, cap in limit.caps.items():
                used = ledger.limits[limit.name].get(name, 0)
                if wanted[name] > 0 and _exceeds(used, cap):
                    yield "limit", f"{limit.name} {name}", used, cap
        elif on_hosts := ledger.host_limits.get(limit.name):
            for held, hosts in dispatch.parts:
                wanted = counted(held, limit.caps)
                for name, cap in limit.caps.items():
                    at = on_hosts.first_above(name, planes_of([(cap, hosts)]), hosts)
                    if wanted[name] > 0 and at is not None:
                        where = f"{limit.on(cluster.names[at])} {name}"
                        yield "limit", where, on_hosts.on(at, name), cap


def _exceeds(used: float, total: int) -> bool:
    return used > total and (type(used) is int or not isclose(used, total, abs_tol=RESIDUE))
