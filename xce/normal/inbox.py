"""The events that a controller has sent and no round has applied yet."""

from xce.model.errors import InputError
from xce.model.events import AddHost, Event, ForceStart, RemoveHost, follow_hosts
from xce.model.recordings import Snapshot
from xce.wire.messages import decode_events, is_held
from xce.wire.outcomes import check_hosts

MAX_HELD_BYTES = 64 << 20


class Inbox:
    def __init__(self, initial: Snapshot) -> None:
        self.round_is_due = False
        self._hosts = initial.host_order()
        self._due: list[Event] = []
        self._held: list[Event] = []
        self._held_bytes = 0

    def put(self, message: bytes) -> None:
        """Take all of a message, or raise `InputError` and take none of it."""
        events, held = decode_events(message), is_held(message)
        if held and self._held_bytes + len(message) > MAX_HELD_BYTES:
            raise InputError(f"over {MAX_HELD_BYTES >> 20} MB of events are held")
        hosts = self._hosts
        if any(isinstance(event, AddHost | RemoveHost) for event in events):
            hosts = hosts.copy()
        for event in events:
            follow_hosts(hosts, (event,))
            if isinstance(event, ForceStart):
                check_hosts(event.allocation, len(hosts.names))
                if event.allocation.hosts & hosts.removed:
                    raise InputError("a forced start is on a host that has been removed")
        self._hosts = hosts
        self._held += events
        self._held_bytes += len(message)
        if not held:
            self._due += self._held
            self._held, self._held_bytes, self.round_is_due = [], 0, True

    def take(self) -> list[Event]:
        due, self._due, self.round_is_due = self._due, [], False
        return due
