"""Requests as JSON, for a target that would rather not parse them."""

from typing import assert_never

from harness.jsonl.fields import Message, line_bytes
from harness.reference.selection import ALIASES, ALWAYS_TRUE, selects
from xce.model.events import (
    AddHost,
    ClusterEvent,
    Event,
    Modify,
    Reconfigure,
    RemoveHost,
    UpdateHost,
)
from xce.model.jobs import JobSpec
from xce.model.recordings import Snapshot
from xce.model.resreq import (
    Compound,
    Defined,
    Expr,
    Name,
    Number,
    Op,
    Per,
    Primary,
    Request,
    Text,
    choices_of,
)

_MOST_REMEMBERED = 256


class ParsedRequests:
    """Show it every event in order. It follows the cluster, to say which hosts a select accepts."""

    def __init__(self, initial: Snapshot) -> None:
        self._hosts = {host.name: dict(host.attributes) for host in initial.hosts}
        self._shared = dict(initial.shared)
        self._selects: dict[Expr, object] = {}  # each that has been sent, and its tree
        self._keys: dict[Request, bytes] = {}  # while the cluster stays as it is

    def keys_for(self, event: Event) -> bytes:
        """What to add to the event's line, before its closing brace."""
        if isinstance(event, JobSpec | Modify) and (request := event.request) is not None:
            if (keys := self._keys.get(request)) is None:
                if len(self._keys) >= _MOST_REMEMBERED:
                    self._keys.clear()
                keys = self._keys[request] = _as_keys({"request": self._choices(request)})
            return keys
        if not isinstance(event, ClusterEvent):
            return b""
        self._keys.clear()
        return _as_keys(self._follow(event))

    def _follow(self, event: Event) -> Message:
        match event:
            case AddHost(host):
                self._hosts.setdefault(host.name, dict(host.attributes))
                return {"accepted_by": self._accepting(host.name)}
            case RemoveHost(name):
                self._hosts.pop(name, None)
            case UpdateHost(name, attributes) if name in self._hosts:
                self._hosts[name].update(attributes)
                return {"accepted_by": self._accepting(name)}
            case Reconfigure(shared=shared) if shared is not None:
                self._shared = dict(shared)
        return {}

    def _choices(self, request: Request) -> list[list[Message]]:
        return [
            [self._member(*member) for member in choice.members]
            if isinstance(choice, Compound)
            else [self._member(None, choice)]
            for choice in choices_of(request)
        ]

    def _member(self, tasks: int | None, primary: Primary) -> Message:
        select, span, rusage = primary.select, primary.span, []
        for name, amount, per in primary.rusage:
            shared = name in self._shared
            way = per or (Per.JOB if shared else Per.HOST)
            rusage.append({"name": name, "amount": amount, "per": way, "shared": shared})
        return {
            "tasks": tasks,
            "select": None if select is None else self._selects.setdefault(select, _tree(select)),
            "hosts": None if select is None else self._accepted_by(select),
            "rusage": rusage,
            "span": span and span._asdict(),
        }

    def _accepted_by(self, select: Expr) -> list[str]:
        hosts = self._hosts.items()
        return [name for name, own in hosts if selects(select, name, self._shared | own)]

    def _accepting(self, host: str) -> list[object]:
        has = self._shared | self._hosts[host]
        return [tree for select, tree in self._selects.items() if selects(select, host, has)]


def _as_keys(message: Message) -> bytes:
    return b"," + line_bytes(message)[1:-2] if message else b""


def _tree(expression: Expr) -> object:
    match expression:
        case Op() if expression in ALWAYS_TRUE:
            return 1
        case Op(operator, operands):
            return {"op": operator, "args": list(map(_tree, operands))}
        case Name(name):
            return {"name": ALIASES.get(name, name)}
        case Defined(name):
            return {"defined": ALIASES.get(name, name)}
        case Number(value) | Text(value):
            return value
        case _:
            assert_never(expression)
