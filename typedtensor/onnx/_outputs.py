"""The file's outputs: their names, and what can be declared of their dims."""

from collections.abc import Callable, Sequence
from typing import Any

from typedtensor.onnx._graph import Dims, Port
from typedtensor.onnx._inputs import DynamicAxes, axes_given, named, returned_dims
from typedtensor.onnx._running import Run, output_name
from typedtensor.onnx._values import Varies


def output_ports(
    runs: list[Run],
    method: Callable[..., Any],
    sources: Sequence[Port],
    names: Sequence[str] | None,
    dynamic_axes: DynamicAxes,
) -> list[Port]:
    """The outputs of the example, which is the first of the runs."""
    example, ports = runs[0], []
    defaults = map(output_name, example.output_paths)
    names = named([f"output.{n}" if n in example.feed else n for n in defaults], names, "output")
    inferred = example.graph.inferred_dims(sources, example.outputs)
    for number, (name, value) in enumerate(zip(names, example.outputs, strict=True)):
        if name in example.feed:
            raise ValueError(f"export got {name!r} as the name of both an input and an output")
        dims = _seen_dims(runs, number)
        if Varies.WITH_AXES in value.varies:
            # A few runs prove nothing: x[:, :512] is as long as x in each of them.
            promised = returned_dims(method, example.result, example.output_paths[number])
            vouched = {*enumerate(inferred[number]), *enumerate(promised)}
            dims = tuple(dim if (i, dim) in vouched else None for i, dim in enumerate(dims))
        given = axes_given(name, dynamic_axes.get(name, ()), len(dims))
        ports.append(Port(name, value, tuple(given.get(i, dim) for i, dim in enumerate(dims))))
    return ports


def _seen_dims(runs: list[Run], number: int) -> Dims:
    """Describe an output's dims by what they were in each run."""
    if Varies.IN_SHAPE_WITH_DATA in runs[0].outputs[number].varies:
        return tuple(None for _ in runs[0].expected[number].shape)
    axes = {tuple(run.sizes[axis] for run in runs): axis for axis in runs[0].sizes}
    seen = zip(*(run.expected[number].shape for run in runs), strict=True)
    return tuple(sizes[0] if len(set(sizes)) == 1 else axes.get(sizes) for sizes in seen)
