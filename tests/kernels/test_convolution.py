from functools import partial

import numpy as np
import pytest

import typedtensor as tt
import typedtensor.nn.functional as F
from tests.kernels.comparing import assert_agrees, flip, floats, integer, relaid, size, spoiled

pytestmark = pytest.mark.usefixtures("build")

ALL_PASSES = "convolve convolve_to_input convolve_to_weight"


def random_case(rng, rank, channels, filters, groups):
    def each_dim(least, most):
        return [integer(rng, least, most) for _ in range(rank)]

    kernel, dilation, padding = each_dim(1, 5 - rank // 2), each_dim(1, 2), each_dim(0, 3)
    extent = [
        max(1, (width - 1) * gap + 1 - 2 * pad) + integer(rng, 0, 24 // rank**2)
        for width, gap, pad in zip(kernel, dilation, padding, strict=True)
    ]
    function = partial(
        getattr(F, f"conv{rank}d"),
        stride=each_dim(1, 3),
        padding=padding,
        dilation=dilation,
        groups=groups,
    )
    return (
        function,
        floats(rng, size(rng, 3), groups * channels, *extent),
        floats(rng, groups * filters, channels, *kernel),
        floats(rng, groups * filters) if flip(rng) else None,
    )


@pytest.mark.parametrize(("rank", "count", "most"), [(1, 25, 130), (2, 60, 65), (3, 12, 17)])
def test_any_geometry(rng, rank, count, most):
    for _ in range(count):
        groups = int(rng.choice([1, 1, 1, 2, 3]))
        case = random_case(rng, rank, size(rng, most), size(rng, most), groups)
        assert_agrees(ALL_PASSES, *case)


def test_depthwise(rng):
    for _ in range(30):
        assert_agrees(ALL_PASSES, *random_case(rng, integer(rng, 1, 2), 1, 1, size(rng) + 1))


def test_transposed(rng):
    for _ in range(20):
        channels, filters, stride = size(rng, 65), size(rng, 65), integer(rng, 1, 3)
        function = partial(
            F.conv_transpose2d,
            stride=stride,
            padding=integer(rng, 0, 1),
            output_padding=integer(rng, 0, stride - 1),
        )
        input = floats(rng, 2, channels, size(rng, 7), size(rng, 7))
        weight = floats(rng, channels, filters, 4, 3)
        assert_agrees(ALL_PASSES, function, input, weight, floats(rng, filters))


def test_same_padding_of_an_even_kernel(rng):
    arrays = floats(rng, 2, 20, 7, 9), floats(rng, 5, 20, 2, 4)
    assert_agrees(ALL_PASSES, partial(F.conv2d, padding="same"), *arrays)


# Between them, these make each of Winograd's operands the one that is transformed whole.
WINOGRAD = [
    (3, 64, 64, 23, 30, 1),
    (2, 47, 81, 30, 19, 0),
    (1, 133, 150, 16, 15, 1),
    (2, 150, 131, 18, 21, 2),
    (5, 70, 65, 9, 12, 3),
]


@pytest.mark.parametrize(("batch", "channels", "filters", "height", "width", "padding"), WINOGRAD)
@pytest.mark.parametrize("mixed", [False, True])
def test_winograd(rng, batch, channels, filters, height, width, padding, mixed):
    assert_agrees(
        ALL_PASSES,
        tt.mixed_precision(mixed)(partial(F.conv2d, padding=padding)),
        floats(rng, batch, channels, height, width),
        floats(rng, filters, channels, 3, 3),
        floats(rng, filters),
        dtype=np.float32 if mixed else np.float64,
    )


@pytest.mark.parametrize(
    ("channels", "kernel", "stride", "groups"),
    [(64, 3, 1, 1), (20, 3, 2, 1), (3, 5, 1, 1), (20, 3, 1, 20)],
)
def test_nan_and_infinity_reach_only_their_windows(rng, channels, kernel, stride, groups):
    input = spoiled(rng, floats(rng, 2, channels, 20, 20))
    weight = floats(rng, channels, channels // groups, kernel, kernel)
    function = partial(F.conv2d, stride=stride, padding=1, groups=groups)
    assert_agrees(ALL_PASSES, function, input, weight)


def test_values_that_would_overflow_in_winograds_transforms(rng):
    input, weight = floats(rng, 2, 64, 20, 20) * 5e37, floats(rng, 64, 64, 3, 3) * 1e-4
    assert_agrees("convolve", tt.no_grad()(F.conv2d), input, weight)


def test_mixed_precision_rounds_as_the_numpy_form_does(rng):
    for number in range(20):
        sizes = (1, 1, 20) if number == 0 else (size(rng, 33), size(rng, 33), 1)
        function, *arrays = random_case(rng, 2, *sizes)
        assert_agrees(ALL_PASSES, tt.mixed_precision()(function), *arrays, dtype=np.float32)


@pytest.mark.parametrize("groups", [1, 4])
def test_empty_batch(rng, groups):
    arrays = floats(rng, 0, 4, 5, 5), floats(rng, 4, 4 // groups, 3, 3), floats(rng, 4)
    assert_agrees(ALL_PASSES, partial(F.conv2d, padding=1, groups=groups), *arrays)


def test_images_so_small_that_some_taps_meet_only_padding(rng):
    for _ in range(40):
        kernel, dilation = integer(rng, 2, 5), integer(rng, 1, 3)
        padding = dilation * (kernel // 2) + integer(rng, 0, 1)
        function = partial(F.conv2d, stride=integer(rng, 1, 4), padding=padding, dilation=dilation)
        input = floats(rng, size(rng, 9), size(rng, 33), size(rng, 2), size(rng, 3))
        weight = floats(rng, size(rng), input.shape[1], kernel, kernel)
        assert_agrees(ALL_PASSES, function, input, weight)


@pytest.mark.parametrize(("batch", "side"), [(1, 1), (1, 7), (3, 9)])
def test_few_pixels_of_many_filters(rng, batch, side):
    input = floats(rng, batch, 70, side, side)
    input = spoiled(rng, input) if batch > 1 else input
    arrays = input, floats(rng, 301, 70, 3, 3), floats(rng, 301)
    assert_agrees(ALL_PASSES, partial(F.conv2d, stride=2, padding=1), *arrays)


def test_many_pixels_of_few_channels(rng):
    arrays = floats(rng, 40, 3, 41, 37), floats(rng, 7, 3, 5, 5), floats(rng, 7)
    assert_agrees(ALL_PASSES, F.conv2d, *arrays)


def random_pooling(rng, kind):
    rank = integer(rng, 1, 3)
    kernel = [integer(rng, 1, 4) for _ in range(rank)]
    function = partial(
        getattr(F, f"{kind}_pool{rank}d"),
        kernel_size=kernel,
        stride=[integer(rng, 1, 3) for _ in kernel],
        padding=[integer(rng, 0, width // 2) for width in kernel],
        ceil_mode=flip(rng),
    )
    extent = [2 * width + integer(rng, 0, 12 // rank) for width in kernel]
    return function, floats(rng, integer(rng, 0, 3), size(rng, 65 // rank), *extent)


def test_max_pooling_with_ties_nan_and_infinity(rng):
    for _ in range(40):
        function, input = random_pooling(rng, "max")
        if flip(rng) and input.size > 3:
            input = spoiled(rng, np.where(input < 0, np.float32(-np.inf), input.round()))
        assert_agrees("window_maxima", partial(function, dilation=integer(rng, 1, 2)), input)


def test_max_pooling_of_a_window_too_large_for_the_kernel(rng):
    assert_agrees("", partial(F.max_pool2d, kernel_size=16), floats(rng, 2, 3, 16, 32))


def test_average_pooling(rng):
    for _ in range(40):
        function, input = random_pooling(rng, "avg")
        if flip(rng) and input.size > 3:
            input = spoiled(rng, input)
        options = {"divisor_override": 3} if input.ndim > 3 and flip(rng) else {}
        function = partial(function, count_include_pad=flip(rng), **options)
        assert_agrees("window_means", function, input)


@pytest.mark.parametrize(
    ("mode", "rank"), [("nearest", 1), ("nearest", 3), ("bilinear", 2), ("bicubic", 2), ("area", 2)]
)
def test_interpolation(rng, mode, rank):
    for _ in range(12):
        extent = [size(rng, 17) + 2 for _ in range(rank)]
        input = floats(rng, integer(rng, 0, 3), size(rng, 33), *extent)
        if flip(rng) and input.size > 3:
            input = relaid(rng, spoiled(rng, input))
        sizes = [own + rng.choice([-1, 1, own]).item() for own in extent]
        function = partial(F.interpolate, size=sizes, mode=mode)
        assert_agrees("resample", function, input, dtype=np.float32)
