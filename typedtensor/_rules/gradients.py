"""Rules for the steps of a backward pass that belong to no one op."""

from collections.abc import Sequence

from typedtensor._rules import conversion
from typedtensor._rules.spec import Spec


def of_tensors(tensors: Sequence[Spec], needed: Sequence[bool]) -> tuple[Spec | None, ...]:
    return tuple(each if need else None for each, need in zip(tensors, needed, strict=True))


def like(input: Spec) -> Spec:
    return input


def first(output: Spec, gradient: Spec | None) -> Spec:
    conversion.backward(output, gradient)
    return output if gradient is None else gradient
