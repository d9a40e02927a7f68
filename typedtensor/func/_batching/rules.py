"""What a batching rule is given, and the table of them."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Final, TypeAlias

from typedtensor._backend import devices
from typedtensor._ops.shape.views import reshape_to_read
from typedtensor._rules.sizes.dims import Unknown
from typedtensor._rules.spec import Spec
from typedtensor._tensor.context import contexts_for
from typedtensor._tensor.dispatch import op_of
from typedtensor._tensor.inference import infer
from typedtensor._tensor.observers import Call
from typedtensor._tensor.registry import Op
from typedtensor._tensor.tensor import Tensor
from typedtensor._trees import leaves, mapped
from typedtensor.func._batching.batched import Level

_signature: Final = cache(inspect.signature)
_contexts: Final = cache(contexts_for)


class SampleCall:
    """A call of an op as it was written for one sample, with its arguments by name."""

    def __init__(self, level: Level, call: Call, carry_out: Callable[[Call], Any]) -> None:
        self.level, self.op, self.carry_out = level, call.op, carry_out
        bound = call.op.signature.bind(*call.args, **call.kwargs)
        bound.apply_defaults()
        self.arguments = bound.arguments

    def __getitem__(self, name: str) -> Any:
        return self.arguments[name]

    @property
    def tensors(self) -> dict[str, Tensor]:
        """The arguments that are tensors."""
        return {name: each for name, each in self.arguments.items() if isinstance(each, Tensor)}

    @property
    def batched(self) -> set[str]:
        """The names of the tensors that differ from sample to sample."""
        return {name for name, each in self.arguments.items() if self.level.holds(each)}

    def batch(self, name: str) -> Tensor:
        """An argument with the samples along its first dim."""
        return self.level.as_batch(self.arguments[name])

    def check(self) -> Any:
        """What the op's rule says of one sample. So errors name the shapes that the user sees."""
        return self._answer

    @cached_property
    def _answer(self) -> Any:
        if self.op.rule is None:
            return None
        args: list[Any] = []
        keywords: dict[str, Any] = {}
        for name, parameter in _signature(self.op.rule).parameters.items():
            if parameter.kind is parameter.VAR_POSITIONAL:
                args += [*keywords.values(), *self.arguments.get(name, ())]
                keywords.clear()
            elif name in self.arguments:
                keywords[name] = self.arguments[name]
        return infer(self.op.rule, *args, **keywords)

    def has_sizes_from_data(self) -> bool:
        """Whether the shape of a result depends on the arguments' elements."""
        return any(isinstance(each, Unknown) for _, each in leaves(self.check()))

    def changed(self, **changes: Any) -> Call:
        """The call with some arguments replaced."""
        bound = inspect.BoundArguments(self.op.signature, self.arguments | changes)
        return Call(self.op, bound.args, bound.kwargs)

    def run(self, **changes: Any) -> Any:
        """Carry the op out with some arguments replaced, among them all that are batched."""
        return self.carry_out(self.changed(**changes))

    def follow(self, **changes: Any) -> Any:
        """Run the op's body as for one sample, so that the ops in it are batched in its place."""
        _, args, kwargs = self.changed(**changes)
        sample = next(each for _, each in leaves((args, kwargs)) if self.level.holds(each))
        with devices.working_on(sample.device):
            return _contexts(self.op.name)().run(self.op.function, *args, **kwargs)

    def shaped(self, results: Any) -> Any:
        """Fresh results in the shapes that the op's rule gives, after the batch's dim."""
        answer = self.check()
        specs = iter([answer] if isinstance(answer, Spec) else answer)
        return mapped(lambda each: in_shape(each, (self.level.size, *next(specs).shape)), results)


def in_shape(tensor: Tensor, shape: tuple[int, ...]) -> Tensor:
    """A tensor that nobody else will write, in a shape known to fit."""
    return tensor if tensor._array.shape == shape else reshape_to_read(tensor, shape)


def past_the_batch(dims: Any) -> Any:
    """Where a sample's dim, or each of several, is in the batch."""
    if isinstance(dims, tuple | list):
        return tuple(map(past_the_batch, dims))
    return dims if dims < 0 else dims + 1


@dataclass(frozen=True)
class Shared:
    """As a batching rule's result: a tensor that is the same for every sample."""

    tensor: Tensor


# Gives the op's results, each with the samples along its first dim or standing for one of them.
# It may decline a call, with NotImplemented.
BatchingRule: TypeAlias = Callable[[SampleCall], Any]

BATCHING_RULES: Final[dict[Op, BatchingRule]] = {}


def batches(*functions: Callable[..., Any]) -> Callable[[BatchingRule], BatchingRule]:
    """Make a function the batching rule of some ops."""

    def enter(rule: BatchingRule) -> BatchingRule:
        BATCHING_RULES.update(dict.fromkeys(map(op_of, functions), rule))
        return rule

    return enter


def elementwise(call: SampleCall) -> Any:
    """The rule for an op whose tensors broadcast, and that treats each element alone."""
    if call.has_sizes_from_data():
        return NotImplemented
    ndim = max(each.ndim for each in call.tensors.values())
    return call.run(**{name: call.level.aligned(call[name], ndim) for name in call.batched})


def on_last_dims(call: SampleCall) -> Any:
    """The rule for an op to which the leading dims of its first argument are a batch already."""
    first = next(iter(call.arguments))
    if call.batched != {first}:
        return NotImplemented
    call.check()
    return call.run(**{first: call.batch(first)})


def along(*dims: str, shared: tuple[str, ...] = ()) -> BatchingRule:
    """The rule for an op that works along the dims in some parameters, and spares the others.

    Every tensor gets the batch's dim, but for those that must be `shared` by the samples.
    """

    def rule(call: SampleCall) -> Any:
        batches = {name: call.batch(name) for name in call.tensors if name not in shared}
        has_dims = call["input"].ndim and all(call[name] not in (None, (), []) for name in dims)
        if (
            not has_dims
            or call.batched - batches.keys()
            or any(t.ndim < 2 for t in batches.values())
        ):
            return NotImplemented
        call.check()
        return call.run(**batches, **{name: past_the_batch(call[name]) for name in dims})

    return rule
