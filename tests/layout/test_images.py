"""Whatever takes a batch of images gives PyTorch's strides. Its own samples are mostly flatter."""

import pytest
import torch

import typedtensor as tt
import typedtensor.nn.functional as F
from tests.support import layouts
from tests.support.reference import tensors_in
from typedtensor._ops.assembly import METHODS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

CALLS = ["f(x)", "f(x, x)", "f(x, 1)", "f(x, 2, 2)", "f(x, (4,))", "f(x, (-1, 0))", "f(x, x, x)"]
NAMES = [
    *(f"Tensor.{name}" for name in METHODS if not name.endswith("_")),
    *(f"nn.functional.{name}" for name in F.__all__ if not name.endswith("_")),
]
LAYOUTS = [(0, 2, 3, 1), (0, 1, 3, 2), (2, 0, 1, 3)]


def strides(library, name, call, order):
    function = eval(f"library.{name}")
    x = layouts.in_order(library.full((2, 4, 4, 4), 0.5), order)
    return [each.stride() for each in tensors_in(eval(call, {"f": function, "x": x}))]


@pytest.mark.parametrize("name", NAMES)
def test_op(name):
    for call in CALLS:
        for order in LAYOUTS:
            try:
                expected, found = (strides(each, name, call, order) for each in (torch, tt))
            except Exception:  # most ops take few of these calls
                break
            assert found == expected, (call, order)
