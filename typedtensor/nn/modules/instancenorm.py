"""The base of instance normalization."""

from typedtensor.nn._layers.normalization import _InstanceNorm as _InstanceNorm
