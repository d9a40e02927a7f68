"""The fused kernels: each makes the arrays that a device's makes, and keeps those that it keeps."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from typedtensor._backend.devices import CPU
from typedtensor._backend.kernels import accelerates
from typedtensor._backend.meta.array import MetaArray, blank, count_flops, known_values
from typedtensor._backend.meta.kernels import fresh
from typedtensor._backend.windows import Windows

_Fused: TypeAlias = tuple[Any, Callable[..., Sequence[Any]]] | None


def _fuses(*names: str, on_a_gpu: bool = True) -> Callable[[Callable[..., _Fused]], None]:
    """Stand in wherever the device has a kernel. Elsewhere the composed ops run, as they would."""

    def register(form: Callable[..., _Fused]) -> None:
        def run(first: MetaArray, *args: Any) -> _Fused:
            on_cpu = first.device is CPU
            has_kernel = first.dtype == np.float32 if on_cpu else on_a_gpu and _suits_a_gpu(first)
            return form(first, *args) if has_kernel else None

        for name in names:
            accelerates(name, "meta")(run)

    return register


def _suits_a_gpu(array: MetaArray) -> bool:
    return array.dtype.kind not in "biuc" and array.itemsize <= 4


def _pullback(
    arguments: Sequence[Any], *kept: MetaArray, flops: Sequence[int] = ()
) -> Callable[..., Sequence[Any]]:
    """Makes a gradient like each array among the arguments, at a cost of its entry in `flops`."""
    costs = [*flops, *[0] * (len(arguments) - len(flops))]
    given = [pair for pair in zip(arguments, costs, strict=True) if isinstance(pair[0], MetaArray)]

    def pullback(*grads_and_needed: Any, kept: object = kept) -> Sequence[Any]:
        pairs = list(zip(given, grads_and_needed[-1], strict=True))
        count_flops(sum(cost for (_, cost), needed in pairs if needed))
        return [fresh(array) if needed else None for (array, _), needed in pairs]

    return pullback


@_fuses("layer_normalize", "rms_normalize", "normalize_by")
def _normalized(input: MetaArray, *others: Any) -> _Fused:
    return fresh(input), _pullback([input, *others])


@_fuses("gelu_of", "silu_of", "hardtanh_of", "leaky_relu_of")
def _activated(input: MetaArray, *options: Any) -> _Fused:
    return None if input.block.is_known else (fresh(input), _pullback([input]))


@_fuses("softmax_along", "log_softmax_along")
def _softmax(input: MetaArray, dim: int) -> _Fused:
    pullback = _pullback([input], result := fresh(input))
    vars(pullback)["reads_results"] = True
    return result, pullback


@_fuses("batch_normalize")
def _batch_normalize(input: MetaArray, *others: Any) -> _Fused:
    dtype = np.promote_types(input.dtype, np.float32)
    mean, variance = (blank(input.shape[1:2], dtype, input.device) for _ in range(2))
    return (fresh(input), mean, variance), _pullback([input, *others])


@_fuses("window_maxima")
def _window_maxima(input: MetaArray, windows: Windows) -> _Fused:
    shape = input.shape[:2] + windows.output_size
    return fresh(input, shape), _pullback([input], blank(shape, np.dtype(np.int32), input.device))


@_fuses("window_means")
def _window_means(input: MetaArray, windows: Windows, *options: Any) -> _Fused:
    return fresh(input, input.shape[:2] + windows.output_size), _pullback([input])


def _are_below(count: int, indices: MetaArray, spared: int | None = None) -> bool:
    """If not, the composed ops run, and have the words for it."""
    values = known_values(indices)
    return values is None or bool((((values >= 0) & (values < count)) | (values == spared)).all())


@_fuses("label_losses")
def _label_losses(logits: MetaArray, labels: MetaArray, ignore_index: int) -> _Fused:
    if not _are_below(logits.shape[1], labels, ignore_index):
        return None
    return fresh(logits, labels.shape), _pullback([logits, labels])


@_fuses("lookup_rows")
def _lookup_rows(weight: MetaArray, indices: MetaArray, padding_idx: int | None) -> _Fused:
    if not _are_below(len(weight), indices):
        return None
    return fresh(weight, indices.shape + weight.shape[1:]), _pullback([weight, indices])


def _cost_of_layer(input: MetaArray, weight: MetaArray) -> int:
    return 2 * math.prod(input.shape[:-1]) * int(weight.size)


@_fuses("affine")
def _affine(input: MetaArray, weight: MetaArray, bias: MetaArray | None) -> _Fused:
    if weight.ndim != 2 or (bias is not None and bias.shape != weight.shape[:1]):
        return None
    count_flops(cost := _cost_of_layer(input, weight))
    result = fresh(input, (*input.shape[:-1], len(weight)))
    return result, _pullback([input, weight, bias], flops=[cost, cost])


@_fuses("attend")
def _attend(query: MetaArray, key: MetaArray, value: MetaArray, mask: Any, *options: Any) -> _Fused:
    pairs = 2 * math.prod(query.shape[:-1]) * key.shape[-2]
    matching, mixing = pairs * query.shape[-1], pairs * value.shape[-1]
    count_flops(matching + mixing)
    result = fresh(query, (*query.shape[:-1], value.shape[-1]))
    flops = [matching + mixing, matching, mixing]
    return result, _pullback([query, key, value, mask, *options], flops=flops)


@_fuses("lstm_step")
def _lstm_step(input: MetaArray, h: MetaArray, c: MetaArray, *weights: Any) -> _Fused:
    costs = _cost_of_layer(input, weights[0]), _cost_of_layer(h, weights[1])
    count_flops(sum(costs))
    gates = fresh(c, (len(c), len(weights[0])))
    return (fresh(c), fresh(c)), _pullback(
        [input, h, c, *weights], gates, flops=[*costs, 0, *costs]
    )


@_fuses("gru_step")
def _gru_step(input: MetaArray, h: MetaArray, *weights: Any) -> _Fused:
    costs = _cost_of_layer(input, weights[0]), _cost_of_layer(h, weights[1])
    count_flops(sum(costs))
    gates = fresh(h, (len(h), 4 * h.shape[1]))
    return fresh(h), _pullback([input, h, *weights], gates, flops=costs * 2)


@_fuses("lstm_sequence", "gru_sequence")
def _sequence(input: MetaArray, *others: Any) -> _Fused:
    *states, weight_ih, weight_hh = others[:-4]
    output, *earlier = (
        fresh(input, (*input.shape[:-1], each.shape[1])) for each in (states[0], *states)
    )
    gates = fresh(input, (*input.shape[:-1], 4 * output.shape[-1]))
    by_input, by_hidden = _cost_of_layer(input, weight_ih), _cost_of_layer(input, weight_hh)
    count_flops(by_input + by_hidden)
    # The gradient goes back through every step, whether or not the first state needs its own.
    flops = [by_input, *[0] * len(states), by_input, 2 * by_hidden]
    pullback = _pullback([input, *others], gates, *earlier, flops=flops)
    return (output, *map(fresh, states)), pullback
