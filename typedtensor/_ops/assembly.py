"""Offering each op in the forms that its traits name: function, method, operator and in place."""

import operator
import pkgutil
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from pathlib import Path
from typing import Any, Final

from typedtensor._rules.pointwise import in_place
from typedtensor._tensor.dispatch import op, op_of
from typedtensor._tensor.elementwise import fused_update
from typedtensor._tensor.methods import Methods
from typedtensor._tensor.registry import FUNCTION, IN_PLACE, METHOD, OPS, WRITES_INPUT, Op
from typedtensor._tensor.tensor import Tensor
from typedtensor._tensor.views import updated

# The ops under the names by which `typedtensor` and Tensor offer them.
FUNCTIONS: Final[dict[str, Callable[..., Any]]] = {}
METHODS: Final[dict[str, Callable[..., Any]]] = {}


def assemble() -> None:
    """Load every family, and offer its ops."""
    for module in pkgutil.walk_packages([str(Path(__file__).parent)], f"{__package__}."):
        if module.name.count(".") > __name__.count("."):
            import_module(module.name)
    for each in list(OPS.values()):
        if each.traits & (FUNCTION | METHOD):
            function = getattr(import_module(each.function.__module__), each.name)
            _offer(function)
            if IN_PLACE in each.traits:
                _offer(_in_place_form(function))
    by_hand = vars(import_module(f"{__package__}.members").Members)
    for name, member in (METHODS | by_hand).items():
        if callable(member) or isinstance(member, property):
            setattr(Methods, name, member)


def is_operator(name: str) -> bool:
    """Whether Python calls a method of this name for some piece of syntax, or for a builtin."""
    return name.startswith("__")


def _offer(function: Callable[..., Any]) -> None:
    offered = op_of(function)
    as_operator = offered.as_operator(function) if offered.as_operator else function
    for name in offered.names or (offered.name,):
        if is_operator(name):
            METHODS[name] = as_operator
            continue
        if FUNCTION in offered.traits:
            FUNCTIONS[name] = function
        if METHOD in offered.traits:
            METHODS[name] = function


def _in_place_form(function: Callable[..., Any]) -> Callable[..., Any]:
    """The op that writes what another gives over its first argument."""
    plain = op_of(function)
    assert plain.rule is not None
    is_elementwise = plain.function.__module__.startswith(f"{__package__}.pointwise.")
    update = fused_update if is_elementwise else updated

    @wraps(plain.function)
    def form(input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return update(input, function, *args, **kwargs)

    form.__name__, form.__qualname__ = f"{plain.name}_", f"Tensor.{plain.name}_"
    form.__module__, form.__doc__ = Tensor.__module__, f"`{plain.name}`, in place."
    return op(in_place.of(plain.rule), METHOD | WRITES_INPUT, names=_in_place_names(plain))(form)


def _in_place_names(plain: Op) -> str:
    """`pow_` for `pow`, and `__ipow__` for `__pow__`."""
    names = [f"__i{name[2:]}" if is_operator(name) else f"{name}_" for name in plain.names]
    return " ".join(name for name in names if not is_operator(name) or hasattr(operator, name))
