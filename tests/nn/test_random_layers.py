"""Layers that draw random numbers, and so cannot be held to PyTorch's values."""

import pytest

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import nn


@pytest.fixture(autouse=True)
def seeded():
    tt.manual_seed(0)


@pytest.mark.parametrize(
    ("layer", "shape", "rank"),
    [
        (nn.Dropout1d, (20, 20, 3), 1),
        (nn.Dropout1d, (400, 3), 1),
        (nn.Dropout3d, (20, 20, 2, 2, 2), 3),
        (nn.Dropout3d, (400, 2, 2, 2), 3),
        (nn.FeatureAlphaDropout, (20, 20, 2, 2), 2),
    ],
)
def test_whole_channels_are_dropped(layer, shape, rank):
    channels = layer(0.25)(tt.ones(shape)).flatten(-rank)
    assert (channels == channels[..., :1]).all()
    assert (channels <= 0).float().mean().item() == pytest.approx(0.25, abs=0.06)


def test_alpha_dropout_keeps_a_mean_of_0_and_a_variance_of_1():
    y = nn.AlphaDropout(0.3)(tt.randn(40_000))
    assert (y.mean().item(), y.var().item()) == pytest.approx((0, 1), abs=0.02)


def test_rrelu_draws_a_slope_for_each_negative_element():
    x = tt.tensor([-1.0, 2.0]).repeat(2000).requires_grad_()
    y = nn.RReLU(0.1, 0.3)(x)
    y.sum().backward()
    slopes = x.grad[::2]
    assert tt.equal(y, x * x.grad)
    assert (x.grad[1::2] == 1).all()
    found = [each.item() for each in (slopes.min(), slopes.mean(), slopes.max())]
    assert found == pytest.approx([0.1, 0.2, 0.3], abs=0.005)


def test_gumbel_softmax_draws_each_class_as_often_as_its_probability():
    chances = tt.tensor([0.1, 0.0, 0.6, 0.3])
    drawn = F.gumbel_softmax(chances.log().unsqueeze(1).expand(4, 10_000), 2.0, True, dim=0)
    assert drawn.unique().tolist() == [0, 1]
    assert drawn.mean(1).tolist() == pytest.approx(chances.tolist(), abs=0.015)


def test_a_hard_gumbel_draw_has_the_soft_ones_gradient():
    logits = tt.randn(3, 4, requires_grad=True)

    def gradient(hard):
        tt.manual_seed(1)
        return tt.autograd.grad(F.gumbel_softmax(logits, 0.5, hard)[:, 0].sum(), logits)[0]

    assert tt.equal(gradient(True), gradient(False))
    assert gradient(True).abs().sum() > 0


def test_fractional_windows_move_from_channel_to_channel():
    x = tt.arange(81.0).reshape(9, 9).expand(20, 9, 9)
    values, indices = nn.FractionalMaxPool2d(2, 5, return_indices=True)(x)
    assert tt.equal(values.long(), indices)
    assert indices[:, 0, 0].unique().tolist() == [10]
    assert indices[:, -1, -1].unique().tolist() == [80]
    assert len(indices[:, 2, 2].unique()) > 1
