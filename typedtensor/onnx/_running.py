"""Running a model once under the tracer, and leaving it as it was."""

import builtins
import copy
import inspect
import pickle
import random
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from typedtensor._graph.modes import no_grad
from typedtensor._rules import promotion
from typedtensor._serialization import _random_state
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.dispatch import Call, _remembered, observing
from typedtensor._tensor.intake import tensor
from typedtensor.nn import Module
from typedtensor.onnx import _trees
from typedtensor.onnx._errors import ExportError
from typedtensor.onnx._graph import Graph
from typedtensor.onnx._inputs import Inputs, Sizes
from typedtensor.onnx._lowerings.recurrent import traced_forward
from typedtensor.onnx._sizes import Decision, Size, logging_to
from typedtensor.onnx._tracer import Tracer, on_host
from typedtensor.onnx._values import Node, Value, Varies, as_value

# A run replaces `len` and sets fused kernels aside, for the whole process.
_one_at_a_time = threading.RLock()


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
    with _one_at_a_time, _evaluating(model, arguments), no_grad(), logging_to(tracer.log):
        for module in model.modules():
            if forward := traced_forward(module, tracer):
                vars(module)["forward"] = forward
        with observing(tracer), _len_as_a_size(tracer), _refusing_draws(tracer):
            result = call(*arguments.args, **arguments.kwargs)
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


@contextmanager
def switched_to_eval(model: Module) -> Iterator[None]:
    """Call `eval` for a while, as a subclass's `train` may do more than set the flag."""
    modes = {module: module.training for module in model.modules()}  # parents come first
    try:
        for module in modes:
            if module.training:
                module.eval()
        yield
    finally:
        for module, mode in modes.items():
            if module.training != mode:
                module.train(mode)


@contextmanager
def _evaluating(model: Module, arguments: inspect.BoundArguments) -> Iterator[None]:
    """Put a model in evaluation mode, and afterwards undo that and whatever the run assigned."""
    modules = list(model.modules())
    holders = _holders([*modules, *(leaf for _, leaf in _trees.leaves(arguments.arguments))])
    contents = [copy.copy(each) for each in holders]
    tensors: Sequence[Tensor] = [*model.parameters(), *model.buffers()]
    memory = [(each._array, each._storage, each._view) for each in tensors]
    try:
        for module in modules:
            module.training = False  # even one that its parent keeps in training
        yield
    finally:
        _remembered.cache_clear()  # the rules' answers may hold this run's sizes
        for holder, kept in zip(holders, contents, strict=True):
            if isinstance(holder, list):
                holder[:] = kept
            else:
                holder.clear()
                holder.update(kept)
        for each, kept in zip(tensors, memory, strict=True):
            each._array, each._storage, each._view = kept


def _holders(owners: Sequence[object]) -> list[Any]:
    """Where objects keep their state: their attributes, and the plain containers among those."""
    attributes = [getattr(each, "__dict__", None) for each in owners if not inspect.ismodule(each)]
    holders: list[Any] = [each for each in attributes if type(each) is dict]
    return holders + [v for each in holders for v in each.values() if type(v) in (list, dict, set)]


@contextmanager
def _refusing_draws(tracer: Tracer) -> Iterator[None]:
    """Notice a draw from Python's generator or numpy's by the next op, and take it back."""

    def states() -> object:
        return random.getstate(), pickle.dumps(np.random.get_state(legacy=False))

    def require_no_draw() -> None:
        if states() != start:
            raise tracer.log.refusing(
                "cannot export a draw from `random` or `numpy.random`, as the file would keep it; "
                "pass the numbers in as an input. It is made at or just before this line:"
            )

    def observer(call: Call, carry_out: Callable[[Call], Any]) -> Any:
        if tracer.is_listening and call.name != "shape":
            require_no_draw()
        return carry_out(call)

    start, saved = states(), _random_state.get()
    try:
        with observing(observer):
            yield
        require_no_draw()
    finally:
        _random_state.put(saved)


@contextmanager
def _len_as_a_size(tracer: Tracer) -> Iterator[None]:
    """Let `len(x)` follow a dynamic axis. The built-in one makes a plain int of any answer."""
    builtin = builtins.len

    def length(sized: Any, /) -> int:
        is_traced = isinstance(sized, Tensor) and tracer.is_listening
        return sized.__len__() if is_traced else builtin(sized)

    builtins.len = length
    try:
        yield
    finally:
        builtins.len = builtin
