"""Rules for the updates that optimizers make."""

from collections.abc import Sequence

from typedtensor._rules.spec import Spec, require_inexact, require_shape


def update_(input: Spec, grad: Spec, slots: Sequence[Spec]) -> Spec:
    require_inexact(input.dtype)
    require_shape(grad, input.shape, "a gradient")
    for slot in slots:
        require_shape(slot, input.shape, "state")
    return input


def average_in_(input: Spec, value: Spec) -> Spec:
    require_shape(value, input.shape, "a value")
    return input
