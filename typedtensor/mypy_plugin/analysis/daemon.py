"""Having the daemon check a module again when a file that was followed from it changes.

The daemon reacts only to a name whose type changes. So each module of the project gets a hidden
variable whose type is a digest of its text, and a module depends on those of the files it followed.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Final

from mypy import nodes
from mypy.types import Type

from typedtensor.mypy_plugin.adapter import Build
from typedtensor.mypy_plugin.source.flow import blocks_of

_TEXT: Final = "__typedtensor_text__"
_INVOLVED: Final = "__typedtensor_involved__"


def mark_text(build: Build, module: nodes.MypyFile, digest: Type) -> None:
    """Make any edit to a module a change of its interface, for those that have followed it."""
    build.define(module, _TEXT, digest)


def mark_involved(build: Build, module: nodes.MypyFile, anything: Type) -> None:
    """Note that a module has to do with tensors. When that is news, so it is for its importers."""
    name = f"{module.fullname}.{_INVOLVED}"
    build.define(module, _INVOLVED, anything)
    importers = [each for each, imported in build.imports.items() if module.fullname in imported]
    functions = _functions(module.defs, module.fullname)
    build.check_again_after(name, importers)
    build.check_again_after(_all_of(module), [module.fullname, *functions])
    build.pass_on(name, _all_of(module))


def depend(build: Build, module: nodes.MypyFile, followed: Iterable[str]) -> None:
    """Have the whole of a module checked again after an edit to any of these."""
    for each in followed:
        build.pass_on(f"{each}.{_TEXT}", _all_of(module))


def _all_of(module: nodes.MypyFile) -> str:
    return f"{module.fullname}.__typedtensor_all__"


def _functions(statements: Sequence[nodes.Statement], prefix: str) -> Iterator[str]:
    """The functions and methods that the daemon checks one by one."""
    for statement in statements:
        match statement:
            case nodes.FuncDef() | nodes.Decorator() | nodes.OverloadedFuncDef():
                yield f"{prefix}.{statement.name}"
            case nodes.ClassDef():
                yield from _functions(statement.defs.body, f"{prefix}.{statement.name}")
            case nodes.IfStmt():
                for block in filter(None, [*statement.body, statement.else_body]):
                    yield from _functions(block.body, prefix)
            case _:
                for _, block in blocks_of(statement):
                    yield from _functions(block.body, prefix)
