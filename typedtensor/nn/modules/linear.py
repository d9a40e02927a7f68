"""Linear layers."""

from typedtensor.nn import Bilinear as Bilinear
from typedtensor.nn import Identity as Identity
from typedtensor.nn import Linear as Linear
