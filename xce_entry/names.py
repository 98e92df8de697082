"""Sharing the names of our packages with a user's modules, in one process.

Inside `own_packages` the names mean our packages. Outside it they mean what they would if we were
not installed, and our packages only where that is nothing. Ours are loaded once either way: between
uses they are set aside, out of `sys.modules`.
"""

import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

ROOT = Path(__file__).parent.parent
PACKAGES = frozenset({"harness", "strategies", "xce"})

_aside: dict[str, ModuleType] = {}


@contextmanager
def own_packages() -> Iterator[None]:
    """It may be nested. Child processes that are given `sys.path` find our packages too."""
    in_use = {
        name for name in PACKAGES if _is_ours(getattr(sys.modules.get(name), "__spec__", None))
    }
    borrowed = PACKAGES - in_use
    theirs = _take(sys.modules, borrowed)
    sys.modules.update(_take(_aside, borrowed))
    sys.path.insert(0, str(ROOT))
    _FINDER.depth += 1
    try:
        yield
    finally:
        _FINDER.depth -= 1
        with suppress(ValueError):
            sys.path.remove(str(ROOT))
        give_way(borrowed)
        sys.modules.update(theirs)


def give_way(packages: Collection[str] = PACKAGES) -> None:
    """Set these packages of ours aside, so that the next import of each name is decided afresh."""
    _aside.update(_take(sys.modules, packages))
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


def is_shadowed() -> bool:
    """Whether a plain import of one of our packages would find something else."""
    return not all(_is_ours(PathFinder.find_spec(name)) for name in PACKAGES)


class _Finder:
    """Steps in only where an import outside `own_packages` is about to load a package of ours."""

    depth = 0

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if self.depth or name not in PACKAGES or not _is_ours(PathFinder.find_spec(name)):
            return None
        # Ours would hide a folder with no `__init__.py`, and a module later on the path.
        theirs = PathFinder.find_spec(
            name, [entry for entry in sys.path if Path(entry).absolute() != ROOT]
        )
        if theirs and _is_users_code(theirs):
            if not theirs.origin:  # or it would search the whole path again, and find ours
                theirs.submodule_search_locations = list(theirs.submodule_search_locations or ())
            return theirs
        return ModuleSpec(name, self) if name in _aside else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules.update(_take(_aside, [module.__name__]))


_FINDER = _Finder()


def _is_ours(spec: ModuleSpec | None) -> bool:
    return bool(spec and spec.origin and Path(spec.origin) == ROOT / spec.name / "__init__.py")


def _is_users_code(spec: ModuleSpec) -> bool:
    """Not a folder of data or tests, nor a second copy of our package."""
    if spec.origin:
        return not any((up / __package__).is_dir() for up in Path(spec.origin).parents[1:2])
    folders = map(Path, spec.submodule_search_locations or ())
    files = (file.name for folder in folders for file in folder.rglob("*.py"))
    return any(not name.startswith(("test_", "conftest")) for name in files)


def _take(modules: dict[str, ModuleType], packages: Collection[str]) -> dict[str, ModuleType]:
    names = [name for name in list(modules) if name.partition(".")[0] in packages]
    return {name: modules.pop(name) for name in names}
