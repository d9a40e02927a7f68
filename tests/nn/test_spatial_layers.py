"""Sampling, resizing and rearranging images, where the op table does not reach."""

import itertools

import pytest
import torch

import typedtensor as tt
import typedtensor.nn.functional as F
from tests.support.reference import assert_close, from_torch
from typedtensor import nn
from typedtensor.autograd import gradgradcheck


@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_sampling_exactly_on_pixels_and_edges(mode, padding):
    torch.manual_seed(0)
    steps = torch.arange(-14, 15, dtype=torch.float64) / 4
    points = torch.cartesian_prod(steps, steps).reshape(1, 29, 29, 2)
    for size, aligned in itertools.product([(4, 5), (1, 2)], [False, True]):
        theirs = [
            torch.randn(1, 2, *size).double().requires_grad_(),
            points.clone().requires_grad_(),
        ]
        ours = [from_torch(each).requires_grad_() for each in theirs]
        result = F.grid_sample(*ours, mode, padding, aligned)
        expected = torch.nn.functional.grid_sample(*theirs, mode, padding, aligned)
        assert_close(result, expected)
        result.square().sum().backward()
        expected.square().sum().backward()
        assert_close([each.grad for each in ours], [each.grad for each in theirs])


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "bilinear"},
        {"mode": "bilinear", "align_corners": True},
        {"mode": "bicubic"},
        *({"mode": mode, "antialias": True} for mode in ("bilinear", "bicubic", "lanczos")),
    ],
    ids=str,
)
def test_bytes_are_resized_to_the_same_bytes_as_in_pytorch(options):
    torch.manual_seed(0)
    images = torch.randint(256, (1, 3, 23, 16), dtype=torch.uint8)
    for size, factor in [((7, 37), None), ((23, 1), None), ((50, 5), None), (None, 1.7)]:
        expected = torch.nn.functional.interpolate(images, size, factor, **options)
        assert_close(F.interpolate(from_torch(images), size, factor, **options), expected)


@pytest.mark.parametrize("layer", [nn.PixelShuffle(1), nn.ChannelShuffle(1), nn.Fold(2, 1)])
def test_a_result_never_shares_the_inputs_memory(layer):
    x = tt.ones(1, 1, 4)
    layer(x).zero_()
    assert x.sum().item() == 4


def test_unpooling_refuses_an_index_outside_its_output():
    with pytest.raises(IndexError, match="max_unpool1d got 4, which is out of range"):
        F.max_unpool1d(tt.ones(1, 2), tt.tensor([[0, 4]]), 2)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: F.grid_sample(x, F.affine_grid(x[:, 0, :2] / 2, (1, 2, 2, 2)), "bicubic"),
        lambda x: F.fold(F.unfold(x, 2).square(), 3, 2),
        lambda x: F.lp_pool2d(F.local_response_norm(F.instance_norm(x), 2, 1.0), 2, 2),
        lambda x: F.pdist(F.glu(F.mish(F.prelu(x, x[0, :, 0, 0])), 1)[0, 0]),
    ],
)
def test_second_derivatives(function):
    tt.manual_seed(0)
    assert gradgradcheck(function, tt.randn(1, 2, 3, 3, dtype=tt.float64, requires_grad=True))
