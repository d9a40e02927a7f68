"""Carrying a sample's arguments from PyTorch to us, and judging the results."""

import dataclasses

import ml_dtypes
import numpy as np
import torch

import typedtensor as tt
from tests.support.reference import TOLERANCE, to_torch

_NAMES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128"
DTYPES = {getattr(torch, name): getattr(tt, name) for name in _NAMES.split()}


class ForeignError(Exception):
    """A sample needs a dtype or a layout that the design leaves out, or over numpy's 64 dims."""


def mapped(function, value):
    """A nest of tuples, lists and dicts with `function` applied to everything else in it."""
    if isinstance(value, dict):
        return {key: mapped(function, each) for key, each in value.items()}
    if isinstance(value, tuple | list):
        items = [mapped(function, each) for each in value]
        return items if isinstance(value, list) else tuple(items)
    return function(value)


def flattened(value):
    """What is in a nest, in order."""
    found = []
    mapped(found.append, value)
    return found


def their_copy(value):
    """A fresh leaf with the same values and strides."""
    if not isinstance(value, torch.Tensor):
        return value
    if value.layout != torch.strided or value.dtype not in DTYPES or value.device.type != "cpu":
        raise ForeignError
    plain = value.detach().resolve_conj().resolve_neg()
    copy = plain.new_empty(0).set_(
        plain.untyped_storage().clone(), plain.storage_offset(), plain.shape, plain.stride()
    )
    return copy.requires_grad_(value.requires_grad)


def our_copy(value):
    """Our counterpart of an argument. A tensor keeps its strides."""
    if isinstance(value, torch.dtype):
        if value not in DTYPES:
            raise ForeignError
        return DTYPES[value]
    if isinstance(value, torch.nn.LinearCrossEntropyOptions):
        return tt.nn.LinearCrossEntropyOptions(*map(our_copy, dataclasses.astuple(value)))
    if isinstance(value, torch.nn.PairwiseDistance):
        return tt.nn.PairwiseDistance(value.norm, value.eps, value.keepdim)
    if isinstance(value, torch.device):
        return str(value)
    if isinstance(value, torch.memory_format):
        return getattr(tt, str(value).removeprefix("torch."), value)
    if not isinstance(value, torch.Tensor):
        return value
    if value.ndim > 64:
        raise ForeignError
    copy = their_copy(value).detach()
    if copy.dtype == torch.bfloat16:
        array = copy.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
    else:
        array = copy.numpy()
    return tt.from_numpy(array).requires_grad_(value.requires_grad)


def widened(value):
    """A tensor or a dtype in double precision, if it is inexact."""
    if isinstance(value, torch.dtype) and (value.is_floating_point or value.is_complex):
        return torch.complex128 if value.is_complex else torch.float64
    if isinstance(value, torch.Tensor):
        return value.detach().to(widened(value.dtype)).requires_grad_(value.requires_grad)
    return value


def difference_in_kind(ours, theirs):
    """How two results differ in anything but a tensor's values, or None."""
    if not isinstance(theirs, torch.Tensor):
        both_nan = ours != ours and theirs != theirs
        same = type(ours) is type(theirs) and (ours == theirs or both_nan)
        return None if same else f"{ours!r}, not {theirs!r}"
    if not isinstance(ours, tt.Tensor):
        return f"{ours!r}, not a tensor"
    # Complex64 stands in for complex32.
    dtype = DTYPES[torch.complex64 if theirs.dtype == torch.complex32 else theirs.dtype]
    if (ours.dtype, ours.shape) != (dtype, theirs.shape):
        return f"{ours.dtype.name}{list(ours.shape)}, not {dtype.name}{list(theirs.shape)}"
    return None


def difference_in_value(ours, theirs, exact, precision):
    """How two tensors of one shape differ by more than rounding explains, or None.

    `exact()` is the result in double precision, or None. Where PyTorch's own rounding shows, it is
    enough to be about as close to that as PyTorch is. `precision` is the dtype of the inputs.
    """
    tolerance = TOLERANCE.get(torch.float16 if theirs.dtype == torch.complex32 else theirs.dtype, 0)
    if tolerance:
        tolerance = max(tolerance, TOLERANCE.get(precision, 0))
    mine = to_torch(ours)
    dtype = mine.dtype
    mine, theirs = _array(mine), _array(theirs)
    with np.errstate(all="ignore"):
        good = _close(mine, theirs, tolerance)
        if not good.all() and tolerance and (truth := exact()) is not None:
            good |= _close(mine, _array(truth.to(dtype)), tolerance)
            truth = _array(truth)
            their_error = np.abs(theirs - truth)
            worst = their_error[np.isfinite(their_error)].max(initial=0)
            good |= np.abs(mine - truth) <= 2 * worst
    if good.all():
        return None
    at = tuple(np.argwhere(~good)[0].tolist())
    return f"{mine[at]} at {list(at)}, not {theirs[at]} ({(~good).sum()} of {good.size} differ)"


def _array(tensor):
    return tensor.to(widened(tensor.dtype)).numpy(force=True)


def _close(ours, theirs, tolerance):
    if not tolerance:
        return np.asarray(ours == theirs)
    return np.asarray(np.isclose(ours, theirs, rtol=tolerance, atol=tolerance, equal_nan=True))
