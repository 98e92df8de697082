"""What can be seen of a scheduler at the end of a round, in the core's compact form."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from xce.model.decisions import Decision
from xce.model.hostsets import Planes
from xce.model.jobs import JobId, JobState


class Usage(NamedTuple):
    """What running jobs hold, this round's dispatches included. Zeros are left out.

    A limit instance shows its `jobs`, capped or not, and the resources that it caps. One that
    only pending jobs match is there with nothing in it. Mappings have no meaningful order.
    """

    res_in_use: Mapping[str, Planes]
    shared_in_use: Mapping[str, int]
    limits: Mapping[str, Mapping[str, int]]  # cluster-wide instance, resource
    host_limits: Mapping[str, Mapping[str, Planes]]  # instance without its `/h=`, resource


class Observation(NamedTuple):
    """Nothing in it changes afterwards."""

    round: int
    time: int
    decisions: list[Decision]
    reconstructed: int  # this many leading decisions were adopted, not decided
    usage: Usage | None  # unavailable while a job runs on an unknown allocation
    states: Mapping[JobId, JobState]  # each job that changed state, and where it ended up
    errors: Sequence[str]  # plugin errors, and events that could not be applied
    hosts: tuple[str, ...]  # for the masks, removed hosts too; one object until one is added
