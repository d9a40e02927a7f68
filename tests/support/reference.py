"""Running a row on both libraries, and comparing tensors between them."""

import inspect

import numpy as np
import torch

import typedtensor as tt
import typedtensor.nn.functional as F

OURS = {"tt": tt, "nn": tt.nn, "F": F, "np": np}
THEIRS = {"tt": torch, "nn": torch.nn, "F": torch.nn.functional, "np": np}

# Relative and absolute: a few roundings in each dtype. Bool and integers must be equal.
TOLERANCE = {
    torch.float16: 4e-3,
    torch.bfloat16: 3e-2,
    torch.float32: 2e-5,
    torch.complex64: 2e-5,
    torch.float64: 1e-10,
    torch.complex128: 1e-10,
}


def from_torch(tensor, device="cpu"):
    """An untracked copy of a PyTorch tensor."""
    plain = tensor.detach().resolve_conj().resolve_neg()
    array = (plain.float() if plain.dtype == torch.bfloat16 else plain).numpy().copy()
    return tt.from_numpy(array).to(getattr(tt, str(plain.dtype).removeprefix("torch."))).to(device)


def to_torch(tensor):
    """An untracked copy of one of our tensors."""
    plain = tensor.detach().to("cpu")
    array = (plain.float() if plain.dtype is tt.bfloat16 else plain).numpy().copy()
    return torch.from_numpy(array).to(getattr(torch, plain.dtype.name))


def assert_close(ours, theirs):
    """Equal in structure, dtype and shape, and in value within the dtype's tolerance."""
    if isinstance(theirs, tuple | list):
        for mine, expected in zip(ours, theirs, strict=True):
            assert_close(mine, expected)
    elif isinstance(theirs, torch.Tensor):
        tolerance = TOLERANCE.get(theirs.dtype, 0)
        torch.testing.assert_close(
            to_torch(ours), theirs.detach(), rtol=tolerance, atol=tolerance, equal_nan=True
        )
    else:
        assert type(ours) is type(theirs)
        np.testing.assert_equal(ours, theirs)


def tensors_in(value):
    """The tensors of a result, in order."""
    if isinstance(value, tuple | list):
        return [tensor for each in value for tensor in tensors_in(each)]
    return [value] if isinstance(value, tt.Tensor | torch.Tensor) else []


def _evaluate(code, names):
    statements, _, result = code.rpartition(";")
    exec(statements, names)
    return eval(result.strip(), names)


class _CreatingOn:
    """A module, class or function that makes its tensors on a device unless told otherwise."""

    def __init__(self, wrapped, device):
        self._wrapped, self._device = wrapped, device

    def __call__(self, *args, **kwargs):
        return self._wrapped(*args, **{"device": self._device} | kwargs)

    def __getattr__(self, name):
        member = getattr(self._wrapped, name)
        try:
            parameters = inspect.signature(member).parameters
        except (TypeError, ValueError):
            return member
        creates = "device" in parameters and "input" not in parameters
        return _CreatingOn(member, self._device) if creates else member


def _ours_on(device):
    if device == "cpu":
        return OURS
    return OURS | {name: _CreatingOn(OURS[name], device) for name in ("tt", "nn")}


def _as_it_is(tensor):
    return tensor


def _leaf(tensor, arrange, requires_grad):
    return arrange(tensor.detach()).requires_grad_(requires_grad)


def run_theirs(row, arrange=_as_it_is):
    """PyTorch's result for a row, and the tensors that it came from.

    `arrange` gives each input another layout in memory.
    """
    made = {name: each.make(name) for name, each in row.inputs.items()}
    inputs = {name: _leaf(each, arrange, each.requires_grad) for name, each in made.items()}
    torch.manual_seed(0)
    layer = row.layer and eval(row.layer, THEIRS)
    result = _evaluate(row.reference or row.code, THEIRS | inputs | {"layer": layer})
    return result, [*inputs.values(), *(layer.parameters() if row.layer else ())]


def run_ours(row, device="cpu", arrange=_as_it_is):
    """Our result for a row, and the tensors that it came from."""
    made = {name: each.make(name) for name, each in row.inputs.items()}
    inputs = {
        name: _leaf(from_torch(each, device), arrange, each.requires_grad)
        for name, each in made.items()
    }
    layer = row.layer and eval(row.layer, OURS)
    if row.layer and not row.error:
        torch.manual_seed(0)
        weights = eval(row.layer, THEIRS).parameters()
        with tt.no_grad():
            for mine, theirs in zip(layer.parameters(), weights, strict=True):
                assert mine.shape == theirs.shape
                mine.copy_(from_torch(theirs))
    if row.layer and device != "cpu":
        layer.to(device)
    result = _evaluate(row.code, _ours_on(device) | inputs | {"layer": layer})
    return result, [*inputs.values(), *(layer.parameters() if row.layer else ())]


def check_row(row, device="cpu", arrange=_as_it_is):
    """Hold a row to PyTorch's value, dtype, shape and gradients."""
    ours, our_leaves = run_ours(row, device, arrange)
    theirs, their_leaves = run_theirs(row, arrange)
    pairs = list(zip(tensors_in(ours), tensors_in(theirs), strict=True))
    for mine, expected in pairs:
        assert (mine.shape, mine.requires_grad) == (expected.shape, expected.requires_grad)
        assert f"torch.{mine.dtype.name}" == str(expected.dtype)
    if row.random:
        return
    assert_close(ours, theirs)
    torch.manual_seed(1)
    for mine, expected in pairs:
        if expected.requires_grad:
            weights = torch.randn(expected.shape, dtype=expected.dtype)
            mine.backward(from_torch(weights, mine.device), retain_graph=True)
            expected.backward(weights, retain_graph=True)
    assert_close([leaf.grad for leaf in our_leaves], [leaf.grad for leaf in their_leaves])
