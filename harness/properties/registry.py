"""The properties, in the order in which they are checked."""

from enum import Enum, auto

from attrs import frozen


class Needs(Enum):
    ONE_RUN = auto()  # any live run will do, so a second run is held to it too
    REPLAY = auto()
    RESTART = auto()
    OTHER_TARGET = auto()
    OUR_POLICY = auto()  # it is checked of an outside live target only on request
    OUR_SIM = auto()
    OURS = auto()  # both of our drivers, since it is about the code around them


@frozen
class Property:
    module: str  # in this package
    needs: Needs
    claim: str


PROPERTIES = {
    "encoding": Property("encoding", Needs.OURS, "what is decoded equals what was encoded"),
    "equivalence": Property("equivalence", Needs.REPLAY, "the replay equals the live run"),
    "accounting": Property("accounting", Needs.ONE_RUN, "usage is what running jobs hold"),
    "legality": Property("legality", Needs.ONE_RUN, "no decision breaks a request or a limit"),
    "progress": Property("progress", Needs.ONE_RUN, "what can start does, and nothing leaks"),
    "policy": Property("policy", Needs.OUR_POLICY, "the reference model decides the same"),
    "controller": Property("controller", Needs.OURS, "the events are what the workload calls for"),
    "snapshot": Property("snapshot", Needs.OUR_SIM, "a replay can begin at any snapshot"),
    "reconciliation": Property(
        "reconciliation", Needs.OUR_SIM, "an early acknowledgement changes only a marking"
    ),
    "degradation": Property("degradation", Needs.OUR_SIM, "unknown usage is never invented"),
    "verification": Property("verification", Needs.OUR_SIM, "an altered decision is reported"),
    "containment": Property("containment", Needs.OUR_SIM, "a plugin's error leaves no trace"),
    "fixed-point": Property("fixed_point", Needs.OUR_SIM, "the sim's output replays to itself"),
    "non-interference": Property("non_interference", Needs.OUR_SIM, "debugging changes nothing"),
    "trace": Property("trace", Needs.OUR_SIM, "each trace bears out its decision"),
    "restart": Property("restart", Needs.RESTART, "restarts between rounds change nothing"),
    "daemon": Property("daemon", Needs.OURS, "how messages arrive changes nothing"),
    "run": Property("run", Needs.OURS, "`xce run` schedules alike, and reports it truly"),
    "sim-command": Property("sim_command", Needs.OURS, "`--sim` prints and exits truly"),
    "read-back": Property("read_back", Needs.OURS, "what is printed reads back the same"),
    "recording": Property("recording", Needs.OURS, "its bytes are what the manual says"),
    "wording": Property("wording", Needs.OURS, "decisions are printed in the manual's words"),
    "spelling": Property("spelling", Needs.OURS, "every way to write an input reads the same"),
    "against": Property("against", Needs.OTHER_TARGET, "another scheduler decides the same"),
}

SEARCH_SHARES = {
    "snapshot": 1 / 4,
    **dict.fromkeys(["reconciliation", "progress"], 1 / 8),
    **dict.fromkeys(["restart", "recording", "wording", "degradation", "verification"], 1 / 12),
    **dict.fromkeys(["read-back", "spelling", "fixed-point"], 1 / 12),
    **dict.fromkeys(["daemon", "containment", "non-interference", "trace"], 1 / 30),
    "sim-command": 1 / 80,
}
"""How many of a search's workloads the costly ones see, where our own scheduler is under test."""
