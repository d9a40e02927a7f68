"""Cases that layers and losses are known to get wrong."""

import itertools
import math

import numpy as np
import pytest
import torch

import typedtensor as tt
import typedtensor.nn.functional as F
from tests.support.reference import assert_close, from_torch
from typedtensor import nn


def leaf(data):
    return tt.tensor(data, dtype=tt.float32, requires_grad=True)


@pytest.mark.parametrize("pool", [nn.MaxPool2d(2), nn.AdaptiveMaxPool2d(1)])
def test_a_window_of_equal_values_feeds_the_first(pool):
    x = tt.ones(1, 1, 2, 2, requires_grad=True)
    pool(x).sum().backward()
    assert x.grad.flatten().tolist() == [1, 0, 0, 0]


def test_activations_at_their_corners():
    names = "relu relu6 hardtanh leaky_relu rrelu elu selu celu mish hardswish hardsigmoid"
    for name in (*names.split(), "hardshrink", "softshrink", "softsign"):
        theirs = torch.tensor([-3.0, -1, -0.5, 0, 0.5, 1, 3, 6, 20], requires_grad=True)
        ours = leaf(theirs.tolist())
        getattr(F, name)(ours).sum().backward()
        getattr(torch.nn.functional, name)(theirs).sum().backward()
        assert_close(ours.grad, theirs.grad)


def test_repeated_embedding_indices_add_up_and_padding_gets_nothing():
    layer = nn.Embedding(4, 1, padding_idx=-1)
    assert layer.weight[3].item() == 0
    layer(tt.tensor([0, 0, 2, 3])).sum().backward()
    assert layer.weight.grad.flatten().tolist() == [2, 0, 1, 0]


def test_an_embedding_that_limits_its_norms_can_serve_twice_in_a_graph():
    layer = nn.Embedding.from_pretrained(tt.tensor([[3.0], [-4.0]]), freeze=False, max_norm=2)
    (layer(tt.tensor([0])) * layer(tt.tensor([1]))).sum().backward()
    assert layer.weight.grad.flatten().tolist() == pytest.approx([-2, 2])


def test_an_embedding_from_a_matrix():
    layer = nn.Embedding.from_pretrained(tt.tensor([[1.0, 2], [3, 4]]), padding_idx=0)
    assert layer(tt.tensor([1, 0])).tolist() == [[3, 4], [1, 2]]
    assert (layer.embedding_dim, layer.weight.requires_grad) == (2, False)


@pytest.mark.parametrize("index", [-1, 3])
@pytest.mark.parametrize(
    "use",
    [
        lambda labels: F.embedding(labels, tt.ones(3, 2)),
        lambda labels: F.one_hot(labels, 3),
        lambda labels: F.cross_entropy(tt.ones(2, 3), labels),
        lambda labels: F.cross_entropy(tt.ones(2, 3), labels, tt.ones(3)),
        lambda labels: F.nll_loss(tt.ones(2, 3), labels),
    ],
)
def test_an_index_out_of_range_never_wraps(use, index):
    with pytest.raises(IndexError, match="from 0 to 2"):
        use(tt.tensor([0, index]))


def test_bce_with_large_logits():
    logits = leaf([100, -100, 0])
    losses = F.binary_cross_entropy_with_logits(logits, tt.tensor([0.0, 1, 1]), reduction="none")
    losses.sum().backward()
    assert losses.tolist() == pytest.approx([100, 100, math.log(2)])
    assert logits.grad.tolist() == [1, -1, -0.5]


def test_bce_is_finite_at_the_ends_and_refuses_logits():
    chances = leaf([0, 1, 0, 1])
    losses = F.binary_cross_entropy(chances, tt.tensor([1.0, 0, 0, 1]), reduction="none")
    losses.sum().backward()
    assert losses.tolist() == [100, 100, 0, 0]
    assert chances.grad.tolist() == pytest.approx([-1e12, 1e12, 0, 0])
    with pytest.raises(ValueError, match="binary_cross_entropy_with_logits"):
        F.binary_cross_entropy(tt.tensor([1.5]), tt.tensor([1.0]))


def test_huber_has_a_bounded_gradient_for_any_error():
    x = leaf([0, 0, 0])
    F.huber_loss(x, tt.tensor([math.inf, -1e30, 0.5]), "sum", 2.0).backward()
    assert x.grad.tolist() == [-2, 2, -0.5]


@pytest.mark.parametrize("loss", [F.huber_loss, F.smooth_l1_loss])
def test_a_robust_loss_does_not_hide_a_nan_from_its_gradient(loss):
    x = leaf([math.nan, 3])
    loss(x, tt.zeros(2), reduction="sum").backward()
    np.testing.assert_equal(x.grad.tolist(), [math.nan, 1])


def test_huber_with_no_threshold_is_half_the_square():
    x = leaf([-3, 4])
    F.huber_loss(x, tt.zeros(2), "sum", math.inf).backward()
    assert x.grad.tolist() == [-3, 4]


def test_a_pooling_window_of_nothing_but_padding_is_refused():
    with pytest.raises(tt.ShapeError, match="only padding"):
        F.max_pool1d(tt.ones(1, 1, 1), 2, padding=1, dilation=2)
    assert F.max_pool1d(tt.ones(1, 1, 1), 3, padding=1).tolist() == [[[1]]]


def test_cross_entropy_with_classes_that_are_ruled_out():
    logits = leaf([[0, -math.inf, 0], [1e4, 0, 0]])
    loss = F.cross_entropy(logits, tt.tensor([0, 1]), reduction="sum")
    loss.backward()
    assert loss.item() == pytest.approx(1e4 + math.log(2))
    assert logits.grad.tolist() == [[-0.5, 0, 0.5], [1, -1, 0]]


def test_a_half_precision_loss_does_not_overflow_on_the_way():
    x = tt.full((100_000,), 2.0, dtype=tt.float16)
    assert F.mse_loss(x, tt.zeros_like(x)).item() == 4


@pytest.mark.parametrize("additive", [False, True])
@pytest.mark.parametrize("dropout_p", [0.0, 0.5])
def test_a_query_that_sees_no_key_gets_zeros(additive, dropout_p):
    q, k, v = (tt.randn(1, 2, 2, 4, requires_grad=True) for _ in range(3))
    mask = tt.tensor([[True, True], [False, False]])
    output = F.scaled_dot_product_attention(q, k, v, mask.log() if additive else mask, dropout_p)
    output.sum().backward()
    assert not output[:, :, 1].any()
    assert all(each.grad.isfinite().all() for each in (q, k, v))


@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])  # a kernel, and composed ops
def test_a_query_whose_scores_are_all_minus_infinity_gets_zeros(dtype, is_causal, device):
    q, k, v = torch.rand(3, 1, 2, 3, 4, dtype=dtype)
    q[:, :, 1] = -torch.inf
    found = F.scaled_dot_product_attention(
        *(from_torch(each, device) for each in (q, k, v)), is_causal=is_causal
    )
    assert not found[:, :, 1].any()
    expected = torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=is_causal)
    assert_close(found, expected)


def test_a_custom_encoder_gives_pytorchs_result():
    def built(lib):
        layer = lib.TransformerEncoderLayer(4, 2, 6, 0.0, batch_first=True)
        encoder = lib.TransformerEncoder(layer, 2)
        return lib.Transformer(4, 2, 1, 1, 8, 0.0, "relu", encoder, None, 1e-3, True)

    ours, theirs, src, tgt = built(nn), built(torch.nn), torch.randn(2, 3, 4), torch.randn(2, 5, 4)
    ours.load_state_dict(theirs.state_dict())
    assert_close(ours(from_torch(src), from_torch(tgt)), theirs(src, tgt))


def test_a_transformer_calls_the_stacks_that_it_is_given():
    class Pooling(nn.Module):
        def forward(self, tgt, memory, **masks):
            return memory.mean(0)

    layer = nn.Transformer(4, 2, 1, custom_decoder=Pooling())
    assert layer(tt.randn(3, 2, 4), tt.randn(5, 2, 4)).shape == (2, 4)
    assert all(name.startswith("encoder.") for name in layer.state_dict())


@pytest.mark.parametrize("need_weights", [False, True])
def test_a_sequence_of_padding_attends_to_nothing(need_weights):
    layer, x = nn.MultiheadAttention(4, 2, batch_first=True), tt.randn(2, 3, 4)
    padding = tt.tensor([[False] * 3, [True] * 3])
    output, _ = layer(x, x, x, padding, need_weights)
    output.sum().backward()
    assert not output[1].any()
    assert layer.in_proj_weight.grad.isfinite().all()


@pytest.mark.parametrize("padding", [None, [[False, False, True]] * 2])
def test_is_causal_stands_in_for_its_mask(padding):
    layer, x = nn.TransformerEncoderLayer(4, 2, 8, 0.0), tt.randn(3, 2, 4)
    mask, padding = (
        nn.Transformer.generate_square_subsequent_mask(3),
        padding and tt.tensor(padding),
    )
    expected = layer(x, mask, padding)
    assert tt.allclose(layer(x, mask, padding, True), expected, atol=1e-5)
    assert tt.allclose(layer(x, None, padding, True), expected, atol=1e-5)


def test_batch_norm_keeps_an_unbiased_running_variance():
    layer = nn.BatchNorm1d(1)
    layer(tt.tensor([[1.0], [3.0]]))
    with pytest.raises(tt.ShapeError, match="BatchNorm1d needs more than one value"):
        layer(tt.tensor([[1.0]]))
    layer.eval()(tt.tensor([[1.0]]))
    state = [layer.running_mean, layer.running_var, layer.num_batches_tracked]
    assert [each.item() for each in state] == pytest.approx([0.2, 1.1, 1])


def test_batch_norm_without_momentum_averages_all_batches():
    layer = nn.BatchNorm1d(1, momentum=None)
    for start in (0.0, 3.0, 9.0):
        layer(tt.tensor([[start], [start + 2]]))
    assert (layer.running_mean.item(), layer.running_var.item()) == pytest.approx((5, 2))


def test_one_batch_norm_can_serve_twice_in_a_graph():
    layer, x = nn.BatchNorm1d(2), tt.randn(4, 2)
    (layer(x) + layer(2 * x)).sum().backward()
    assert layer.bias.grad.tolist() == [8, 8]


@pytest.mark.parametrize("layer", [nn.LayerNorm(2), nn.GroupNorm(1, 2), nn.BatchNorm1d(2)])
def test_a_large_mean_does_not_swamp_the_variance(layer):
    x = tt.tensor([[1.0, -1], [-1, 1]])
    assert tt.allclose(layer(x + 10_000), x, atol=2e-3)


def test_dropout_keeps_the_mean_and_uses_one_mask_both_ways():
    x = tt.ones(20_000, requires_grad=True)
    y = nn.Dropout(0.25)(x)
    y.sum().backward()
    assert y.unique().tolist() == pytest.approx([0, 4 / 3])
    assert y.mean().item() == pytest.approx(1, abs=0.02)
    assert tt.equal(x.grad, y.detach())
    assert nn.Dropout().eval()(x) is x
    planes = nn.Dropout2d()(tt.ones(8, 8, 3, 3)).sum((2, 3))
    assert planes.unique().tolist() == [0, 18]


def test_recurrent_dropout_is_between_layers_and_only_in_training():
    with pytest.warns(UserWarning, match="acts between layers"):
        single = nn.GRU(4, 4, dropout=0.5)
    x, double = tt.randn(3, 2, 4), nn.GRU(4, 4, 2, dropout=0.5)
    assert tt.equal(single(x)[0], single(x)[0])
    assert not tt.equal(double(x)[0], double(x)[0])
    assert tt.equal(double.eval()(x)[0], double(x)[0])


def test_a_state_of_the_wrong_kind_is_named():
    x, h = tt.ones(2, 3), tt.ones(2, 4)
    with pytest.raises(tt.ShapeError, match=r"LSTMCell needs a pair of tensors \(h, c\)"):
        nn.LSTMCell(3, 4)(x, h)
    with pytest.raises(tt.ShapeError, match="GRUCell needs one tensor"):
        nn.GRUCell(3, 4)(x, (h, h))


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact", "bilinear", "bicubic", "area"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_interpolation_picks_pytorchs_positions(mode, dtype):
    options = [{"size": (n, 3)} for n in (1, 2, 7, 14, 23, 41, 82)]
    options += [{"scale_factor": factor} for factor in (0.6, 1.01, 1.1, 1.7, 2.0, 2.02, 3.0)]
    for size, option in itertools.product((2, 6, 14, 26), options):
        x = torch.linspace(0, 1, size * 5, dtype=dtype).reshape(1, 1, size, 5)
        expected = torch.nn.functional.interpolate(x, mode=mode, **option)
        assert_close(F.interpolate(from_torch(x), mode=mode, **option), expected)


def test_an_infinity_stays_in_its_own_windows():
    x = tt.tensor([[math.inf, 1, 1, 1, 1]])
    assert F.adaptive_avg_pool1d(x, 3).tolist() == [[math.inf, 1, 1]]


@pytest.mark.parametrize(
    ("constructor", "shape"),
    [
        (lambda: nn.Conv1d(2, 2, 2, 2, 1, padding_mode="reflect"), (1, 2, 4)),
        (lambda: nn.ConvTranspose1d(2, 2, 2, 2), (1, 2, 3)),
        (lambda: nn.Sequential(nn.MaxPool1d(2), nn.AvgPool1d(2, 1, 1)), (1, 1, 6)),
        (lambda: nn.Upsample(5, mode="linear"), (1, 1, 3)),
        (lambda: nn.Sequential(nn.BatchNorm1d(3), nn.GELU(), nn.LayerNorm(3)), (4, 3)),
        (lambda: nn.Sequential(nn.Softplus(), nn.GRUCell(2, 2)), (2, 2)),
    ],
)
def test_second_derivatives(constructor, shape):
    layer = nn.converted(constructor(), tt.float64)
    x = tt.randn(shape, dtype=tt.float64, requires_grad=True)
    assert tt.autograd.gradgradcheck(layer, (x,))


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (lambda: nn.Dropout(1.5), "from 0 to 1"),
        (lambda: nn.GELU("fast"), '"none" or "tanh"'),
        (lambda: nn.MSELoss(reduction="avg"), '"none", "mean" or "sum"'),
        (lambda: nn.Embedding(2, 2, sparse=True), "not supported"),
        (lambda: nn.Conv1d(1, 1, 1, padding_mode="wrap"), "needs padding_mode to be"),
        (lambda: nn.TransformerEncoderLayer(2, 1, activation="elu"), '"relu" or "gelu"'),
        (lambda: F.interpolate(tt.ones(1, 1, 2), 3, align_corners=True), "align_corners"),
        (lambda: F.pad(tt.ones(1, 3), (1, 1), "reflect", 2), "only in mode"),
        (lambda: F.batch_norm(tt.ones(2, 2), None, None), "training=True"),
        (lambda: F.instance_norm(tt.ones(2, 2, 2), tt.ones(2)), "both running_mean and"),
        (lambda: nn.SyncBatchNorm(2, process_group="half"), "process_group must be None"),
        (lambda: F.interpolate(tt.ones(1, 1, 2, 2), 3, mode="lanczos"), "needs antialias"),
        (lambda: F.celu(tt.ones(1), 0), "alpha other than 0"),
        (lambda: F.rrelu(tt.ones(1), 0.5, 0.1), "lower <= upper"),
        (lambda: F.softshrink(tt.ones(1), -1), "lambd from 0"),
        (lambda: F.lp_pool1d(tt.ones(1, 2), 0, 2), "norm_type other than 0"),
        (lambda: F.pdist(tt.ones(2, 2), -1), "p of at least 0"),
    ],
)
def test_a_bad_option_is_named(bad, message):
    with pytest.raises(ValueError, match=message):
        bad()
