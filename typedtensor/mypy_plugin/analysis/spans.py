"""Where a node of mypy's tree is, as `ast` would say."""

import ast
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

from mypy import nodes

from typedtensor._analysis.sources import Source

Span: TypeAlias = tuple[int, int, int, int]


class Spans:
    """The places of one file's expressions.

    On a line that is not all ASCII, the columns of mypy's native parser count neither bytes nor
    characters. There a call is found by its lines and by the name that it calls.
    """

    def __init__(self, path: Path, text: bytes) -> None:
        self._source = Source("", path, text)
        self._uneven = {n for n, line in enumerate(text.splitlines(), 1) if not line.isascii()}

    def of(self, node: nodes.Context) -> Span | None:
        """The span of an expression, if that can be told."""
        if node.end_line is None or node.end_column is None:
            return None
        if self._uneven.isdisjoint((node.line, node.end_line)):
            return node.line, node.column, node.end_line, node.end_column
        if not isinstance(node, nodes.CallExpr):
            return None
        alike = self._calls[node.line, node.end_line, getattr(node.callee, "name", None)]
        return self._source.place(alike[0])[1:] if len(alike) == 1 else None

    @cached_property
    def _calls(self) -> dict[tuple[int, int | None, str | None], list[ast.Call]]:
        found = defaultdict(list)
        for each in ast.walk(self._source.tree):
            if isinstance(each, ast.Call):
                name = getattr(each.func, "id", None) or getattr(each.func, "attr", None)
                found[each.lineno, each.end_lineno, name].append(each)
        return found
