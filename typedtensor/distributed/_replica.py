"""What the ranks exchange, and when, to keep their copies of a model alike."""

import hashlib
import itertools
import weakref
from collections.abc import Collection, Iterable, Sequence
from typing import Any, Final, TypeAlias

import numpy as np

from typedtensor._graph import engine
from typedtensor._graph.nodes import Node
from typedtensor._ops.creation.constructors import empty_like
from typedtensor._tensor.tensor import Tensor
from typedtensor.distributed import _transfer
from typedtensor.distributed._group import Group
from typedtensor.distributed._job import current_group
from typedtensor.nn._module import Module

_Named: TypeAlias = dict[str, Tensor]

_next_number: Final = itertools.count(1).__next__


class Replica:
    """What has happened to one rank's copy of a model since the ranks last met.

    It looks the parameters up after each backward, so they may be thawed or replaced at any time.
    """

    def __init__(self, shares_buffers: bool, bucket_bytes: float) -> None:
        self.syncs, self.shares_buffers = True, shares_buffers
        self.number = _next_number()  # tells apart two models that look the same
        self._bucket_bytes = bucket_bytes
        self._used: set[str] = set()
        self._agreed: dict[str, weakref.ref[Tensor]] = {}  # parameters that every rank had alike

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_used": set(), "_agreed": {}}  # a copy has other parameters

    def start(self, model: Module) -> None:
        """Take on rank 0's state, and watch the model."""
        group, parameters = current_group(), _parameters(model)
        if group.size > 1:
            state = parameters | self._buffers(model)
            with group.together("wrapping a model in DistributedDataParallel", _layout(state)):
                _transfer.copy_from_first_rank(group, state.values(), self._bucket_bytes)
            self._agree_on(parameters)
        self.watch(model)

    def watch(self, model: Module) -> None:
        """Act on each backward that reaches the model, in place of any earlier wrapper."""
        if current_group().size > 1:
            _replicas[model] = self

    def after_backward(self, model: Module, leaves: Collection[Node]) -> None:
        """Average the model's gradients, if it has any of the leaves that a backward reached."""
        parameters = _parameters(model)
        reached = [name for name, each in parameters.items() if each._node in leaves]
        self._used.update(reached)
        if reached and self.syncs:
            self._exchange(current_group(), parameters, self._buffers(model))

    def _buffers(self, model: Module) -> _Named:
        return _shared(model, model.named_buffers()) if self.shares_buffers else {}

    def _agree_on(self, parameters: _Named) -> None:
        self._agreed = {name: weakref.ref(each) for name, each in parameters.items()}

    def _is_new(self, name: str, parameter: Tensor) -> bool:
        return name not in self._agreed or self._agreed[name]() is not parameter

    def _exchange(self, group: Group, parameters: _Named, buffers: _Named) -> None:
        if any(each._grad is not None and each._grad.requires_grad for each in parameters.values()):
            raise RuntimeError(
                "DistributedDataParallel cannot average gradients that have a history; in place of "
                "backward(create_graph=True), use autograd.grad(..., create_graph=True)"
            )
        flags = [
            (name in self._used and each._grad is not None, self._is_new(name, each))
            for name, each in parameters.items()
        ]
        layout = [f"model {self.number}", *_layout(parameters | buffers)]
        with group.together("averaging gradients in backward", layout):
            on_any_rank = np.array(flags)
            group.reduce(on_any_rank.reshape(-1), "LOR")
            used, new = on_any_rank.T
            unlike = _unlike(group, dict(itertools.compress(parameters.items(), new)))
            if not unlike:
                wanted = itertools.compress(parameters.values(), used)
                for bucket in _transfer.buckets(wanted, self._bucket_bytes):
                    _average_gradients(group, bucket)
                _transfer.copy_from_first_rank(group, buffers.values(), self._bucket_bytes)
        if unlike:  # raised out here, where it does not end the job
            raise RuntimeError(
                f"the ranks have different values for {', '.join(unlike)}, which the model was "
                "given after it was wrapped; wrap it in DistributedDataParallel again, to give "
                "every rank those of rank 0"
            )
        if new.any():
            self._agree_on(parameters)
        self._used.clear()


_replicas: Final = weakref.WeakKeyDictionary[Module, Replica]()


def _after_backward(leaves: Collection[Node]) -> None:
    # In the same order on every rank, whichever model its backward reached first.
    for model, replica in sorted(_replicas.items(), key=lambda item: item[1].number):
        replica.after_backward(model, leaves)


engine.finishers.append(_after_backward)


def _parameters(model: Module) -> _Named:
    return _shared(model, model.named_parameters())


def _shared(model: Module, named: Iterable[tuple[str, Tensor]]) -> _Named:
    """All but the tensors that the model wants each rank to keep to itself."""
    own = set(getattr(model, "_ddp_params_and_buffers_to_ignore", ()))
    return {name: tensor for name, tensor in named if name not in own}


def _layout(named: _Named) -> list[str]:
    return [f"{name} as {_transfer.described(tensor)}" for name, tensor in named.items()]


def _unlike(group: Group, named: _Named) -> list[str]:
    """The names of the tensors whose values are not the same on every rank."""
    if not named:
        return []
    ours = [hashlib.blake2b(_transfer.on_host(each).tobytes()).digest() for each in named.values()]
    by_name = zip(named, *group.gathered(ours), strict=True)
    return [name for name, *digests in by_name if len(set(digests)) > 1]


def _average_gradients(group: Group, parameters: Sequence[Tensor]) -> None:
    message, parts = _transfer.message_for(parameters, _transfer.wire_dtype(parameters[0]))
    for parameter, part in zip(parameters, parts, strict=True):
        if parameter._grad is None:
            part[...] = 0
            parameter.grad = empty_like(parameter)
        else:
            with np.errstate(all="ignore"):  # divided first, so that the sum cannot overflow
                np.divide(_transfer.on_host(parameter._grad), group.size, part, dtype=part.dtype)
    group.reduce(message, "SUM")
    for parameter, part in zip(parameters, parts, strict=True):
        assert parameter._grad is not None
        _transfer.announce_write("DistributedDataParallel", parameter._grad)
        _transfer.write(parameter._grad, part)
