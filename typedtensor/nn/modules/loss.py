"""The bases of the losses."""

from typedtensor.nn._layers.losses import _Loss as _Loss
from typedtensor.nn._layers.losses import _WeightedLoss as _WeightedLoss
