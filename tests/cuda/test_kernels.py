"""The `.cu` sources against the numpy forms, with the launch sizes that the backend computes."""

import re
from typing import NamedTuple

import numpy as np
import pytest

import typedtensor as tt
import typedtensor.nn.functional as F
from tests.cuda.sources import FILES, kernel_names
from typedtensor._backend.kernels import numpy_forms_only
from typedtensor.nn.functional import _recurrent as recurrent

# Of the largest expected value: a few roundings in each dtype.
TOLERANCE = {tt.float32: 3e-6, tt.float16: 2e-3, tt.bfloat16: 1.6e-2, tt.float64: 1e-12}


class Case(NamedTuple):
    """Code, the shapes of its `given` or `x`, `y`, `z` and `w`, and the kernels that it needs."""

    kernels: str
    code: str
    shapes: list[tuple[int, ...]]


def cases(kernels, *variants):
    return [Case(kernels, code, shapes) for code, *shapes in variants]


def updated(optimizer, parameter, *grads):
    """A copy of the parameter after a step for each gradient."""
    parameter = tt.nn.Parameter(parameter.detach().clone())
    optimizer = optimizer([parameter])
    for grad in grads:
        parameter.grad = grad.detach().clone()
        optimizer.step()
    return parameter.detach()


def clipped(*grads):
    """Gradients, joined, after each is held to one limit."""
    parameters = [tt.nn.Parameter(tt.zeros_like(each)) for each in grads]
    for parameter, grad in zip(parameters, grads, strict=True):
        parameter.grad = grad.detach().clone()
    tt.nn.utils.clip_grad_value_(parameters, 0.5)
    return tt.cat([each.grad.flatten() for each in parameters])


def tracked(input, mean, variance):
    """The running statistics after a batch."""
    mean, variance = mean.detach().clone(), variance.detach().abs()
    F.batch_norm(input, mean, variance, training=True, momentum=0.25)
    return mean, variance


def recurred(name, input, *given, states=1, options=()):
    """All the results of a recurrent function as one. It is given `states`, weights and biases."""
    state, (weight_ih, weight_hh, *biases) = given[:states], given[states:]
    weights = (weight_ih / 4, weight_hh / 4, *(biases or [None, None]))
    results = getattr(recurrent, name)(input, *state, *weights, *options)
    return tt.cat([each.flatten() for each in results])


def dropping(*given, **options):
    tt.manual_seed(0)
    return F.scaled_dot_product_attention(*given, dropout_p=0.3, **options)


LSTM = [(3, 5), (3, 5), (20, 2), (20, 5), (20,), (20,)]
GRU = [(3, 6), (18, 2), (18, 6), (18,), (18,)]

CASES = [
    *cases(
        "activate activate_backward",
        ("F.relu(x)", (3, 171)),
        ("F.leaky_relu(x.t(), 0.25)", (5, 7)),
        ("F.hardtanh(x, -0.5, 0.75)", (300,)),
        ("F.silu(x)", (300,)),
        ("F.gelu(x)", (300,)),
        ("F.gelu(x, approximate='tanh')", ()),
    ),
    *cases(
        "gather_patches scatter_patches",
        ("F.conv1d(x, y, z, 2, 3, 2)", (2, 3, 19), (4, 3, 3), (4,)),
        ("F.conv2d(x, y, z, (2, 1), (1, 2), groups=2)", (3, 4, 9, 8), (6, 2, 3, 2), (6,)),
        ("F.conv2d(x.transpose(2, 3), y, groups=3)", (1, 3, 5, 4), (3, 1, 1, 1)),
        ("F.conv3d(x, y, None, (1, 2, 3), 1, (2, 1, 1))", (2, 2, 5, 6, 7), (3, 2, 2, 3, 2)),
        ("F.conv_transpose2d(x, y, z, 2, 1, 1, 2)", (2, 4, 4, 3), (4, 3, 3, 3), (6,)),
    ),
    *cases(
        "max_pool max_pool_backward",
        ("F.max_pool1d(x, 3, 2, 1, 2)", (2, 3, 50)),
        ("F.max_pool2d(x, 3, 2, 1, ceil_mode=True)", (2, 5, 12, 9)),
        ("F.max_pool3d(x, (2, 3, 2), 1)", (1, 2, 4, 5, 3)),
    ),
    *cases("max_pool", ("F.max_pool2d(x.round(), 3, 1, return_indices=True)", (2, 2, 6, 5))),
    *cases(
        "average_pool average_pool_backward",
        ("F.avg_pool2d(x, 3, 2, 1, ceil_mode=True)", (2, 5, 12, 10)),
        ("F.avg_pool2d(x, (3, 2), 2, 1, True, count_include_pad=False)", (2, 3, 8, 7)),
        ("F.avg_pool3d(x, 2, 1, divisor_override=3)", (1, 2, 3, 4, 5)),
    ),
    *cases(
        "layer_norm layer_norm_backward sum_layer_stretches",
        ("F.layer_norm(x, (7,), y, z)", (2, 11, 7), (7,), (7,)),
        ("F.layer_norm(x, (401,), y)", (3, 401), (401,)),
        ("F.rms_norm(x.t(), (300,), y, 1e-3)", (300, 2), (300,)),
    ),
    *cases("layer_norm layer_norm_backward", ("F.layer_norm(x, (4, 5))", (3, 4, 5))),
    *cases(
        "batch_norm batch_norm_backward sum_deviations sum_centered_squares sum_batch_gradients",
        ("F.batch_norm(x, None, None, y, z, True)", (170, 3, 3, 5), (3,), (3,)),
        ("F.batch_norm(x, None, None, training=True)", (40, 5)),
    ),
    *cases(
        "small_batch_moments small_batch_gradients",
        ("F.batch_norm(x, None, None, z, y, True)", (17, 3, 13, 11), (3,), (3,)),
    ),
    *cases(
        "batch_norm batch_norm_backward",
        ("F.batch_norm(x, y.detach(), z.detach().abs(), w)", (2, 3, 4), (3,), (3,), (3,)),
    ),
    *cases("softmax softmax_backward", ("x.softmax(-1)", (2, 530)), ("x.softmax(1)", (2, 3, 4))),
    *cases("log_softmax_backward", ("x.log_softmax(1)", (3, 300)), ("x.log_softmax(0)", (5, 2))),
    *cases(
        "cross_entropy cross_entropy_backward find_outside",
        ("F.cross_entropy(x, indices(5, 300), reduction='none')", (5, 300)),
        ("F.cross_entropy(x, indices(9, 3) * 2 - 1, ignore_index=-1, reduction='none')", (9, 4)),
    ),
    *cases(
        "attention_weights attention_weights_backward",
        ("attention(x, y, z, is_causal=True)", (2, 2, 5, 4), (2, 2, 7, 4), (2, 2, 7, 3)),
        ("attention(x, y, z, w)", (2, 1, 2, 4), (2, 1, 260, 4), (2, 1, 260, 3), (2, 1, 1, 260)),
        ("attention(x, y, y, indices(9, 9).view(3, 3) < 3)", (1, 2, 3, 4), (1, 2, 3, 4)),
        ("attention(x, y, y, indices(3, 9).view(3, 1) < 0)", (1, 2, 3, 4), (1, 2, 3, 4)),
        ("attention(x, y, y, z.expand(2, 2, 7, 3))", (2, 2, 7, 4), (2, 2, 3, 4), (2, 1, 3)),
        ("dropping(x, y, z, is_causal=True)", (2, 2, 7, 4), (2, 2, 5, 4), (2, 2, 5, 3)),
        ("dropping(x, y, y, z)", (1, 2, 5, 4), (1, 2, 40, 4), (5, 40)),
    ),
    *cases(
        "lstm_gates lstm_gates_backward small_products",
        ("recurred('lstm_step', *given, states=2)", (3, 2), *LSTM),
        ("recurred('lstm_step', *given, states=2)[15:]", (3, 2), (3, 2), *LSTM[1:3], (20, 2)),
        ("recurred('lstm_sequence', *given, states=2, options=[None, True])", (2, 3, 2), *LSTM),
        ("recurred('lstm_sequence', *given, states=2, options=[[3, 1], False])", (4, 2), *LSTM[:4]),
    ),
    *cases(
        "gru_gates gru_gates_backward small_products",
        ("recurred('gru_step', *given)", (3, 2), *GRU),
        ("recurred('gru_sequence', *given, options=[None, False])", (2, 3, 2), *GRU[:3]),
        ("recurred('gru_sequence', *given, options=[[3, 2, 2], True])", (7, 2), *GRU),
    ),
    *cases(
        "small_products",
        ("F.linear(x, y, z)", (2, 9, 35), (17, 35), (17,)),
        ("F.linear(x.t()[::2], y.t(), z[::2])", (5, 6), (5, 4), (8,)),
    ),
    *cases("sum_terms", ("tt.stack([x * (1 + turn % 2) for turn in range(36)])", (3, 100))),
    *cases("blend", ("tracked(x, y, z)", (9, 3), (3,), (3,))),
    *cases("copy_each", ("clipped(x, y, z)", (2049,), (), (3, 4))),
    *cases(
        "add_rows find_outside",
        ("F.embedding(indices(70, 6).view(2, 35), x)", (7, 5)),
        ("F.embedding(indices(9, 4), x, padding_idx=1)", (4, 131)),
    ),
    *cases(
        "sum_columns sum_channels",
        ("x.sum(0)", (2100, 3)),
        ("x.sum((0, 1, 4), keepdim=True)", (3, 6, 2, 3, 150)),
        ("F.linear(x, y, z)", (2, 300, 5), (4, 5), (4,)),
    ),
    *cases(
        "",  # cuBLAS alone, with operands that are transposed, broadcast or have gaps
        ("x @ y", (3, 4), (4, 5)),
        ("x.mT @ y.mT", (2, 4, 3), (2, 5, 4)),
        ("x @ y", (2, 1, 3, 4), (3, 4, 5)),
        ("x[:, :3] @ y[::2, ::3]", (1, 6), (6, 4)),
        ("x.expand(3, 4) @ y", (1, 4), (2, 4, 1)),
        ("x @ y", (4,), (2, 4, 3)),
    ),
    *cases(
        "adam_update",
        ("updated(lambda p: tt.optim.Adam(p, 0.1, weight_decay=0.1), x, y, z)", *[(300,)] * 3),
        ("updated(lambda p: tt.optim.AdamW(p, 0.1, (0.8, 0.9)), x, y, z)", *[(3, 3)] * 3),
        (
            "updated(lambda p: tt.optim.Adam(p, 0.1, amsgrad=True, maximize=True), x, y, z / 64)",
            *[(9,)] * 3,
        ),
    ),
    *cases(
        "sgd_update",
        ("updated(lambda p: tt.optim.SGD(p, 0.1, weight_decay=0.2), x, y)", *[(300,)] * 2),
        ("updated(lambda p: tt.optim.SGD(p, 0.1, 0.9, 0.5), x, y, z)", *[(5,)] * 3),
        ("updated(lambda p: tt.optim.SGD(p, 0.1, 0.9, nesterov=True), x, y, z)", *[(5,)] * 3),
    ),
]


def outcome(case, rounding, dtype, device):
    """Results and gradients, from inputs and incoming gradients that `rounding` holds exactly."""
    random = np.random.default_rng(0)

    def drawn(shape):
        return tt.tensor(random.uniform(-2, 2, shape)).to(rounding).to(device, dtype)

    inputs = [drawn(shape).requires_grad_() for shape in case.shapes]
    names = {
        "tt": tt,
        "F": F,
        **{each.__name__: each for each in (updated, clipped, tracked, recurred, dropping)},
        "given": inputs,
        "attention": F.scaled_dot_product_attention,
        "indices": lambda count, below: tt.tensor(random.integers(0, below, count), device=device),
    }
    results = eval(case.code, names | dict(zip("xyzw", inputs, strict=False)))
    first, *others = results if isinstance(results, tuple) else [results]
    if first.requires_grad:
        first.backward(drawn(first.shape))
    return [first, *others, *(each.grad for each in inputs if each.grad is not None)]


def check(case, dtype, device):
    with numpy_forms_only("cpu"):
        reference = outcome(case, dtype, tt.float64, "cpu")
    for ours, expected in zip(outcome(case, dtype, dtype, device), reference, strict=True):
        assert ours.is_cuda
        assert ours.dtype is (dtype if expected.dtype is tt.float64 else expected.dtype)
        ours, expected = (each.detach().cpu().double().numpy() for each in (ours, expected))
        tolerance = TOLERANCE[dtype] * np.abs(expected).max()
        np.testing.assert_allclose(ours, expected, rtol=0, atol=tolerance, strict=True)


@pytest.mark.parametrize(
    "dtype", [tt.float32, tt.float16, tt.bfloat16], ids=lambda dtype: dtype.name
)
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.code)
def test_kernel_matches_the_numpy_form(case, dtype, gpu_in_both_orders, monkeypatch):
    from typedtensor._backend.cuda import launching

    def noting(file, name, dtype):
        launched.add(name)
        return find(file, name, dtype)

    find, launched = launching._kernel, set()
    monkeypatch.setattr(launching, "_kernel", noting)
    check(case, dtype, gpu_in_both_orders)
    assert set(case.kernels.split()) <= launched


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.code)
def test_work_that_does_not_fit_at_once(case, gpu, monkeypatch):
    monkeypatch.setattr("typedtensor._backend.cuda.launching.MAX_BLOCKS", 1)
    monkeypatch.setattr("typedtensor._backend.cuda.convolution.WORKSPACE_BYTES", 1000)
    monkeypatch.setattr("typedtensor._backend.cuda.indexing.ROWS_AT_ONCE", 33)
    monkeypatch.setattr("typedtensor._backend.cuda.attention.BLOCK_BYTES", 0)
    monkeypatch.setattr("typedtensor._backend.cuda.attention.LEAST_QUERIES", 2)
    check(case, tt.float32, gpu)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.code)
def test_float64_runs_the_numpy_form_on_the_gpu(case, gpu):
    check(case, tt.float64, gpu)


SMALL = [case for case in CASES if "small_products" in case.kernels]


@pytest.mark.parametrize("dtype", [tt.float32, tt.float16], ids=lambda dtype: dtype.name)
@pytest.mark.parametrize("case", SMALL, ids=lambda case: case.code)
def test_products_that_are_not_small_go_to_cublas(case, dtype, gpu, monkeypatch):
    monkeypatch.setattr("typedtensor._backend.cuda.dense.SMALL_WORK", 0)
    check(case, dtype, gpu)


@pytest.mark.parametrize("work", [0, 1 << 20], ids=["cublas", "small"])
@pytest.mark.parametrize("case", SMALL[::4], ids=lambda case: case.code)
def test_mixed_precision_rounds_what_the_cpu_rounds(case, work, gpu, monkeypatch):
    monkeypatch.setattr("typedtensor._backend.cuda.dense.SMALL_WORK", work)
    with tt.mixed_precision():
        ours, expected = (outcome(case, tt.float32, tt.float32, where) for where in (gpu, "cpu"))
    for each, wanted in zip(ours, expected, strict=True):
        tt.testing.assert_close(each.cpu(), wanted, rtol=1e-5, atol=1e-5)


def test_attention_keeps_no_weights_and_makes_few_at_a_time(stand_in, monkeypatch):
    from typedtensor._backend.cuda import attention

    def noting(*args, **options):
        result = product(*args, **options)
        peaks.append(tt.cuda.memory_allocated())
        return result

    product, peaks, start = attention.product, [], tt.cuda.memory_allocated()
    monkeypatch.setattr(attention, "product", noting)
    monkeypatch.setattr(attention, "BLOCK_BYTES", 0)
    monkeypatch.setattr(attention, "LEAST_QUERIES", 8)
    x = tt.randn(1, 1, 256, 2, device="cuda", requires_grad=True)
    mask = tt.zeros(256, device="cuda", dtype=tt.bool).logical_not().expand(256, 256)
    F.scaled_dot_product_attention(x, x, x, mask, dropout_p=0.1).sum().backward()
    assert max(peaks) - start < 256 * 256  # a byte for each weight


@pytest.mark.parametrize("code", ["dropping(x, x, x)", "lstm(x)[0]", "gru(x)[0]"])
def test_second_derivatives_are_those_of_the_cpu(code, gpu):
    def curvature(device):
        tt.manual_seed(1)
        layers = {"lstm": tt.nn.LSTM(3, 2).to(device), "gru": tt.nn.GRU(3, 2).to(device)}
        x = tt.randn(2, 4, 3).to(device).requires_grad_()
        y = eval(code, {"x": x, "dropping": dropping, **layers})
        (slope,) = tt.autograd.grad(y.square().sum(), x, create_graph=True)
        return tt.autograd.grad(slope.square().sum(), x)[0].cpu()

    tt.testing.assert_close(curvature(gpu), curvature("cpu"), rtol=1e-4, atol=1e-4)


def test_no_kernel_goes_untested():
    written = {name for path in FILES for name in kernel_names(path.read_text())}
    tested = {name for case in CASES for name in case.kernels.split()}
    assert written - tested == {"draw_uniform", "draw_normal", "draw_bernoulli"}  # see test_random


@pytest.mark.parametrize("room", [600, 5000, 30000])
def test_convolution_keeps_within_its_workspace(room, gpu, monkeypatch):
    from typedtensor._backend.cuda import convolution

    def noting(left, right, **options):
        result = product(left, right, **options)
        largest.append(max(left.nbytes, right.nbytes, result.nbytes))
        return result

    product, largest = convolution.product, []
    monkeypatch.setattr(convolution, "WORKSPACE_BYTES", room)
    monkeypatch.setattr(convolution, "product", noting)
    check(Case("", "F.conv2d(x, y, padding=1)", [(5, 3, 10, 10), (4, 3, 3, 3)]), tt.float32, gpu)
    assert room / 2 < max(largest) <= room


def test_norms_keep_their_accuracy_far_from_zero(gpu_in_both_orders):
    x = tt.tensor([[1e4 - 1, 1e4 + 1] * 100] * 2, device=gpu_in_both_orders)
    expected = [[-1.0, 1.0] * 100] * 2
    assert F.layer_norm(x, (200,), eps=0).tolist() == expected
    by_channel = F.batch_norm(x.t(), None, None, training=True, eps=1e-12).t()
    np.testing.assert_allclose(by_channel.tolist(), expected, rtol=1e-6)


@pytest.mark.parametrize("value", [254.7, 33333.3, 9.96921e36])
def test_norms_of_a_constant_are_zero(gpu, value):
    x = tt.full((3, 2, 111), value, device=gpu)
    assert not F.layer_norm(x, (111,)).any()
    assert not F.group_norm(x, 1).any()
    assert not F.batch_norm(x, None, None, training=True).any()


@pytest.mark.parametrize(
    "code",
    [
        "x.softmax(1)",
        "x.log_softmax(1)",
        "F.relu(x)",
        "F.hardtanh(x)",
        "F.leaky_relu(x)",
        "F.max_pool1d(x[None], 2, 1, 1)",
        "F.cross_entropy(x, tt.tensor([0] * 6, device=x.device), reduction='none')",
    ],
)
def test_infinities_and_nan_come_out_as_on_the_cpu(code, gpu):
    inf, nan = np.inf, np.nan
    rows = [[0, -inf, 1], [-inf] * 3, [1, nan, 2], [inf, 0, 1], [1e30, -1e30, 1e30], [0, 0, 0]]
    ours, expected = (eval(code, {"tt": tt, "F": F, "x": tt.tensor(rows, device=where)})
                      for where in (gpu, "cpu"))  # fmt: skip
    np.testing.assert_allclose(ours.cpu().numpy(), expected.numpy(), rtol=1e-6)


@pytest.mark.parametrize(
    ("pattern", "replacement", "symptom"),
    [
        (r"__syncthreads\(\);\n  value", "value", "Not equal"),
        (r"__syncthreads\(\);  //", "//", "Not equal"),
        (r"if \(warps == 1\)", "if (threadIdx.x == 0)", "only some threads"),
        (r"threadIdx.x, count, blockDim", "threadIdx.x, count + 1, blockDim", "wrote outside"),
    ],
)
def test_the_emulator_shows_a_planted_fault(pattern, replacement, symptom, stand_in, monkeypatch):
    from typedtensor._backend.cuda import launching

    def faulty(file):
        return re.sub(pattern, replacement, sound(file))

    sound = launching.source_text
    monkeypatch.setattr(launching, "source_text", faulty)
    monkeypatch.setattr(launching, "_kernel", launching._kernel.__wrapped__)

    def check_both_orders():
        for stand_in.backwards in (False, True):
            check(Case("", "F.layer_norm(x, (300,))", [(2, 300)]), tt.float32, "cuda")

    with pytest.raises(AssertionError, match=symptom):
        check_both_orders()
