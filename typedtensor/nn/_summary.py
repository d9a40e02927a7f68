"""A table of what each layer of a model gives and holds."""

from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from typedtensor._graph.modes import no_grad
from typedtensor._tensor.tensor import Tensor
from typedtensor.nn._module import Module


class SummaryRow(NamedTuple):
    """One call of a module. `parameters` counts those of its children too."""

    name: str
    kind: str
    depth: int
    output_shapes: tuple[tuple[int, ...], ...]
    parameters: int


@dataclass(frozen=True, repr=False)
class Summary:
    """The calls that a model made, in order, and its totals. Print it for a table."""

    rows: tuple[SummaryRow, ...]
    parameters: int
    trainable: int

    def __repr__(self) -> str:
        cells = [("Layer", "Output shape", "Parameters")] + [
            (
                f"{'  ' * depth}{name} ({kind})" if name else kind,
                ", ".join(map(str, shapes)),
                f"{count:,}",
            )
            for name, kind, depth, shapes, count in self.rows
        ]
        first, second, third = (max(map(len, column)) for column in zip(*cells, strict=True))
        lines = [f"{a:<{first}}  {b:<{second}}  {c:>{third}}" for a, b, c in cells]
        return "\n".join([*lines, f"{self.parameters:,} parameters, {self.trainable:,} trainable"])


def summary(model: Module, /, *args: object, **kwargs: object) -> Summary:
    """Call a model, and list each layer's output shape and parameter count.

    The call is made in evaluation mode and records no gradients, so the model is left as it was.
    """
    rows: list[SummaryRow] = []
    unfinished: list[int] = []

    def begin(name: str, module: Module, _: object) -> None:
        count = _count(module.parameters())
        rows.append(SummaryRow(name, type(module).__name__, len(unfinished), (), count))
        unfinished.append(len(rows) - 1)

    def finish(module: Module, _: object, output: object) -> None:
        position = unfinished.pop()
        rows[position] = rows[position]._replace(output_shapes=_shapes_in(output))

    with no_grad(), ExitStack() as undo:
        for name, module in model.named_modules():
            undo.enter_context(module.register_forward_pre_hook(partial(begin, name)))
            undo.enter_context(module.register_forward_hook(finish))
            undo.callback(setattr, module, "training", module.training)
        model.eval()(*args, **kwargs)
    trainable = (each for each in model.parameters() if each.requires_grad)
    return Summary(tuple(rows), _count(model.parameters()), _count(trainable))


def _count(parameters: Iterable[Tensor]) -> int:
    return sum(parameter.numel() for parameter in parameters)


def _shapes_in(value: object) -> tuple[tuple[int, ...], ...]:
    if isinstance(value, Tensor):
        return (value.shape,)
    if isinstance(value, dict):
        return _shapes_in(list(value.values()))
    items = value if isinstance(value, tuple | list) else ()
    return tuple(shape for item in items for shape in _shapes_in(item))
