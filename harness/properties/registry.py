"""The properties, in the order in which they are checked."""

from enum import Enum, auto
from typing import NamedTuple


class Needs(Enum):
    ANY_TARGETS = auto()
    OUR_POLICY = auto()  # it is checked of an outside live target only on request
    OUR_SIM = auto()


class Property(NamedTuple):
    module: str  # in this package
    needs: Needs
    claim: str


PROPERTIES = {
    "equivalence": Property("equivalence", Needs.ANY_TARGETS, "the replay equals the live run"),
    "policy": Property("policy", Needs.OUR_POLICY, "the reference model decides the same"),
}
