"""PyTorch's longer paths to the layers, and to the bases that models test for with `isinstance`."""

from typedtensor.nn import *

# isort: split
import typedtensor.nn.modules.utils  # noqa: F401 - takes the name from `nn.utils`
from typedtensor.nn.modules import (  # noqa: F401
    activation,
    batchnorm,
    container,
    conv,
    dropout,
    instancenorm,
    linear,
    loss,
    module,
    normalization,
    pooling,
    rnn,
    transformer,
)
