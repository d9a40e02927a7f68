"""Write docs/api.md from the signatures and docstrings of the public modules."""

import argparse
import ast
import importlib
import inspect
import re
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, get_origin

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "api.md"
INTRODUCTION = """\
# API reference

Made from the source by `python scripts/api_reference.py`. The signatures are as written: the mypy
plugin infers more exact dtypes and shapes than they state. `D` is a dtype and `S` a shape.
"""
WIDTH = 100

Definition = ast.FunctionDef | ast.AsyncFunctionDef


@cache
def public_modules() -> list[str]:
    paths = [path.relative_to(ROOT).with_suffix("") for path in ROOT.glob("typedtensor/**/*.py")]
    names = {".".join(path.parts).removesuffix(".__init__") for path in paths}
    # The plugin's modules are mypy's business: users only name the package.
    return sorted(name for name in names if "._" not in name and ".mypy_plugin." not in name)


def is_ours(value: object) -> bool:
    return (getattr(value, "__module__", None) or "").startswith("typedtensor")


def exports(module: ModuleType) -> Iterator[tuple[str, Any]]:
    """The public names of a module, without the modules that have a section of their own."""
    for name in sorted(module.__all__, key=lambda name: (name.lower(), name)):
        value = getattr(module, name)
        if not (inspect.ismodule(value) and value.__name__ in public_modules()):
            yield name, value


def members(cls: type, documented: set[type]) -> Iterator[tuple[str, Any]]:
    """The public methods and properties of a class, but for those of a documented base."""
    covered = {each for base in cls.__mro__[1:] if base in documented for each in base.__mro__}
    owners = [each for each in cls.__mro__ if is_ours(each) and each not in covered]
    for name in sorted({name for owner in owners for name in vars(owner) if name[0] != "_"}):
        member = inspect.getattr_static(cls, name)
        member = getattr(member, "__func__", member)
        if isinstance(member, property) or (inspect.isfunction(member) and is_ours(member)):
            yield name, member


def docstring(value: object) -> str:
    """A class's own docstring, or any other value's own or else its class's."""
    if get_origin(value) is not None:  # a type alias can have none
        return f"The type `{str(value).replace('collections.abc.', '')}`."
    if value is None or isinstance(value, float):
        return f"The constant `{value}`."
    text = vars(value).get("__doc__") if inspect.isclass(value) else value.__doc__
    return inspect.cleandoc(text or "")


@cache
def definitions(file: str) -> dict[int, list[Definition]]:
    """Each function in a file by its first line: its overloads, or else itself."""
    found: dict[int, list[Definition]] = {}
    overloads: list[Definition] = []
    nodes = [n for n in ast.walk(ast.parse(Path(file).read_text())) if isinstance(n, Definition)]
    for node in sorted(nodes, key=lambda node: node.lineno):
        if "overload" in map(ast.unparse, node.decorator_list):
            overloads.append(node)
        else:
            first = min(each.lineno for each in (node, *node.decorator_list))
            found[first] = [each for each in overloads if each.name == node.name] or [node]
            overloads = []
    return found


def signatures(name: str, function: Callable[..., Any], *, bound: bool = False) -> list[str]:
    """How a function is called, in the words of its source."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is None or not Path(code.co_filename).is_file():  # a dataclass's constructor
        return []
    found = definitions(code.co_filename).get(code.co_firstlineno, [])
    return [spelt(name, each, bound) for each in found]


def spelt(name: str, definition: Definition, bound: bool) -> str:
    arguments = definition.args
    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = [None] * (len(positional) - len(arguments.defaults)) + list(arguments.defaults)
    parts = list(map(parameter, positional, defaults))[bound:]
    if len(arguments.posonlyargs) > bound:
        parts.insert(len(arguments.posonlyargs) - bound, "/")
    if arguments.vararg or arguments.kwonlyargs:
        parts.append("*" + (parameter(arguments.vararg) if arguments.vararg else ""))
    parts += map(parameter, arguments.kwonlyargs, arguments.kw_defaults)
    if arguments.kwarg:
        parts.append("**" + parameter(arguments.kwarg))
    returns = definition.returns if definition.name != "__init__" else None
    result = f" -> {ast.unparse(returns)}" if returns else ""
    line = f"{name}({', '.join(parts)}){result}"
    if len(line) > WIDTH:
        line = "\n".join([f"{name}(", *(f"    {each}," for each in parts), f"){result}"])
    line = re.sub(r"\bTensorBase\b", "Tensor", line)
    return re.sub(r"\bTarget\b", "Self", line) if bound else line


def parameter(argument: ast.arg, default: ast.expr | None = None) -> str:
    annotation = f": {ast.unparse(argument.annotation)}" if argument.annotation else ""
    return argument.arg + annotation + (f" = {ast.unparse(default)}" if default else "")


def constructor(name: str, cls: Any) -> list[str]:
    if is_ours(cls.__init__) and (found := signatures(name, cls.__init__, bound=True)):
        return [each for each in found if "NoReturn" not in each and each != f"{name}()"]
    fields = getattr(cls, "_fields", None) or getattr(cls, "__dataclass_fields__", None)
    return [f"{name}({', '.join(fields)})"] if fields else []


def entry(heading: str, calls: list[str], text: str) -> str:
    code = "```py\n" + "\n".join(calls) + "\n```" if calls else ""
    return "\n\n".join(filter(None, [heading, code, text])) + "\n"


def class_entries(
    name: str, cls: type, documented: set[type], functions: dict[str, Any]
) -> Iterator[str]:
    yield entry(f"### {name}", constructor(name, cls), docstring(cls))
    shared = []
    for attribute, member in members(cls, documented):
        heading, text = f"#### {name}.{attribute}", inspect.getdoc(member) or ""
        if functions.get(attribute) is member:
            shared.append(f"`{attribute}`")
        elif isinstance(member, property):
            yield entry(heading, [], text)
        else:
            static = isinstance(inspect.getattr_static(cls, attribute), staticmethod)
            yield entry(heading, signatures(attribute, member, bound=not static), text)
    if shared:
        text = f"These take the {name} as their first argument: {', '.join(shared)}."
        yield entry(f"#### Functions that are also methods of {name}", [], text)


def page() -> str:
    modules = list(map(importlib.import_module, public_modules()))
    documented = {
        each for module in modules for _, each in exports(module) if inspect.isclass(each)
    }
    contents = "".join(f"- [{name}](#{name.replace('.', '')})\n" for name in public_modules())
    parts = [INTRODUCTION, contents]
    for module in modules:
        parts.append(entry(f"## {module.__name__}", [], docstring(module)))
        exported = dict(exports(module))
        for name, value in exported.items():
            if inspect.isclass(value):
                parts += class_entries(name, value, documented, exported)
            else:
                calls = signatures(name, value) if callable(value) else []
                parts.append(entry(f"### {name}", calls, docstring(value)))
    return "\n".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; fail if it is stale")
    parser.add_argument("--output", type=Path, default=PAGE, help="(default: docs/api.md)")
    args = parser.parse_args()
    text = page()
    if not args.check:
        args.output.write_text(text, encoding="utf-8")
    elif not args.output.exists() or args.output.read_text(encoding="utf-8") != text:
        sys.exit(f"{args.output} is stale; run python scripts/api_reference.py")


if __name__ == "__main__":
    main()
