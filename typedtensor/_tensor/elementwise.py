"""Running a chain of elementwise ops, and its gradient, in one pass over memory each.

The chain is an ordinary function of tensors and numbers, and is simply called for small tensors
or on a GPU. Otherwise it is traced: once forward, and once through the ops' own gradients. So it
has no second form that could disagree with it. It saves all of its tensors for backward.
"""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from typedtensor._backend import pointwise, primitives
from typedtensor._backend.arrays import Array
from typedtensor._backend.kernels import HUGE, SIZABLE, accelerates, fast_form
from typedtensor._graph.engine import backpropagate
from typedtensor._graph.modes import GradMode
from typedtensor._graph.nodes import uncollected
from typedtensor._rules.errors import OpError
from typedtensor._rules.reductions import totals
from typedtensor._tensor.base import Tensor, lay_out, wrap
from typedtensor._tensor.fusion import any_batched, fusable
from typedtensor._tensor.gradients import required_node
from typedtensor._tensor.inference import infer
from typedtensor._tensor.layout.disguise import held_still
from typedtensor._tensor.observers import observers, unobserved
from typedtensor._tensor.recording import tracked
from typedtensor._tensor.result_layouts import like_tensors
from typedtensor._tensor.views import Target, prepare_write, updated

Chain: TypeAlias = Callable[..., Tensor]
Dims: TypeAlias = int | Sequence[int] | None


class _Sum(NamedTuple):
    axes: tuple[int, ...]
    keepdim: bool
    is_mean: bool


def _suits(args: Sequence[Any]) -> bool:
    if observers and any_batched(args):
        return False
    first = args[0]._array
    if first.size < SIZABLE or type(first) is not np.ndarray:
        return False
    # A tensor with no dims has less say in promotion, which a trace would not know.
    tensors = [each for each in args if isinstance(each, Tensor)]
    is_plain = all(each._array.ndim and not each._dtype.is_complex for each in tensors)
    return is_plain and fast_form("apply_large", first) is not None


def fused(chain: Chain, *args: Any) -> Tensor:
    """`chain(*args)`. The first is a tensor, and the chain closes over none.

    Detach any that the result has no gradient for.
    """
    if not _suits(args):
        return chain(*args)
    result = in_one_pass(args[0], chain, None, *args[1:])
    if any(isinstance(each, Tensor) and each._strides is not None for each in args):
        lay_out(result, like_tensors(result._array.shape, args))
    return result


def fused_sum(chain: Chain, dim: Dims, keepdim: bool, *args: Any, mean: bool = False) -> Tensor:
    """The sum or the mean of `fused`, which is never stored. The chain must give wide floats."""
    if not _suits(args):
        values = chain(*args)
        return values.mean(dim, keepdim) if mean else values.sum(dim, keepdim)
    widest = max((each for each in args if isinstance(each, Tensor)), key=attrgetter("ndim"))
    how = _Sum(infer(totals.reduced_axes, widest, dim), keepdim, mean)
    return in_one_pass(args[0], chain, how, *args[1:])


def fused_into(target: Tensor, chain: Chain, *args: Any, **options: Any) -> bool:
    """Write `chain(target, ...)` straight over the target, or return False if that does not suit.

    It does for a huge target when nothing is recorded. Whatever is wrong with the call is left for
    the caller's own way to find.
    """
    if not isinstance(target, Tensor) or target._array.size < HUGE:
        return False
    operands = (target, *args, *options.values())
    if not _suits(operands) or tracked(target._view and target._view.base, *operands):
        return False
    arrays = [each._array for each in operands if isinstance(each, Tensor)]
    if not all(type(each) is np.ndarray and _fits(each, arrays[0]) for each in arrays):
        return False
    if any(type(each) is tuple for each in operands):
        return False
    template = tuple([() if isinstance(each, Tensor) else each for each in operands])
    function = partial(_value, partial(_with_options, chain, tuple(options)), template)
    with held_still(target):
        try:
            write = pointwise.writer_of(target._array, function, *arrays[1:])
        except OpError:
            return False
        return write is not None and not prepare_write(target) and bool(write())


def fused_update(target: Target, plain: Chain, *args: Any, **options: Any) -> Target:
    """`updated`, for an op that works element by element."""
    if fused_into(target, plain, *args, **options):
        return target
    return updated(target, plain, *args, **options)


def _fits(array: Array, target: Array) -> bool:
    sizes = zip(array.shape[::-1], target.shape[::-1], strict=False)
    return array.ndim <= target.ndim and all(own in (1, wanted) for own, wanted in sizes)


def _with_options(chain: Chain, names: tuple[str, ...], *operands: Any) -> Tensor:
    count = len(operands) - len(names)
    return chain(*operands[:count], **dict(zip(names, operands[count:], strict=True)))


@fusable
def in_one_pass(first: Tensor, chain: Chain, how: _Sum | None, *others: Any) -> Tensor:
    """The chain's value, summed if `how` says so."""
    values = chain(first, *others)
    if how is None:
        return values
    return values.mean(how.axes, how.keepdim) if how.is_mean else values.sum(how.axes, how.keepdim)


# A chain's arguments, with an empty tuple in the place of each tensor.
_Template: TypeAlias = tuple[Any, ...]


def _filled(template: _Template, tensors: Sequence[Tensor]) -> list[Any]:
    remaining = iter(tensors)
    return [next(remaining) if type(each) is tuple else each for each in template]


def _value(chain: Chain, template: _Template, *arrays: Array) -> Array:
    with GradMode(False), unobserved():
        return chain(*_filled(template, list(map(wrap, arrays))))._array


def _gradients(
    chain: Chain, template: _Template, needed: tuple[bool, ...], *arrays: Array
) -> tuple[Array, ...]:
    """Those that are needed, from the operands and then the result's gradient."""
    *tensors, grad = map(wrap, arrays)
    with GradMode(True, inference=False), uncollected(), unobserved():
        leaves = [each.requires_grad_() for each, need in zip(tensors, needed, strict=True) if need]
        nodes = [required_node(each, "a chain") for each in leaves]
        seed = required_node(chain(*_filled(template, tensors)), "a chain"), grad
        found = backpropagate([seed], set(nodes), retain_graph=False, create_graph=False)
    return tuple(found[node]._array for node in nodes)


@accelerates("in_one_pass", "cpu")
def _in_one_pass(first: Array, chain: Chain, how: _Sum | None, *others: Any) -> Any:
    args = (first, *others)
    arrays = [each for each in args if type(each) is np.ndarray]
    template = tuple([() if type(each) is np.ndarray else each for each in args])
    function, fast = partial(_value, chain, template), fast_form("apply_large", first)
    assert fast is not None
    if how is None:
        values = primitives.apply_large(first, function, *arrays[1:])
    else:
        shape = np.broadcast(*arrays).shape
        count = prod([shape[axis] for axis in how.axes]) if how.is_mean else 1
        values = primitives.folded(primitives.Fold.SUM, how.axes, how.keepdim, function, *arrays)
        values = values / count if how.is_mean else values

    def pullback(grad: Array, needed: Sequence[bool]) -> list[Array | None]:
        if how is not None:
            grad = (grad if how.keepdim else np.expand_dims(grad, how.axes)) / count
        function = partial(_gradients, chain, template, tuple(map(bool, needed)))
        if type(found := fast(first, function, *arrays[1:], grad)) is not tuple:
            found = function(*arrays, np.broadcast_to(grad, np.broadcast(*arrays).shape).copy())
        remaining = iter(found)
        return [next(remaining) if need else None for need in needed]

    return values, pullback
