"""Transforms of functions: their gradients and Jacobians, and running them over a batch."""

from functools import partial
from typing import TYPE_CHECKING

from typedtensor._advice import missing_name
from typedtensor.func._gradients import grad, grad_and_value, vjp
from typedtensor.func._jacobians import hessian, jacrev
from typedtensor.func._modules import functional_call, stack_module_state
from typedtensor.func._vmap import vmap

__all__ = [
    "functional_call",
    "grad",
    "grad_and_value",
    "hessian",
    "jacrev",
    "stack_module_state",
    "vjp",
    "vmap",
]

if not TYPE_CHECKING:
    __getattr__ = partial(missing_name, __name__)
