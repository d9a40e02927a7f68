"""Gradients of several tensors at once, and gradients as return values."""

from collections.abc import Iterator, Sequence
from typing import Literal, TypeAlias, overload

from typedtensor._graph.engine import backpropagate
from typedtensor._graph.modes import GradMode
from typedtensor._graph.nodes import Node
from typedtensor._ops.creation.constructors import zeros_like
from typedtensor._ops.shape.joining import stack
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
@overload
def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    *,
    allow_unused: Literal[False] | None = None,
    is_grads_batched: bool,
    materialize_grads: bool = False,
) -> tuple[Tensor, ...]: ...
@overload
def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    *,
    allow_unused: bool,
    is_grads_batched: bool,
    materialize_grads: bool = False,
) -> tuple[Tensor | None, ...]: ...
def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    *,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> tuple[Tensor | None, ...]:
    """The gradient of `outputs` for each of `inputs`, leaving the leaves' `.grad` alone.

    `grad_outputs` weighs the elements of each output. An input that the outputs do not depend on is
    an error; it gets None with `allow_unused`, and zeros with `materialize_grads`. `only_inputs`
    is accepted so that code ports: PyTorch ignores it too.

    With `is_grads_batched`, each of `grad_outputs` is a batch along a new first dim, and so is each
    result. That takes one backward pass for each; `func.jacrev` gives a whole Jacobian.
    """
    if materialize_grads and allow_unused is False:
        raise ValueError("grad cannot both fill in unused gradients and have allow_unused=False")
    ends = listed(outputs, "grad", "outputs")
    batch = _unbatched(grad_outputs) if is_grads_batched else [grad_outputs]
    seeds = [_seeds("grad", ends, each) for each in batch]
    tensors = listed(inputs, "grad", "inputs")
    nodes = [required_node(each, "grad, in inputs,") for each in tensors]
    retain_graph = create_graph if retain_graph is None else retain_graph
    walks = [
        backpropagate(
            each,
            set(nodes),
            retain_graph=retain_graph or each is not seeds[-1],
            create_graph=create_graph,
        )
        for each in seeds
    ]

    def result(position: int, tensor: Tensor, node: Node) -> Tensor | None:
        if node in walks[0]:
            gradients = [owned(found[node], tensor) for found in walks]
            return stack(gradients) if is_grads_batched else gradients[0]
        if materialize_grads:
            like = tensor.expand(len(walks), *tensor.shape) if is_grads_batched else tensor
            return zeros_like(like).requires_grad_(create_graph)
        if allow_unused:
            return None
        raise RuntimeError(
            f"grad found that the outputs do not depend on input {position}; "
            "pass allow_unused=True to get None for it"
        )

    with GradMode(create_graph):
        return tuple(map(result, range(len(nodes)), tensors, nodes))


def _unbatched(given: Seeds) -> list[Seeds]:
    batches = list(given) if isinstance(given, Sequence) else [given]
    tensors = [each for each in batches if each is not None and each.ndim]
    counts = {len(each) for each in tensors}
    if len(tensors) != len(batches) or len(counts) != 1 or 0 in counts:
        raise RuntimeError(
            "grad with is_grads_batched needs a batch of gradients for each output, all of one "
            "length along their first dim"
        )
    return list(zip(*(each.unbind() for each in tensors), strict=True))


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
