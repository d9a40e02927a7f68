"""Running a model once under the tracer."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from typedtensor import _trees
from typedtensor._graph.modes import no_grad
from typedtensor._ops.creation.from_data import tensor
from typedtensor._rules import promotion
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.observers import observing
from typedtensor.nn import Module
from typedtensor.onnx._borrowing import evaluating
from typedtensor.onnx._draws import Draws
from typedtensor.onnx._errors import ExportError
from typedtensor.onnx._graph import Graph
from typedtensor.onnx._inputs import Inputs, Sizes
from typedtensor.onnx._leaks import Leaks
from typedtensor.onnx._length import LengthAsSize
from typedtensor.onnx._lowerings.recurrent import traced_forward
from typedtensor.onnx._sizes import Decision, Size, logging_to
from typedtensor.onnx._tracer import Tracer, on_host
from typedtensor.onnx._values import Node, Value, Varies, as_value, lacking
from typedtensor.onnx._watching import watching


class Run(NamedTuple):
    """What one run of the model took, did and gave."""

    sizes: Sizes
    feed: dict[str, Any]
    inputs: list[Value]
    result: object
    output_paths: list[_trees.Path]
    outputs: list[Value]
    expected: list[Any]
    graph: Graph
    decisions: list[Decision]


def trace(
    model: Module, call: Callable[..., Any], inputs: Inputs, sizes: Sizes | None = None
) -> Run:
    """Trace the example, or else other data at other sizes."""
    tensors = [
        each.example.detach().clone() if sizes is None else each.at(sizes) for each in inputs.each
    ]
    feed = {each.name: np.array(on_host(t)) for each, t in zip(inputs.each, tensors, strict=True)}
    state = [*model.named_buffers(), *model.named_parameters()]
    tracer = Tracer({id(tensor._array): name for name, tensor in state})
    for each, given in zip(inputs.each, tensors, strict=True):
        is_fixed = all(isinstance(dim, int) for dim in each.dims)
        varies = Varies.WITH_DATA | (Varies.NEVER if is_fixed else Varies.WITH_AXES)
        source = Node("Input", (), {"name": each.name, "dims": each.dims})
        with tracer.exporting(f"the input {each.name}"):
            tracer.memory.add(given, Value(source, given._dtype, varies))
    values = [tracer.value_of(each) for each in tensors]
    arguments = inputs.filled(tensors)
    with evaluating(model, arguments), no_grad(), logging_to(tracer.log):
        for module in model.modules():
            if forward := traced_forward(module, tracer):
                vars(module)["forward"] = forward
        draws, leaks = Draws(tracer), Leaks(tracer, is_dynamic=bool(inputs.sizes))
        with (
            observing(tracer),
            observing(leaks),
            observing(draws),
            watching(LengthAsSize(), draws, leaks),
        ):
            result = call(*arguments.args, **arguments.kwargs)
        draws.require_none()
    if tracer.log.failure is not None:
        raise tracer.log.failure
    paths, outputs, expected = _outputs(result, tracer)
    at = dict(inputs.sizes if sizes is None else sizes)
    graph, decisions = Graph(outputs), tracer.log.decisions
    return Run(at, feed, values, result, paths, outputs, expected, graph, decisions)


def output_name(path: _trees.Path) -> str:
    """What the file calls the part of a result that some keys lead to."""
    return ".".join(map(str, path if path and isinstance(path[0], str) else ("output", *path)))


def _outputs(result: object, tracer: Tracer) -> tuple[list[_trees.Path], list[Value], list[Any]]:
    paths, values, arrays = [], [], []
    for path, leaf in _trees.leaves(result):
        if leaf is None:
            continue
        name = output_name(path)
        with tracer.exporting(f"the result {name}"):
            if isinstance(leaf, Tensor):
                if leaf._dtype.is_complex:
                    raise lacking(leaf._dtype)
                values.append(tracer.value_of(leaf))
            elif isinstance(leaf, int | float):
                number = leaf.number if isinstance(leaf, Size) else leaf
                values.append(as_value(leaf, promotion.scalar_dtype(number)))
                leaf = tensor(number)
            else:
                raise ExportError(f"cannot export {name}: a {type(leaf).__name__} is no tensor")
        paths.append(path)
        arrays.append(np.array(on_host(leaf)))
    if not values:
        raise ExportError("cannot export a method that returns no tensor")
    return paths, values, arrays
