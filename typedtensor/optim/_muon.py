"""Muon (Jordan et al., 2024)."""

import math
from typing import Literal

from typedtensor._options import require_at_least_zero, require_count, require_one_of
from typedtensor._rules.errors import ShapeError
from typedtensor._tensor.tensor import Tensor
from typedtensor.optim._optimizer import Group, Params, State
from typedtensor.optim._per_parameter import MatrixOptimizer
from typedtensor.optim._updates import average_in_


class Muon(MatrixOptimizer):
    """Steps along the momentum with its singular values brought near 1. Only for matrices.

    That takes `ns_steps` Newton-Schulz iterations in BFloat16. The rate is scaled by the matrix's
    shape: by `sqrt(max(1, rows / columns))`, or with `adjust_lr_fn="match_rms_adamw"` so that
    AdamW's rates suit it. Decay is decoupled.
    """

    def __init__(
        self,
        params: Params,
        lr: float | Tensor = 1e-3,
        weight_decay: float = 0.1,
        momentum: float = 0.95,
        nesterov: bool = True,
        ns_coefficients: tuple[float, float, float] = (3.4445, -4.775, 2.0315),
        eps: float = 1e-7,
        ns_steps: int = 5,
        adjust_lr_fn: Literal["original", "match_rms_adamw"] | None = None,
    ) -> None:
        stepping = {"lr": lr, "weight_decay": weight_decay, "adjust_lr_fn": adjust_lr_fn}
        iterating = {"ns_coefficients": ns_coefficients, "eps": eps, "ns_steps": ns_steps}
        options = {**stepping, "momentum": momentum, "nesterov": nesterov, **iterating}
        super().__init__(params, options)

    def _check_options(self, options: Group) -> None:
        super()._check_options(options)
        require_at_least_zero(eps=options["eps"])
        require_count(0, ns_steps=options["ns_steps"])
        require_one_of(None, "original", "match_rms_adamw", adjust_lr_fn=options["adjust_lr_fn"])
        if len(options["ns_coefficients"]) != 3:
            raise ValueError(f"ns_coefficients must be three, got {options['ns_coefficients']}")
        for each in options.get("params", ()):
            if each.ndim != 2:
                raise ShapeError(
                    f"Muon optimizes matrices, got shape {each.shape}; give the other parameters "
                    "to AdamW"
                )

    def _slot_shapes(self, shape: tuple[int, ...]) -> dict[str, tuple[int, ...]]:
        return {"momentum_buffer": shape}

    def _update(self, parameter: Tensor, grad: Tensor, state: State, group: Group) -> None:
        (rows, columns), lr, momentum = parameter.shape, group["lr"], group["momentum"]
        mean = average_in_(state["momentum_buffer"], grad, momentum)
        slope = grad.to(mean.dtype).lerp(mean, momentum) if group["nesterov"] else mean
        # The iteration squares the matrix, so it is given the side that makes the smaller square.
        direction = _whitened(slope.t(), group).t() if rows > columns else _whitened(slope, group)
        if group["adjust_lr_fn"] == "match_rms_adamw":
            scale = 0.2 * math.sqrt(max(rows, columns))
        else:
            scale = math.sqrt(max(1, rows / columns))
        parameter.mul_(1 - lr * group["weight_decay"])
        parameter.add_(direction.to(parameter.dtype), alpha=-lr * scale)


def _whitened(matrix: Tensor, group: Group) -> Tensor:
    """Apply an odd quintic to the singular values, again and again."""
    linear, cubic, quintic = group["ns_coefficients"]
    x = matrix.bfloat16()
    x = x / x.norm().clamp(min=group["eps"])
    for _ in range(group["ns_steps"]):
        gram = x @ x.t()
        x = x.addmm(gram.addmm(gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x
