"""The ONNX form of each op."""

from typedtensor.onnx._lowerings import (  # noqa: F401 - importing them registers them
    complex_numbers,
    creation,
    indexing,
    layers,
    pointwise,
    reductions,
    shaping,
    spatial,
    spectral,
    windows,
)
from typedtensor.onnx._lowerings.registry import COMPLEX_LOWERINGS, LOWERINGS, Lowering

__all__ = ["COMPLEX_LOWERINGS", "LOWERINGS", "Lowering"]
