"""Sums of products written as equations, carried out as matrix products."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from typedtensor._rules.linalg import einsum as rules
from typedtensor._tensor.base import Tensor
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.inference import infer
from typedtensor._tensor.registry import FUNCTION
from typedtensor._tensor.result_layouts import as_made


class _Term(NamedTuple):
    """A tensor with a label for each dim."""

    tensor: Tensor
    labels: Sequence[str]

    def size(self, label: str) -> int:
        return self.tensor.shape[self.labels.index(label)] if label in self.labels else 1

    def without_repeats(self) -> _Term:
        """Take the diagonal wherever a label is repeated."""
        for second, label in enumerate(self.labels):
            if (first := self.labels.index(label)) < second:
                rest = [each for i, each in enumerate(self.labels) if i not in (first, second)]
                return _Term(
                    self.tensor.diagonal(0, first, second), [*rest, label]
                ).without_repeats()
        return self

    def without_single_dims(self) -> _Term:
        """Drop the dims of size 1, which broadcast as if they were not there."""
        labels = [label for label in self.labels if self.size(label) != 1]
        return _Term(self.tensor.squeeze(), labels)

    def summed_to(self, kept: Collection[str]) -> _Term:
        """Sum over every other label."""
        dims = [i for i, label in enumerate(self.labels) if label not in kept]
        if not dims:
            return self
        labels = [label for label in self.labels if label in kept]
        return _Term(self.tensor.sum(dims, dtype=self.tensor.dtype), labels)

    def arranged(self, *groups: Sequence[str]) -> Tensor:
        """A tensor with one dim for each group of labels. A label that it lacks has size 1."""
        order = [self.labels.index(label) for g in groups for label in g if label in self.labels]
        sizes = [math.prod(map(self.size, group)) for group in groups]
        return self.tensor.permute(order).reshape(sizes)


def _contracted(left: _Term, right: _Term, needed: Sequence[str]) -> _Term:
    """Multiply two terms, and sum over the labels that nothing later needs.

    The dims are grouped and ordered as PyTorch has them, since that decides the strides.
    """
    kept = [label for label in needed if label in left.labels or label in right.labels]
    count = len({*left.labels, *right.labels})
    left, right = left.without_single_dims(), right.without_single_dims()
    inner = [label for label in left.labels if label in right.labels and label not in needed]
    # A label that only one of them has can be summed beforehand.
    left, right = left.summed_to({*needed, *inner}), right.summed_to({*needed, *inner})
    if not inner:
        each = [[label] for label in kept]
        return _Term(left.arranged(*each) * right.arranged(*each), kept)
    batch = [label for label in kept if (label in left.labels) == (label in right.labels)]
    rows = [label for label in kept if label in left.labels and label not in batch]
    columns = [label for label in kept if label in right.labels and label not in batch]
    has_columns_first = [*columns, *rows] == [label for label in kept if label not in batch]
    if rows and columns and has_columns_first and len(kept) + len(inner) == count:
        left, right, rows, columns = right, left, columns, rows
    leading = [[label] for label in batch]
    product = left.arranged(*leading, rows, inner) @ right.arranged(*leading, inner, columns)
    sizes = [*product.shape[:-2], *map(left.size, rows), *map(right.size, columns)]
    return _Term(product.reshape(sizes), [*batch, *rows, *columns])


@op(rules.einsum, FUNCTION, layout=as_made)
def einsum(equation: str, *operands: Tensor | Sequence[Tensor]) -> Tensor:
    """Multiply tensors and sum over dims, as an equation such as "bij,bjk->bik" says.

    Each letter names a dim, and "..." any number that broadcast. Letters missing after the arrow
    are summed over. With no arrow, the result has those that occur once, in alphabetical order.
    Operands are taken from left to right.
    """
    dtype = infer(rules.einsum, equation, *operands).dtype
    tensors = [t for each in operands for t in ([each] if isinstance(each, Tensor) else each)]
    inputs, output = infer(rules.parsed, equation, tensors)
    result, *others = [
        _Term(tensor.to(dtype), labels).without_repeats()
        for tensor, labels in zip(tensors, inputs, strict=True)
    ]
    for done, other in enumerate(others, 2):
        needed = dict.fromkeys(itertools.chain(output, *inputs[done:]))
        result = _contracted(result, other, list(needed))
    result = result.summed_to(output)
    return result.tensor.permute([result.labels.index(label) for label in output])
