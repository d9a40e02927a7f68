"""Saying what to write in place of the PyTorch names that are left out. `table` lists them."""

import sys
from functools import cache
from importlib import import_module, util
from opcode import opname
from types import ModuleType

from typedtensor._advice.table import GROUPS
from typedtensor._advice.table import NO_AUTOCAST as NO_AUTOCAST


@cache
def _names_of(owner: str) -> dict[str, str]:
    """The advice on each name that a module or a class lacks, given its public path."""
    place = owner.removeprefix("typedtensor").removeprefix(".")
    return {
        name: group.advice
        for group in GROUPS
        for name in group.names.get(place, "").split()
        if owner.partition(".")[0] == "typedtensor"
    }


def advice_on(owner: str, name: str) -> str | None:
    """What to write in place of a name of `typedtensor.nn`, `typedtensor.Tensor` or their like."""
    return _names_of(owner).get(name)


def advice_on_module(module: str) -> str | None:
    """What to write in place of a module, or of one inside it, given its whole path."""
    owner, _, name = module.rpartition(".")
    if not owner:
        return None
    # PyTorch names most modules after their class: `von_mises` has `VonMises`.
    classes = {each.lower(): advice for each, advice in _names_of(owner).items()}
    return advice_on(owner, name) or classes.get(name.replace("_", "")) or advice_on_module(owner)


def is_left_out(name: str) -> bool:
    """Whether any module or class has advice on a name."""
    return any(name in names.split() for group in GROUPS for names in group.names.values())


def missing_name(module: str, name: str) -> ModuleType:
    """A module's `__getattr__`: import the submodule of that name, or say what to write."""
    is_package = hasattr(sys.modules[module], "__path__") if name != "__path__" else False
    if is_package and name.isidentifier() and util.find_spec(f"{module}.{name}"):
        return import_module(f"{module}.{name}")
    problem = f"module {module!r} has no attribute {name!r}"
    if not (advice := advice_on(module, name)):
        raise AttributeError(problem)
    raise (ImportError if _is_importing() else AttributeError)(f"{problem}; {advice}")


def _is_importing() -> bool:
    """Whether a `from ... import` is asking. It would drop the words of an AttributeError."""
    frame = sys._getframe(2)
    while frame.f_code.co_name == "__getattr__" and frame.f_back:
        frame = frame.f_back
    return opname[frame.f_code.co_code[frame.f_lasti]] == "IMPORT_FROM"


class LeftOut:
    """Stands in a class for a member that it lacks, and says what to do instead."""

    def __init__(self, name: str, advice: str) -> None:
        self._name, self._advice = name, advice

    def __get__(self, instance: object, owner: type) -> "LeftOut":
        if instance is None:  # for tools that list a class's members
            return self
        raise AttributeError(f"{owner.__name__} has no attribute {self._name!r}; {self._advice}")


def leave_out(base: type, public_name: str) -> None:
    """Put the advice on a class's lacking members in its last base, where it can hide nothing."""
    for name, advice in _names_of(f"typedtensor.{public_name}").items():
        setattr(base, name, LeftOut(name, advice))
