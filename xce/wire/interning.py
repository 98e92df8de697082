"""Parts: values that repeat are encoded once, sent once and decoded once."""

from collections.abc import Callable
from typing import Any, TypeVar

from xce.model.errors import InputError
from xce.wire.schema import Reader, Struct

K = TypeVar("K")
V = TypeVar("V")

_MEMO_BYTES = 4 << 20
_ENTRY_BYTES = 1 << 10  # what the Python objects of even a small value take


class Memo(dict[K, V]):
    """Results of a pure function, all forgotten when their encodings weigh too much together."""

    __slots__ = ("_function", "_weigh", "_weight")

    def __init__(self, function: Callable[[K], V], weigh: Callable[[Any, Any], int]) -> None:
        self._function = function
        self._weigh = weigh
        self._weight = 0

    def __missing__(self, key: K) -> V:
        value = self._function(key)
        if self._weight > _MEMO_BYTES:
            self.clear()
            self._weight = 0
        self._weight += _ENTRY_BYTES + self._weigh(key, value)
        self[key] = value
        return value


def encodings(encode: Callable[[K], bytes]) -> Memo[K, bytes]:
    return Memo(encode, lambda _, data: len(data))


def decodings(struct: Struct, convert: Callable[[Reader], V]) -> Memo[bytes, V]:
    return Memo(lambda data: struct.decode(data, convert), lambda data, _: len(data))


class PartTable(dict[bytes, int]):
    """A writer's table. Looking a part up gives its index, and adds it if it is new."""

    __slots__ = ("_unsent",)

    def __init__(self) -> None:
        self._unsent: list[bytes] = []

    def __missing__(self, part: bytes) -> int:
        index = self[part] = len(self)
        self._unsent += len(part).to_bytes(4, "little"), part
        return index

    def take_unsent(self) -> bytes:
        data = b"".join(self._unsent)
        self._unsent.clear()
        return data


def split_parts(data: bytes) -> list[bytes]:
    parts = []
    end = 0
    size = len(data)
    while end < size:
        start = end + 4
        end = start + int.from_bytes(data[end:start], "little")
        parts.append(data[start:end])
    if end > size:
        raise InputError("a part is longer than its frame")
    return parts
