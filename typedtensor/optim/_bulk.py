"""Updating all the parameters on a GPU in a few launches."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

from typedtensor._backend.devices import working_beside
from typedtensor._backend.primitives import confirm_indices
from typedtensor._backend.updates import AdamStep, FusedUpdate, SgdStep, update_together
from typedtensor._ops.bulk import Row, bundled, joined
from typedtensor._tensor.tensor import Tensor
from typedtensor.optim._optimizer import Group
from typedtensor.optim._updates import Formula, update_

_FusedStep = Callable[[int, Group], AdamStep | SgdStep | None]


class Update(list[Tensor]):
    """A parameter, its gradient and its slots, with the number of its step and its options."""

    def __init__(self, row: Iterable[Tensor], number: int, group: Group) -> None:
        super().__init__(row)
        self.number, self.group = number, group


def update_on_gpus(updates: Sequence[Update], formula: Formula, fused_step: _FusedStep) -> None:
    """Take each step, unless the GPU has met a bad index."""
    bundles, rest = bundled(updates)
    for bundle in bundles:
        if not _update_fused(bundle, fused_step):
            _update_joined(bundle, formula)
    for each in rest:
        confirm_indices(each[0]._array)  # no kernel of ours will write this one
        _update(each, formula, each)


def _update_fused(bundle: list[Update], fused_step: _FusedStep) -> bool:
    fused = []
    for each in bundle:
        if (step := fused_step(each.number, each.group)) is None:
            return False
        fused.append(FusedUpdate([tensor._array for tensor in each], step, each.group["maximize"]))
    return update_together(fused[0].arrays[0], fused)


def _update_joined(bundle: list[Update], formula: Formula) -> None:
    # The parameters tell groups apart, so that comparing two never compares tensors.
    for _, run in groupby(bundle, lambda each: (each.number, id(each.group["params"]), each.group)):
        alike = list(run)
        for row in joined(alike, written=[0, *range(2, len(alike[0]))]):
            _update(row, formula, alike[0])


def _update(row: Row, formula: Formula, like: Update) -> None:
    parameter, grad, *slots = row
    with working_beside(parameter._array):
        update_(parameter, grad, slots, formula, like.number, like.group)
