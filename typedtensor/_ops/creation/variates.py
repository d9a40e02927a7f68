"""The draws that distributions are built on. numpy makes them, on the host and in float64."""

from __future__ import annotations

from typing import NoReturn

import numpy as np

from typedtensor._backend import devices, special
from typedtensor._backend.arrays import Array, converted
from typedtensor._limits import finfo
from typedtensor._rules import dtypes
from typedtensor._rules.creation import variates as rules
from typedtensor._tensor.base import Tensor, wrap
from typedtensor._tensor.dispatch import op
from typedtensor._tensor.generator import source_of
from typedtensor._tensor.inference import infer
from typedtensor._tensor.recording import record, tracked
from typedtensor._tensor.registry import RANDOM
from typedtensor._tensor.result_layouts import like_input


def _on_host(tensor: Tensor) -> Array:
    return converted(devices.on_host(tensor._array), dtypes.float64)


def _beside(values: Array | float, like: Tensor) -> Array:
    return devices.moved(converted(np.asarray(values), like._dtype), like.device)


@op(rules.gamma_variates, RANDOM, layout=like_input)
def gamma_variates(input: Tensor) -> Tensor:
    """A draw above zero from the gamma distribution of each concentration, with a rate of 1."""
    infer(rules.gamma_variates, input)
    concentrations = _on_host(input)
    draws = np.maximum(source_of(None).standard_gamma(concentrations), finfo(input._dtype).tiny)
    if not tracked(input):
        return wrap(_beside(draws, input))
    slopes = record(_beside(_gamma_slopes(concentrations, draws), input), (input, _refuse))
    return record(_beside(draws, input), (input, lambda grad: grad * slopes))


def _gamma_slopes(concentrations: Array, draws: Array) -> Array:
    """How a draw must move with the concentration, if its quantile is to stay the same."""
    lower, upper = special.function("gammainc"), special.function("gammaincc")
    step = 1e-5 * np.minimum(concentrations, np.sqrt(concentrations))
    less, more = concentrations - step, concentrations + step
    # The smaller tail has the digits.
    falls = np.where(
        draws < concentrations,
        lower(less, draws) - lower(more, draws),
        upper(more, draws) - upper(less, draws),
    )
    log_density = (concentrations - 1) * np.log(draws) - draws - special.lgamma(concentrations)
    slopes: Array = falls / (more - less) * np.exp(-log_density)
    return slopes


def _refuse(_: Tensor) -> NoReturn:
    raise NotImplementedError("a draw from a gamma distribution has no second derivative")


@op(rules.binomial_variates, RANDOM, layout=like_input)
def binomial_variates(input: Tensor, probs: Tensor) -> Tensor:
    """How many of each count of trials succeed."""
    infer(rules.binomial_variates, input, probs)
    return wrap(
        _beside(source_of(None).binomial(_on_host(input).astype(int), _on_host(probs)), input)
    )
