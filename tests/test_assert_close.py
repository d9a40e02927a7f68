"""`typedtensor.testing.assert_close` passes, fails and refuses where PyTorch's does."""

import numpy as np
import pytest
import torch

import typedtensor as tt
from typedtensor.testing import assert_close

CALLS = """
x, x + 5e-6
x, x + 1e-4
x.half(), x.half() * 1.0009
x.bfloat16(), x.bfloat16() * 1.05
x.double(), x.double() + 1e-6
x.cfloat(), x + 1e-4j
x.long(), x.long() + 1
x.long(), x.long() + 1, rtol=0, atol=1
x > 1, x > 2
x, x + 1, rtol=0, atol=1.5
x, x, rtol=0.1
x, x[:1]
x, x.double()
x, x.double() + 5e-6, check_dtype=False
x, x.t().contiguous().t(), check_stride=True
x / 0, x / 0
x / 0, x / 0, equal_nan=True
x, tt.nn.Parameter(x)
x, tt.nn.Parameter(x), allow_subclasses=False
[x, (1, 2.0)], (x, [1, 2.00000001])
[x], [x, x]
{"a": x, "b": None}, {"b": None, "a": x}
{"a": x}, {"b": x}
{"a": [x]}, {"a": [x + 1]}
1, 1.0
1, 1.0, check_dtype=False
np.ones(2), np.ones(2) + 1e-9
np.ones(2), np.zeros(2)
None, x
x, 1.0
x, x.numpy()
x, [x]
"a", "a"
""".strip().splitlines()


def outcome(call, library):
    try:
        names = {"tt": library, "np": np, "x": library.arange(6.0).view(2, 3)}
        return eval(f"tt.testing.assert_close({call})", names)
    except (AssertionError, TypeError, ValueError) as error:
        return type(error)


@pytest.mark.parametrize("call", CALLS)
def test_it_judges_as_pytorch_does(call):
    assert outcome(call, tt) == outcome(call, torch)


def test_the_message_says_where_and_by_how_much():
    with pytest.raises(AssertionError) as caught:
        assert_close(
            {"w": [tt.tensor([[1.0, 2.0], [9.0, 4.0]])]},
            {"w": [tt.tensor([[1.0, 0.5], [6.0, 4.0]])]},
        )
    assert str(caught.value).splitlines() == [
        "2 of 4 elements differ.",
        "Greatest absolute difference: 3 at (1, 0), where 1e-05 is allowed: got 9.0, expected 6.0.",
        "Greatest relative difference: 3 at (0, 1), where 1.3e-06 is allowed: "
        "got 2.0, expected 0.5.",
        "This is item ['w'][0].",
    ]


@pytest.mark.parametrize(("msg", "text"), [("mine", "^mine$"), (str.upper, "^1 OF 1 ELEMENTS")])
def test_the_message_can_be_replaced(msg, text):
    with pytest.raises(AssertionError, match=text):
        assert_close(1, 2, msg=msg)


def test_devices_must_agree_unless_waived(stand_in):
    x = tt.ones(2)
    assert_close(x.cuda(), x, check_device=False)
    with pytest.raises(AssertionError, match="devices differ"):
        assert_close(x.cuda(), x)
