"""PyTorch's longer paths to the layers, and to the bases that models test for with `isinstance`."""

from functools import partial
from typing import TYPE_CHECKING

from typedtensor._advice import missing_name
from typedtensor._advice.paths import add_longer_paths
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

add_longer_paths(__name__)


if not TYPE_CHECKING:
    __getattr__ = partial(missing_name, __name__)
