"""The ONNX form of each op."""

from typedtensor.onnx._lowerings import (  # noqa: F401 - importing them registers them
    creation,
    indexing,
    layers,
    pointwise,
    reductions,
    shaping,
    spatial,
    windows,
)
from typedtensor.onnx._lowerings.registry import LOWERINGS, Lowering

__all__ = ["LOWERINGS", "Lowering"]
