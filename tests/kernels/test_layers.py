from functools import partial

import numpy as np
import pytest

import typedtensor as tt
import typedtensor.nn.functional as F
from tests.kernels.comparing import (
    assert_agrees,
    assert_close,
    evaluate,
    flip,
    floats,
    integer,
    relaid,
    size,
    spoiled,
    values_only,
)
from typedtensor.nn.functional import _normalization as norms
from typedtensor.nn.functional import _recurrent as cells

pytestmark = pytest.mark.usefixtures("build")

SOFTMAXES = [("softmax_along", tt.softmax), ("log_softmax_along", tt.log_softmax)]


def maybe(rng, *shape):
    return floats(rng, *shape) if flip(rng) else None


def with_eps(function):
    return lambda *arguments: function(*arguments, 0.01)


def test_layer_and_rms_norm(rng):
    for leading in [(), (0,), (700,), *((size(rng, 9), size(rng, 9)) for _ in range(20))]:
        width = size(rng) + 2
        input, weight, bias = floats(rng, *leading, width), maybe(rng, width), maybe(rng, width)
        assert_agrees("layer_normalize", with_eps(norms.layer_normalize), input, weight, bias)
        assert_agrees("rms_normalize", with_eps(norms.rms_normalize), input, weight)


def batch_norm(input, weight, bias):
    output, mean, variance = norms.batch_normalize(input, weight, bias, 0.01)
    return output, mean.detach(), variance.detach()


def test_batch_norm(rng):
    for _ in range(30):
        channels, extent = size(rng), [size(rng, 17) for _ in range(rng.integers(3))]
        input = floats(rng, size(rng, 9) + 3, channels, *extent)
        weight, bias = maybe(rng, channels), maybe(rng, channels)
        assert_agrees("batch_normalize", batch_norm, input, weight, bias)
        moments = floats(rng, channels), np.abs(floats(rng, channels)) + 0.5
        assert_agrees("normalize_by", with_eps(norms.normalize_by), input, *moments, weight, bias)


def test_batch_norm_of_an_empty_batch(rng):
    arrays = floats(rng, 0, 5, 3), floats(rng, 5), np.ones(5, np.float32), floats(rng, 5), None
    assert_agrees("normalize_by", with_eps(norms.normalize_by), *arrays)


def test_variance_survives_a_large_mean_and_an_outlier(rng):
    input = rng.standard_normal((20_000, 3), np.float32) + np.float32([1e4, 0, 0])
    input[0, 1] = 1e4
    input[:, 2] = 0.1
    _, _, variance, _ = evaluate(batch_norm, [input, None, None])
    np.testing.assert_allclose(variance, input.astype(np.float64).var(0), rtol=1e-5, atol=1e-20)


def test_norms_keep_nan_and_infinity_to_their_rows_or_channels(rng):
    input = spoiled(rng, floats(rng, 300, 21))
    assert_agrees("layer_normalize", with_eps(norms.layer_normalize), input, None, None)
    assert_agrees("batch_normalize", batch_norm, input, None, None)


@pytest.mark.parametrize(("name", "softmax"), SOFTMAXES)
def test_softmax(rng, name, softmax):
    for _ in range(30):
        shape = [size(rng, 33) for _ in range(integer(rng, 1, 3))]
        dim = integer(rng, -len(shape), len(shape) - 1)
        shape[dim] = size(rng)
        assert_agrees(name, partial(softmax, dim=dim), floats(rng, *shape) * 5)


@pytest.mark.parametrize(("name", "softmax"), SOFTMAXES)
def test_softmax_of_extremes(rng, name, softmax):
    function = partial(softmax, dim=1)
    input = spoiled(rng, floats(rng, 9, 19) * 100)
    input[0] = -np.inf
    input[1, 1:] = -np.inf
    assert_agrees(name, values_only(function), input)
    for shape in [(0, 3), (3, 0), (2, 50_000)]:
        assert_agrees(name, function, floats(rng, *shape))


def test_cross_entropy(rng):
    for rows in [0, 2000, *(size(rng) for _ in range(20))]:
        classes = size(rng)
        labels = relaid(rng, rng.choice([-100, *range(classes)], rows))
        function = partial(F.cross_entropy, reduction="none")
        assert_agrees("label_losses", function, floats(rng, rows, classes) * 4, labels)


def test_cross_entropy_of_extremes(rng):
    logits, labels = spoiled(rng, floats(rng, 9, 19) * 100), rng.integers(19, size=9)
    function = values_only(partial(F.cross_entropy, reduction="none"))
    assert_agrees("label_losses", function, logits, labels)


def test_embedding(rng):
    for shape in [(), (0,), (3000,), *((size(rng, 9), size(rng, 9)) for _ in range(10))]:
        rows = size(rng)
        table = rng.standard_normal((rows, size(rng)), np.float32)
        indices = relaid(rng, np.asarray(rng.integers(rows, size=shape)))
        function = partial(F.embedding, padding_idx=0 if flip(rng) else None)
        assert_agrees("lookup_rows", function, indices, table)


@pytest.mark.parametrize("wrong", [-1, 4, 2**40])
def test_an_index_out_of_range_is_an_error(wrong):
    indices = tt.tensor([0, wrong, 1])
    with pytest.raises(IndexError):
        F.cross_entropy(tt.ones(3, 4), indices)
    with pytest.raises(IndexError):
        F.embedding(indices, tt.ones(4, 2))


def cell_weights(rng, gates, inputs, width):
    rows = gates * width
    return (
        floats(rng, rows, inputs) / 4,
        floats(rng, rows, width) / 4,
        maybe(rng, rows),
        maybe(rng, rows),
    )


def test_recurrent_cells(rng):
    for batch in [0, *(size(rng) for _ in range(15))]:
        inputs, width = size(rng), size(rng)
        input, h, c = (
            floats(rng, batch, inputs),
            floats(rng, batch, width),
            floats(rng, batch, width),
        )
        weights = cell_weights(rng, 4, inputs, width)
        assert_agrees("lstm_step", cells.lstm_step, input, h, c, *weights)
        assert_agrees("gru_step", cells.gru_step, input, h, *cell_weights(rng, 3, inputs, width))


@pytest.mark.parametrize("used", [0, 1])
def test_lstm_with_one_result_unused(rng, used):
    arrays = floats(rng, 3, 5), floats(rng, 3, 7), floats(rng, 3, 7), *cell_weights(rng, 4, 5, 7)
    assert_agrees("lstm_step", lambda *given: cells.lstm_step(*given)[used], *arrays)


def test_recurrent_cells_saturate_and_pass_nan_on(rng):
    input, h = spoiled(rng, floats(rng, 9, 5)), floats(rng, 9, 7)
    assert_agrees(
        "lstm_step", values_only(cells.lstm_step), input, h, h, *cell_weights(rng, 4, 5, 7)
    )
    assert_agrees("gru_step", values_only(cells.gru_step), input, h, *cell_weights(rng, 3, 5, 7))


def assert_sequences_agree(rng, input, batch, width, sizes, wrapped=lambda f: f, **options):
    reverse = flip(rng)
    for name, gates, states in [("lstm_sequence", 4, 2), ("gru_sequence", 3, 1)]:
        weight_ih, weight_hh, *biases = cell_weights(rng, gates, input.shape[-1], width)
        state = [floats(rng, batch, width) for _ in range(states)]
        layer = partial(lambda run, *given: run(*given, sizes, reverse), getattr(cells, name))
        arrays = input, *state, weight_ih, weight_hh / width**0.5, *biases
        assert_agrees(name, wrapped(layer), *arrays, **options)


# The wide ones are divided among threads by their units.
@pytest.mark.parametrize(
    ("batch", "width"), [(0, 5), (1, 1), (3, 17), (7, 33), (40, 65), (2, 161), (13, 330)]
)
def test_recurrent_layers(rng, batch, width):
    assert_sequences_agree(rng, floats(rng, integer(rng, 1, 4), batch, 6), batch, width, None)
    sizes = [batch, *sorted(rng.integers(batch + 1, size=3).tolist(), reverse=True)]
    assert_sequences_agree(rng, floats(rng, sum(sizes), 6), batch, width, sizes)


@pytest.mark.parametrize("used", [0, -1])
def test_recurrent_layers_with_results_unused(rng, used):
    def only_one(layer):
        return lambda *given: layer(*given)[used]

    assert_sequences_agree(rng, floats(rng, 3, 4, 5), 4, 7, None, only_one)


def test_recurrent_layers_pass_nan_on(rng):
    assert_sequences_agree(rng, spoiled(rng, floats(rng, 3, 9, 5)), 9, 7, None, values_only)


def test_recurrent_layers_in_mixed_precision(rng):
    # States that differ in their last bit can round to neighbouring bfloat16 values.
    options = {"tolerance": 2**-8, "dtype": np.float32}
    assert_sequences_agree(rng, floats(rng, 3, 9, 5), 9, 20, None, tt.mixed_precision(), **options)


def test_the_output_of_a_recurrent_layer_may_be_changed_in_place():
    layer, x = tt.nn.LSTM(3, 4), tt.randn(5, 2, 3, requires_grad=True)
    (expected,) = tt.autograd.grad(layer(x)[0].relu().sum(), layer.weight_hh_l0)
    assert tt.autograd.grad(layer(x)[0].relu_().sum(), layer.weight_hh_l0)[0].equal(expected)


def test_sigmoid_and_tanh_are_accurate_at_every_scale(build):
    sizes = np.geomspace(1e-30, 80, 5000, dtype=np.float32)
    values = np.concatenate([sizes, -sizes])[None]
    sums = np.tile(values, 4)
    _, _, gates = build.lstm_gates(sums, np.zeros_like(sums), values)
    admit, _, candidate, _ = np.split(gates, 4, axis=1)
    exact = values.astype(np.float64)
    assert_close(admit / (1 / (1 + np.exp(-exact))).astype(np.float32), exact**0, 5e-7)
    assert_close(candidate / np.tanh(exact).astype(np.float32), exact**0, 5e-7)
