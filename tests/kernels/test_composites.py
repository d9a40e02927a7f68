"""The stand-ins that are written in the general kernels."""

import numpy as np
import pytest

import typedtensor as tt
import typedtensor.nn.functional as F
from tests.kernels.comparing import assert_agrees, evaluate, floats, spoiled, taken
from typedtensor._backend.kernels import numpy_forms_only

pytestmark = pytest.mark.usefixtures("compiled")

IMAGES = (3, 12, 31, 33)


def in_both_layouts(images):
    return images, np.moveaxis(np.moveaxis(images, 1, -1).copy(), -1, 1)


@pytest.mark.parametrize("offset", [0, 1e4])
def test_variances(rng, offset):
    x = floats(rng, 5, 33, 31) + np.float32(offset) * (np.arange(5) % 2)[:, None, None].astype("f")
    for spread in (tt.var_mean, tt.std_mean):
        for dims in (None, 2, (1, 2)):
            assert_agrees("squares_and_mean", lambda x: spread(x, dims), x)  # noqa: B023


@pytest.mark.parametrize("size", [1e-30, 1e30])
def test_a_deviation_whose_square_is_out_of_range(rng, size):
    x = tt.from_numpy(rng.standard_normal(5000, np.float32)) * size
    assert x.std().item() == pytest.approx(x.double().std().item(), rel=1e-6, abs=0)


def test_equal_values_have_no_spread():
    x = tt.full(IMAGES, 0.1) * tt.arange(3).view(3, 1, 1, 1)
    assert not x.var((1, 2, 3)).any()
    assert not F.group_norm(x, 4).any()
    assert not F.instance_norm(x).any()


@pytest.mark.parametrize("offset", [0, 1e3])
def test_group_and_instance_norms(rng, offset):
    gains, shifts = floats(rng, 12), floats(rng, 12)
    for x in in_both_layouts(floats(rng, *IMAGES) + np.float32(offset)):
        assert_agrees("group_normalize", lambda x, *p: F.group_norm(x, 3, *p), x, gains, shifts)
        assert_agrees("group_normalize", lambda x, b: F.group_norm(x, 12, None, b), x, shifts)
        assert_agrees("batch_normalize", lambda x, w: F.instance_norm(x, weight=w), x, gains)


def test_a_group_that_is_not_finite_spoils_no_other(rng):
    x = tt.from_numpy(spoiled(rng, floats(rng, *IMAGES)))
    with numpy_forms_only():
        wanted = F.group_norm(x, 6)
    tt.testing.assert_close(F.group_norm(x, 6), wanted, equal_nan=True)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float16, 2e-3)])
def test_norms_of_other_dtypes(rng, dtype, tolerance):
    def norms(x, gains):
        mean, variance = tt.zeros_like(gains.detach()), tt.ones_like(gains.detach())
        batch = F.batch_norm(x, mean, variance, gains, None, True)
        return batch, mean, variance, F.group_norm(x, 2, gains)

    arrays = floats(rng, *IMAGES), floats(rng, 12)
    with taken("batch_normalize", "group_normalize"):
        found = evaluate(norms, arrays, dtype)
    with numpy_forms_only():
        wanted = evaluate(norms, arrays, dtype)
    for actual, expected in zip(found, wanted, strict=True):
        assert actual.dtype == dtype
        np.testing.assert_allclose(actual, expected, 0, tolerance * np.abs(expected).max())


@pytest.mark.parametrize("mode", ["reflect", "replicate", "circular"])
@pytest.mark.parametrize("margins", [(1, 2, 3, 0), (0, 32, 30, 30), (2, -1, 0, 0)])
def test_padding(rng, mode, margins):
    for x in in_both_layouts(floats(rng, *IMAGES)):
        assert_agrees("with_copied_margins", lambda x: F.pad(x, margins, mode), x)


def test_negative_log_likelihoods(rng):
    labels = rng.integers(-1, 7, 40)
    for reduction in ("mean", "none"):
        assert_agrees(
            "negated_at",
            lambda x, y: F.nll_loss(x, y, ignore_index=-1, reduction=reduction),  # noqa: B023
            floats(rng, 40, 7),
            labels,
        )


def test_products_of_vectors(rng):
    assert_agrees("matmul", tt.dot, floats(rng, 40_001), floats(rng, 40_001))
    assert_agrees("matmul", tt.matmul, floats(rng, 9, 1, 4001), floats(rng, 2, 1, 4001, 1))
    assert_agrees("matmul", tt.matmul, floats(rng, 2, 17_001, 1), floats(rng, 2, 1, 3))


def test_a_column_and_a_row_that_make_a_huge_matrix_go_to_the_kernels(rng):
    column, row = tt.from_numpy(floats(rng, 600, 1)), tt.from_numpy(floats(rng, 500))
    for function in (tt.Tensor.__mul__, tt.maximum, tt.lt):
        with taken("apply_large"):
            found = function(column, row)
        with numpy_forms_only():
            assert tt.equal(found, function(column, row))


@pytest.mark.parametrize("mode", ["sum", "mean"])
def test_bags_of_embeddings(rng, mode):
    def pooled(weight, indices, offsets=None):
        return F.embedding_bag(indices, weight, offsets, mode=mode)

    weight, indices = floats(rng, 11, 37), rng.integers(0, 11, (6, 5))
    assert_agrees("pooled_rows", pooled, weight, indices)
    assert_agrees("pooled_rows", pooled, weight, indices.ravel(), np.array([0, 0, 7, 8, 30]))


@pytest.mark.parametrize("shape", [(3, 5, 201), (3, 9, 17, 14), (2, 3, 7, 9, 8)])
@pytest.mark.parametrize("options", [(2,), (3, 2, 1, 1, True), (3, 1, 1, 2)])
def test_the_indices_of_max_pooling(rng, shape, options):
    pool = getattr(F, f"max_pool{len(shape) - 2}d")
    x = tt.from_numpy(spoiled(rng, floats(rng, *shape).round()))
    with taken("max_pool"):
        found = pool(x, *options, return_indices=True)
    with numpy_forms_only():
        wanted = pool(x, *options, return_indices=True)
    tt.testing.assert_close(found, wanted, rtol=0, atol=0, equal_nan=True)


def test_large_rolls_searches_and_transforms(rng):
    array = floats(rng, 130, 257)
    x = tt.from_numpy(array)
    for step, dim in [(3, 0), (-300, -1), (257, 1)]:
        np.testing.assert_array_equal(x.roll(step, dim).numpy(), np.roll(array, step, dim))
    ordered = x.sort().values
    assert tt.equal(ordered.gather(1, tt.searchsorted(ordered, x.contiguous())), x)
    with taken("threads_for"):
        np.testing.assert_allclose(tt.fft.rfft(x).numpy(), np.fft.rfft(array), atol=1e-4)
