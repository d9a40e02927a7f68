"""A copy of a model in another dtype."""

import copy
from typing import Any

from typedtensor._graph.modes import no_grad
from typedtensor._rules.dtypes import Floating
from typedtensor._rules.nn.common import require_real_parameter_dtype
from typedtensor._tensor.inference import naming
from typedtensor._tensor.tensor import Tensor
from typedtensor.nn._members import walk
from typedtensor.nn._module import Module


def converted(model: Module, dtype: Floating) -> Any:
    """A copy of a model with its floating parameters and buffers in `dtype`, and no gradients.

    Tied weights stay tied and frozen ones frozen. No type can say "this model in another dtype",
    so annotate the result: `half: Net[Float16] = nn.converted(net, tt.float16)`.
    """
    with naming("converted"):
        require_real_parameter_dtype(dtype)

    def convert(tensor: Tensor) -> Tensor:
        return tensor.to(dtype) if tensor.dtype.is_floating_point else tensor

    # `deepcopy` refuses a tensor that has a history, but takes its memo as copied already.
    held = [each for _, module in walk(model) for each in vars(module).values()]
    computed = [each for each in held if isinstance(each, Tensor) and not each.is_leaf]
    memo = {id(each): each.detach().clone() for each in computed}
    twin = copy.deepcopy(model, memo)
    with no_grad():
        twin._apply(convert)
    return twin
