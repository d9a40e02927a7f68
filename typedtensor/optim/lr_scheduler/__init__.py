"""PyTorch's learning-rate schedulers: objects that set an optimizer's rates at each `step`."""

from typedtensor.optim.lr_scheduler._base import LRScheduler
from typedtensor.optim.lr_scheduler._compound import ChainedScheduler, SequentialLR
from typedtensor.optim.lr_scheduler._cosine import CosineAnnealingLR, CosineAnnealingWarmRestarts
from typedtensor.optim.lr_scheduler._cycles import CyclicLR, OneCycleLR
from typedtensor.optim.lr_scheduler._factors import (
    ConstantLR,
    ExponentialLR,
    LambdaLR,
    LinearLR,
    MultiplicativeLR,
    MultiStepLR,
    PolynomialLR,
    StepLR,
)
from typedtensor.optim.lr_scheduler._plateau import ReduceLROnPlateau

__all__ = [
    "ChainedScheduler",
    "ConstantLR",
    "CosineAnnealingLR",
    "CosineAnnealingWarmRestarts",
    "CyclicLR",
    "ExponentialLR",
    "LRScheduler",
    "LambdaLR",
    "LinearLR",
    "MultiStepLR",
    "MultiplicativeLR",
    "OneCycleLR",
    "PolynomialLR",
    "ReduceLROnPlateau",
    "SequentialLR",
    "StepLR",
]

_LRScheduler = LRScheduler  # the name that most published subclasses derive from
