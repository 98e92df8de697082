"""The header of a recording."""

from xce.model.recordings import Header
from xce.wire.schema import Struct

_HEADER = Struct("Header")


def encode_header(header: Header) -> bytes:
    return _HEADER.encode(origin=header.origin, hasPends=header.has_pends)


def decode_header(payload: bytes) -> Header:
    return _HEADER.decode(payload, lambda reader: Header(*_HEADER.values(reader)))
