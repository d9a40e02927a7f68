"""Compiling a script, and the modules beside it, so that their loops can be cut short."""

import ast
import builtins
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, ModuleType
from typing import Final

from typedtensor._backend.dry import is_installed
from typedtensor._dry_run.budget import Budget, Loop

# The builtin through which instrumented code reaches `Probes`.
_PROBES: Final = "__dry_run__"


class Probes:
    """What instrumented code calls."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self.unreached: dict[int, range] = {}  # the lines of the script's blocks, by their first

    def loop(self) -> Loop:
        """Begin a loop."""
        return Loop(self._budget)

    def reach(self, line: int) -> None:
        """Begin a block."""
        self.unreached.pop(line, None)


def _parsed(template: str, beside: ast.AST) -> ast.stmt:
    [statement] = ast.parse(template).body
    for node in ast.walk(statement):
        ast.copy_location(node, beside)
    return statement


class _Loops(ast.NodeTransformer):
    def visit_For(self, node: ast.For) -> ast.AST:
        self.generic_visit(node)
        node.iter = self._budgeted(node.iter)
        return node

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        self.generic_visit(node)
        node.iter = node.iter if node.is_async else self._budgeted(node.iter)
        return node

    def visit_While(self, node: ast.While) -> list[ast.stmt]:
        self.generic_visit(node)
        name = f"__loop_{node.lineno}__"
        node.body.insert(0, _parsed(f"if not {name}.goes_on(): break", node.test))
        return [_parsed(f"{name} = {_PROBES}.loop()", node.test), node]

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        return node if _is_compiled(node) else self.generic_visit(node)

    @staticmethod
    def _budgeted(items: ast.expr) -> ast.expr:
        statement = _parsed(f"{_PROBES}.loop().through()", items)
        assert isinstance(statement, ast.Expr)
        assert isinstance(statement.value, ast.Call)
        statement.value.args.append(items)
        return statement.value


def _is_compiled(node: ast.AST) -> bool:
    """Whether a function goes to a compiler such as Numba, which could not call the probes."""
    names = map(ast.unparse, getattr(node, "decorator_list", ()))
    return any("jit" in name and "script" not in name for name in names)


def _mark_blocks(node: ast.AST, unreached: dict[int, range]) -> None:
    """Have each block say when it is reached, except those that only handle or raise errors."""
    if _is_compiled(node) or isinstance(node, ast.ExceptHandler):
        return
    for child in ast.iter_child_nodes(node):
        _mark_blocks(child, unreached)
    if not isinstance(node, ast.FunctionDef | ast.If | ast.For | ast.While | ast.match_case):
        return
    for block in (node.body, getattr(node, "orelse", [])):
        has_docstring = isinstance(node, ast.FunctionDef) and ast.get_docstring(node) is not None
        statements = block[has_docstring:]
        if statements and not isinstance(statements[-1], ast.Raise | ast.Pass):
            first, last = statements[0].lineno, statements[-1].end_lineno
            unreached[first] = range(first, (last or first) + 1)
            block.insert(has_docstring, _parsed(f"{_PROBES}.reach({first})", statements[0]))


def compiled(source: bytes, path: str, probes: Probes | None = None) -> CodeType:
    """The code of a file, instrumented. With `probes`, they learn which blocks are reached."""
    tree = ast.parse(source, path)
    if probes is not None:
        _mark_blocks(tree, probes.unreached)
    return compile(_Loops().visit(tree), path, "exec", dont_inherit=True)


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:  # neither reads a .pyc file nor writes one
        return compiled(self.get_data(self.path), self.path)


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if spec is None or type(spec.loader) is not SourceFileLoader:
            return None
        if is_installed(spec.loader.path):
            return None
        spec.loader = _Loader(name, spec.loader.path)
        return spec


@contextmanager
def instrumenting(probes: Probes) -> Iterator[None]:
    """For a while, instrumented code can run, and the project's modules are imported as such."""
    finder = _Finder()
    sys.meta_path.insert(sys.meta_path.index(PathFinder), finder)
    setattr(builtins, _PROBES, probes)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
