"""Gradients of several tensors at once, and gradients as return values."""

from collections.abc import Iterator, Sequence
from typing import Literal, TypeAlias, overload

from typedtensor._graph.engine import backpropagate
from typedtensor._graph.modes import GradMode
from typedtensor._graph.nodes import Node
from typedtensor._ops.creation.constructors import zeros_like
from typedtensor._tensor.gradients import Tensors, accumulate, listed, owned, required_node, seed
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D, S

Seeds: TypeAlias = Tensor | Sequence[Tensor | None] | None


def backward(
    tensors: Tensors,
    grad_tensors: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    inputs: Tensors | None = None,
) -> None:
    """`Tensor.backward` from several tensors in one walk, each with its own gradient."""
    seeds = _seeds("backward", listed(tensors, "backward", "tensors"), grad_tensors)
    accumulate(seeds, retain_graph, create_graph, inputs)


@overload
def grad(
    outputs: Tensors,
    inputs: Tensor[D, S],
    grad_outputs: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    *,
    allow_unused: Literal[False] | None = None,
    materialize_grads: bool = False,
) -> tuple[Tensor[D, S]]: ...
@overload
def grad(
    outputs: Tensors,
    inputs: Sequence[Tensor[D, S]] | Iterator[Tensor[D, S]],
    grad_outputs: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    *,
    allow_unused: Literal[False] | None = None,
    materialize_grads: bool = False,
) -> tuple[Tensor[D, S], ...]: ...
@overload
def grad(
    outputs: Tensors,
    inputs: Sequence[Tensor] | Iterator[Tensor],
    grad_outputs: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    *,
    allow_unused: Literal[False] | None = None,
    materialize_grads: bool = False,
) -> tuple[Tensor, ...]: ...
@overload
def grad(
    outputs: Tensors,
    inputs: Tensor[D, S],
    grad_outputs: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    *,
    allow_unused: bool,
    materialize_grads: Literal[False] = False,
) -> tuple[Tensor[D, S] | None]: ...
@overload
def grad(
    outputs: Tensors,
    inputs: Sequence[Tensor] | Iterator[Tensor],
    grad_outputs: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    *,
    allow_unused: bool,
    materialize_grads: Literal[False] = False,
) -> tuple[Tensor | None, ...]: ...
@overload
def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    *,
    allow_unused: Literal[True],
    materialize_grads: Literal[True],
) -> tuple[Tensor, ...]: ...
def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    *,
    allow_unused: bool | None = None,
    materialize_grads: bool = False,
) -> tuple[Tensor | None, ...]:
    """The gradient of `outputs` for each of `inputs`, leaving the leaves' `.grad` alone.

    `grad_outputs` weighs the elements of each output. An input that the outputs do not depend on is
    an error; it gets None with `allow_unused`, and zeros with `materialize_grads`. `only_inputs`
    is accepted so that code ports: PyTorch ignores it too.
    """
    if materialize_grads and allow_unused is False:
        raise ValueError("grad cannot both fill in unused gradients and have allow_unused=False")
    seeds = _seeds("grad", listed(outputs, "grad", "outputs"), grad_outputs)
    tensors = listed(inputs, "grad", "inputs")
    nodes = [required_node(each, "grad, in inputs,") for each in tensors]
    retain_graph = create_graph if retain_graph is None else retain_graph
    found = backpropagate(seeds, set(nodes), retain_graph=retain_graph, create_graph=create_graph)

    def result(position: int, tensor: Tensor, node: Node) -> Tensor | None:
        if node in found:
            return owned(found[node], tensor)
        if materialize_grads:
            return zeros_like(tensor).requires_grad_(create_graph)
        if allow_unused:
            return None
        raise RuntimeError(
            f"grad found that the outputs do not depend on input {position}; "
            "pass allow_unused=True to get None for it"
        )

    with GradMode(create_graph):
        return tuple(map(result, range(len(nodes)), tensors, nodes))


def _seeds(caller: str, outputs: Sequence[Tensor], given: Seeds) -> list[tuple[Node, Tensor]]:
    if given is None:
        given = [None] * len(outputs)
    gradients = list(given) if isinstance(given, Sequence) else [given]
    if len(gradients) != len(outputs):
        raise RuntimeError(f"{caller} got {len(gradients)} gradients for {len(outputs)} outputs")
    return [seed(caller, *pair) for pair in zip(outputs, gradients, strict=True)]


def Variable(data: Tensor[D, S], requires_grad: bool = False) -> Tensor[D, S]:  # noqa: N802
    """The older spelling of `data.detach().requires_grad_(requires_grad)`."""
    return data.detach().requires_grad_(requires_grad)
