"""Making an ONNX model of a graph, with its weights where they were asked for."""

from collections.abc import Sequence
from functools import partial
from typing import IO, Any, Final

import numpy as np

from typedtensor._backend import devices
from typedtensor._backend.arrays import DTYPE_OF, Array
from typedtensor._extras import require
from typedtensor.onnx import _opsets
from typedtensor.onnx._errors import ExportError
from typedtensor.onnx._graph import OPSET, Graph, Port
from typedtensor.onnx._options import Format
from typedtensor.onnx._values import ELEMENT_TYPES

_LARGEST_FILE: Final = 2**31 - 2**24  # protobuf's limit, less room for the nodes
_SMALLEST_EXTERNAL: Final = 1024  # shape inference may need to read a small tensor
_ALIGNMENT: Final = 64


class Draft:
    """A model that is ready to be written. Until then, its weights are among its inputs."""

    def __init__(
        self, title: str, inputs: Sequence[Port], outputs: Sequence[Port], format: Format
    ) -> None:
        opset = OPSET if format.opset_version is None else format.opset_version
        values = [port.value for port in outputs]
        if opset < OPSET:
            values = Graph(values).rewritten(partial(_opsets.spelt_out, opset))
        ports = [port._replace(value=value) for port, value in zip(outputs, values, strict=True)]
        self.graph, self._format = Graph(values), format
        outline, stored = self.graph.outline(title, inputs, ports)
        self.outline = _opsets.converted(outline, opset)
        self._weights: dict[str, Array] = {}
        # What the file is to be given when it is run, besides the model's inputs.
        self.left_out: dict[str, Array] = {}
        self._listed = {port.name for port in inputs}
        for name, node in stored.items():
            is_the_models = node.attributes["name"] is not None
            kept = self.left_out if is_the_models and not format.export_params else self._weights
            kept[name] = np.asarray(devices.moved(node.attributes["array"], devices.CPU))
            if is_the_models and (format.keep_initializers_as_inputs or not format.export_params):
                self._listed.add(name)

    def serialized(self, data: IO[bytes] | None = None, data_name: str = "") -> bytes:
        """The bytes of the file. Large weights go to `data`, if that is given."""
        onnx = require("onnx", "onnx")
        size = sum(array.nbytes for array in self._weights.values())
        if data is None and size > _LARGEST_FILE:
            raise ExportError(
                f"cannot export {size / 2**30:.1f} GiB of weights, as an ONNX file holds 2 GiB; "
                "pass external_data=True"
            )
        model = onnx.ModelProto()
        model.CopyFrom(self.outline)
        del model.graph.input[:]
        model.graph.input.extend(x for x in self.outline.graph.input if x.name in self._listed)
        for name, array in self._weights.items():
            if data is None or array.nbytes < _SMALLEST_EXTERNAL:
                model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
            else:
                model.graph.initializer.append(_appended(array, name, data, data_name))
        contents: bytes = model.SerializeToString()
        return contents


def _appended(array: Array, name: str, data: IO[bytes], data_name: str) -> Any:
    """Write a weight to the file of data, and give the reference to it."""
    proto = require("onnx", "onnx").TensorProto
    data.write(bytes(-data.tell() % _ALIGNMENT))
    kind = ELEMENT_TYPES[DTYPE_OF[array.dtype]]
    tensor = proto(name=name, dims=array.shape, data_type=kind, data_location=proto.EXTERNAL)
    for key, value in {
        "location": data_name,
        "offset": data.tell(),
        "length": array.nbytes,
    }.items():
        tensor.external_data.add(key=key, value=str(value))
    data.write(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)
    return tensor
