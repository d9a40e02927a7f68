"""Dense layers."""

from typedtensor._rules.nn import linear as rules
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.fusion import fusable
from typedtensor._tensor.inference import infer
from typedtensor._tensor.registry import COMPOSED
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D
from typedtensor.nn.functional._precision import rounded, wide


@op(rules.linear)
def linear(input: Tensor[D], weight: Tensor[D], bias: Tensor[D] | None = None) -> Tensor[D]:
    """`input @ weight.T + bias`, over the last dim."""
    infer(rules.linear, input, weight, bias)
    return affine(input, weight, bias)


@op(rules.bilinear, COMPOSED)
def bilinear(
    input1: Tensor[D], input2: Tensor[D], weight: Tensor[D], bias: Tensor[D] | None = None
) -> Tensor[D]:
    """`input1 @ weight[k] @ input2 + bias[k]` for each k, over the last dims."""
    infer(rules.bilinear, input1, input2, weight, bias)
    pairs = (wide(input1).unsqueeze(-1) * wide(input2).unsqueeze(-2)).flatten(-2)
    return rounded(affine(pairs, wide(weight).flatten(1), wide(bias)), input1)


@fusable
def affine(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`linear` of (..., In), (Out, In) and (Out,)."""
    if bias is None:
        return input @ weight.t()
    return rounded(wide(input) @ wide(weight).t() + bias, input)
