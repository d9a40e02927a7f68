"""Residual networks."""

from collections.abc import Sequence
from typing import Generic
from typing import Literal as L

from typedtensor import Shape, Tensor, default_dtype, nn
from typedtensor._backend.devices import DeviceLike
from typedtensor.vision._types import B, H, W
from typedtensor.vision.models._heads import IMAGENET_CLASSES, D, Outputs, check_classes
from typedtensor.vision.transforms import Preprocessing


class _Maker(Generic[D]):
    """Makes a network's layers, all in one dtype and on one device."""

    def __init__(self, device: DeviceLike, dtype: D) -> None:
        self.device, self.dtype = device, dtype

    def conv(
        self, given: int, made: int, size: int, stride: int = 1, dilation: int = 1, groups: int = 1
    ) -> nn.Conv2d[D]:
        padding = dilation * (size // 2)
        options = (size, stride, padding, dilation, groups)
        conv = nn.Conv2d(given, made, *options, bias=False, device=self.device, dtype=self.dtype)
        nn.init.kaiming_normal_(conv.weight, mode="fan_out", nonlinearity="relu")
        return conv

    def norm(self, channels: int) -> nn.BatchNorm2d[D]:
        return nn.BatchNorm2d(channels, device=self.device, dtype=self.dtype)

    def shortcut(self, given: int, made: int, stride: int) -> nn.Sequential | None:
        if stride == 1 and given == made:
            return None
        return nn.Sequential(self.conv(given, made, 1, stride), self.norm(made))


class BasicBlock(nn.Module, Generic[D]):
    """Two 3x3 convolutions, added to the input."""

    def __init__(self, make: _Maker[D], given: int, made: int, stride: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = make.conv(given, made, 3, stride), make.norm(made)
        self.relu = nn.ReLU()
        self.conv2, self.bn2 = make.conv(made, made, 3), make.norm(made)
        self.downsample = make.shortcut(given, made, stride)

    def forward(self, x: Tensor[D, Shape[B, int, int, int]]) -> Tensor[D, Shape[B, int, int, int]]:
        """The block's features."""
        out = self.relu(self.bn1(self.conv1(x)))
        out = self.bn2(self.conv2(out))
        return self.relu(out + (x if self.downsample is None else self.downsample(x)))


class Bottleneck(nn.Module, Generic[D]):
    """A 3x3 convolution between two 1x1, added to the input. The 3x3 has the stride."""

    def __init__(
        self,
        make: _Maker[D],
        given: int,
        inner: int,
        made: int,
        stride: int,
        dilation: int,
        groups: int,
    ) -> None:
        super().__init__()
        self.conv1, self.bn1 = make.conv(given, inner, 1), make.norm(inner)
        self.conv2 = make.conv(inner, inner, 3, stride, dilation, groups)
        self.bn2 = make.norm(inner)
        self.conv3, self.bn3 = make.conv(inner, made, 1), make.norm(made)
        self.relu = nn.ReLU()
        self.downsample = make.shortcut(given, made, stride)

    def forward(self, x: Tensor[D, Shape[B, int, int, int]]) -> Tensor[D, Shape[B, int, int, int]]:
        """The block's features."""
        out = self.relu(self.bn1(self.conv1(x)))
        out = self.relu(self.bn2(self.conv2(out)))
        out = self.bn3(self.conv3(out))
        return self.relu(out + (x if self.downsample is None else self.downsample(x)))


class ResNet(nn.Module, Generic[D, Outputs]):
    """A residual network, in the form known as v1.5. `resnet18` and its kin are the usual ones.

    `layers` counts the blocks of each of the four stages. `groups` and `width_per_group` shape the
    middle convolution of a bottleneck. `replace_stride_with_dilation` says which of the last three
    stages keep their resolution. With `zero_init_residual`, each block starts as its shortcut.

    `preprocessing` turns an image from `read_image` into what the weights expect.
    """

    def __init__(
        self,
        block: L["basic", "bottleneck"],
        layers: Sequence[int],
        num_classes: Outputs = IMAGENET_CLASSES,
        zero_init_residual: bool = False,
        groups: int = 1,
        width_per_group: int = 64,
        replace_stride_with_dilation: Sequence[bool] | None = None,
        *,
        device: DeviceLike = None,
        dtype: D = default_dtype,
    ) -> None:
        super().__init__()
        dilated = replace_stride_with_dilation
        dilated = (False, False, False) if dilated is None else dilated
        check_classes(num_classes)
        _check_plan(block, layers, groups, width_per_group, dilated)
        make = _Maker(device, dtype)
        self.conv1 = make.conv(3, 64, 7, stride=2)
        self.bn1 = make.norm(64)
        self.relu = nn.ReLU()
        self.maxpool = nn.MaxPool2d(3, stride=2, padding=1)

        self._make, self.groups, self.base_width = make, groups, width_per_group
        self.inplanes, self.dilation = 64, 1  # of what the next block will be given
        self.layer1 = self._make_layer(block, 64, layers[0])
        self.layer2, self.layer3, self.layer4 = (
            self._make_layer(block, 64 << level, layers[level], stride=2, dilate=dilated[level - 1])
            for level in (1, 2, 3)
        )
        for module in self.modules() if zero_init_residual else ():
            if isinstance(module, BasicBlock | Bottleneck):
                last = module.bn2 if isinstance(module, BasicBlock) else module.bn3
                if last.weight is not None:
                    nn.init.zeros_(last.weight)

        self.avgpool = nn.AdaptiveAvgPool2d(1)
        self.fc = nn.Linear(self.inplanes, num_classes, device=device, dtype=dtype)
        self.preprocessing = Preprocessing()

    # This and `_forward_impl` have the names by which subclasses of torchvision's override them.
    def _make_layer(
        self,
        block: L["basic", "bottleneck"],
        planes: int,
        blocks: int,
        stride: int = 1,
        dilate: bool = False,
    ) -> nn.Sequential:
        stage: nn.Sequential = nn.Sequential()
        inner = planes * self.base_width // 64 * self.groups
        made = planes if block == "basic" else 4 * planes
        for own_stride in (stride, *[1] * (blocks - 1)):
            step = 1 if dilate else own_stride
            stage.append(
                BasicBlock(self._make, self.inplanes, made, step)
                if block == "basic"
                else Bottleneck(
                    self._make, self.inplanes, inner, made, step, self.dilation, self.groups
                )
            )
            # A stride that was dropped is made up for from the next block on.
            self.inplanes, self.dilation = made, self.dilation * own_stride // step
        return stage

    def forward_features(
        self, images: Tensor[D, Shape[B, L[3], H, W]]
    ) -> Tensor[D, Shape[B, int, int, int]]:
        """The last stage's feature maps, before pooling and the head."""
        x = self.maxpool(self.relu(self.bn1(self.conv1(images))))
        return self.layer4(self.layer3(self.layer2(self.layer1(x))))

    def forward(self, images: Tensor[D, Shape[B, L[3], H, W]]) -> Tensor[D, Shape[B, Outputs]]:
        """The logits of each image."""
        return self._forward_impl(images)

    def _forward_impl(
        self, images: Tensor[D, Shape[B, L[3], H, W]]
    ) -> Tensor[D, Shape[B, Outputs]]:
        return self.fc(self.avgpool(self.forward_features(images)).flatten(1))


def _check_plan(
    block: str, layers: Sequence[int], groups: int, width: int, dilated: Sequence[bool]
) -> None:
    if block not in ("basic", "bottleneck"):
        raise ValueError(f'block must be "basic" or "bottleneck", got {block!r}')
    if len(layers) != 4 or min(layers) < 1:
        raise ValueError(f"layers must be four counts of at least 1, got {layers}")
    if len(dilated) != 3:
        raise ValueError(f"replace_stride_with_dilation must be three booleans, got {dilated}")
    if groups < 1 or width < 1:
        raise ValueError(f"groups and width_per_group must be at least 1, got {groups} and {width}")
    if block == "basic" and (groups != 1 or width != 64 or any(dilated)):
        raise ValueError(
            "groups, width_per_group and replace_stride_with_dilation need bottleneck blocks: "
            "use resnet50 or a deeper network"
        )
