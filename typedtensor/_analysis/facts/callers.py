"""Which of a file's definitions may be called in circumstances that they do not show.

Followed by itself, a definition is taken to run with gradients on, and with or without a GPU.
"""

import ast
from collections.abc import Iterable
from functools import lru_cache
from typing import Final

from typedtensor._analysis import syntax

_SWITCHES: Final = ("no_grad", "inference_mode", "set_grad_enabled")


@lru_cache(maxsize=64)
def in_other_modes(tree: ast.Module) -> set[str | None]:
    """The names of what may be called inside a `with` block, a decorated function, or the like."""
    nodes = list(ast.walk(tree))
    blocks = [e for e in nodes if isinstance(e, ast.With) or _decorators(e)]
    statements = (each.value for each in nodes if isinstance(each, ast.Expr))
    switches_for_all = any(
        syntax.called_name(each) in _SWITCHES for each in (*statements, *syntax.own_nodes(tree))
    )
    return _called_from(blocks, tree) | (
        syntax.mentioned_names(tree) if switches_for_all else set()
    )


@lru_cache(maxsize=64)
def behind_tests_for_a_gpu(tree: ast.Module) -> set[str | None]:
    """The names of what may be called only if there is a GPU, or only if there is none."""
    answers = {
        name
        for each in syntax.own_nodes(tree)
        if isinstance(each, ast.Assign | ast.AnnAssign) and _asks(each, set())
        for name in syntax.bound_names(each)
    }
    guarded: set[str | None] = set()
    blocks: list[ast.AST] = []
    for node in ast.walk(tree):
        if any(_asks(each, answers) for each in _decorators(node)):
            guarded.add(syntax.bound_name(node))
            blocks.append(node)
        for position, statement in enumerate(body := _statements(node)):
            if isinstance(statement, ast.If | ast.Assert) and _asks(statement.test, answers):
                blocks += body[position:] if _may_leave(statement) else [statement]
    return guarded | set(map(syntax.bound_name, blocks)) | _called_from(blocks, tree)


def _asks(node: ast.AST, answers: set[str]) -> bool:
    is_asked = any(syntax.called_name(each) == "is_available" for each in ast.walk(node))
    return is_asked or not answers.isdisjoint(syntax.mentioned_names(node))


def _may_leave(statement: ast.stmt) -> bool:
    return any(
        isinstance(each, ast.Assert | ast.Raise | ast.Return)
        or syntax.called_name(each) in ("exit", "error", "skip")
        for each in ast.walk(statement)
    )


def _decorators(node: ast.AST) -> list[ast.expr]:
    return node.decorator_list if isinstance(node, ast.FunctionDef) else []


def _statements(node: ast.AST) -> list[ast.stmt]:
    return body if isinstance(body := getattr(node, "body", None), list) else []


def _called_from(blocks: Iterable[ast.AST], tree: ast.Module) -> set[str | None]:
    definitions = [e for e in ast.walk(tree) if isinstance(e, ast.FunctionDef | ast.ClassDef)]
    found: set[str | None] = set()
    pending = list(blocks)
    while pending:
        called = set(map(syntax.called_name, ast.walk(pending.pop()))) - found
        found |= called
        pending += (each for each in definitions if each.name in called)
    return found
