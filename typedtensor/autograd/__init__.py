"""Gradients beyond `backward`."""

from functools import partial
from typing import TYPE_CHECKING

from typedtensor._advice import missing_name
from typedtensor._advice.paths import add_longer_paths
from typedtensor._graph.modes import enable_grad as enable_grad
from typedtensor._graph.modes import inference_mode as inference_mode
from typedtensor._graph.modes import no_grad as no_grad
from typedtensor._graph.modes import set_grad_enabled as set_grad_enabled
from typedtensor.autograd import functional
from typedtensor.autograd._anomaly import detect_anomaly
from typedtensor.autograd._function import Function, FunctionCtx
from typedtensor.autograd._grad import Variable, backward, grad
from typedtensor.autograd._gradcheck import GradcheckError, gradcheck, gradgradcheck

__all__ = [
    "Function",
    "FunctionCtx",
    "GradcheckError",
    "Variable",
    "backward",
    "detect_anomaly",
    "functional",
    "grad",
    "gradcheck",
    "gradgradcheck",
]

add_longer_paths(__name__)

if not TYPE_CHECKING:
    __getattr__ = partial(missing_name, __name__)
