"""Requests prepared for the search, once for all the classes that ask the same."""

from collections.abc import Hashable, Sequence

from xce.core.cluster import Cluster
from xce.core.jobs import JobClass
from xce.core.limits import Instance
from xce.core.parts import Part
from xce.core.plugins import Allocator, Hooks
from xce.model.resreq import Alternative, Compound, Per, SpanKind, choices_of, members_of


class Demand:
    __slots__ = ("cache_key", "choices", "only_part")

    def __init__(self, choices: list[list[Part]], cache_key: object) -> None:
        self.choices = choices
        # Shared by demands that differ only in tasks, and fail alike from some count on.
        self.cache_key = cache_key
        self.only_part = choices[0][0] if len(choices) == 1 == len(choices[0]) else None


class Demands:
    def __init__(self, cluster: Cluster, hooks: Hooks, allocators: Sequence[Allocator]) -> None:
        self._cluster = cluster
        self._hooks = hooks
        self._allocators = allocators
        self._demands: dict[Hashable, Demand] = {}
        self._cache_keys: dict[Hashable, object] = {}

    def of(self, job_class: JobClass, matches: tuple[Instance, ...]) -> Demand:
        """What the class asks for, under these limit instances."""
        kind = job_class.request, matches, job_class.exclusive
        demand = self._demands.get((kind, job_class.tasks))
        if demand is None:
            if len(self._demands) >= self._cluster.tuning.kept_demands:
                self.forget()
            choices = self._prepare(job_class, matches)
            cache_key = object()
            if _fails_alike_at_any_count(choices[0][0]):
                cache_key = self._cache_keys.setdefault(kind, cache_key)
            demand = self._demands[kind, job_class.tasks] = Demand(choices, cache_key)
        return demand

    def forget(self) -> None:
        self._demands.clear()
        self._cache_keys.clear()

    def _prepare(self, job_class: JobClass, matches: tuple[Instance, ...]) -> list[list[Part]]:
        request = job_class.request
        choices = []
        for choice_number, choice in enumerate(choices_of(request), 1):
            parts = []
            for member_number, member in enumerate(members_of(choice, job_class.tasks), 1):
                part = Part(
                    self._cluster,
                    member,
                    choice_number if isinstance(request, Alternative) else 0,
                    member_number if isinstance(choice, Compound) else 0,
                )
                part.exclusive = job_class.exclusive
                for prepare in self._hooks.prepare:
                    prepare(part, matches)
                part.allocator = self._allocator_for(part)
                parts.append(part)
            choices.append(parts)
        return choices

    def _allocator_for(self, part: Part) -> Allocator:
        for allocator in self._allocators:
            if allocator.accepts(part):
                return allocator
        raise LookupError("no allocator accepts the request")


def _fails_alike_at_any_count(part: Part) -> bool:
    """Whether more tasks cannot fit where fewer do not, and would pend for the same reason."""
    return (
        not part.choice
        and not part.member
        and (part.span is None or part.span.kind is SpanKind.BLOCK)
        and all(usage.per is not Per.JOB for usage in part.request.rusage)
        and not any(need.per_host or need.per_task for need in part.shared_needs)
    )
