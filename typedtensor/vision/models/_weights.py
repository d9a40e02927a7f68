"""Finding trained weights, on disk or on Hugging Face, and putting them into a ResNet."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Final

from typedtensor import Tensor, is_dry_run, load
from typedtensor._extras import require
from typedtensor.vision._types import FilePath
from typedtensor.vision.models._resnet import ResNet
from typedtensor.vision.transforms import Preprocessing

_WEIGHTS: Final = "model.safetensors"
_CONFIG: Final = "config.json"
_HUB_NAME: Final = re.compile(r"\w[\w.-]*/[\w.-]+")
_FILE_SUFFIXES: Final = (".safetensors", ".pth", ".pt", ".bin", ".ckpt")
# timm's names for the networks that `ResNet` is, with the prefixes that older releases used.
_PLAIN_RESNET: Final = re.compile(
    r"(wide_|tv_|ig_|ssl_|swsl_|gluon_)?resnex?t\d+(_2|_\d+x\d+d|_v1b)?"
)
# The options of timm's that leave a trained network's results alone, or show in its keys and sizes.
_HARMLESS_OPTION: Final = re.compile(r"drop_\w+|zero_init_last|num_classes|in_chans|global_pool")


def load_weights(model: ResNet[Any, Any], source: FilePath, may_replace_head: bool) -> None:
    """Give a model the weights at `source`, and their preprocessing if they say what it is."""
    if (path := _located(source)) is None:
        return
    state = _read_state(path)
    if "conv1.weight" not in state:
        raise ValueError(
            f"{source} is no ResNet with torchvision's keys, as timm's are: it lacks conv1.weight, "
            f"and has {list(state)[:3]}"
        )
    head, classes = state.get("fc.weight"), model.fc.out_features
    if head is not None and head.ndim == 2 and len(head) != classes:
        if not may_replace_head:
            raise ValueError(
                f"{source} has {len(head)} classes, not {classes}: pass num_classes={len(head)} "
                "to keep its head, or another number for a fresh one"
            )
        state |= {f"fc.{key}": value for key, value in model.fc.state_dict().items()}
    # Another file in the folder may be another model's.
    preprocessing = _read_config(path.with_name(_CONFIG)) if path.name == _WEIGHTS else None
    try:
        model.load_state_dict(state)
    except RuntimeError as error:
        error.add_note(f"The weights are from {source}. Are they of this depth, width and groups?")
        raise
    model.preprocessing = preprocessing or model.preprocessing


def _located(source: FilePath) -> Path | None:
    """The file of weights. A dry run fetches none, and does without them."""
    path = Path(source).expanduser()
    if path.exists():
        return path / _WEIGHTS if path.is_dir() else path
    is_name = isinstance(source, str) and _HUB_NAME.fullmatch(source)
    if not is_name or path.suffix.lower() in _FILE_SUFFIXES:
        raise FileNotFoundError(
            f"found no weights at {os.fspath(source)!r}: give a file, a folder, "
            'or a Hugging Face name such as "timm/resnet18.a1_in1k"'
        )
    hub = require("huggingface_hub", "vision")
    if is_dry_run():
        cached = hub.try_to_load_from_cache(source, _WEIGHTS)
        return Path(cached) if isinstance(cached, str) else None
    try:
        # The cache puts the files of one revision side by side.
        hub.hf_hub_download(source, _CONFIG)
        return Path(hub.hf_hub_download(source, _WEIGHTS))
    except Exception as error:  # the client's errors share no base
        raise OSError(
            f"{source} is no local file, and could not be fetched from Hugging Face: {error}"
        ) from error


def _read_state(path: Path) -> dict[str, Tensor]:
    state = load(path, map_location="cpu")
    for wrapper in ("model", "state_dict"):  # as training scripts save them
        if isinstance(state, Mapping) and isinstance(state.get(wrapper), Mapping):
            state = state[wrapper]
    if not isinstance(state, Mapping) or not all(
        isinstance(key, str) and isinstance(value, Tensor) for key, value in state.items()
    ):
        raise ValueError(f"{path} holds no state dict: it should map names to tensors")
    return {key.removeprefix("module."): value for key, value in state.items()}


def _read_config(path: Path) -> Preprocessing | None:
    """Check a `config.json` of timm's, if there is one, and give its preprocessing."""
    if not path.is_file():
        return None
    try:
        config = json.loads(path.read_bytes())
        if config.get("pretrained_cfg") is None:
            return None
        _require_plain_resnet(config)
        return _preprocessing_in(config["pretrained_cfg"])
    except KeyError as error:
        raise ValueError(f"cannot use {path}: it lacks {error}") from None
    except (ArithmeticError, AttributeError, TypeError, ValueError) as error:
        raise ValueError(f"cannot use {path}: {error}") from None


def _require_plain_resnet(config: Mapping[str, Any]) -> None:
    """Refuse variants, such as those that blur, whose weights would load and give other logits."""
    if not _PLAIN_RESNET.fullmatch(name := config.get("architecture", "resnet18")):
        raise ValueError(f"the weights are for {name}, which is no plain ResNet")
    options = config.get("model_args", {})
    if (pooling := options.get("global_pool", config.get("global_pool", "avg"))) != "avg":
        raise ValueError(f"the weights are for {pooling!r} pooling, and a ResNet's is 'avg'")
    if changed := [option for option in options if not _HARMLESS_OPTION.fullmatch(option)]:
        raise ValueError(f"the weights are for a ResNet with another {', '.join(changed)}")


def _preprocessing_in(config: Mapping[str, Any]) -> Preprocessing:
    _, height, width = config["input_size"]
    if height != width or config.get("crop_mode", "center") != "center":
        raise ValueError("only a square crop from the centre is supported")
    return Preprocessing(
        height,
        int(height / config["crop_pct"]),
        config["interpolation"],
        tuple(config["mean"]),
        tuple(config["std"]),
    )
