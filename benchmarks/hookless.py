"""A copy of the product whose core has no tracing hooks, to measure what they cost when off."""

import ast
import shutil
from pathlib import Path

_ROOT = Path(__file__).parents[1]


class _WithoutHooks(ast.NodeTransformer):
    """Drops each test of a tracer, and the parameter that carries a trace through the search."""

    def visit_If(self, node: ast.If) -> ast.AST | None:
        is_hook = ast.unparse(node.test) in ("trace", "self.tracer")
        return None if is_hook else self.generic_visit(node)

    def visit_Assign(self, node: ast.Assign) -> ast.AST | None:
        return None if ast.unparse(node.targets[0]) == "trace" else self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST | None:
        return None if node.arg == "trace" else node

    def visit_Name(self, node: ast.Name) -> ast.AST | None:
        return None if node.id == "trace" else node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST | None:
        return ast.Pass() if node.module == "xce.core.tracing" else node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        return None if ast.unparse(node.target) == "self.tracer" else self.generic_visit(node)


def copy_product(folder: Path, with_hooks: bool) -> None:
    for package in "xce", "strategies", "harness":
        shutil.copytree(_ROOT / package, folder / package)
    core = folder / "xce" / "core"
    for name in () if with_hooks else ("tracing.py", "capture.py"):
        (core / name).unlink()
    for path in core.glob("*.py"):
        tree = ast.parse(path.read_text())
        source = ast.unparse(tree if with_hooks else _WithoutHooks().visit(tree))
        if not with_hooks and "trace" in source.lower():
            raise SystemExit(f"{path.name} has a hook that this benchmark cannot take out")
        path.write_text(source)
