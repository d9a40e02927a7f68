"""Exported files as their users see them: through onnx and ONNX Runtime alone."""

import numpy as np
import onnx
import onnxruntime

import typedtensor as tt
from typedtensor import nn


class File:
    def __init__(self, path):
        onnx.checker.check_model(path, full_check=True)
        self.graph = onnx.load(path).graph
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self.inputs, self.outputs = _declared(self.graph.input), _declared(self.graph.output)

    def __call__(self, *args):
        arrays = [each.numpy() for each in leaves(args) if isinstance(each, tt.Tensor)]
        return self.session.run(None, dict(zip(self.inputs, arrays, strict=True)))

    def assert_matches(self, function, *args, tolerance=1e-4):
        answers = self(*args)  # first, as the function may write to its arguments
        with tt.no_grad():
            results = [each for each in leaves(function(*args)) if each is not None]
        for found, result in zip(answers, results, strict=True):
            expected = (result if isinstance(result, tt.Tensor) else tt.tensor(result)).detach()
            np.testing.assert_allclose(found, expected.numpy(), 0, tolerance, strict=True)


def _declared(ports):
    return {
        port.name: [
            getattr(dim, dim.WhichOneof("value") or "", None)
            for dim in port.type.tensor_type.shape.dim
        ]
        for port in ports
    }


def leaves(tree):
    if isinstance(tree, dict):
        tree = list(tree.values())
    if isinstance(tree, tuple | list):
        return [leaf for each in tree for leaf in leaves(each)]
    return [tree]


class Code(nn.Module):
    """A model of one line, in which `a; b; c` gives c. Errors know the line as `PLACE`."""

    PLACE = 'File "<the model>", line 1'

    def __init__(self, code, names, layer=None):
        super().__init__()
        *statements, result = code.split("; ")
        self.code = compile("; ".join([*statements, f"result = {result}"]), "<the model>", "exec")
        self.names, self.layer = lambda: names | {"layer": self.layer}, layer

    def forward(self, **inputs):
        exec(self.code, names := self.names() | inputs)
        return names["result"]
