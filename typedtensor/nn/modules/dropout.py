"""Dropout."""

from typedtensor.nn import AlphaDropout as AlphaDropout
from typedtensor.nn import Dropout as Dropout
from typedtensor.nn import Dropout1d as Dropout1d
from typedtensor.nn import Dropout2d as Dropout2d
from typedtensor.nn import Dropout3d as Dropout3d
from typedtensor.nn import FeatureAlphaDropout as FeatureAlphaDropout
