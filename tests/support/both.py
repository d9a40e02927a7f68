"""Running one function with our library and with PyTorch, and comparing what it returns."""

import warnings
from collections.abc import Mapping

import numpy as np
import torch

import typedtensor as tt


def waves(library, *shape, phase=0.0):
    """Values with no pattern, which are the same in both libraries."""
    values = np.sin(np.arange(1.0, np.prod(shape) + 1) ** 1.5 + phase).reshape(shape)
    return library.tensor(values.astype(np.float32))


def filled(library, module):
    """The module, with such values in its parameters and floating buffers."""
    for phase, tensor in enumerate([*module.parameters(), *module.buffers()]):
        if tensor.is_floating_point():
            tensor.detach().copy_(waves(library, *tensor.shape, phase=phase))
    return module


def assert_same_in_both(program):
    """`program(library)` gives the same tensors, up to rounding, and the same other values."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # PyTorch deprecates some of what models use
        expected = program(torch)
    _assert_same(program(tt), expected)


def _assert_same(ours, theirs):
    if isinstance(theirs, torch.Tensor):
        assert (ours.shape, ours.requires_grad) == (theirs.shape, theirs.requires_grad)
        assert isinstance(ours, tt.nn.Parameter) == isinstance(theirs, torch.nn.Parameter)
        np.testing.assert_allclose(ours.tolist(), theirs.tolist(), rtol=1e-4, atol=1e-5)
    elif isinstance(theirs, Mapping):
        assert list(ours) == list(theirs)
        _assert_same(list(ours.values()), list(theirs.values()))
    elif isinstance(theirs, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            _assert_same(*pair)
    elif isinstance(theirs, torch.nn.Module):
        assert type(ours).__name__ == type(theirs).__name__
    else:
        assert ours == theirs
