"""The compiled kernels. `_avx2` and `_avx512` are the same, and kernels/cpu/kernels.h says more.

Arrays are float32 unless they hold indices or masks. Products, attention, softmax and the norms of
rows take the 16-bit floats too, and the kernels of general.h take every real dtype. Given any
other, a kernel returns None. The gradients are typed as if they could not, since they follow a
forward pass that succeeded.
"""

from typing import Any, TypeAlias

import numpy as np

from typedtensor._backend.arrays import Array
from typedtensor._backend.windows import Windows

_Optional: TypeAlias = Array | None
_Two: TypeAlias = tuple[Array, Array]
_Arrays: TypeAlias = tuple[Array, ...]
_Steps: TypeAlias = tuple[tuple[np.ufunc | None, int, tuple[int, ...]], ...]
_DType: TypeAlias = np.dtype[Any]
_Three: TypeAlias = tuple[Array, Array, Array]

def wider_builds() -> tuple[bool, bool]: ...
def has_bfloat16_instructions() -> bool: ...
def thread_count() -> int: ...
def set_thread_count(count: int, /) -> None: ...
def allocate_from_cache() -> None: ...
def set_cache_limit(bytes: int, /) -> None: ...
def cached_bytes() -> int: ...
def copy_over(target: Array, source: Array, /) -> bool | None: ...
def find_loop(name: str, /) -> int | None: ...
def compute(steps: _Steps, operands: _Arrays, dtypes: tuple[_DType, ...], /) -> _Arrays | None: ...
def compute_into(steps: _Steps, operands: _Arrays, target: Array, /) -> bool | None: ...
def reduce(
    steps: _Steps,
    operands: _Arrays,
    dtype: _DType,
    fold: int,
    axes: tuple[int, ...],
    keepdims: bool,
    /,
) -> _Optional: ...
def scan(values: Array, dim: int, fold: int, dtype: _DType, /) -> _Optional: ...
def recur(values: Array, weights: Array, dim: int, /) -> _Optional: ...
def gather(array: Array, indices: _Arrays, /) -> _Optional: ...
def scatter(array: Array, indices: _Arrays, values: Array, fold: int | None, /) -> bool | None: ...
def leading_indices(rows: Array, count: int, largest: bool, /) -> _Optional: ...
def matmul(left: Array, right: Array, mixed: bool, /) -> _Optional: ...
def wide_matmul(left: Array, right: Array, mixed: bool, /) -> _Optional: ...
def affine(input: Array, weight: Array, bias: _Optional, mixed: bool, /) -> _Optional: ...
def affine_gradients(
    grad: Array,
    input: Array,
    weight: Array,
    mixed: bool,
    of_input: bool,
    of_weight: bool,
    of_bias: bool,
    /,
) -> tuple[_Optional, _Optional, _Optional]: ...
def convolve(
    input: Array, weight: Array, bias: _Optional, windows: Windows, groups: int, mixed: bool, /
) -> _Optional: ...
def convolve_to_input(
    output: Array, weight: Array, windows: Windows, groups: int, mixed: bool, /
) -> _Optional: ...
def convolve_to_weight(
    output: Array, input: Array, windows: Windows, groups: int, mixed: bool, /
) -> _Optional: ...
def window_maxima(input: Array, windows: Windows, /) -> _Two | None: ...
def window_maxima_gradient(grad: Array, winners: Array, windows: Windows, /) -> Array: ...
def window_means(
    input: Array, windows: Windows, count_padding: bool, divisor: int, /
) -> _Optional: ...
def window_means_gradient(
    grad: Array, windows: Windows, count_padding: bool, divisor: int, /
) -> Array: ...
def resample(input: Array, dim: int, sources: Array, weights: Array, /) -> _Optional: ...
def normalize_rows(
    input: Array, weight: _Optional, bias: _Optional, eps: float, centered: bool, /
) -> _Optional: ...
def normalize_rows_gradients(
    grad: Array, input: Array, weight: _Optional, eps: float, centered: bool, /
) -> _Three: ...
def channel_moments(input: Array, /) -> _Two | None: ...
def normalize_channels(
    input: Array, mean: Array, variance: Array, weight: _Optional, bias: _Optional, eps: float, /
) -> _Optional: ...
def normalize_channels_gradients(
    grad: Array,
    input: Array,
    mean: Array,
    variance: Array,
    weight: _Optional,
    eps: float,
    moments_are_own: bool,
    /,
) -> _Three: ...
def softmax(input: Array, dim: int, logarithm: bool, /) -> _Optional: ...
def softmax_gradient(grad: Array, result: Array, dim: int, logarithm: bool, /) -> Array: ...
def label_losses(logits: Array, labels: Array, ignored: int, /) -> _Two | None: ...
def label_losses_gradient(
    grad: Array, logits: Array, labels: Array, summaries: Array, ignored: int, /
) -> Array: ...
def attend(
    query: Array,
    key: Array,
    value: Array,
    added: _Optional,
    visible: _Optional,
    is_causal: bool,
    scale: float,
    mixed: bool,
    seed: int,
    threshold: int,
    gain: float,
    /,
) -> _Optional: ...
def attend_gradients(
    grad: Array,
    query: Array,
    key: Array,
    value: Array,
    added: _Optional,
    visible: _Optional,
    is_causal: bool,
    scale: float,
    mixed: bool,
    of_mask: bool,
    seed: int,
    threshold: int,
    gain: float,
    /,
) -> tuple[Array, Array, Array, _Optional]: ...
def lstm_gates(by_input: Array, by_hidden: Array, cell: Array, /) -> _Three | None: ...
def lstm_gates_gradients(
    hidden_grad: _Optional, cell_grad: _Optional, gates: Array, cell: Array, /
) -> _Two: ...
def gru_gates(by_input: Array, by_hidden: Array, hidden: Array, /) -> _Two: ...
def gru_gates_gradients(grad: Array, gates: Array, hidden: Array, /) -> _Three: ...
def lstm_sweep(
    gates: Array,
    hidden: Array,
    cell: Array,
    weight: Array,
    bias: _Optional,
    sizes: Array,
    reverse: bool,
    mixed: bool,
    /,
) -> tuple[Array, Array, Array, Array, Array] | None: ...
def lstm_sweep_gradients(
    output_grad: _Optional,
    hidden_grad: Array,
    cell_grad: Array,
    gates: Array,
    cells: Array,
    weight: Array,
    sizes: Array,
    reverse: bool,
    mixed: bool,
    /,
) -> _Three: ...
def gru_sweep(
    by_input: Array,
    hidden: Array,
    weight: Array,
    bias: _Optional,
    sizes: Array,
    reverse: bool,
    mixed: bool,
    /,
) -> tuple[Array, Array, Array, Array] | None: ...
def gru_sweep_gradients(
    output_grad: _Optional,
    hidden_grad: Array,
    gates: Array,
    hiddens: Array,
    weight: Array,
    sizes: Array,
    reverse: bool,
    mixed: bool,
    /,
) -> _Three: ...
def adam_update(
    parameter: Array,
    grad: Array,
    mean: Array,
    square: Array,
    step_size: float,
    mean_rate: float,
    square_rate: float,
    spread_scale: float,
    eps: float,
    coupled_decay: float,
    kept_share: float,
    /,
) -> bool | None: ...
def sgd_update(
    parameter: Array,
    grad: Array,
    velocity: _Optional,
    is_first: bool,
    rate: float,
    momentum: float,
    dampening: float,
    decay: float,
    nesterov: bool,
    /,
) -> bool | None: ...
