"""Names from modules that are not read, and calls of them."""

from __future__ import annotations

import importlib
import inspect
import math
import re
import sys
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, Final

from typedtensor import _constants, _dtype_names
from typedtensor._analysis.facts import cells, effects, readers
from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.values import ANYTHING, Value
from typedtensor._analysis.library import (  # noqa: F401 - each enters its models
    arrays,
    classes,
    constants,
    containers,
    data,
    distributions,
    einops,
    functions,
    iterables,
    layers,
    managers,
    mappings,
    modules,
    moving,
    numbers,
    ops,
    records,
    settings,
    tensors,
    training,
    ufuncs,
)
from typedtensor._analysis.registry import MODELS
from typedtensor._analysis.state.objects import (
    CONSTANTS,
    MISSING,
    Arguments,
    External,
    Function,
    Instance,
    Partial,
    Rule,
    Tensor,
)
from typedtensor._rules.dtypes import DType
from typedtensor._rules.sizes.dims import Opaque

if TYPE_CHECKING:
    from typedtensor._analysis.python.interpreter import Interpreter

_VALUES: Final[dict[str, Value]] = {
    **{f"tt.{name}": e for name, e in vars(_dtype_names).items() if isinstance(e, DType)},
    **{
        f"{p}.{name}": vars(_constants)[name]
        for p in ("tt", "numpy")
        for name in _constants.__all__
    },
    **{f"math.{name}": each for name, each in vars(math).items() if type(each) is float},
    "typing.TYPE_CHECKING": False,
}
# Functions with no effects, which are simply called when their arguments are known.
_PURE: Final[dict[str, Callable[..., Any]]] = {
    **{f"math.{name}": each for name, each in vars(math).items() if callable(each)},
    **{f"builtins.{each.__name__}": each for each in (abs, round, divmod, ord, chr, str, repr)},
    **{f"re.{each.__name__}": each for each in (re.split, re.findall, re.sub)},
}
for _costly in ("factorial", "comb", "perm"):
    del _PURE[f"math.{_costly}"]
_GIVING_FLOATS: Final = ("math.sqrt", "math.log", "math.exp", "math.cos", "math.sin", "math.log2")
# Those of the standard library that may change or keep what they are given.
_MAY_CHANGE: Final = (
    *("builtins.", "random.shuffle", "heapq.", "bisect.", "operator.", "functools.", "copy."),
    *("threading.", "concurrent.", "asyncio.", "unittest.", "collections.", "itertools.", "types."),
    *("contextlib.", "weakref.", "queue.", "dataclasses.", "inspect."),
)
_SPECIAL: Final = (
    "__new__",
    "__init__",
    "__setattr__",
    "__getitem__",
    "__setitem__",
    "__delitem__",
)
_HARMLESS: Final = (
    *(f"builtins.{name}" for name in ("print", "id", "hash", "str", "repr", "format", "open")),
    *("inspect.signature", "dataclasses.asdict", "numpy.", "einops."),
    *("wandb.", "mlflow.", "loguru.", "matplotlib.", "yaml.", "torchinfo.", "tqdm."),
)


def is_standard(path: str) -> bool:
    """Whether a dotted name is in Python's standard library."""
    return path.partition(".")[0] in sys.stdlib_module_names


@cache
def named(path: str) -> Value:
    """What a dotted name stands for, outside the modules that are read."""
    if path.startswith("typedtensor._rules") and (rule := _in_rules(path)) is not MISSING:
        return rule
    name = _canonical(path)
    return _VALUES[name] if name in _VALUES else External(name, path)


def _canonical(path: str) -> str:
    """`tt.nn.conv2d` for `typedtensor.nn.functional.conv2d`, or for any other way to it."""
    package, *parts = path.split(".")
    if package != "typedtensor":
        return path.replace("typing_extensions", "typing", 1)
    if "init" in parts[1:-1]:
        return f"tt.init.{parts[-1]}"
    start = next((i for i, each in enumerate(parts) if each[0].isupper()), len(parts) - 1)
    family = [each for each in parts[: min(start, 1)] if not each.startswith("_")]
    return ".".join(["tt", *family, *parts[start:]])


def _in_rules(path: str) -> Value:
    module, _, name = path.rpartition(".")
    for candidate, attribute in ((path, None), (module, name)):
        try:
            found = importlib.import_module(candidate)
        except ModuleNotFoundError:
            continue
        return lifted(found if attribute is None else getattr(found, attribute, ANYTHING))
    return MISSING


def lifted(real: Any) -> Value:
    """The value for something of the rules'."""
    is_plain = type(real) in CONSTANTS or type(real) is tuple or isinstance(real, DType)
    return real if is_plain or real is ANYTHING else Rule(real)


def member(vm: Interpreter, owner: External, name: str, default: Value) -> Value:
    """An attribute of an external module or class."""
    if not owner.path or (name.startswith("__") and name not in _SPECIAL):
        return ANYTHING
    path = owner.name if owner.name.startswith("builtins.") else owner.path
    found = vm.importer.module(f"{path}.{name}", vm.frame.scope.source)
    is_certain = type(found) is not External or found.name in MODELS or ops.key_of(found.name)
    return found if is_certain or default is ANYTHING else ANYTHING


def exported(path: str, name: str) -> Value:
    """What `from path import *` gives under a name, or MISSING if that cannot be told."""
    found = named(f"{path}.{name}")
    is_known = type(found) is not External or found.name in MODELS or ops.key_of(found.name)
    return found if is_known else MISSING


def call(vm: Interpreter, callee: External, arguments: Arguments) -> Value:
    """Call something external: by its model, by its rule, or else not at all."""
    name, (positional, keywords, others) = callee.name, arguments
    if name in readers.READERS and positional:
        readers.check(vm, name, positional[0])
    if (model := MODELS.get(name)) is not None:
        if model.takes_any:
            return model.function(vm, arguments)
        is_known = others is MISSING and values.is_fixed(positional)
        if is_known and _fits(name, len(positional), tuple(keywords)):
            return model.function(vm, *positional, **keywords)
        return vm.forget(*arguments.values)
    if (key := ops.key_of(name)) is not None:
        return ops.call(vm, key, arguments)
    if name.startswith("tt.init."):
        filled = next(iter(positional), ANYTHING)
        if type(filled) is Tensor:
            if cells.facts_of(vm, filled).is_immutable:
                effects.refuse_a_write(vm, name.rpartition(".")[2])
            cells.change(vm, filled, lambda facts: facts._replace(holds=None))
        return filled
    if (function := _pure(name)) and others is MISSING:
        known = constants.lowered((positional, tuple(keywords.items())))
        if known is not MISSING:
            return constants.computed(vm, function, *known[0], **dict(known[1]))
    return _unknown_call(vm, name, arguments)


@cache
def _fits(name: str, count: int, keywords: tuple[str, ...]) -> bool:
    """Whether a model takes that many arguments by position, and these by name."""
    try:
        inspect.signature(MODELS[name].function).bind(*range(count + 1), **dict.fromkeys(keywords))
    except TypeError:
        return False
    return True


def _pure(name: str) -> Callable[..., Any] | None:
    owner, _, method = name.rpartition(".")
    kind = {"builtins.str": str, "builtins.int": int, "builtins.float": float}.get(owner)
    return _PURE.get(name) if kind is None else getattr(kind, method, None)


def _unknown_call(vm: Interpreter, name: str, arguments: Arguments) -> Value:
    if name in _GIVING_FLOATS or name in ("random.random", "random.uniform", "time.time"):
        return Opaque(float)
    if name.startswith("tt."):
        # Our functions change no model. Our classes keep theirs, and any may call back.
        keeps = name.rpartition(".")[2][0].isupper() or "parametriz" in name
        keeps &= not (name.endswith("Sampler") or name.startswith("tt.optim."))  # these only read
        kinds = (Function, Partial, Instance) if keeps else (Function, Partial)
        vm.forget(*(each for each in arguments.values if isinstance(each, kinds)))
        is_for_steps = name.startswith("tt.optim.") and name.rpartition(".")[2][0].isupper()
        return vm.instance_of(name, is_open=True) if is_for_steps else ANYTHING
    is_harmless = name.startswith(_HARMLESS) or name.endswith(("Error", "Exception", "Warning"))
    is_harmless |= is_standard(name) and not name.startswith(_MAY_CHANGE)
    return vm.forget(*(() if is_harmless or _pure(name) else arguments.values))
