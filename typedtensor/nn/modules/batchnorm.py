"""Batch normalization, and the base of its layers."""

from typedtensor.nn import BatchNorm1d as BatchNorm1d
from typedtensor.nn import BatchNorm2d as BatchNorm2d
from typedtensor.nn import BatchNorm3d as BatchNorm3d
from typedtensor.nn import SyncBatchNorm as SyncBatchNorm
from typedtensor.nn._layers.normalization import BatchNorm, ChannelNorm

_NormBase = ChannelNorm
_BatchNorm = BatchNorm
