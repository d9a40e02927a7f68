"""What subtracts a mean must not magnify that mean's rounding."""

from contextlib import nullcontext

import numpy as np
import pytest

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor._backend.kernels import numpy_forms_only

NORMS = {
    "layer": lambda x: F.layer_norm(x, x.shape[-1:]),
    "group": lambda x: F.group_norm(x, 2),
    "batch": lambda x: F.batch_norm(x, None, None, training=True),
}


@pytest.fixture(autouse=True, params=[nullcontext, numpy_forms_only])
def _with_and_without_kernels(request):
    with request.param():
        yield


@pytest.mark.parametrize("name", NORMS)
@pytest.mark.parametrize("dtype", [tt.float16, tt.bfloat16, tt.float32, tt.float64], ids=str)
def test_a_norm_of_a_constant_is_zero(name, dtype):
    for value in (0.1, 254.7, -33333.3, 6e4 if dtype is tt.float16 else 9.96921e36):
        assert not NORMS[name](tt.full((3, 6, 11, 331), value, dtype=dtype)).any()


@pytest.mark.parametrize("dtype", [tt.float32, tt.float64], ids=str)
@pytest.mark.parametrize("value", [0.1, 254.7, 9.96921e36])
@pytest.mark.parametrize("dim", [None, 0, 1])
def test_a_constant_has_no_spread_and_is_its_own_mean(dtype, value, dim):
    x = tt.full((10_007, 7), value, dtype=dtype)
    for spread, mean in (tt.var_mean(x, dim), tt.std_mean(x, dim)):
        assert not spread.any()
        assert (mean == x[0, 0]).all()


@pytest.mark.parametrize(
    ("name", "axes", "tolerance"),
    # Batch norm keeps each mean in one float, as PyTorch does: half of its last place is 5e-4.
    [("layer", 2, 2e-6), ("group", (1, 2), 2e-6), ("batch", (0, 2), 6e-4)],
)
def test_a_small_spread_about_a_large_mean(name, axes, tolerance):
    values = np.random.default_rng(0).standard_normal((3, 2, 4001), np.float32) + 1e4
    exact = values.astype(np.float64).reshape(-1, 1 if name == "group" else 2, 4001)
    exact = (exact - exact.mean(axes, keepdims=True)) / np.sqrt(
        exact.var(axes, keepdims=True) + 1e-5
    )
    found = NORMS[name](tt.from_numpy(values)).numpy()
    np.testing.assert_allclose(found, exact.reshape(values.shape), rtol=0, atol=tolerance)
