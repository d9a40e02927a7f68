"""The rule for `einsum`, and the reading of its equation."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from typedtensor._rules import promotion
from typedtensor._rules.dtypes import DType, Inexact, Integer
from typedtensor._rules.errors import ShapeError
from typedtensor._rules.sizes.dims import Dim, Opaque, Undecided, differ, most_precise
from typedtensor._rules.spec import Spec, require_dtype, require_same_dtype, tensor_list

# A letter for each dim. Those under an ellipsis are numbered from the right, as "...0".
Labels: TypeAlias = tuple[str, ...]

_TERM = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")


class Equation(NamedTuple):
    """The labels of each operand's dims, and of the result's."""

    inputs: tuple[Labels, ...]
    output: Labels


def _parts(term: str) -> tuple[str, bool, str]:
    if not (match := _TERM.fullmatch(term)):
        raise ShapeError(f"needs letters and at most one ellipsis in each term, got {term!r}")
    return match[1], bool(match[2]), match[3]


def _ellipsis(count: int) -> Labels:
    return tuple(f"...{i}" for i in reversed(range(count)))


def _operand_labels(term: str, operand: Spec) -> Labels:
    before, has_ellipsis, after = _parts(term)
    spare = operand.ndim - len(before) - len(after)
    if spare < 0 or (spare and not has_ellipsis):
        raise ShapeError(f"needs a label for each dim, got {term!r} for {operand}")
    return (*before, *_ellipsis(spare), *after)


def parsed(equation: str, operands: Sequence[Spec]) -> Equation:
    """Spell out an equation's ellipses, and its output if that is left implicit."""
    left, arrow, right = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(operands):
        raise ShapeError(f"needs {len(terms)} operands for {equation!r}, got {len(operands)}")
    inputs = tuple(map(_operand_labels, terms, operands))
    counts = Counter(label for labels in inputs for label in labels)
    batch = _ellipsis(sum(not label.isalpha() for label in counts))
    if not arrow:
        once = sorted(label for label, count in counts.items() if count == 1 and label.isalpha())
        return Equation(inputs, (*batch, *once))
    before, has_ellipsis, after = _parts(right)
    output = (*before, *(batch if has_ellipsis else ()), *after)
    if len(set(output)) < len(output) or not set(output) <= set(counts):
        raise ShapeError(f"needs output labels that are distinct and in an operand: {equation!r}")
    return Equation(inputs, output)


def _sizes(equation: Equation, operands: Sequence[Spec]) -> dict[str, Dim]:
    """The size of each label. Between operands a size of 1 stretches; within one it does not."""
    found: dict[str, tuple[Dim, Spec]] = {}
    for labels, operand in zip(equation.inputs, operands, strict=True):
        for label, size in zip(labels, operand.shape, strict=True):
            name = "the ellipsis" if label.startswith("...") else label
            if differ(size, operand.shape[labels.index(label)]):
                raise ShapeError(f"needs one size for the repeated label {name}, got {operand}")
            known, owner = found.get(label, (1, operand))
            if known == 1:
                found[label] = size, operand
            elif size != 1:
                if differ(known, size):
                    raise ShapeError(
                        f"needs one size for {name}, got {known} in {owner} and {size} in {operand}"
                    )
                found[label] = most_precise(known, size), owner
    return {label: size for label, (size, _) in found.items()}


def _dtype(equation: Equation, operands: Sequence[Spec]) -> DType:
    """Operands promote, unless they meet in a matrix product. A lone label is a `sum`."""
    owners = Counter(label for labels in equation.inputs for label in set(labels))
    dtypes = [operand.dtype for operand in operands]
    for label, count in owners.items():
        if label in equation.output:
            continue
        sharing = [i for i, labels in enumerate(equation.inputs) if label in labels]
        if count == 1:
            dtypes.append(promotion.summed(dtypes[sharing[0]]))
        elif len(operands) == 2:
            require_same_dtype(**{"the first operand": operands[0], "the second": operands[1]})
    dtype = promotion.promoted(*dtypes)
    if len(owners) > len(equation.output):
        require_dtype(dtype, (Integer, Inexact), "numeric tensors", "convert them with .float()")
    return dtype


def einsum(equation: str | Opaque, *operands: Spec | Sequence[Spec]) -> Spec:
    if isinstance(equation, Opaque):
        raise Undecided(equation)
    if not isinstance(equation, str):
        raise TypeError("einsum needs an equation such as 'ij,jk->ik' as its first argument")
    tensors = tensor_list(operands)
    return contracted(parsed(equation, tensors), tensors)


def contracted(equation: Equation, operands: Sequence[Spec]) -> Spec:
    """The result of an equation that has been read."""
    sizes = _sizes(equation, operands)
    return Spec(_dtype(equation, operands), tuple(sizes[label] for label in equation.output))
