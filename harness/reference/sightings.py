"""Turns that a search took, which its decisions do not show."""

from enum import Enum, auto


class Sighting(Enum):
    BUCKET_ROLLED_BACK = auto()  # a plan failed after its first bucket had found a host
    MEMBER_ROLLED_BACK = auto()  # a compound failed after its first member was placed
    LATER_PLAN_WON = auto()
    LATER_CHOICE_WON = auto()
    MEMBERS_SHARED_HOST = auto()
    REAL_TOTAL_BROKE_LIMIT = auto()
    CLASS_FAILED_AGAIN = auto()  # in one round
    CLASS_FAILED_DIFFERENTLY = auto()  # and a fresh attempt gave another reason
    CLASS_FITTED_AFTER_FAILING = auto()
