"""Rules for the draws that distributions are built on."""

from typedtensor._rules.spec import Spec, require_floating, require_same_dtype, require_shape


def gamma_variates(input: Spec) -> Spec:
    require_floating(input.dtype)
    return input


def binomial_variates(input: Spec, probs: Spec) -> Spec:
    require_floating(input.dtype)
    require_same_dtype(input=input, probs=probs)
    require_shape(probs, input.shape, "probs")
    return input
