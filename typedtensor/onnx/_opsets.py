"""Writing a graph for another opset than the one in which the lowerings are written."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Final

from typedtensor._extras import require
from typedtensor._rules import dtypes
from typedtensor.onnx._errors import ExportError
from typedtensor.onnx._graph import OPSET
from typedtensor.onnx._lowerings.layers import standardized
from typedtensor.onnx._lowerings.shaping import sliced
from typedtensor.onnx._values import Node, Value, as_value, dim_of, node


def _gelu(x: Value, *, approximate: str, **_: object) -> list[Value]:
    if approximate == "tanh":
        odd_part = node("Tanh", math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))
    else:
        odd_part = node("Erf", x / math.sqrt(2))
    return [x * (odd_part + 1) * 0.5]


def _split(
    x: Value, sizes: Value | None = None, *, axis: int, count: int, **_: object
) -> list[Value]:
    if sizes is None:
        size = (dim_of(x, axis) + (count - 1)) / count
        ends = [size * (number + 1) for number in range(count)]
    else:
        sums = node("CumSum", sizes, as_value(0, dtypes.int64))
        ends = [node("Gather", sums, as_value(number, dtypes.int64)) for number in range(count)]
    starts = [as_value(0, dtypes.int64), *ends]
    return [sliced(x, axis, start, end) for start, end in zip(starts, ends, strict=False)]


def _layer_norm(
    x: Value, scale: Value, shift: Value | None = None, *, axis: int, epsilon: float, **_: object
) -> list[Value]:
    scaled = standardized(x, range(axis, 0), epsilon) * scale
    return [scaled if shift is None else scaled + shift]


# Common operators that ONNX's converter cannot take below some opset, and what to write instead.
_SPELT_OUT: Final[dict[str, tuple[int, Callable[..., list[Value]]]]] = {
    "Gelu": (20, _gelu),
    "LayerNormalization": (17, _layer_norm),
    "Split": (18, _split),
}
# It gives up on these too, although they are the same in every opset as we write them. It passes
# over the nodes of another domain.
_UNCHANGED: Final = ("BatchNormalization", "DFT", "Pow", "Shape")
_FIRST_WITH_DFT: Final = 17
_ASIDE: Final = "aside"


def spelt_out(opset: int, old: Node, inputs: Sequence[Value | None]) -> list[Value] | None:
    """What takes a node's place in an opset, or None if the node stays."""
    since, formula = _SPELT_OUT.get(old.op, (0, _gelu))
    return formula(*inputs, count=old.outputs, **old.attributes) if opset < since else None


def converted(model: Any, opset: int) -> Any:
    """An ONNX model in another opset."""
    if opset == OPSET:
        return model
    if opset < _FIRST_WITH_DFT and any(each.op_type == "DFT" for each in model.graph.node):
        raise ExportError(
            f"cannot export a Fourier transform with opset_version={opset}; ONNX has it from "
            f"{_FIRST_WITH_DFT} on"
        )
    onnx = require("onnx", "onnx")
    standard = onnx.helper.make_opsetid("", opset)
    model.opset_import.add(domain=_ASIDE, version=1)
    for each in model.graph.node:
        each.domain = _ASIDE if each.op_type in _UNCHANGED else ""
    try:
        model = onnx.version_converter.convert_version(model, opset)
        needed = onnx.helper.find_min_ir_version_for([standard])
    except (RuntimeError, ValueError, onnx.version_converter.ConvertError) as error:
        raise ExportError(
            f"cannot export this model with opset_version={opset}; leave it out to get {OPSET}. "
            f"ONNX's converter says: {str(error).rpartition('failed: ')[2]}"
        ) from None
    for each in model.graph.node:
        each.domain = ""
    del model.opset_import[:]
    model.opset_import.append(standard)
    model.ir_version = max(needed, 4)  # before 4, every weight must be an input too
    return model
