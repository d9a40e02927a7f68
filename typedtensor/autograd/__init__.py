"""Gradients beyond `backward`."""

from typedtensor.autograd._anomaly import detect_anomaly
from typedtensor.autograd._function import Function, FunctionCtx
from typedtensor.autograd._grad import backward, grad
from typedtensor.autograd._gradcheck import GradcheckError, gradcheck, gradgradcheck

__all__ = [
    "Function",
    "FunctionCtx",
    "GradcheckError",
    "backward",
    "detect_anomaly",
    "grad",
    "gradcheck",
    "gradgradcheck",
]
