"""A fault as an edit to the scheduler's source, read from a batch file.

The edited module is compiled in memory. While the fault is planted, each function that the edit
changes has the new code in place of its own, so every caller meets it and no file is touched.
"""

import sys
import tomllib
from collections.abc import Iterator
from importlib import import_module
from inspect import CO_NEWLOCALS
from pathlib import Path
from threading import Lock
from types import CodeType, FunctionType

from attrs import frozen

from harness.faults.planting import ANY_PROPERTY, Build, Fault
from xce.model.errors import InputError, placed
from xce.wire.interning import Memo
from xce.workload.textfiles import open_text

_KEYS = {"name": str, "summary": str, "deep": bool, "file": str, "old": str, "new": str}
_WRAPPED = "__func__", "__wrapped__", "fget", "func"  # where decorators keep their function
_FEED_ALL_CACHES = "model", "wire", "workload"  # a cache in any package may hold their results


@frozen
class Edit:
    place: str  # for errors
    file: str  # such as xce/core/table.py
    old: str  # which is in the file exactly once
    new: str

    def build(self) -> Build:
        with placed(self.place):
            return Build(planted=_Planted(self._swaps(), self.file.split("/")[1]))

    def _swaps(self) -> list[tuple[FunctionType, CodeType]]:
        try:
            module = import_module(self.file.removesuffix(".py").replace("/", "."))
        except ModuleNotFoundError:
            raise _stale(f"there is no {self.file}") from None
        path = str(module.__file__)
        source = Path(path).read_text(encoding="utf-8")
        if (count := source.count(self.old)) != 1:
            raise _stale(f"its old text is in {self.file} {count} times, not once")
        try:
            edited = compile(source.replace(self.old, self.new), path, "exec", dont_inherit=True)
        except SyntaxError as error:
            raise InputError(f"the edited {self.file} does not compile: {error}") from None
        swaps = []
        for code in _changed(compile(source, path, "exec", dont_inherit=True), edited):
            function = _function_named(module, code.co_qualname)
            if function.__code__.co_freevars != code.co_freevars:
                raise InputError("an edit cannot add or remove a function's use of super()")
            swaps.append((function, code))
        if not swaps:
            raise InputError("the edit changes nothing")
        return swaps


def read_batch(path: Path) -> list[Fault]:
    """Nothing is compiled until a fault is built."""
    with open_text(path) as text:
        try:
            bugs = tomllib.loads(text.read()).get("bugs")
        except tomllib.TOMLDecodeError as error:
            raise InputError(str(error), str(path)) from None
    if not (bugs and isinstance(bugs, list)):
        raise InputError("a batch of faults needs [[bugs]] tables", str(path))
    faults: dict[str, Fault] = {}
    for number, bug in enumerate(bugs, 1):
        place = f"{path}: bug {number}"
        caught_by = str(bug.pop("caught_by", "")) if isinstance(bug, dict) else ""
        if not isinstance(bug, dict) or {key: type(bug[key]) for key in bug} != _KEYS:
            cause = "it needs name, summary, file, old and new as strings, and deep as a boolean"
            raise InputError(cause, place)
        name, file = bug["name"], bug["file"]
        if not (file.startswith("xce/") and file.endswith(".py")):
            raise InputError(f"{file!r} is not a module of the scheduler, in xce/", place)
        if name in faults or ":" in name:
            raise InputError(f"the name {name!r} is there twice, or has a colon", place)
        edit = Edit(f"{path}: {name}", file, bug["old"], bug["new"])
        faults[name] = Fault(
            name, bug["summary"], caught_by or ANY_PROPERTY, edit.build, bug["deep"]
        )
    return list(faults.values())


class _Planted:
    """The edit is in force inside a `with`, which may be nested or entered by several threads."""

    def __init__(self, swaps: list[tuple[FunctionType, CodeType]], package: str) -> None:
        self._swaps = swaps
        self._feeds = ("xce.", "harness.") if package in _FEED_ALL_CACHES else f"xce.{package}"
        self._depth = 0
        self._lock = Lock()

    def __enter__(self) -> None:
        with self._lock:
            self._depth += 1
            if self._depth == 1:
                self._swap()

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._depth -= 1
            if not self._depth:
                self._swap()

    def _swap(self) -> None:
        """Caches are emptied, or one version's results would be taken for the other's."""
        for at, (function, code) in enumerate(self._swaps):
            self._swaps[at] = function, function.__code__
            function.__code__ = code
        for name, module in list(sys.modules.items()):
            for value in vars(module).values() if name.startswith(self._feeds) else ():
                if isinstance(value, Memo):
                    value.clear()
                elif hasattr(type(value), "cache_clear") and _has_arguments(value):
                    value.cache_clear()


def _has_arguments(cached: object) -> bool:
    """A cache without a key makes something once, such as the schema, which must stay one."""
    code = getattr(getattr(cached, "__wrapped__", None), "__code__", None)
    return code is not None and code.co_argcount > 0


def _changed(honest: CodeType, edited: CodeType) -> Iterator[CodeType]:
    """The outermost functions that differ between two versions of a module or a class."""
    if _meaning(honest) == _meaning(edited):
        return
    if edited.co_flags & CO_NEWLOCALS:
        yield edited
        return
    if _meaning(honest, inner=False) != _meaning(edited, inner=False):
        raise InputError("an edit must lie inside the body of a function")
    for one, other in zip(honest.co_consts, edited.co_consts, strict=True):
        if isinstance(one, CodeType):
            yield from _changed(one, other)


def _meaning(code: CodeType, inner: bool = True) -> object:
    """Without line numbers, which an edit shifts for all that follows it."""
    constants = [
        (inner and _meaning(value)) if isinstance(value, CodeType) else _constant(value)
        for value in code.co_consts
    ]
    return code.co_code, code.co_names, code.co_varnames, code.co_exceptiontable, constants


def _constant(value: object) -> object:
    return value if isinstance(value, frozenset) else repr(value)  # 1 is not 1.0, nor True


def _function_named(module: object, name: str) -> FunctionType:
    found = module
    for part in name.split("."):
        found = vars(found).get(part) if hasattr(found, "__dict__") else None
    while inner := next(filter(None, (getattr(found, key, None) for key in _WRAPPED)), None):
        found = inner
    if not isinstance(found, FunctionType) or found.__code__.co_qualname != name:
        raise InputError(f"an edit must lie inside a named function, and {name} is none")
    return found


def _stale(why: str) -> InputError:
    return InputError(f"this fault no longer fits the scheduler: {why}")
