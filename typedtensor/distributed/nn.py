"""Collectives that gradients flow through."""

from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D, S
from typedtensor.autograd import Function, FunctionCtx
from typedtensor.distributed import _collectives
from typedtensor.distributed._collectives import ReduceOp

__all__ = ["all_reduce"]


class _AllReduce(Function):
    @staticmethod
    def forward(ctx: FunctionCtx, tensor: Tensor, op: ReduceOp) -> Tensor:
        ctx.op, result = op, tensor.clone()
        _collectives.all_reduce(result, op)
        return result

    @staticmethod
    def backward(ctx: FunctionCtx, grad: Tensor) -> tuple[Tensor, None]:
        return all_reduce(grad, ctx.op), None


def all_reduce(tensor: Tensor[D, S], op: ReduceOp = ReduceOp.SUM) -> Tensor[D, S]:
    """The sum or the mean of every rank's tensor. Every rank must take the backward pass too."""
    if op not in (ReduceOp.SUM, ReduceOp.AVG):
        raise ValueError(f"all_reduce has a gradient only for ReduceOp.SUM and AVG, got {op!r}")
    return _AllReduce.apply(tensor, op)
