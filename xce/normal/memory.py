"""The normal driver inside its controller's process, on supplied time."""

from collections.abc import Sequence

from xce.core.core import CoreFactory
from xce.model.decisions import Published
from xce.model.events import Event
from xce.model.recordings import Snapshot
from xce.normal.driver import NormalDriver


class MemoryTransport:
    """Hands values over as they are."""

    result: Published

    def __init__(self) -> None:
        self._inbox: list[Event] = []
        self._late: list[Event] = []

    def send(self, before: list[Event], during: list[Event]) -> None:
        """`during` arrives just after the driver has next looked."""
        self._inbox = self._inbox + before if self._inbox else before
        self._late = during

    def receive(self) -> Sequence[Event]:
        arrived, self._inbox, self._late = self._inbox, self._late, []
        return arrived

    def publish(self, result: Published) -> None:
        self.result = result


class EncodedTransport(MemoryTransport):
    """Passes everything through the bytes that a socket would carry."""

    def __init__(self) -> None:
        super().__init__()
        from xce.wire import messages  # the codec is slow to load

        self._codec = messages

    def receive(self) -> Sequence[Event]:
        return self.carry_events(super().receive())

    def carry_events(self, events: Sequence[Event]) -> Sequence[Event]:
        return self._codec.decode_events(self._codec.encode_events(events))

    def publish(self, result: Published) -> None:
        self.result = self._codec.decode_published(self._codec.encode_published(result))


class MemoryScheduler:
    def __init__(
        self,
        make_core: CoreFactory,
        initial: Snapshot,
        transport: MemoryTransport,
        driver: type[NormalDriver] = NormalDriver,
    ) -> None:
        self._now = initial.time
        self._transport = transport
        self.driver = driver(make_core, initial, transport, lambda: self._now)

    def round(self, now: int, before: list[Event], during: list[Event]) -> Published:
        self._now = now
        self._transport.send(before, during)
        self.driver.run_round()
        return self._transport.result
