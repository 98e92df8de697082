"""Parts: values that repeat are encoded once, sent once and decoded once."""

from collections.abc import Callable
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")

_MEMO_BYTES = 1 << 20


class Memo(dict[K, V]):
    """Results of a pure function to or from bytes, forgotten when they weigh too much."""

    def __init__(self, function: Callable[[K], V]) -> None:
        self._function = function
        self._weight = 0

    def __missing__(self, key: K) -> V:
        value = self._function(key)
        if self._weight > _MEMO_BYTES:
            self.clear()
            self._weight = 0
        self._weight += len(key if isinstance(key, bytes) else value)  # type: ignore[arg-type]
        self[key] = value
        return value


class PartTable(dict[bytes, int]):
    """A writer's table. Looking a part up gives its index, and adds it if it is new."""

    def __init__(self) -> None:
        self.size_bytes = 0
        self._unsent: list[bytes] = []

    def __missing__(self, part: bytes) -> int:
        index = self[part] = len(self)
        self.size_bytes += len(part)
        self._unsent.append(part)
        return index

    def take_unsent(self) -> list[bytes]:
        unsent, self._unsent = self._unsent, []
        return unsent
