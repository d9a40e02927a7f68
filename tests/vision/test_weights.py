import json

import huggingface_hub
import pytest
import torch

import typedtensor as tt
from tests.support.reference import to_torch
from typedtensor.vision import models
from typedtensor.vision.transforms import Preprocessing

CONFIG = {
    "input_size": [3, 160, 160],
    "crop_pct": 0.8,
    "interpolation": "bicubic",
    "mean": [0.5] * 3,
    "std": [0.25] * 3,
}


@pytest.fixture(scope="module")
def state():
    return models.resnet18(num_classes=7).state_dict()


@pytest.fixture
def folder(tmp_path, state):
    tt.save(state, tmp_path / "model.safetensors")
    return tmp_path


def differing(model, state):
    own = model.state_dict()
    return {key for key in state if not tt.equal(own[key], state[key].to(own[key].dtype))}


def test_a_folder_brings_its_preprocessing(folder, state):
    config = {"architecture": "ssl_resnet18", "global_pool": "avg", "pretrained_cfg": CONFIG}
    (folder / "config.json").write_text(json.dumps(config | {"model_args": {"drop_rate": 0.1}}))
    model = models.resnet18(weights=folder, num_classes=7, dtype=tt.float64)
    assert not differing(model, state)
    assert {parameter.dtype for parameter in model.parameters()} == {tt.float64}
    assert model.preprocessing == Preprocessing(160, 200, "bicubic", (0.5,) * 3, (0.25,) * 3)


@pytest.mark.parametrize(
    "as_saved",
    [
        lambda state: {key: value for key, value in state.items() if "num_batches" not in key},
        lambda state: {"epoch": 3, "state_dict": {f"module.{key}": state[key] for key in state}},
    ],
    ids=["with no batch counts", "from a data-parallel training script"],
)
def test_pytorchs_files_load(tmp_path, state, as_saved):
    torch.save(as_saved({key: to_torch(value) for key, value in state.items()}), tmp_path / "a.pth")
    model = models.resnet18(weights=str(tmp_path / "a.pth"), num_classes=7)
    assert not differing(model, state)
    assert model.preprocessing == Preprocessing()


def test_the_head_is_fresh_only_when_other_classes_are_asked_for(folder, state):
    model = models.resnet18(weights=folder / "model.safetensors", num_classes=3)
    assert differing(model, state) == {"fc.weight", "fc.bias"}
    assert model.fc.weight.shape == (3, 512)
    with pytest.raises(ValueError, match="has 7 classes, not 1000: pass num_classes=7"):
        models.resnet18(weights=folder)


def test_weights_of_another_depth_are_refused(folder):
    with pytest.raises(RuntimeError, match=r"(?s)layer1\.2.*Are they of this depth"):
        models.resnet34(weights=folder, num_classes=7)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pretrained_cfg": CONFIG | {"crop_mode": "squash"}}, "only a square crop"),
        ({"pretrained_cfg": {"input_size": [3, 8, 8]}}, "it lacks 'crop_pct'"),
        ({"architecture": "resnetblur18"}, "for resnetblur18, which is no plain ResNet"),
        ({"global_pool": "max"}, "for 'max' pooling"),
        ({"model_args": {"global_pool": "avgmax"}}, "for 'avgmax' pooling"),
        ({"model_args": {"act_layer": "silu", "drop_rate": 0.1}}, "with another act_layer$"),
    ],
)
def test_weights_that_fit_but_would_give_other_logits_are_refused(folder, change, message):
    (folder / "config.json").write_text(json.dumps({"pretrained_cfg": CONFIG} | change))
    with pytest.raises(ValueError, match=rf"config\.json: .*{message}"):
        models.resnet18(weights=folder, num_classes=7)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([1, 2], "holds no state dict"),
        ({"resnet.embedder.weight": tt.ones(1)}, "no ResNet with torchvision's keys.*embedder"),
    ],
)
def test_a_file_of_something_else_is_refused(tmp_path, content, message):
    tt.save(content, tmp_path / "a.safetensors")
    with pytest.raises(ValueError, match=message):
        models.resnet18(weights=tmp_path / "a.safetensors")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("runs/best.pth", "found no weights at 'runs/best.pth'"),
        ("IMAGENET1K_V1", "a Hugging Face name such as"),
        ("timm/resnet18.typo", "timm/resnet18.typo is no local file.*Hugging Face: offline"),
    ],
)
def test_weights_that_are_not_found_are_named(monkeypatch, source, message):
    def offline(*_):
        raise ConnectionError("offline")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    with pytest.raises(OSError, match=message):
        models.resnet18(weights=source)
