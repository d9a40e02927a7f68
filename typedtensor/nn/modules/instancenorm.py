"""Instance normalization, and the base of its layers."""

from typedtensor.nn import InstanceNorm1d as InstanceNorm1d
from typedtensor.nn import InstanceNorm2d as InstanceNorm2d
from typedtensor.nn import InstanceNorm3d as InstanceNorm3d
from typedtensor.nn._layers.normalization import _InstanceNorm as _InstanceNorm
