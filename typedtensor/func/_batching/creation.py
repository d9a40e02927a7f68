"""Batching rules for making, converting and filling tensors, and for random draws."""

from typing import Any, NoReturn

from typedtensor._ops import functions as tt
from typedtensor._ops.conversion import casts
from typedtensor._rules.creation.random import randint_arguments
from typedtensor._tensor import gradients
from typedtensor._tensor.memory_formats import contiguous_format, preserve_format
from typedtensor._tensor.registry import OPS
from typedtensor._tensor.tensor import Tensor
from typedtensor._trees import leaves
from typedtensor.func._batching.rules import (
    BATCHING_RULES,
    SampleCall,
    Shared,
    batches,
    elementwise,
    in_shape,
)

batches(tt.polar)(elementwise)


def _any_layout(call: SampleCall) -> dict[str, Any]:
    """A format such as channels-last is for a rank that the batch does not have."""
    keeps = call.arguments.get("memory_format", preserve_format) is preserve_format
    return {} if keeps else {"memory_format": contiguous_format}


@batches(tt.empty_like, tt.zeros_like, tt.ones_like, tt.full_like)
def _converted(call: SampleCall) -> Any:
    """For an op that reads no more than the dtype and device of any tensor but its input."""
    result = call.run(**{name: call.batch(name) for name in call.batched}, **_any_layout(call))
    return result if "input" in call.batched else Shared(result)


for _op in OPS.values():
    if _op.function.__module__ == casts.__name__:
        BATCHING_RULES[_op] = _converted


@batches(Tensor.new_empty, Tensor.new_zeros, Tensor.new_ones, Tensor.new_full)
def _new(call: SampleCall) -> Any:
    """Each sample gets its own, so that it can be written."""
    return call.run(input=call.batch("input"), size=(call.level.size, *call.check().shape))


@batches(Tensor.new_tensor)
def _new_tensor(call: SampleCall) -> Any:
    if any(call.level.holds(each) for _, each in leaves(call["data"])):
        return NotImplemented
    return Shared(call.run(input=call.batch("input")))


@batches(Tensor.copy_)
def _copy(call: SampleCall) -> Any:
    call.check()
    target = call["input"]
    if call["src"].ndim > target.ndim:
        return NotImplemented
    call.run(input=call.batch("input"), src=call.level.aligned(call["src"], target.ndim))
    return target


@batches(Tensor.fill_)
def _fill(call: SampleCall) -> Any:
    return call.follow() if isinstance(call["value"], Tensor) else _in_place(call)


@batches(Tensor.zero_, Tensor.uniform_, Tensor.normal_, Tensor.exponential_, Tensor.bernoulli_)
def _in_place(call: SampleCall) -> Any:
    call.check()
    ndim = call["input"].ndim
    call.run(**{name: call.level.aligned(call[name], ndim) for name in call.batched})
    return call["input"]


@batches(Tensor.detach_)
def _detach(call: SampleCall) -> Any:
    call["input"].samples = call.batch("input").detach()
    return call["input"]


@batches(Tensor.requires_grad_)
def _requires_grad(call: SampleCall) -> Any:
    if call["requires_grad"] != call["input"].requires_grad:
        _refuse_autograd()
    return call["input"]


@batches(gradients.first_gradient)
def _first_gradient(call: SampleCall) -> Any:
    return _refuse_autograd() if "output" in call.batched else call.follow()


def _refuse_autograd() -> NoReturn:
    raise RuntimeError("under vmap, take gradients with func.grad or func.vjp")


@batches(gradients.copy_of_gradient)
def _copy_of_gradient(call: SampleCall) -> Any:
    return call.batch("grad").clone()


@batches(tt.bernoulli, tt.poisson)
def like_each_sample(call: SampleCall) -> Any:
    """The rule for an op that draws a number for each element of its tensors."""
    if not call.tensors:
        return NotImplemented
    shape = call.check().shape
    batches = {name: call.level.as_batch(each.expand(shape)) for name, each in call.tensors.items()}
    return call.run(**batches, **_any_layout(call))


@batches(tt.rand, tt.randn, tt.normal)
def _sized_draw(call: SampleCall) -> Any:
    if call.tensors:
        return like_each_sample(call)
    return call.run(size=(call.level.size, *call.check().shape))


@batches(tt.randint)
def _randint(call: SampleCall) -> Any:
    low, high, size = randint_arguments(call["low"], call["high"], call["size"])
    return call.run(low=low, high=high, size=(call.level.size, *size))


@batches(tt.multinomial)
def _multinomial(call: SampleCall) -> Any:
    call.check()
    batch = call.batch("input")
    return call.shaped(call.run(input=in_shape(batch, batch.flatten(0, -2).shape)))
