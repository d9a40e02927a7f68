"""The `.cu` sources against the numpy forms, with the launch sizes that the backend computes."""

import re
from typing import NamedTuple

import numpy as np
import pytest

import typedtensor as tt
import typedtensor.nn.functional as F
from tests.cuda.sources import FILES, kernel_names
from typedtensor._backend.kernels import numpy_forms_only

# Of the largest expected value: a few roundings in each dtype.
TOLERANCE = {tt.float32: 3e-6, tt.float16: 2e-3, tt.bfloat16: 1.6e-2, tt.float64: 1e-12}


class Case(NamedTuple):
    """Code whose `x`, `y`, `z` and `w` have these shapes, and the kernels that it must launch."""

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
        "batch_norm batch_norm_backward sum_deviations sum_centered_squares sum_batch_stretches",
        ("F.batch_norm(x, None, None, y, z, True)", (17, 3, 13, 11), (3,), (3,)),
        ("F.batch_norm(x, None, None, training=True)", (40, 5)),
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
    ),
    *cases(
        "add_rows find_outside",
        ("F.embedding(indices(70, 6).view(2, 35), x)", (7, 5)),
        ("F.embedding(indices(9, 4), x, padding_idx=1)", (4, 131)),
    ),
    *cases(
        "sum_columns sum_channels",
        ("x.sum(0)", (2100, 3)),
        ("x.sum((0, 1, 4), keepdim=True)", (3, 6, 2, 3, 150)),
        ("F.linear(x, y, z)", (2, 9, 5), (4, 5), (4,)),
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
        ("updated(lambda p: tt.optim.AdamW(p, 0.1, (0.8, 0.9)), x, y.t(), z)", *[(3, 3)] * 3),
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
        "updated": updated,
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
    check(case, tt.float32, gpu)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.code)
def test_float64_runs_the_numpy_form_on_the_gpu(case, gpu):
    check(case, tt.float64, gpu)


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
