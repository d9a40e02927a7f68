"""Where Winograd's transforms would spread errors, results are as good as direct sums."""

import numpy as np
import pytest

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor._backend.kernels import numpy_forms_only

pytestmark = pytest.mark.usefixtures("build")

EPS = np.finfo(np.float32).eps


@pytest.fixture(params=[(2, 40, 45, 22, 27), (1, 70, 67, 15, 20)], ids=["tiles", "filters"])
def dense(request, rng):
    """Images and a weight. One shape has more tiles than filters, and the other fewer."""
    batch, channels, filters, *extent = request.param
    images = rng.standard_normal((batch, channels, *extent), np.float32)
    return images, rng.standard_normal((filters, channels, 3, 3), np.float32) / 20


def forward(images, weight):
    return F.conv2d(tt.from_numpy(images), tt.from_numpy(weight), padding=1).numpy()


def transposed(images, weight):
    """The same sums, by the kernel of the input's gradient."""
    turned = weight.swapaxes(0, 1)[..., ::-1, ::-1].copy()
    return F.conv_transpose2d(tt.from_numpy(images), tt.from_numpy(turned), padding=1).numpy()


both_ways = pytest.mark.parametrize("convolve", [forward, transposed])


def to_weight(images, grad):
    images, grad = tt.from_numpy(images), tt.from_numpy(grad)
    weight = tt.zeros(grad.shape[1], images.shape[1], 3, 3, dtype=images.dtype).requires_grad_()
    return tt.autograd.grad(F.conv2d(images, weight, padding=1), weight, grad)[0].numpy()


def exactly(function, *arrays):
    with numpy_forms_only():
        return function(*(array.astype(np.float64) for array in arrays))


def assert_accurate(function, *arrays):
    """Each error is within rounding of that result's own sum of magnitudes."""
    error = np.abs(function(*arrays) - exactly(function, *arrays))
    assert (error <= 64 * EPS * exactly(function, *map(np.abs, arrays))).all()


@both_ways
@pytest.mark.parametrize("rectified", [False, True])
def test_ordinary_data_is_left_to_winograd(convolve, dense, rectified):
    images, weight = dense
    images = np.maximum(images, 0) if rectified else images
    # Direct sums would give the same bits one pixel along. Winograd's depend on the tile.
    moved = convolve(np.roll(images, 1, -1), weight)[..., 2:-1]
    assert (moved != convolve(images, weight)[..., 1:-2]).mean() > 0.8
    assert_accurate(convolve, images, weight)


@both_ways
def test_an_outlier_spoils_nothing_beyond_its_reach(convolve, dense):
    images, weight = dense
    clean = convolve(images, weight)
    for value in (30, 100, 300, -1000, 9999, 1e6, 1e9, 9.96921e36, np.inf, np.nan):
        images[0, 3, 9, 9] = value
        change = np.abs(convolve(images, weight) - clean)
        change[0, :, 8:11, 8:11] = 0
        assert change.max() < 1e-4


@both_ways
@pytest.mark.parametrize("scale", [0, 1e-30, 1e-8, 1e-3, 1e3, 1e20])
def test_a_region_of_another_scale(convolve, dense, scale):
    images, weight = dense
    images[0, :, 5:11, 3:10] *= scale
    assert_accurate(convolve, images, weight)
    images[..., 6:] *= min(scale, 1) ** 0.1
    assert_accurate(convolve, images, weight)


@both_ways
@pytest.mark.parametrize("scale", [1e-24, 1e-6, 1e6])
def test_an_outlier_in_a_channel_that_few_filters_scale_up(convolve, dense, scale):
    images, weight = dense
    images[0, 5, 9, 9] = 1e6
    images[:, 5] *= scale
    weight[:, 5] *= 1e-6 / scale
    weight[-2:, 5] *= 1e6
    assert_accurate(convolve, images, weight)


@both_ways
@pytest.mark.parametrize("share", [1e-4, 1e-2, 0.1])
def test_sparse_images(convolve, dense, rng, share):
    images, weight = dense
    assert_accurate(convolve, images * (rng.random(images.shape) < share), weight)


@both_ways
def test_taps_of_unlike_sizes(convolve, dense):
    images, weight = dense
    images[:, :, 9] *= 5
    weight[::7, :, 2] *= 1e6
    assert_accurate(convolve, images, weight)


@both_ways
@pytest.mark.parametrize("filters", [slice(None), slice(3, None, 17)], ids=["all", "some"])
@pytest.mark.parametrize("unit", [1, 1 / 16])
def test_whole_numbers_stay_whole(convolve, dense, rng, filters, unit):
    images, weight = dense
    images = rng.integers(1, 256, images.shape).astype(np.float32)
    weight[filters] = rng.integers(1, 9, weight[filters].shape) * unit
    expected = exactly(convolve, images, weight)
    np.testing.assert_array_equal(convolve(images, weight)[:, filters], expected[:, filters])


@both_ways
@pytest.mark.parametrize("filters", [slice(None), slice(3, None, 17)], ids=["all", "some"])
@pytest.mark.parametrize("channels", [slice(None), slice(20, 22)], ids=["all", "some"])
def test_a_masked_tap_leaks_nothing(convolve, dense, filters, channels):
    images, weight = dense
    weight[filters, channels, 2] = 0
    before = convolve(images, weight)
    images[:, channels, 10:] += 1
    after = convolve(images, weight)
    np.testing.assert_array_equal(after[:, filters, :10], before[:, filters, :10])
    assert_accurate(convolve, images, weight)


@both_ways
def test_an_identity_kernel_copies(convolve, dense):
    images, weight = dense
    weight[:5] = 0
    weight[range(5), range(5), 1, 1] = 1
    np.testing.assert_array_equal(convolve(images, weight)[:, :5], images[:, :5])


@pytest.mark.parametrize("padding", [0, 2, 3])
@pytest.mark.parametrize("mixed", [False, True])
def test_repairs_keep_the_bias_padding_and_rounding(dense, rng, padding, mixed):
    images, weight = dense
    images[0, :, :5, :5] = 0
    weight[4, 9, 0, 0] = 0
    arguments = map(tt.from_numpy, (images, weight, rng.standard_normal(len(weight), np.float32)))
    images, weight, bias = arguments
    turned = weight.transpose(0, 1)
    for function, filters in ((F.conv2d, weight), (F.conv_transpose2d, turned)):
        with tt.mixed_precision(mixed):
            found = function(images, filters, bias, padding=padding)
            with numpy_forms_only():
                expected = function(images, filters, bias, padding=padding)
        np.testing.assert_allclose(found.numpy(), expected.numpy(), rtol=0, atol=5e-5)


@pytest.fixture
def images_and_grad(dense, rng):
    images, weight = dense
    return images, rng.standard_normal((len(images), len(weight), *images.shape[2:]), np.float32)


@pytest.mark.parametrize("value", [1e3, 1e5, 1e9, 1e36])
def test_the_weights_gradient_ignores_an_outlier_that_the_loss_masks(images_and_grad, value):
    images, grad = images_and_grad
    images[0, 3, 9, 9] = value
    grad[0, :, 8:11, 8:11] = 0
    assert_accurate(to_weight, images, grad)


def test_the_weights_gradient_keeps_its_zeros(images_and_grad):
    images, grad = images_and_grad
    images[:, 7, 1:] = 0  # which the bottom taps never meet
    assert_accurate(to_weight, images, grad)
    grad[:, :, 1:] = 0
    assert_accurate(to_weight, images, grad)


def test_the_weights_gradient_of_whole_numbers_is_whole(images_and_grad):
    images, grad = (np.round(each * 9) + 50 for each in images_and_grad)
    np.testing.assert_array_equal(to_weight(images, grad), exactly(to_weight, images, grad))
