"""The kernels whose numpy forms would read values, or would take more memory than a device's."""

import math
from typing import Any

import numpy as np

from typedtensor._backend import random
from typedtensor._backend.kernels import accelerates
from typedtensor._backend.layouts import restrided
from typedtensor._backend.meta.array import MetaArray, blank, count_flops, written
from typedtensor._backend.windows import Windows


def fresh(like: MetaArray, shape: tuple[int, ...] | None = None) -> Any:
    """A result with the dtype and device of an array, and by default its shape."""
    return blank(like.shape if shape is None else shape, like.dtype, like.device)


def _forgotten(target: MetaArray, typical: complex = 1) -> MetaArray:
    target.block.is_known, target.block.typical = False, typical
    return target


# Random numbers. Integers are drawn, as they are the labels and lengths of made-up data.

for _name in ("draw_uniform", "draw_normal", "draw_bernoulli"):
    accelerates(_name, "meta")(lambda array, *_: _forgotten(array))


@accelerates("draw_integers", "meta")
def _draw_integers(array: MetaArray, source: random.Source, low: int, high: int) -> MetaArray:
    if not written(array):
        return _forgotten(array, high - 1)
    random.draw_integers(array.geometry, source, low, high)
    return array


@accelerates("draw_permutation", "meta")
def _draw_permutation(array: MetaArray, source: random.Source) -> MetaArray:
    if not written(array):
        return _forgotten(array, 0)
    array[...] = source.permutation(len(array))
    return array


@accelerates("draw_poisson", "meta")
def _draw_poisson(rates: MetaArray, source: random.Source) -> Any:
    return blank(rates.shape, np.dtype(np.int64), rates.device, 1)


# Convolution and pooling


def _count_convolution(batch: int, weights: int, windows: Windows) -> None:
    count_flops(2 * batch * weights * math.prod(windows.output_size))


@accelerates("convolve", "meta")
def _convolve(input: MetaArray, weight: MetaArray, bias: Any, windows: Windows, groups: int) -> Any:
    _count_convolution(len(input), weight.size, windows)
    return fresh(input, (len(input), len(weight), *windows.output_size))


@accelerates("convolve_to_input", "meta")
def _convolve_to_input(output: MetaArray, weight: MetaArray, windows: Windows, groups: int) -> Any:
    _count_convolution(len(output), weight.size, windows)
    return fresh(output, (len(output), weight.shape[1] * groups, *windows.input_size))


@accelerates("convolve_to_weight", "meta")
def _convolve_to_weight(output: MetaArray, input: MetaArray, windows: Windows, groups: int) -> Any:
    result = fresh(output, (output.shape[1], input.shape[1] // groups, *windows.kernel))
    _count_convolution(len(input), result.size * groups, windows)  # PyTorch's counter has `groups`
    return result


@accelerates("max_pool", "meta")
def _max_pool(input: MetaArray, windows: Windows) -> Any:
    shape = input.shape[:2] + windows.output_size
    return fresh(input, shape), blank(shape, np.dtype(np.int64), input.device)


@accelerates("spread_to_winners", "meta")
def _spread_to_winners(output: MetaArray, indices: MetaArray, windows: Windows) -> Any:
    return fresh(output, output.shape[:2] + windows.input_size)


@accelerates("resample", "meta")
def _resample(array: MetaArray, dim: int, sources: Any, weights: Any) -> Any:
    return fresh(array, (*array.shape[:dim], sources.shape[1], *array.shape[dim + 1 :]))


# The rest


@accelerates("pass_where_positive", "meta")
def _pass_where_positive(array: MetaArray, gate: MetaArray) -> Any:
    return fresh(array)


@accelerates("any_outside", "meta")
def _any_outside(index: MetaArray, low: int, high: int) -> bool | None:
    return None if index.block.is_known else False


@accelerates("restrided", "meta")
def _restrided(array: MetaArray, strides: tuple[int, ...], shape: tuple[int, ...]) -> MetaArray:
    return array.viewed(lambda geometry: restrided(geometry, strides, shape))


def _updated(parameter: MetaArray, grad: MetaArray, *rest: object) -> MetaArray:
    for slot in rest:
        if isinstance(slot, MetaArray):
            _forgotten(slot)
    return _forgotten(parameter)


for _name in ("adam_update", "sgd_update"):
    accelerates(_name, "meta")(_updated)
