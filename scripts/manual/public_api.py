"""What is public: the `__all__`, at run time, of each module that has no private name."""

import importlib
import inspect
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, Final, get_origin

ROOT: Final = Path(__file__).resolve().parents[2]
# These only repeat other modules' names, at the paths where PyTorch has them too.
_FOR_PORTS: Final = (
    ".cuda.amp",
    ".jit.annotations",
    ".nn.common_types",
    ".nn.modules",
    ".nn.parameter",
    ".nn.utils.fusion",
    ".optim.optimizer",
    ".utils.hooks",
    ".utils.model_zoo",
)


@cache
def modules() -> list[str]:
    paths = [path.relative_to(ROOT).with_suffix("") for path in ROOT.glob("typedtensor/**/*.py")]
    names = {".".join(path.parts).removesuffix(".__init__") for path in paths}
    # The plugin's modules are mypy's business: users only name the package.
    hidden = ("._", ".mypy_plugin.", *_FOR_PORTS)
    return sorted(name for name in names if not any(part in name for part in hidden))


def exports(module: str) -> dict[str, Any]:
    """A module's public names in alphabetical order, without its public submodules."""
    imported = importlib.import_module(module)
    names = sorted(imported.__all__, key=lambda name: (name.lower(), name))
    return {name: getattr(imported, name) for name in names if f"{module}.{name}" not in modules()}


@cache
def class_paths() -> dict[type, str]:
    """Each public class, with the first path that leads to it."""
    paths: dict[type, str] = {}
    for module in modules():
        for name, value in exports(module).items():
            if inspect.isclass(value):
                paths.setdefault(value, f"{module}.{name}")
    return paths


def is_ours(value: object) -> bool:
    return (getattr(value, "__module__", None) or "").startswith("typedtensor")


def public_bases(cls: type) -> list[type]:
    """The nearest public classes that a class derives from."""
    bases = [base for base in cls.__mro__[1:] if base in class_paths()]
    return [base for base in bases if not any(base in other.__mro__[1:] for other in bases)]


def owners(cls: type) -> list[type]:
    """A class, and those of its private bases that no public base already stands for."""
    covered = {each for base in public_bases(cls) for each in base.__mro__}
    return [each for each in cls.__mro__ if is_ours(each) and each not in covered]


def members(cls: type) -> dict[str, Any]:
    """The public methods and properties of a class, but for those that a public base has."""
    names = sorted({name for owner in owners(cls) for name in vars(owner) if name[0] != "_"})
    found = {name: inspect.getattr_static(cls, name) for name in names}
    return {
        name: member
        for name, member in found.items()
        if isinstance(member, property | staticmethod | classmethod) or inspect.isfunction(member)
    }


def docstring(value: object) -> str:
    """A class's own docstring, or any other value's own or else its class's."""
    if get_origin(value) is not None:  # a type alias can have none
        return f"The type `{str(value).replace('collections.abc.', '')}`."
    if value is None or isinstance(value, float):
        return f"The constant `{value}`."
    if inspect.isclass(value):
        return inspect.cleandoc(vars(value).get("__doc__") or "")
    return inspect.getdoc(getattr(value, "__func__", value)) or ""


def everything(module: str) -> Iterator[tuple[str, Any]]:
    """The path and value of each of a module's public names, and of its classes' members."""
    for name, value in exports(module).items():
        yield f"{module}.{name}", value
        if inspect.isclass(value):
            for attribute, member in members(value).items():
                yield f"{module}.{name}.{attribute}", member
