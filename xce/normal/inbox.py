"""The events that a controller has sent and no round has applied yet."""

from xce.model.errors import InputError
from xce.model.events import AddHost, Event, ForceStart
from xce.model.recordings import Snapshot
from xce.wire.messages import decode_events, is_held
from xce.wire.outcomes import check_hosts

MAX_HELD_BYTES = 64 << 20


class Inbox:
    def __init__(self, initial: Snapshot) -> None:
        self.round_is_due = False
        self._hosts = {host.name for host in initial.hosts}
        self._due: list[Event] = []
        self._held: list[Event] = []
        self._held_bytes = 0

    def put(self, message: bytes) -> None:
        """Take all of a message, or raise `InputError` and take none of it."""
        events, held = decode_events(message), is_held(message)
        if held and self._held_bytes + len(message) > MAX_HELD_BYTES:
            raise InputError(f"over {MAX_HELD_BYTES >> 20} MB of events are held")
        added = set()
        for event in events:
            if isinstance(event, AddHost) and event.host.name not in self._hosts:
                added.add(event.host.name)
            elif isinstance(event, ForceStart):
                check_hosts(event.allocation, len(self._hosts) + len(added))
        self._hosts |= added
        self._held += events
        self._held_bytes += len(message)
        if not held:
            self._due += self._held
            self._held, self._held_bytes, self.round_is_due = [], 0, True

    def take(self) -> list[Event]:
        due, self._due, self.round_is_due = self._due, [], False
        return due
