"""What a plugin can hook into. Hooks are called in the order that their plugins registered."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from xce.core.backlog import Backlog
    from xce.core.cluster import Cluster
    from xce.core.jobs import Job, JobClass, Rank
    from xce.core.limits import Instance
    from xce.core.parts import Part
    from xce.core.planes import Buckets
    from xce.core.tracing import SearchTrace
    from xce.model.decisions import Allocation
    from xce.model.hostsets import HostSet


class Plugin:
    """Override the hooks that you need; the others cost nothing."""

    dormant = False  # no hook but `configure` is called, until that clears this and returns true

    def configure(self, cluster: Cluster) -> bool:
        """The cluster has changed. Return true to be charged again for every running job."""
        return False

    def begin_round(self, time: int) -> None:
        """An error here costs the round its decisions."""

    def elect(self, job: Job) -> None:
        """The job is about to be tried, which it is not if the cache knows that it must fail.

        An error here, or in anything else done for the job, costs it its decision.
        """

    def prepare(self, part: Part, matches: tuple[Instance, ...]) -> None:
        """Add needs to a part, which then serves every class with this request and matches."""

    def commit(self, job: Job, allocation: Allocation) -> None:
        """The job is about to be dispatched."""

    def charge(self, job_class: JobClass, allocation: Allocation, sign: int) -> None:
        """A job of the class takes (1) or gives back (-1) this, perhaps only on trial."""

    def end_round(self) -> None:
        """Every decision of the round is made."""


class Picker(Plugin, ABC):
    """Keeps the pending jobs in order, and hands them to the allocator one at a time."""

    @abstractmethod
    def add(self, job: Job) -> None: ...

    @abstractmethod
    def remove(self, job: Job) -> None: ...

    @abstractmethod
    def classes(self) -> list[JobClass]:
        """The classes that have a pending job."""

    @abstractmethod
    def begin_pass(self) -> Iterator[Job]:
        """The first job of each class that is not held, and those offered meanwhile, in order."""

    @abstractmethod
    def has_preempting(self) -> bool:
        """Whether a pass will come to a job of a queue that preempts."""

    @abstractmethod
    def release(self, job_class: JobClass) -> None:
        """The class is no longer held. Until now no pass came to its jobs unasked."""

    @abstractmethod
    def offer_held(self) -> None:
        """Let the held classes into the pass that has just begun, to get their reasons."""

    def backlog(self, make: Callable[[], Backlog]) -> Backlog | None:
        """An index of the pending classes, up to date, if there are enough to need one."""
        return None

    def begin_short_pass(self) -> Iterator[Job]:
        """As `begin_pass`, but without the jobs that the `backlog` just given rules out."""
        return self.begin_pass()

    @abstractmethod
    def offer_next(self, job_class: JobClass, after: Rank) -> None:
        """Let the class's first job behind this rank into the pass."""


class Allocator(Plugin, ABC):
    """Chooses hosts for a part. The first allocator that accepts a part gets it."""

    @abstractmethod
    def accepts(self, part: Part) -> bool: ...

    @abstractmethod
    def allocate(self, part: Part, held: HostSet, trace: SearchTrace | None) -> Buckets | int:
        """Tasks on hosts, or else a task count from which on this part must fail.

        `held` is where the job's earlier members are.
        """


class Hooks:
    """For each hook, the methods of the plugins that override it."""

    def __init__(self, plugins: Sequence[Plugin]) -> None:
        self.configured = list(plugins)
        self.begin_round: list[Callable[..., Any]] = []
        self.elect: list[Callable[..., Any]] = []
        self.prepare: list[Callable[..., Any]] = []
        self.commit: list[Callable[..., Any]] = []
        self.charge: list[Callable[..., Any]] = []
        self.end_round: list[Callable[..., Any]] = []
        self.refresh()

    def register(self, plugin: Plugin) -> None:
        self.configured.append(plugin)
        self.refresh()

    def refresh(self) -> None:
        awake = [plugin for plugin in self.configured if not plugin.dormant]
        for name in "begin_round", "elect", "prepare", "commit", "charge", "end_round":
            default = getattr(Plugin, name)
            getattr(self, name)[:] = [
                getattr(each, name) for each in awake if getattr(type(each), name) is not default
            ]
