"""What the model's work cost, and which paths it took."""

from enum import Enum, auto
from math import inf

from attrs import Factory, define


class SearchMark(Enum):
    """Coverage marks that a round's decisions do not show."""

    BUCKET_ROLLED_BACK = auto()  # a plan failed after its first bucket had found a host
    MEMBER_ROLLED_BACK = auto()  # a compound failed after its first member was placed
    LATER_PLAN_WON = auto()
    LATER_CHOICE_WON = auto()
    MEMBERS_SHARED_HOST = auto()
    REAL_TOTAL_BROKE_LIMIT = auto()
    CLASS_FAILED_AGAIN = auto()  # in one round
    CLASS_FAILED_DIFFERENTLY = auto()  # and a fresh attempt gave another reason
    CLASS_FITTED_AFTER_FAILING = auto()
    PREEMPTION_WOULD_NOT_HELP = auto()  # the job did not fit with every candidate released
    CANDIDATE_SPARED = auto()
    CANDIDATE_SPARED_AFTER_VICTIM = auto()
    PREEMPTED_FOR_SHARED = auto()  # a victim was one because of what it held of a shared resource
    PREEMPTED_FOR_LIMIT = auto()
    PREEMPTED_FOR_EXCLUSIVITY = auto()


class OverBudget(Exception):
    """The model stopped in the middle of a round, and cannot go on."""


@define
class Effort:
    """A step is a look at one job or one host. It does not depend on the machine or its load."""

    budget: float = inf
    steps: int = 0
    marks: set[SearchMark] = Factory(set)

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > self.budget:
            raise OverBudget
