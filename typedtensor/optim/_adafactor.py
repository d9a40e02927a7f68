"""Adafactor (Shazeer and Stern, 2018)."""

import math

from typedtensor._limits import finfo
from typedtensor._options import require_at_least_zero
from typedtensor._rules.promotion import accumulator
from typedtensor._tensor.tensor import Tensor
from typedtensor.optim._optimizer import Group, Params, State
from typedtensor.optim._per_parameter import MatrixOptimizer
from typedtensor.optim._updates import average_in_


class Adafactor(MatrixOptimizer):
    """Divides by the root of a running square, of which it keeps only the row and column means.

    A step's size is `min(lr, 1 / sqrt(step))` times the parameter's root mean square, or times
    `eps[1]` if that is more. `d` bounds the root mean square of its direction. `eps[0]` bounds the
    divisor from below, and is by default the precision of the parameter's dtype.
    """

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-2,
        beta2_decay: float = -0.8,
        eps: tuple[float | None, float] = (None, 1e-3),
        d: float = 1.0,
        weight_decay: float = 0.0,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
    ) -> None:
        options = {"lr": lr, "beta2_decay": beta2_decay, "eps": eps, "d": d}
        super().__init__(params, options | {"weight_decay": weight_decay, "maximize": maximize})

    def _check_options(self, options: Group) -> None:
        super()._check_options(options)
        if not isinstance(eps := options["eps"], tuple | list) or len(eps) != 2:
            raise ValueError(f"eps must be a pair, such as (None, 0.001), got {eps}")
        require_at_least_zero(**{"eps[0]": eps[0] or 0, "eps[1]": eps[1]})
        if not options["beta2_decay"] <= 0:
            raise ValueError(f"beta2_decay must be at most 0, got {options['beta2_decay']}")
        if not options["d"] >= 1:
            raise ValueError(f"d must be at least 1, got {options['d']}")

    def _slot_shapes(self, shape: tuple[int, ...]) -> dict[str, tuple[int, ...]]:
        if len(shape) < 2:
            return {"variance": shape}
        *batch, rows, columns = shape
        return {"row_var": (*batch, rows, 1), "col_var": (*batch, 1, columns)}

    def _update(self, parameter: Tensor, grad: Tensor, state: State, group: Group) -> None:
        wide, lr, number = accumulator(parameter.dtype), group["lr"], state["step"]
        values, grad = parameter.to(wide), grad.to(wide)
        least, least_scale = group["eps"]
        least = finfo(parameter.dtype).eps if least is None else least
        square = _running_square(grad, state, 1 - number ** group["beta2_decay"], least)
        direction = grad * square.clamp(min=least**2).rsqrt()
        size = _root_mean_square(values).clamp(min=least_scale) * min(lr, 1 / math.sqrt(number))
        size = size / (_root_mean_square(direction) / group["d"]).clamp(min=1)
        change = direction * (size if group["maximize"] else -size)
        parameter.copy_(values * (1 - lr * group["weight_decay"]) + change)


def _running_square(grad: Tensor, state: State, keep: float, least: float) -> Tensor:
    """Average in the gradient's square, and estimate that average for each element."""
    square = grad * grad
    if "variance" in state:
        return average_in_(state["variance"], square, keep).to(grad.dtype)
    rows = average_in_(state["row_var"], square.mean(-1, keepdim=True), keep).to(grad.dtype)
    columns = average_in_(state["col_var"], square.mean(-2, keepdim=True), keep).to(grad.dtype)
    return rows / rows.mean(-2, keepdim=True).clamp(min=least) * columns


def _root_mean_square(tensor: Tensor) -> Tensor:
    return tensor.norm() / math.sqrt(tensor.numel())
