"""A copy of a model in another dtype."""

import copy
from typing import Any

from typedtensor._rules.dtypes import Floating
from typedtensor._rules.nn.common import require_real_parameter_dtype
from typedtensor._tensor.dispatch import naming
from typedtensor._tensor.tensor import Tensor
from typedtensor.nn._module import Module
from typedtensor.nn._parameter import Buffer, Parameter


def converted(model: Module, dtype: Floating) -> Any:
    """A copy of a model with its floating parameters and buffers in `dtype`, and no gradients.

    Tied weights stay tied and frozen ones frozen. No type can say "this model in another dtype",
    so annotate the result: `half: Net[Float16] = nn.converted(net, tt.float16)`.
    """
    with naming("converted"):
        require_real_parameter_dtype(dtype)

    def values(tensor: Tensor) -> Tensor:
        changes = tensor.dtype.is_floating_point and tensor.dtype is not dtype
        return tensor.detach().to(dtype) if changes else tensor.detach().clone()

    # `deepcopy` takes what is in its memo as copied already.
    memo: dict[int, object] = {
        **{id(each): Parameter(values(each), each.requires_grad) for each in model.parameters()},
        **{id(each): Buffer(values(each), persistent=each.persistent) for each in model.buffers()},
    }
    for each in model.parameters():
        vars(memo[id(each)]).update(copy.deepcopy(vars(each), memo))
    return copy.deepcopy(model, memo)
