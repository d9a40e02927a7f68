"""The kinds of mistake that people make, each as a change to one line.

Nothing here knows what a checker can catch, nor whether a change does any harm.
"""

import ast
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations, pairwise
from typing import Final, Literal, NamedTuple, TypeAlias

Role: TypeAlias = Literal["size", "tensor", "layer"]
# What each name, such as `x` or `self.norm`, holds when a line runs.
Scope: TypeAlias = Mapping[str, Role]


class Edit(NamedTuple):
    line: int
    new: str


Edits: TypeAlias = Iterator[Edit]
Span: TypeAlias = ast.expr | ast.keyword


class Site(NamedTuple):
    """The surroundings of an expression. A change that would span lines yields no edit."""

    lines: Sequence[str]
    scope: Scope

    def text(self, node: Span) -> str:
        stop = node.end_col_offset if node.lineno == node.end_lineno else None
        return self.lines[node.lineno - 1].encode()[node.col_offset : stop].decode()

    def role(self, node: ast.AST) -> Role | None:
        is_read = isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load)
        return self.scope.get(ast.unparse(node)) if is_read else None

    def is_size(self, node: ast.expr) -> bool:
        if isinstance(node, ast.BinOp):
            return self.is_size(node.left) or self.is_size(node.right)
        return self.role(node) == "size" or _integer(node) is not None

    def replace(self, node: Span, *texts: object) -> Edits:
        if node.lineno == node.end_lineno:
            before, after = self._around(node, node)
            yield from (Edit(node.lineno, f"{before}{text}{after}") for text in texts)

    def unwrap(self, node: ast.expr, inner: ast.expr) -> Edits:
        if node.lineno == node.end_lineno:
            needs_brackets = isinstance(inner, ast.BinOp | ast.IfExp | ast.Compare | ast.UnaryOp)
            yield from self.replace(
                node, ("({})" if needs_brackets else "{}").format(self.text(inner))
            )

    def remove(self, item: Span) -> Edits:
        """Take an item out of a list, with its comma."""
        if item.lineno == item.end_lineno:
            before, after = self._around(item, item)
            if after.startswith(","):
                yield Edit(item.lineno, before + after[1:].lstrip())
            else:
                yield Edit(item.lineno, before.rstrip().removesuffix(",") + after)

    def swap(self, first: ast.expr, second: ast.expr) -> Edits:
        if first.lineno == second.end_lineno:
            before, after = self._around(first, second)
            line = self.lines[first.lineno - 1].encode()
            between = line[first.end_col_offset : second.col_offset].decode()
            yield Edit(
                first.lineno, before + self.text(second) + between + self.text(first) + after
            )

    def _around(self, first: Span, last: Span) -> tuple[str, str]:
        line = self.lines[first.lineno - 1].encode()  # the offsets count bytes
        return line[: first.col_offset].decode(), line[last.end_col_offset :].decode()


Operator: TypeAlias = Callable[[ast.expr, Site], Edits]

_RESHAPES: Final = re.compile(r"view|reshape|permute|expand|repeat|unflatten")
_ALONG_DIMS: Final = re.compile(
    r"cat|concat|stack|chunk|split|unbind|mean|sum|var|std|a?max|a?min|argmax|(log_)?softmax|norm"
    r"|normalize|cumsum|cumprod|gather|topk|(un)?flatten|(un)?squeeze|transpose|movedim|size"
    r"|Flatten|Softmax|GLU"
)
_MOVES: Final = re.compile(
    r"t|transpose|permute|movedim|(un)?flatten|(un)?squeeze|view|reshape|expand|repeat|mean|sum"
    r"|contiguous|rearrange|reduce|pad|interpolate"
)
_WINDOWS: Final = re.compile(r"kernel(_size)?|strides?|pad(ding)?|dilation|groups|scale_factor")
_CONVERSIONS: Final = ("float", "double", "long", "int", "bool")
_DTYPES: Final = ("float", "float32", "float64", "long", "int64", "int32", "bool")
_INPUTS: Final = ("rand", "randn", "randint")


def _integer(node: ast.expr) -> int | None:
    if isinstance(node, ast.UnaryOp | ast.Constant) and re.fullmatch(r"-?\d+", ast.unparse(node)):
        return int(ast.unparse(node))
    return None


def _callee(node: ast.expr) -> str:
    """The last name of what a call calls. Other expressions have none."""
    match node:
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return name
    return ""


def _items(nodes: Sequence[ast.expr]) -> list[ast.expr]:
    """Arguments, with tuples and lists opened."""
    return [
        item
        for node in nodes
        for item in (node.elts if isinstance(node, ast.Tuple | ast.List) else [node])
    ]


def _arguments(node: ast.expr) -> list[ast.expr]:
    if not isinstance(node, ast.Call) or _callee(node) in ("range", "print", "isinstance"):
        return []
    return [*node.args, *(each.value for each in node.keywords)]


def _keywords(node: ast.expr, names: str | re.Pattern[str]) -> list[ast.keyword]:
    keywords = node.keywords if isinstance(node, ast.Call) else []
    return [each for each in keywords if re.fullmatch(names, each.arg or "")]


def _subject(call: ast.Call) -> ast.expr | None:
    """The `x` of `x.flatten(1)`, `torch.flatten(x, 1)` and `rearrange(x, ...)`."""
    if isinstance(call.func, ast.Attribute) and ast.unparse(call.func.value) not in ("torch", "F"):
        return call.func.value
    return call.args[0] if call.args else None


def _renamed(node: ast.expr, site: Site, role: Role) -> Edits:
    if site.role(node) == role:
        yield from site.replace(node, *(name for name, its in site.scope.items() if its == role))


def _nudged(node: ast.expr, site: Site) -> Edits:
    if (value := _integer(node)) is not None:
        yield from site.replace(node, value + 1, *[value - 1] * (value > 0))
    elif site.is_size(node):
        yield from site.replace(node, f"{site.text(node)} + 1", f"{site.text(node)} - 1")


def size_name(node: ast.expr, site: Site) -> Edits:
    return _renamed(node, site, "size")


def swapped_arguments(node: ast.expr, site: Site) -> Edits:
    if not _RESHAPES.fullmatch(_callee(node)):
        for first, second in pairwise(filter(site.is_size, _arguments(node))):
            yield from site.swap(first, second)


def multiplier(node: ast.expr, site: Site) -> Edits:
    match node:
        case ast.BinOp(left, ast.Mult() | ast.FloorDiv(), right) if site.is_size(node):
            yield from site.unwrap(node, left if _integer(left) is None else right)
            for factor in (left, right):
                if _integer(factor) is not None:
                    yield from _nudged(factor, site)
    for each in _arguments(node):
        if site.role(each) == "size":
            yield from site.replace(each, f"{site.text(each)} * 2", f"{site.text(each)} // 2")


def off_by_one(node: ast.expr, site: Site) -> Edits:
    match node:
        case ast.BinOp(left, ast.Add() | ast.Sub(), ast.Constant(1)):
            yield from site.unwrap(node, left)
        case ast.Slice(lower, upper):
            for bound in filter(None, (lower, upper)):
                yield from _nudged(bound, site)
        case ast.Call() if not _ALONG_DIMS.fullmatch(_callee(node)) and _callee(node) != "permute":
            for each in _items(_arguments(node)):
                yield from _nudged(each, site)


def window(node: ast.expr, site: Site) -> Edits:
    """A wrong kernel size, stride or padding."""
    values = []
    for keyword in _keywords(node, _WINDOWS):
        values.append(keyword.value)
        if keyword.arg in ("stride", "padding"):
            yield from site.remove(keyword)
    if isinstance(node, ast.Call) and re.search(r"(?i)conv|pool|unfold", _callee(node)):
        values += node.args[2 if "conv" in _callee(node).lower() else 0 :]
    for each in _items(values):
        yield from _nudged(each, site)


def dim(node: ast.expr, site: Site) -> Edits:
    dims = []
    match node:
        case ast.Subscript(ast.Attribute(attr="shape"), index):
            dims = [index]
        case ast.Call(args=args) if _ALONG_DIMS.fullmatch(_callee(node)):
            is_counted = _callee(node) in ("chunk", "split", "topk")
            dims = [each for each in args if each is not _subject(node)][is_counted:]
            dims += [each.value for each in _keywords(node, r"(\w+_)?dim|axis")]
            for keyword in _keywords(node, "dim|keepdim"):
                yield from site.remove(keyword)
    for each in _items(dims):
        if (value := _integer(each)) is not None:
            yield from site.replace(each, *sorted({value - 1, value + 1, 1, -1}))


def order(node: ast.expr, site: Site) -> Edits:
    """Sizes or axes in the wrong order, where they are given or where they are unpacked."""
    items = []
    match node:
        case ast.Call(args=args) if _RESHAPES.fullmatch(_callee(node)):
            items = [each for each in _items(args) if each is not _subject(node)]
        case ast.Tuple(elts, ast.Store()) if re.search(
            r"\.(shape|size\(\))", site.lines[node.lineno - 1]
        ):
            items = elts
    if not any(isinstance(each, ast.Constant) and isinstance(each.value, str) for each in items):
        for first, second in combinations(items, 2):
            yield from site.swap(first, second)


def dropped_op(node: ast.expr, site: Site) -> Edits:
    match node:
        case ast.Call() if _MOVES.fullmatch(_callee(node)) and (subject := _subject(node)):
            yield from site.unwrap(node, subject)
        case ast.Attribute(value, "T" | "mT"):
            yield from site.unwrap(node, value)
        case ast.Subscript(value, index, ast.Load()) if "None" in ast.unparse(index):
            yield from site.unwrap(node, value)


def dropped_layer(node: ast.expr, site: Site) -> Edits:
    match node:
        case ast.Call(func, [first, *_]) if site.role(func) == "layer":
            yield from site.unwrap(node, first)
        case ast.Call(args=layers) if _callee(node) == "Sequential":
            for each in layers:
                if isinstance(each, ast.Call):
                    yield from site.remove(each)


def variable(node: ast.expr, site: Site) -> Edits:
    return _renamed(node, site, "tensor")


def sublayer(node: ast.expr, site: Site) -> Edits:
    if isinstance(node, ast.Call):
        yield from _renamed(node.func, site, "layer")


def pattern(node: ast.expr, site: Site) -> Edits:
    """An einops or einsum pattern with two axes swapped, or without an axis or a bracket."""
    for each in _arguments(node):
        if not (isinstance(each, ast.Constant) and "->" in str(each.value)):
            continue
        text = site.text(each)
        is_lettered = _callee(node) == "einsum" and not re.search(r"\w \w", text)
        axis = r"[a-zA-Z]" if is_lettered else r"\b\w+\b"
        for found in re.finditer(rf"(?=({axis})([ ()]*)({axis}))", text):
            swapped = found[3] + found[2] + found[1]
            yield from site.replace(each, text[: found.start()] + swapped + text[found.end(3) :])
        for found in re.finditer(rf"{axis} ?|\(([^()]+)\)", text):
            rest = (found[1] or "") + text[found.end() :]
            yield from site.replace(each, text[: found.start()] + rest)


def dtype(node: ast.expr, site: Site) -> Edits:
    match node:
        case ast.Call(ast.Attribute(value, name)) if name in ("to", "type", "type_as"):
            yield from site.unwrap(node, value)
        case ast.Call(ast.Attribute(value, name) as method) if name in _CONVERSIONS:
            yield from site.unwrap(node, value)
            stem = site.text(method).removesuffix(name)
            yield from site.replace(method, *(stem + each for each in ("float", "double", "long")))
        case ast.Attribute(ast.Name("torch"), name) if name in _DTYPES:
            yield from site.replace(node, "torch.float32", "torch.float64", "torch.int64")
    for keyword in _keywords(node, "dtype"):
        yield from site.remove(keyword)


def input_shape(node: ast.expr, site: Site) -> Edits:
    if isinstance(node, ast.Call) and _callee(node) in _INPUTS:
        sizes = _items(node.args[-1:] if _callee(node) == "randint" else node.args)
        for each in sizes:
            yield from _nudged(each, site)
            yield from site.replace(each, 2 * (_integer(each) or 0))
            if len(sizes) > 1:
                yield from site.remove(each)
        for first, second in combinations(sizes, 2):
            yield from site.swap(first, second)


def input_dtype(node: ast.expr, site: Site) -> Edits:
    if _callee(node) in _INPUTS:
        yield from site.replace(node, f"{site.text(node)}.double()", f"{site.text(node)}.long()")


def model_argument(node: ast.expr, site: Site) -> Edits:
    for each in _items([keyword.value for keyword in _keywords(node, r"\w+")]):
        if value := _integer(each):
            yield from site.replace(each, value + 1, 2 * value)


IN_PACKAGES: Final[Sequence[Operator]] = (
    *(size_name, swapped_arguments, multiplier, off_by_one, window, dim, order),
    *(dropped_op, dropped_layer, variable, sublayer, pattern, dtype),
)
IN_PROGRAMS: Final[Sequence[Operator]] = (input_shape, input_dtype, model_argument)


def edits(
    source: str, scopes: Mapping[int, Scope], operators: Sequence[Operator]
) -> Iterator[tuple[str, Edit]]:
    """Every edit, with its kind, to the expressions that start on a line that has a scope."""
    lines = source.split("\n")
    for node in _expressions(ast.parse(source), scopes):
        site = Site(lines, scopes[node.lineno])
        for operator in operators:
            for edit in operator(node, site):
                if edit.new != lines[edit.line - 1]:
                    yield operator.__name__.replace("_", " "), edit


def _expressions(node: ast.AST, scopes: Mapping[int, Scope]) -> Iterator[ast.expr]:
    """Those that compute something, and not checks, messages or signatures."""
    if isinstance(node, ast.Assert | ast.Raise | ast.JoinedStr | ast.arguments):
        return
    if isinstance(node, ast.expr) and node.lineno in scopes:
        yield node
    for child in ast.iter_child_nodes(node):
        if child is not getattr(node, "test", None):
            yield from _expressions(child, scopes)
