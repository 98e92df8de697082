"""Fuzz targets: one module for each parser, found by looking here.

A module has `SEEDS`, a list of valid inputs, and `check(data)`, which takes any bytes. It may
raise `InputError`; any other exception is a fault. `WORDS`, if it is there, lists tokens that
the fuzzer should try to insert, and `mutate(data, random)` makes most of its mutations.
"""

import pkgutil
from contextlib import suppress
from importlib import import_module
from types import ModuleType


def names() -> list[str]:
    return [found.name for found in pkgutil.iter_modules(__path__) if found.name[0] != "_"]


def load(name: str) -> ModuleType:
    return import_module(f"fuzz.{name}")


def words_of(target: ModuleType) -> list[bytes]:
    return getattr(target, "WORDS", [])


def attempt(target: ModuleType, data: bytes) -> None:
    from xce.model.errors import InputError  # not before the fuzzer can instrument it

    with suppress(InputError):
        target.check(data)
