"""The one door to pycapnp. No reader and no `KjException` gets past it."""

import struct
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from xce.model.errors import InputError
from xce.wire.frames import MAX_PAYLOAD_BYTES, too_long

T = TypeVar("T")

Reader: TypeAlias = Any
"""A pycapnp struct or list reader. It is valid only inside `Struct.decode`."""

Fields: TypeAlias = dict[str, Any]
"""A struct to be written, by field name."""

SCHEMA_FILE = Path(__file__).with_name("xce.capnp")

_FIRST_SEGMENT_WORDS = 512
_ONE_SEGMENT = bytes(4)


@cache
def _loaded() -> tuple[Any, Any, type[Exception]]:
    import capnp  # takes 50 ms, which commands without a codec should not pay

    # The global parser aborts the process if it meets one schema by two paths.
    parser = capnp.SchemaParser()
    return parser, parser.load(str(SCHEMA_FILE)), capnp.KjException


class _Filler:
    """Fills builders of one struct, four times as fast as pycapnp does from a dictionary."""

    def __init__(self, schema: Any) -> None:
        self._fields = dict(schema.fields)
        self._inner: dict[str, _Filler] = {}

    def fill(self, builder: Any, values: Fields) -> None:
        fields = self._fields
        for name, value in values.items():
            kind = type(value)
            if kind is dict:
                self._fill_inner(name, builder._init_by_field(fields[name]), value)
            elif kind is not list:
                builder._set_by_field(fields[name], value)
            elif value:
                items = builder._init_by_field(fields[name], len(value))
                for index, item in enumerate(value):
                    if type(item) is dict:
                        self._fill_inner(name, items[index], item)
                    else:
                        items[index] = item

    def _fill_inner(self, name: str, builder: Any, values: Fields) -> None:
        if name not in self._inner:
            self._inner[name] = _Filler(builder.schema)
        self._inner[name].fill(builder, values)


class Struct:
    """One struct of the schema. Its fields are read all at once, in the order of their numbers."""

    def __init__(self, name: str) -> None:
        self._name = name

    @cached_property
    def _type(self) -> Any:
        return getattr(_loaded()[1], self._name)

    @cached_property
    def _fields(self) -> list[Any]:
        return list(self._type.schema.fields_list)

    @cached_property
    def _filler(self) -> _Filler:
        return _Filler(self._type.schema)

    def values(self, reader: Reader) -> Iterator[Any]:
        return map(reader._get_by_field, self._fields)  # six times as fast as attributes

    def each(self, readers: Reader) -> Iterator[Iterator[Any]]:
        return map(self.values, readers)

    def encode(self, **fields: Any) -> bytes:
        builder = self._type.new_message(_FIRST_SEGMENT_WORDS)
        try:
            self._filler.fill(builder, fields)
            return builder.to_bytes()  # type: ignore[no-any-return]
        except (_loaded()[2], OverflowError, UnicodeError):
            pass
        raise self._refusal(fields.values())

    def pack(self, *values: int | bytes | None) -> bytes:
        """A quicker `encode` for a struct of numbers and data: every field, in order."""
        builder = self._type.new_message(_FIRST_SEGMENT_WORDS)
        put = builder._set_by_field
        try:
            for field, value in zip(self._fields, values):  # noqa: B905
                if value:
                    put(field, value)
            return builder.to_bytes()  # type: ignore[no-any-return]
        except (_loaded()[2], OverflowError):
            pass
        raise self._refusal(values)

    def _refusal(self, values: Iterable[object]) -> InputError:
        size = sum(len(value) for value in values if isinstance(value, bytes))
        return too_long(size) if size > MAX_PAYLOAD_BYTES else unfit(self._name)

    def decode(self, data: bytes, convert: Callable[[Reader], T]) -> T:
        """What `convert` copies out of a serialized message."""
        # Everything is read once, so only pointers that overlap can reach this limit.
        limit_words = len(data) + 64
        try:
            if data.startswith(_ONE_SEGMENT):  # spares the cost of a context manager
                return convert(self._type.from_segments((data[8:],), limit_words))
            with self._type.from_bytes(data, limit_words) as reader:
                return convert(reader)
        except InputError as error:
            cause = str(error)
        except (_loaded()[2], ValueError, IndexError, struct.error):
            cause = f"malformed {self._name} message"
        # Raised out here so that no traceback holds a reader: printing a corrupt one aborts.
        reader = None
        raise InputError(cause)


def unfit(what: str) -> InputError:
    return InputError(f"{what} holds a number beyond 64 bits, or text that is not Unicode")
