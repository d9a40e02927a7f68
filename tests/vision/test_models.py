from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from huggingface_hub import hf_hub_download
from PIL import Image

import typedtensor as tt
from tests.support.reference import assert_close, from_torch, to_torch
from tests.vision import plain
from typedtensor.vision import models, read_image

PHOTOS = [Path(__file__).with_name("photos") / name for name in ("chelsea.jpg", "coffee.jpg")]
EGYPTIAN_CAT, ESPRESSO = 285, 967


def torch_state(model):
    return {key: to_torch(value) for key, value in model.state_dict().items()}


def size_of(model):
    return sum(parameter.numel() for parameter in model.parameters())


def prepared_by_pillow(path):
    """A wide photo as timm's configuration asks: bicubic, and a crop of 224 that is 95% of it."""
    with Image.open(path) as photo:
        width = 235 * photo.width // photo.height
        left = round((width - 224) / 2)
        photo = photo.resize((width, 235), Image.Resampling.BICUBIC).crop(
            (left, 6, left + 224, 230)
        )
    values = (np.array(photo) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return torch.from_numpy(values).float().permute(2, 0, 1)


@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
def test_pretrained_resnets_give_pytorchs_logits_on_photos(device, name):
    model = getattr(models, name)(pretrained=True, device=device).eval()
    images = tt.stack([model.preprocessing(read_image(path)) for path in PHOTOS])
    with tt.no_grad():
        logits = model(images.to(device))
    state = safetensors.torch.load_file(
        hf_hub_download(f"timm/{name}.a1_in1k", "model.safetensors")
    )
    expected = plain.resnet(state, torch.stack([prepared_by_pillow(path) for path in PHOTOS]))
    assert model.state_dict().keys() == state.keys()
    torch.testing.assert_close(to_torch(logits), expected, rtol=0, atol=1e-3)
    assert logits.argmax(dim=1).tolist() == [EGYPTIAN_CAT, ESPRESSO]


@pytest.mark.parametrize(
    ("name", "size"),
    [("resnet34", 21_797_672), ("resnet101", 44_549_160), ("resnet152", 60_192_808)],
)
def test_the_other_depths_have_their_published_sizes(name, size):
    assert size_of(getattr(models, name)()) == size


def test_groups_width_and_dilation_give_pytorchs_logits_and_gradients(device):
    options = {"groups": 4, "width_per_group": 2, "device": device, "dtype": tt.float64}
    dilations = (False, True, True)
    model = models.ResNet(
        "bottleneck", (1, 2, 2, 2), 5, replace_stride_with_dilation=dilations, **options
    )
    assert model.layer2[0].conv2.weight.shape == (16, 4, 3, 3)
    state, names = torch_state(model), dict(model.named_parameters())
    weights = [state[name].requires_grad_() for name in names]
    images = torch.from_numpy(np.random.default_rng(0).normal(size=(2, 3, 40, 48)))

    logits = model(from_torch(images, device))
    expected = plain.resnet(state, images, dilated=(3, 4), training=True)
    logits.square().sum().backward()
    expected.square().sum().backward()
    assert_close(logits, expected)
    assert_close([each.grad for each in names.values()], [each.grad for each in weights])
    assert model.forward_features(from_torch(images, device)).shape == (2, 2048, 5, 6)


@pytest.mark.parametrize("block", ["basic", "bottleneck"])
def test_a_zero_initialised_block_starts_as_its_shortcut(block):
    model = models.ResNet(block, (2, 1, 1, 1), zero_init_residual=True)
    x = model.layer1[0](tt.rand(2, 64, 4, 4))
    assert x.any()
    assert tt.equal(model.layer1[1](x), x)
    assert model.conv1.weight.std().item() == pytest.approx((2 / (64 * 7 * 7)) ** 0.5, rel=0.05)


def test_alexnet_gives_pytorchs_logits():
    model, images = models.alexnet().eval(), tt.randn(2, 3, 63, 100) * 100
    assert size_of(model) == 61_100_840
    with tt.no_grad():
        assert_close(model(images), plain.alexnet(torch_state(model), to_torch(images)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": 2}, "need bottleneck blocks"),
        ({"replace_stride_with_dilation": [True]}, "three booleans"),
        ({"pretrained": True, "weights": "a.pth"}, "not both"),
        ({"num_classes": 0}, "num_classes must be at least 1"),
    ],
)
def test_options_that_cannot_be_met_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        models.resnet18(**options)


def test_a_subclass_may_override_what_torchvision_calls():
    class Narrow(models.ResNet):
        def _forward_impl(self, images):
            return self.layer2(self.layer1(self.conv1(images)))

        def _make_layer(self, block, planes, blocks, stride=1, dilate=False):
            return super()._make_layer(block, planes // 8, blocks)

    assert Narrow("basic", (1, 1, 1, 1))(tt.ones(1, 3, 8, 8)).shape == (1, 16, 4, 4)
