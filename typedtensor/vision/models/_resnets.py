"""The standard ResNets, trained or not."""

from collections.abc import Sequence
from typing import Final, Literal, TypedDict, Unpack

from typedtensor import default_dtype
from typedtensor._backend.devices import DeviceLike
from typedtensor.vision._types import FilePath
from typedtensor.vision.models._heads import IMAGENET_CLASSES, Classes, D
from typedtensor.vision.models._resnet import ResNet
from typedtensor.vision.models._weights import load_weights

_PLANS: Final[dict[int, tuple[Literal["basic", "bottleneck"], Sequence[int]]]] = {
    18: ("basic", (2, 2, 2, 2)),
    34: ("basic", (3, 4, 6, 3)),
    50: ("bottleneck", (3, 4, 6, 3)),
    101: ("bottleneck", (3, 4, 23, 3)),
    152: ("bottleneck", (3, 8, 36, 3)),
}


class _Options(TypedDict, total=False):
    zero_init_residual: bool
    groups: int
    width_per_group: int
    replace_stride_with_dilation: Sequence[bool] | None
    device: DeviceLike


def _built(
    depth: int,
    weights: FilePath | None,
    pretrained: bool,
    num_classes: Classes | None,
    dtype: D,
    options: _Options,
) -> ResNet[D, Classes]:
    if pretrained:
        if weights is not None:
            raise ValueError("give weights or pretrained=True, not both")
        weights = f"timm/resnet{depth}.a1_in1k"
    classes: Classes = IMAGENET_CLASSES if num_classes is None else num_classes
    block, layers = _PLANS[depth]
    model = ResNet(block, layers, classes, dtype=dtype, **options)
    if weights is not None:
        load_weights(model, weights, may_replace_head=num_classes is not None)
    return model


def resnet18(
    *,
    weights: FilePath | None = None,
    pretrained: bool = False,
    num_classes: Classes | None = None,
    dtype: D = default_dtype,
    **options: Unpack[_Options],
) -> ResNet[D, Classes]:
    """A `ResNet` of 18 layers, for `num_classes` classes or else 1000.

    `weights` is a Hugging Face name, a safetensors or `.pth` file, or a folder with
    `model.safetensors`. `pretrained=True` stands for "timm/resnet18.a1_in1k". If `num_classes` is
    not the weights' own, the head is fresh. The model's `preprocessing` becomes that of the
    weights. The other options are those of `ResNet`.
    """
    return _built(18, weights, pretrained, num_classes, dtype, options)


def resnet34(
    *,
    weights: FilePath | None = None,
    pretrained: bool = False,
    num_classes: Classes | None = None,
    dtype: D = default_dtype,
    **options: Unpack[_Options],
) -> ResNet[D, Classes]:
    """A `ResNet` of 34 layers. The arguments are those of `resnet18`."""
    return _built(34, weights, pretrained, num_classes, dtype, options)


def resnet50(
    *,
    weights: FilePath | None = None,
    pretrained: bool = False,
    num_classes: Classes | None = None,
    dtype: D = default_dtype,
    **options: Unpack[_Options],
) -> ResNet[D, Classes]:
    """A `ResNet` of 50 layers. The arguments are those of `resnet18`."""
    return _built(50, weights, pretrained, num_classes, dtype, options)


def resnet101(
    *,
    weights: FilePath | None = None,
    pretrained: bool = False,
    num_classes: Classes | None = None,
    dtype: D = default_dtype,
    **options: Unpack[_Options],
) -> ResNet[D, Classes]:
    """A `ResNet` of 101 layers. The arguments are those of `resnet18`."""
    return _built(101, weights, pretrained, num_classes, dtype, options)


def resnet152(
    *,
    weights: FilePath | None = None,
    pretrained: bool = False,
    num_classes: Classes | None = None,
    dtype: D = default_dtype,
    **options: Unpack[_Options],
) -> ResNet[D, Classes]:
    """A `ResNet` of 152 layers. The arguments are those of `resnet18`."""
    return _built(152, weights, pretrained, num_classes, dtype, options)
