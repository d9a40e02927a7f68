"""Image classifiers, with torchvision's `state_dict` keys."""

from typedtensor.vision.models._alexnet import AlexNet, alexnet
from typedtensor.vision.models._resnet import ResNet
from typedtensor.vision.models._resnets import resnet18, resnet34, resnet50, resnet101, resnet152

__all__ = [
    "AlexNet",
    "ResNet",
    "alexnet",
    "resnet18",
    "resnet34",
    "resnet50",
    "resnet101",
    "resnet152",
]
