"""Borrowing a model for an export, and leaving it as it was."""

import copy
import inspect
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from typedtensor import _trees
from typedtensor._tensor.base import Tensor, alias, share
from typedtensor.nn import Module

_lent: set[int] = set()  # the ids of the modules that are being exported
_returned = threading.Condition()


@contextmanager
def borrowing(model: Module) -> Iterator[None]:
    """Have a model in evaluation mode. Exports that share a module take turns."""
    modules = set(map(id, model.modules()))
    with _returned:
        _returned.wait_for(lambda: _lent.isdisjoint(modules))
        _lent.update(modules)
    try:
        with _switched_to_eval(model):
            yield
    finally:
        with _returned:
            _lent.difference_update(modules)
            _returned.notify_all()


@contextmanager
def _switched_to_eval(model: Module) -> Iterator[None]:
    """Call `eval` for a while, as a subclass's `train` may do more than set the flag."""
    modes = {module: module.training for module in model.modules()}  # parents come first
    try:
        for module in modes:
            if module.training:
                module.eval()
        yield
    finally:
        for module, mode in modes.items():
            if module.training != mode:
                module.train(mode)


@contextmanager
def evaluating(model: Module, arguments: inspect.BoundArguments) -> Iterator[None]:
    """Put a model in evaluation mode, and afterwards undo that and whatever the run assigned."""
    modules = list(model.modules())
    holders = _holders([*modules, *(leaf for _, leaf in _trees.leaves(arguments.arguments))])
    contents = [copy.copy(each) for each in holders]
    tensors: Sequence[Tensor] = [*model.parameters(), *model.buffers()]
    memory = [(alias(each), each._view) for each in tensors]
    try:
        for module in modules:
            module.training = False  # even one that its parent keeps in training
        yield
    finally:
        for holder, kept in zip(holders, contents, strict=True):
            _put_back(holder, kept)
        for each, (elements, view) in zip(tensors, memory, strict=True):
            share(each, elements)
            each._view = view


def _holders(owners: Sequence[object]) -> list[Any]:
    """Where objects keep their state: their attributes, and the plain containers among those."""
    attributes = [getattr(each, "__dict__", None) for each in owners if not inspect.ismodule(each)]
    holders: list[Any] = [each for each in attributes if type(each) is dict]
    return holders + [v for each in holders for v in each.values() if type(v) in (list, dict, set)]


def _put_back(holder: Any, kept: Any) -> None:
    """Restore a container without emptying it, as another thread may be running the model."""
    if isinstance(holder, list):
        holder[:] = kept
    elif isinstance(holder, set):
        holder &= kept
        holder |= kept
    else:
        for key in holder.keys() - kept.keys():
            del holder[key]
        if list(holder) != list(kept):  # the run took keys out, and their order counts
            holder.clear()
        holder.update(kept)
