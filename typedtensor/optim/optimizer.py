"""The base of the optimizers, under the name of PyTorch's module."""

from typedtensor.optim import _optimizer
from typedtensor.optim._hooks import (
    register_optimizer_step_post_hook as register_optimizer_step_post_hook,
)
from typedtensor.optim._hooks import (
    register_optimizer_step_pre_hook as register_optimizer_step_pre_hook,
)
from typedtensor.optim._optimizer import Optimizer as Optimizer
from typedtensor.optim._optimizer import required as required

ParamsT = _optimizer.Params
StateDict = _optimizer.State
