"""The kernels on 16-bit floats, against the numpy forms in Float64 on the same values."""

import tracemalloc

import ml_dtypes
import numpy as np
import pytest

import typedtensor as tt
import typedtensor.nn.functional as F
from tests.kernels.comparing import flip, relaid, size, taken
from typedtensor._backend.kernels import numpy_forms_only

pytestmark = pytest.mark.usefixtures("build")


@pytest.fixture(params=[ml_dtypes.bfloat16, np.float16], ids=["bfloat16", "float16"])
def half(request):
    return request.param


@pytest.fixture
def halves(rng, half):
    """Makes normal values of the 16-bit dtype, in a random layout."""
    return lambda *shape: relaid(rng, rng.standard_normal(shape, np.float32).astype(half))


def evaluate(function, arrays, half, dtype):
    """The result of a function in a dtype, and the gradient of each argument of dtype `half`."""

    def tensor(array):
        if array is None or array.dtype != half:
            return None if array is None else tt.from_numpy(array)
        return tt.from_numpy(array.astype(dtype, copy=False)).requires_grad_()

    inputs = list(map(tensor, arrays))
    result = function(*inputs)
    seed = np.random.default_rng(0).standard_normal(result.shape).astype(half).astype(dtype)
    leaves = [each for each in inputs if each is not None and each.requires_grad]
    gradients = tt.autograd.grad(result, leaves, tt.from_numpy(seed))
    return [each.detach().numpy() for each in (result, *gradients)]


def assert_rounded_once(names, function, *arrays, gradients_read_result=False):
    """The kernels are within one rounding of the truth, besides float32's own error."""
    half = arrays[0].dtype
    with taken(*names.split()):
        found = evaluate(function, arrays, half, half)
    with numpy_forms_only():
        wanted = evaluate(function, arrays, half, np.float64)
    rounding = float(ml_dtypes.finfo(half).eps) / 2
    for place, (actual, expected) in enumerate(zip(found, wanted, strict=True)):
        assert (actual.dtype, actual.shape) == (half, expected.shape)
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
        share = 4 * rounding if place and gradients_read_result else 1e-5
        np.testing.assert_allclose(actual.astype(np.float64), expected, rounding, share * scale)


def test_every_value_is_read_and_every_tie_is_rounded_as_numpy_does(build, half):
    every = np.arange(1 << 16, dtype=np.uint16).view(half)
    one = np.ones((1, 1), half)
    with np.errstate(all="ignore"):
        exact = every.astype(np.float32)
        np.testing.assert_array_equal(build.wide_matmul(one, every[None], False)[0], exact)
        ties = exact[:-1] / 2 + exact[1:] / 2
        beyond = np.float32([65519.99, 65520, 1e5, 3.4e38])
        values = np.concatenate(
            [ties, *(np.nextafter(ties, end) for end in (-np.inf, np.inf)), beyond]
        )
        rounded = build.affine(
            np.zeros((1, 1), half), np.zeros((len(values), 1), half), values, False
        )
        np.testing.assert_array_equal(
            rounded[0].astype(np.float32), values.astype(half).astype(np.float32)
        )


def test_products(rng, halves):
    for _ in range(25):
        rows, depth, columns = size(rng), size(rng) * rng.choice([1, 2]), size(rng)
        batch = [(), (), (3,)][rng.integers(3)]
        arrays = halves(*batch, rows, depth), halves(*batch, depth, columns)
        assert_rounded_once("matmul", tt.matmul, *arrays)
        bias = halves(columns) if flip(rng) else None
        assert_rounded_once("affine", F.linear, arrays[0], halves(columns, depth), bias)


@pytest.mark.parametrize(
    ("rows", "depth", "columns"),
    [
        (70, 790, 277),
        (1, 770, 300),
        (5, 9000, 9),
        (12, 401, 37),
        (300, 500, 1),
        (3, 0, 20),
        (0, 4, 3),
    ],
)
def test_products_that_are_thin_or_cut_into_blocks(rng, half, rows, depth, columns):
    left, right = (rng.standard_normal((n, depth)).astype(half) for n in (rows, columns))
    assert_rounded_once("affine", F.linear, left, right, np.ones(columns, half))
    assert_rounded_once("matmul", tt.matmul, left, right.T.copy())


def test_a_product_and_its_addend_are_rounded_together(halves):
    assert_rounded_once("wide_matmul", tt.addmm, halves(5, 40), halves(5, 33), halves(33, 40))
    assert_rounded_once("wide_matmul", tt.addmv, halves(40), halves(40, 33), halves(33))
    arrays = halves(2, 20, 9), halves(2, 20, 33), halves(2, 33, 9)
    assert_rounded_once("wide_matmul", tt.baddbmm, *arrays)


@pytest.mark.parametrize("rows", [1, 3, 20])
@pytest.mark.parametrize("order", "CF")
def test_nan_and_infinity_stay_in_their_rows_and_columns(rng, build, half, rows, order):
    left, right = rng.standard_normal((rows, 21)), rng.standard_normal((21, 35))
    right[0, 0], right[20, 34], left[2:3, 7] = np.inf, np.nan, -np.inf
    left, right = left.astype(half), right.astype(half, order)
    with np.errstate(invalid="ignore"):
        expected = left.astype(np.float64) @ right.astype(np.float64)
    np.testing.assert_allclose(build.wide_matmul(left, right, False), expected, atol=1e-4)


@pytest.mark.parametrize("rows", [1, 20])
def test_numpy_makes_no_copy_of_the_weights(half, rows):
    input, weight = (tt.from_numpy(np.ones((n, 1024), half)) for n in (rows, 1024))
    tracemalloc.start()
    F.linear(input, weight), input @ weight, weight @ input.T, tt.addmm(input, input, weight)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < weight.numel()


def test_mixed_precision_leaves_them_alone(halves):
    for names, function, arrays in [
        ("affine", F.linear, (halves(20, 33), halves(9, 33))),
        ("attend", F.scaled_dot_product_attention, [halves(1, 2, 9, 16) for _ in range(3)]),
        ("convolve", F.conv2d, (halves(2, 3, 8, 8), halves(4, 3, 3, 3))),
    ]:
        assert_rounded_once(names, tt.mixed_precision()(function), *arrays)


def test_norms_of_rows(rng, halves):
    for _ in range(10):
        width = size(rng) + 4
        input, weight = halves(size(rng, 9), size(rng, 9), width), halves(width)
        assert_rounded_once(
            "layer_normalize",
            lambda x, *rest: F.layer_norm(x, x.shape[-1:], *rest),
            *(input, weight, halves(width)),
        )
        assert_rounded_once(
            "rms_normalize",
            lambda x, gain: F.rms_norm(x, x.shape[-1:], gain, 1e-5),
            *(input, weight if flip(rng) else None),
        )


@pytest.mark.parametrize("dim", [0, 1, 2])
def test_softmax(rng, halves, dim):
    for _ in range(4):
        input = halves(size(rng, 9), size(rng, 33), size(rng))
        assert_rounded_once(
            "softmax_along", lambda x: x.softmax(dim), input, gradients_read_result=True
        )
        with taken("log_softmax_along"):
            found = tt.from_numpy(input).log_softmax(dim)
        expected = tt.from_numpy(input).float().log_softmax(dim).to(found.dtype)
        assert tt.equal(found, expected)


@pytest.mark.parametrize(
    ("names", "function"),
    [
        ("silu_of", F.silu),
        ("gelu_of", F.gelu),
        ("gelu_of", lambda x: F.gelu(x, "tanh")),
        ("hardtanh_of", F.hardtanh),
        ("leaky_relu_of", F.leaky_relu),
        ("rectify pass_where_positive", F.relu),
    ],
)
def test_activations(rng, halves, names, function):
    for shape in [(), (0, 3), (size(rng), size(rng)), (3, 17, 5, 7), (7, 5000)]:
        assert_rounded_once(names, function, np.asarray(halves(*shape)))
    assert_rounded_once(names, function, np.broadcast_to(halves(5, 1), (5, 40)))


@pytest.mark.parametrize("queries", [1, 5, 60])
@pytest.mark.parametrize("group", [1, 3, 8])
def test_attention_with_grouped_heads(rng, halves, queries, group):
    keys, width = size(rng, 65), size(rng, 65)
    arrays = halves(2, 2 * group, queries, width), halves(2, 2, keys, width), halves(2, 2, keys, 9)

    def attention(*arguments, **options):
        return F.scaled_dot_product_attention(*arguments, **options, enable_gqa=True)

    assert_rounded_once("attend", lambda *qkv: attention(*qkv, is_causal=True), *arrays)
    assert_rounded_once("attend", attention, *arrays, rng.random((queries, keys)) < 0.7)
    assert_rounded_once("attend", attention, *arrays, halves(2, 2 * group, queries, keys))

    def dropping(*qkv):
        tt.manual_seed(0)
        return attention(*qkv, dropout_p=0.25)

    assert_rounded_once("attend", dropping, *arrays)


def test_layers_of_images(halves):
    images, gain, shift = halves(3, 5, 9, 8), halves(5), halves(5)
    assert_rounded_once(
        "convolve convolve_to_input convolve_to_weight", F.conv2d, images, halves(7, 5, 3, 3)
    )
    assert_rounded_once(
        "batch_normalize",
        lambda x, *rest: F.batch_norm(x, None, None, *rest, training=True),
        *(images, gain, shift),
    )
    assert_rounded_once("window_maxima", lambda x: F.max_pool2d(x, 2), images)
    assert_rounded_once("window_means", lambda x: F.avg_pool2d(x, 3, 2), images)


@pytest.mark.parametrize("cell", [tt.nn.GRUCell, tt.nn.LSTMCell, tt.nn.RNNCell])
def test_recurrent_cells_round_once(halves, cell):
    input = tt.from_numpy(halves(3, 5))
    layer = cell(5, 7, dtype=input.dtype)
    found, expected = layer(input), tt.nn.converted(layer, tt.float32)(input.float())
    tt.testing.assert_close(found[0], expected[0].to(input.dtype))


def test_results_repeat_bit_for_bit(half, halves):
    def block(x, weight):
        heads = F.silu(F.linear(F.rms_norm(x, (256,)), weight)).view(1, -1, 8, 64).transpose(1, 2)
        return F.scaled_dot_product_attention(heads, heads[:, :2], heads[:, 2:4], enable_gqa=True)

    for rows in (1, 100):
        arrays = halves(rows, 256), halves(512, 256)
        first, second = (evaluate(block, arrays, half, half) for _ in range(2))
        assert [each.tobytes() for each in first] == [each.tobytes() for each in second]
