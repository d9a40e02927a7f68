"""Convolutions, and the base of their layers."""

from typedtensor.nn import Conv1d as Conv1d
from typedtensor.nn import Conv2d as Conv2d
from typedtensor.nn import Conv3d as Conv3d
from typedtensor.nn import ConvTranspose1d as ConvTranspose1d
from typedtensor.nn import ConvTranspose2d as ConvTranspose2d
from typedtensor.nn import ConvTranspose3d as ConvTranspose3d
from typedtensor.nn._layers.convolution import _Filters

_ConvNd = _Filters
