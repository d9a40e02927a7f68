"""Questions about source text alone."""

import ast
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import Final, TypeAlias

Definition: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_PLAIN: Final = (
    *(
        ast.Assign,
        ast.Return,
        ast.Expr,
        ast.Name,
        ast.Constant,
        ast.Attribute,
        ast.Call,
        ast.keyword,
    ),
    *(ast.Tuple, ast.Subscript, ast.Slice, ast.BinOp, ast.UnaryOp),
    *(ast.operator, ast.USub, ast.UAdd, ast.Not, ast.expr_context),
)
_SCOPES: Final = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
CONSTRUCTORS: Final = ("__init__", "__post_init__")
# Methods that change a container, and calls that change a module in ways that no name shows.
CHANGING: Final = {
    *("append", "extend", "insert", "pop", "popitem", "remove", "clear", "reverse", "sort"),
    *("update", "setdefault", "add", "discard", "appendleft", "popleft", "move_to_end"),
}
RESHAPING: Final = {"shape", "dtype"}  # the attributes of one of numpy's arrays that can be set
REWIRING: Final = {
    *("setattr", "delattr", "__setattr__", "add_module", "register_module", "set_submodule"),
    *("register_buffer", "register_parameter", "register_parametrization"),
    *("register_forward_hook", "register_forward_pre_hook"),
}


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """All inside a node, but for what is inside the functions and classes that it defines."""
    pending = list(ast.iter_child_nodes(node))
    while pending:
        yield (each := pending.pop())
        if not isinstance(each, _SCOPES):
            pending += ast.iter_child_nodes(each)


def bound_name(node: ast.AST) -> str | None:
    """The variable that a node sets, if it does."""
    match node:
        case ast.Name(ctx=ast.Store() | ast.Del()):
            return node.id
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return node.name
        case ast.alias():
            return node.asname or node.name.partition(".")[0]
        case ast.MatchAs() | ast.MatchStar() | ast.ExceptHandler():
            return node.name
    return None


def bound_names(node: ast.AST) -> set[str]:
    """The variables that are set inside a node."""
    return set(filter(None, map(bound_name, own_nodes(node))))


@lru_cache(maxsize=4096)
def mentioned_names(node: ast.AST) -> frozenset[str]:
    """The variables that are named inside a node."""
    return frozenset(each.id for each in ast.walk(node) if isinstance(each, ast.Name))


def called_name(node: ast.AST) -> str | None:
    """The last name of what a node calls, if it is a call."""
    callee = node.func if isinstance(node, ast.Call) else None
    return getattr(callee, "attr", None) or getattr(callee, "id", None)


def changed_object(node: ast.AST) -> ast.expr | None:
    """The object whose attributes or items a node changes, if it does."""
    match node:
        case (
            ast.Attribute(ctx=ast.Store() | ast.Del()) | ast.Subscript(ctx=ast.Store() | ast.Del())
        ):
            return node.value
        case ast.Call(func=ast.Attribute(value=owner, attr=name)) if name in CHANGING:
            return owner
    return None


@lru_cache(maxsize=4096)
def may_change_objects(node: ast.AST) -> bool:
    """Whether any code inside a node writes into an object."""
    return any(changed_object(each) or called_name(each) in REWIRING for each in ast.walk(node))


@lru_cache(maxsize=4096)
def is_generator(definition: Definition) -> bool:
    """Whether a function yields."""
    return any(isinstance(each, ast.Yield | ast.YieldFrom) for each in own_nodes(definition))


def is_placeholder(definition: Definition) -> bool:
    """Whether a function's body is `...`, as in a protocol."""
    match definition.body:
        case [*_, ast.Expr(ast.Constant(value=last))]:
            return last is ...
    return False


def rebound_names(block: list[ast.stmt]) -> set[str]:
    """The variables that a block sets more than once, or in a loop."""
    nodes = list(own_nodes(ast.Module(block, [])))
    counts = Counter(filter(None, map(bound_name, nodes)))
    loops = (each for each in nodes if isinstance(each, ast.For | ast.While))
    return {name for name, count in counts.items() if count > 1}.union(*map(bound_names, loops))


@lru_cache(maxsize=4096)
def walrus_names(node: ast.AST) -> tuple[str, ...]:
    """The variables that `:=` sets inside a node."""
    return tuple(each.target.id for each in ast.walk(node) if isinstance(each, ast.NamedExpr))


def plainly_used(function: ast.FunctionDef) -> set[str] | None:
    """The outer names that a function uses, if it has no branch, loop, list or change."""
    used, own = set[str](), {each.arg for each in function.args.args}
    for node in own_nodes(ast.Module(function.body, [])):
        if not isinstance(node, _PLAIN) or changed_object(node) or called_name(node) in REWIRING:
            return None
        if isinstance(node, ast.Name):
            (used if isinstance(node.ctx, ast.Load) else own).add(node.id)
    return used - own


def member_names(node: ast.AST) -> set[str | None]:
    """The attributes and keywords that are named inside a node."""
    named = (each for each in ast.walk(node) if isinstance(each, ast.Attribute | ast.keyword))
    return {each.attr if isinstance(each, ast.Attribute) else each.arg for each in named}


def empty_class() -> ast.ClassDef:
    """A definition for a class that has none."""
    return ast.ClassDef("", [], [], [], [], lineno=1, col_offset=0)


@lru_cache(maxsize=4096)
def outer_names(node: ast.AST) -> tuple[str, ...]:
    """The variables that are declared global or nonlocal inside a node."""
    declarations = (each for each in ast.walk(node) if isinstance(each, ast.Global | ast.Nonlocal))
    return tuple(name for each in declarations for name in each.names)
