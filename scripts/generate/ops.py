"""The registry of ops, as type checkers and the plugin must be told of it."""

import ast
import inspect
import pkgutil
import re
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any, Final, get_overloads

import typedtensor
from typedtensor._ops.assembly import FUNCTIONS, METHODS
from typedtensor._ops.members import Members
from typedtensor._rules.memory import NEVER
from typedtensor._tensor.dispatch import op_of
from typedtensor._tensor.registry import IN_PLACE, OPS, WRITES_INPUT, Op


class Imports:
    """The modules that a generated file refers to, each under a name of its own."""

    def __init__(self) -> None:
        self.lines: set[str] = set()

    def name_for(self, module: str) -> str:
        package, _, last = module.rpartition(".")
        name = "_".join(part.strip("_") for part in module.split(".")[2:])
        self.lines.add(f"from {package} import {last} as _{name}\n")
        return f"_{name}"

    def take(self, name: str, module: ModuleType) -> None:
        """Import a name from wherever a module has it, unless it is a builtin."""
        if name in vars(module):
            self.lines.add(f"from {_origins(module).get(name, module.__name__)} import {name}\n")

    def reference(self, op: Op) -> str:
        return f"{self.name_for(op.function.__module__)}.{op.name}"

    def __str__(self) -> str:
        return "".join(sorted(self.lines))


@cache
def _origins(module: ModuleType) -> dict[str, str | None]:
    statements = ast.parse(inspect.getsource(module)).body
    imports = [each for each in statements if isinstance(each, ast.ImportFrom)]
    return {name.name: each.module for each in imports for name in each.names if not name.asname}


def functions() -> str:
    """The stub of the module that holds the functions of `typedtensor`."""
    imports, synonyms = [], []
    for name, function in sorted(FUNCTIONS.items()):
        if name == function.__name__:
            imports.append(f"from {function.__module__} import {name}\n")
        else:
            synonyms.append(f"{name} = {function.__name__}\n")
    return "".join([*imports, f"\n__all__ = {sorted(FUNCTIONS)}\n\n", *synonyms])


def methods() -> str:
    """The stub of the class that holds the methods of Tensor."""
    imports, in_place_forms, members = Imports(), {}, []
    for name, function in sorted(METHODS.items()):
        op = op_of(function)
        if name in vars(Members):
            continue
        if op.plain is not op and IN_PLACE in op.plain.traits:
            in_place_forms[op.name] = _in_place_definition(op, imports)
            members.append(f"    {name} = _{op.name}\n")
        else:
            members.append(f"    {name} = {imports.reference(op)}\n")
    return (
        "from collections.abc import Callable\nfrom typing import NoReturn, Self\n\n"
        "from typedtensor._ops.members import Members\n"
        "from typedtensor._tensor.base import Immutable\n"
        "from typedtensor._tensor.views import Target\n"
        f"{imports}\n{''.join(in_place_forms.values())}\n"
        f"class Methods(Members):\n    __slots__ = ()\n\n{''.join(members)}"
        f"{_unwritable()}"
    )


_UNWRITABLE: Final = """
MYPY: bool

class CannotWriteIntoAnImmutable: ...

class Unwritable:
    __slots__ = ()

    @property
    def data(self) -> Self: ...
    @property
    def real(self) -> Immutable: ...
    @property
    def imag(self) -> Immutable: ...
{methods}
    # Where `__iadd__` cannot be called, pyright tries `__add__`. It refuses one that never returns,
    # and of two declarations it alone heeds only the last.
    if MYPY:
{operators}
    else:
{for_pyright}
"""


def _unwritable() -> str:
    """The stub of the base of Immutable, in which no method that writes can be called."""
    names = sorted(name for name, each in METHODS.items() if WRITES_INPUT in op_of(each).traits)
    operators = [name for name in names if name.startswith("__i")]
    refused = "{}: CannotWriteIntoAnImmutable\n".format
    return _UNWRITABLE.format(
        methods="".join(f"    {refused(name)}" for name in names if name not in operators),
        operators="".join(f"        {refused(name)}" for name in operators),
        for_pyright="".join(f"        {name}: Callable[..., NoReturn]\n" for name in operators),
    )


def _in_place_definition(op: Op, imports: Imports) -> str:
    """The plain op's parameters, with a first one whose type is that of the result."""
    (definition,) = ast.parse(inspect.getsource(op.plain.function)).body
    assert isinstance(definition, ast.FunctionDef)
    parameters = _WithBareTensors().visit(definition.args)
    parameters.args[0].annotation = None
    for name in (node.id for node in ast.walk(parameters) if isinstance(node, ast.Name)):
        imports.take(name, sys.modules[op.plain.function.__module__])
    parameters.args[0].annotation = ast.Name("Target")
    return (
        f'def _{op.name}({ast.unparse(parameters)}) -> Target:\n    """{op.function.__doc__}"""\n'
    )


class _WithBareTensors(ast.NodeTransformer):
    """The plain op's type variables mean nothing once its first parameter has lost them."""

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        return node.value if ast.unparse(node.value) == "Tensor" else self.generic_visit(node)


def rule_index() -> str:
    """The table in which the plugin finds a rule by name, without loading the ops or numpy."""
    for package in pkgutil.iter_modules(typedtensor.__path__):
        if not package.name.startswith(("_", "mypy_plugin")):
            import_module(f"typedtensor.{package.name}")  # which registers its ops
    imports, ops = Imports(), sorted(OPS.items())
    rules = [
        f"    {key!r}: {_expression_for(op.rule, imports)},\n"
        for key, op in ops
        if op.rule is not None
    ]
    aliases = [
        f"    {name!r}: {op_of(function).name!r},\n"
        for name, function in sorted((FUNCTIONS | METHODS).items())
        if name != op_of(function).name
    ]
    results = {key: _result_fields(op) for key, op in ops}
    parameters = [f"    {key!r}: {_by_position(op)!r},\n" for key, op in ops]
    views = [f"    {key!r}: {op.view},\n" for key, op in ops if op.view is not NEVER]
    writes = [f"    {key!r}: {what},\n" for key, op in ops if (what := _writes(op))]
    return (
        '"""Each op\'s rule, its other names, its parameters, and what it views and writes."""\n\n'
        "from collections.abc import Callable\nfrom typing import Final\n\n"
        f"{imports}from typedtensor._rules.memory import Viewing, Writes, writing\n\n"
        f"RULES: Final[dict[str, Callable[..., object]]] = {{\n{''.join(rules)}}}\n\n"
        f"ALIASES: Final = {{\n{''.join(aliases)}}}\n\n"
        f"PARAMETERS: Final = {{\n{''.join(parameters)}}}\n\n"
        "# The names in a tuple of results.\n"
        f"FIELDS: Final = { {key: names for key, names in results.items() if names} }\n\n"
        "# The ops that are left out give no view.\n"
        f"VIEWS: Final = {{\n{''.join(views)}}}\n\n"
        "# The parameters whose tensors may be on any device, and those that may be on the CPU.\n"
        f"ANYWHERE: Final = { {key: op.anywhere for key, op in ops if op.anywhere} }\n"
        f"INDICES: Final = { {key: op.indices for key, op in ops if op.indices} }\n\n"
        "# The ops that take a device, and no tensor to put their result beside.\n"
        f"FACTORIES: Final = frozenset({[key for key, op in ops if _is_a_factory(op)]})\n\n"
        '_INPUT: Final = writing("input")\n'
        f"WRITES: Final[dict[str, Writes]] = {{\n{''.join(writes)}}}\n"
    )


def _is_a_factory(op: Op) -> bool:
    return "device" in op.signature.parameters and "input" not in op.signature.parameters


def _writes(op: Op) -> str | None:
    """The expression for what an op writes into, if anything."""
    if WRITES_INPUT in op.traits:
        return "_INPUT"
    if op.writes is None:
        return None
    options = "".join(f", {name}={default!r}" for name, default in op.writes.options)
    return f"writing({' '.join(op.writes.parameters)!r}{options})"


def _result_fields(op: Op) -> str:
    """As in "values indices", if any of its signatures gives a named tuple."""
    signatures = (op.function, *get_overloads(op.function))
    written = " ".join(str(each.__annotations__.get("return")) for each in signatures)
    named = (vars(sys.modules[op.function.__module__]).get(e) for e in re.findall(r"\w+", written))
    return " ".join(next(filter(None, (getattr(each, "_fields", ()) for each in named)), ()))


def _by_position(op: Op) -> str:
    """As in "input *shape"."""
    return " ".join(
        "*" * (each.kind is each.VAR_POSITIONAL) + each.name
        for each in op.signature.parameters.values()
        if each.kind <= each.VAR_POSITIONAL
    )


def _expression_for(rule: Callable[..., Any], imports: Imports) -> str:
    """How a rule is reached: by its name, in a table of its module, or as an in-place form's."""
    if (plain := getattr(rule, "__wrapped__", None)) is not None:
        in_place = imports.name_for("typedtensor._rules.pointwise.in_place")
        return f"{in_place}.of({_expression_for(plain, imports)})"
    for name, value in vars(sys.modules[rule.__module__]).items():
        entries = value.items() if isinstance(value, dict) else [(None, value)]
        for key, each in entries:
            if each is rule:
                subscript = "" if key is None else f"[{key!r}]"
                return f"{imports.name_for(rule.__module__)}.{name}{subscript}"
    raise LookupError(f"{rule.__qualname__} must be a name in its module, or in a table there")
