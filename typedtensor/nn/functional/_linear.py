"""Dense layers."""

from typedtensor._rules.nn import linear as rules
from typedtensor._tensor.dispatch import infer, op
from typedtensor._tensor.fusion import fusable
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D


@op
def linear(input: Tensor[D], weight: Tensor[D], bias: Tensor[D] | None = None) -> Tensor[D]:
    """`input @ weight.T + bias`, over the last dim."""
    infer(rules.linear, input, weight, bias)
    return affine(input, weight, bias)


@fusable
def affine(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`linear` of (..., In), (Out, In) and (Out,)."""
    product = input @ weight.t()
    return product if bias is None else product + bias
