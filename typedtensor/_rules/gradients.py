"""Rules for the steps of a backward pass that belong to no one op."""

from collections.abc import Sequence
from typing import Final

from typedtensor._rules import conversion
from typedtensor._rules.spec import Spec


def of_tensors(tensors: Sequence[Spec], needed: Sequence[bool]) -> tuple[Spec | None, ...]:
    return tuple(each if need else None for each, need in zip(tensors, needed, strict=True))


def like(input: Spec) -> Spec:
    return input


def first(output: Spec, gradient: Spec | None) -> Spec:
    conversion.backward(output, gradient)
    return output if gradient is None else gradient


# For the analysis, which follows gradient flags. The tests hold these to the ops.
# The ops whose results never require grad, beside the factories.
_WITHOUT_GRADIENT: Final = frozenset(
    {
        *("detach", "empty_like", "zeros_like", "ones_like", "full_like", "rand_like"),
        *("randn_like", "randint_like", "new_empty", "new_zeros", "new_ones", "new_full"),
        *("new_tensor", "heaviside", "histc", "histogram", "histogramdd"),
    }
)
_SPECIAL_WITHOUT: Final = ("airy", "bessel", "polynomial")
# The parameters that an op gives no gradient.
PASSED_OVER: Final = {
    **dict.fromkeys(("type_as", "view_as", "reshape_as", "expand_as"), "other"),
    **dict.fromkeys(("nn.fractional_max_pool2d", "nn.fractional_max_pool3d"), "_random_samples"),
    "fake_quantize_per_channel_affine": "scale zero_point",
    "to": "target",
}
# The ops of which one result, or one choice of options, may require grad and another not.
MIXED_RESULTS: Final = frozenset(
    {"linalg.lu", "lu_unpack", "linalg.lstsq", "nn.multi_head_attention_forward"}
)


def has_none(key: str) -> bool:
    """Whether an op's result never requires grad."""
    is_special = key.startswith("special.") and any(each in key for each in _SPECIAL_WITHOUT)
    return is_special or key in _WITHOUT_GRADIENT
