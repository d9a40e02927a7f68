"""The block of a dry run, and the observer that keeps data out of its ops."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from functools import partial
from typing import Any, Final

import numpy as np

from typedtensor._backend import dry
from typedtensor._backend.devices import device_of
from typedtensor._backend.meta import MetaArray, adopted
from typedtensor._backend.meta.placeholders import plain
from typedtensor._dry_run.guesses import Guesses
from typedtensor._dry_run.tensor_map import TensorMap
from typedtensor._rules.errors import ShapeError
from typedtensor._tensor.base import Tensor, TensorBase, storage_of, wrap
from typedtensor._tensor.dispatch import op_of
from typedtensor._tensor.generator import initial_seed, private_stream
from typedtensor._tensor.gradients import requires_grad_
from typedtensor._tensor.observers import Call, observing
from typedtensor._tensor.recording import node_of
from typedtensor._tensor.registry import BORROWS, READS_VALUES
from typedtensor._tensor.tensor import SHAPE
from typedtensor.optim import Optimizer
from typedtensor.optim._hooks import register_optimizer_step_pre_hook

REQUIRES_GRAD: Final = op_of(requires_grad_)
_INERT: Final = frozenset({bool, float, int, str, type(None)})
_FIELDS: Final = sorted({*TensorBase.__slots__} - {"__weakref__", "_paused"})


@contextmanager
def running() -> Iterator[dry.Run]:
    """Enter a dry run, unless this thread is in one."""
    if dry.thread.run is not None:
        yield dry.thread.run
        return
    run, originals = dry.Run(), _Originals()
    run.undo.callback(originals.restore)
    run.undo.enter_context(register_optimizer_step_pre_hook(partial(_keep_state, run)))
    with run.undo, private_stream(initial_seed()), observing(_WithoutData(run, originals)):
        dry.thread.run = run
        try:
            yield run
        finally:
            dry.thread.run = None


def _keep_state(run: dry.Run, optimizer: Optimizer, *_: object) -> None:
    """Have the state that an optimizer keeps for tensors with data put back as the run ends."""
    if dry.thread.run is run and any(map(_has_data, optimizer._parameters())):
        state = optimizer.state
        run.undo.callback(state.update, {key: copy(value) for key, value in state.items()})
        run.undo.callback(state.clear)


def tensors_in(value: object) -> Iterator[Tensor]:
    """The tensors in a value, which may be nested tuples, lists and dicts."""
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, tuple | list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            if isinstance(each, Tensor | tuple | list | dict):
                yield from tensors_in(each)


def _has_data(tensor: Tensor) -> bool:
    return tensor._whole() is tensor and type(tensor._array) is not MetaArray  # type: ignore[comparison-overlap]


class _Originals:
    """The tensors with data that a dry run has met. Ops get a double of each, which has none."""

    def __init__(self) -> None:
        self._doubles = TensorMap[Tensor]()
        self._states = TensorMap[tuple[int, list[object]]]()

    def double_of(self, tensor: Tensor) -> Tensor:
        if tensor not in self._states:
            writes = storage_of(tensor).writes
            self._states[tensor] = writes, [getattr(tensor, name) for name in _FIELDS]
        if (double := self._doubles.get(tensor)) is None:
            array = adopted(tensor._array, device_of(tensor._array), is_borrowed=True)
            array.block.is_known &= not tensor.requires_grad
            double = self._doubles[tensor] = wrap(array)
            double._strides, double._storage = tensor._strides, storage_of(tensor)
        double._node = node_of(tensor)
        return double

    def is_as_it_was(self, tensor: Tensor) -> bool:
        """Whether reading a tensor's own data gives what the dry run would."""
        state = self._states.get(tensor)
        is_unwritten = state is None or state[0] == storage_of(tensor).writes
        return is_unwritten and isinstance(tensor._array, np.ndarray)

    def restore(self) -> None:
        for tensor, (writes, fields) in reversed(list(self._states.items())):
            for name, value in zip(_FIELDS, fields, strict=True):
                setattr(tensor, name, value)
            storage_of(tensor).writes = writes


class _WithoutData:
    """Sees to it that no op computes on a tensor with data, writes into one, or makes one."""

    def __init__(self, run: dry.Run, originals: _Originals) -> None:
        self._run, self._originals, self._guesses = run, originals, Guesses(run)

    def __call__(self, call: Call, carry_out: Callable[[Call], Any]) -> Any:
        if call.op is SHAPE:
            return carry_out(call)
        if call.op is REQUIRES_GRAD:
            return _untrusted(carry_out(call))
        doubled: dict[int, Tensor] = {}
        if not (_are_plain(call.args) and _are_plain(call.kwargs.values())):
            call = self._without_data(call, doubled)
        guesses_before = len(self._run.guesses)
        try:
            result = carry_out(call)
        except ShapeError as error:
            self._guesses.own_up(error, [*tensors_in(call[1:])], guesses_before)
            raise
        if self._run.guesses:
            self._guesses.follow([*tensors_in(call[1:])], [*tensors_in(result)], guesses_before)
        if (original := doubled.get(id(result))) is not None:  # as from an op in place
            original._node = result._node
            return original
        for each in result if isinstance(result, tuple) else (result,):
            if isinstance(each, Tensor) and _has_data(each):
                where, is_borrowed = device_of(each._array), BORROWS in call.op.traits
                each._array = adopted(each._array, where, is_borrowed=is_borrowed)
                _untrusted(each)
        return result

    def _without_data(self, call: Call, doubled: dict[int, Tensor]) -> Call:
        """The call with doubles for its tensors, and plain numbers for its placeholders."""
        reads = READS_VALUES in call.op.traits

        def argument(value: Any) -> Any:
            if type(value) is tuple or type(value) is list:
                return type(value)(map(argument, value))
            if not isinstance(value, Tensor):
                return plain(value)
            if not _has_data(value) or (reads and self._originals.is_as_it_was(value)):
                return value
            double = self._originals.double_of(value)
            doubled[id(double)] = value
            return double

        kwargs = {name: argument(value) for name, value in call.kwargs.items()}
        return Call(call.op, argument(call.args), kwargs)


def _are_plain(values: Iterable[Any]) -> bool:
    """A quick test for most calls, which hold neither data nor a placeholder."""
    for value in values:
        if type(value) not in _INERT and not (
            isinstance(value, Tensor) and type(value._array) is MetaArray  # type: ignore[comparison-overlap]
        ):
            return False
    return True


def _untrusted(tensor: Tensor) -> Tensor:
    """Forget the values of a tensor that is to be trained: a run that is cut short misses them."""
    if tensor._node is not None and isinstance(array := tensor._whole()._array, MetaArray):
        array.block.is_known = False
    return tensor
