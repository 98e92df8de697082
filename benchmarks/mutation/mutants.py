"""mutmut's mutants, which are applied in memory so that no file changes."""

import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import reduce
from importlib import import_module
from pathlib import Path
from textwrap import indent
from types import FunctionType
from typing import Any, NamedTuple

import libcst
from mutmut.configuration import config
from mutmut.mutation.file_mutation import create_mutations

# mutmut leaves decorated functions alone.
_PROPERTY = re.compile(r"@(cached_)?property$", re.MULTILINE)


class Mutant(NamedTuple):
    path: Path
    function: str  # with its class
    change: str  # the lines as mutated, which tell it from the function's other mutants
    lines: range  # of the code that it replaces
    source: str  # of the whole function

    @property
    def place(self) -> str:
        return f"{self.path.as_posix()}:{self.function}"

    def apply(self) -> None:
        """Swap the function's code for good, so do it in a fork."""
        module = import_module(".".join(self.path.with_suffix("").parts))
        target: Any = reduce(
            lambda owner, name: vars(owner)[name], self.function.split("."), module
        )
        target = getattr(target, "func", None) or getattr(target, "fget", target)
        scope: dict[str, type] = {}
        # In a class, `super()` compiles as it did.
        text = f"from __future__ import annotations\nclass Holder:\n{indent(self.source, '    ')}"
        exec(compile(text, "<mutant>", "exec"), vars(module), scope)
        mutated: FunctionType = vars(scope["Holder"])[target.__name__]
        code = mutated.__code__.replace(co_freevars=target.__code__.co_freevars)
        target.__code__, target.__defaults__ = code, mutated.__defaults__


def source_files() -> list[Path]:
    paths = config().source_paths
    return [file for path in paths for file in sorted(path.glob("*.py")) or [path]]


def mutants_of(path: Path) -> Iterator[Mutant]:
    module, mutations, _, _ = create_mutations(str(path), _PROPERTY.sub("", path.read_text()))
    classes = {
        method: f"{node.name.value}."
        for node in module.body
        if isinstance(node, libcst.ClassDef)
        for method in node.body.body
    }
    seen: Counter[tuple[str, str]] = Counter()
    for mutation in mutations:
        function, span = mutation.contained_by_top_level_function, mutation.source_span
        if isinstance(function, libcst.FunctionDef) and span:
            mutated: Any = function.deep_replace(mutation.original_node, mutation.mutated_node)
            source = module.code_for_node(mutated)
            name = classes.get(function, "") + function.name.value
            change = _change(module.code_for_node(function), source)
            seen[name, change] += 1
            if seen[name, change] > 1:
                change += f" #{seen[name, change]}"
            yield Mutant(path, name, change, range(span.start_line, span.end_line + 1), source)


def _change(original: str, mutated: str) -> str:
    old, new = ([line.strip() for line in text.splitlines()] for text in (original, mutated))
    return " ".join(
        " ".join(new[low:high]) or f"without {' '.join(old[start:end])}"
        for tag, start, end, low, high in SequenceMatcher(None, old, new).get_opcodes()
        if tag != "equal"
    )
