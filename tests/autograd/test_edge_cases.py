"""Gradients that other libraries have got wrong, and the search for a NaN."""

import inspect
import math
import re

import pytest

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor.autograd import detect_anomaly, grad


@pytest.mark.parametrize(
    ("values", "function", "expected"),
    [
        ([1, 2, 2], lambda x: x.max(), [0, 0.5, 0.5]),
        ([1, 2, 2], lambda x: x.max(0).values, [0, 1, 0]),
        ([2, 2, 2, 2], lambda x: F.max_pool2d(x.view(1, 1, 2, 2), 2), [1, 0, 0, 0]),
        ([0], lambda x: x.relu(), [0]),
        ([0], lambda x: x.abs(), [0]),
        ([0], lambda x: tt.maximum(x, tt.zeros(1)), [0.5]),
        ([0], lambda x: x.clamp(min=0), [1]),
        ([1, 2, 3], lambda x: x[[0, 0, 2]], [2, 0, 1]),
        ([1, 2, 3], lambda x: x.gather(0, tt.tensor([0, 0, 2])), [2, 0, 1]),
        ([1, 2, 3], lambda x: F.embedding(tt.tensor([0, 0, 2]), x.view(3, 1)), [2, 0, 1]),
        ([2, 0, 3, 4], lambda x: x.prod(), [0, 24, 0, 0]),
    ],
)
def test_ties_kinks_repeats_and_zeros(values, function, expected):
    x = tt.tensor(values, dtype=tt.float32, requires_grad=True)
    function(x).sum().backward()
    assert x.grad.tolist() == expected


def test_binary_cross_entropy_of_extreme_logits():
    logits = tt.tensor([100.0, -100.0, 0.0], requires_grad=True)
    loss = F.binary_cross_entropy_with_logits(logits, tt.tensor([0.0, 1.0, 1.0]), reduction="none")
    loss.sum().backward()
    assert loss.tolist() == pytest.approx([100, 100, math.log(2)])
    assert logits.grad.tolist() == pytest.approx([1, -1, -0.5])


def test_an_attention_row_that_sees_no_key():
    inputs = [tt.randn(1, 1, 2, 4, requires_grad=True) for _ in range(3)]
    mask = tt.tensor([[False, False], [True, True]])
    result = F.scaled_dot_product_attention(*inputs, attn_mask=mask)
    assert result[0, 0, 0].tolist() == [0] * 4
    assert all(each.isfinite().all() for each in grad(result.sum(), inputs))


def test_a_saved_tensor_changed_through_a_view():
    x, w = tt.ones(3), tt.ones(3, requires_grad=True)
    y = x * w
    x[1:].add_(1)
    with pytest.raises(RuntimeError, match="that mul needs for its gradient was changed in place"):
        y.sum().backward()
    assert w.grad is None


def site(op, function, line):
    """The words for an op called on a line of a function, whose `def` is line 0."""
    number = inspect.getsourcelines(function)[1] + line
    return re.escape(f"{op}, called at {__file__}:{number}")


def guarded_root(x):
    root = tt.sqrt(x)
    return tt.where(x > 0, root, x)


def test_where_does_not_hide_a_nan_gradient():
    x = tt.tensor(-1.0, requires_grad=True)
    guarded_root(x).backward()
    assert math.isnan(x.grad.item())
    expected = site("sqrt", guarded_root, 1) + r"\n    root = tt.sqrt\(x\)"
    with detect_anomaly(), pytest.raises(RuntimeError, match=f"gradient of {expected}"):
        guarded_root(x).backward()


def late_symptom(x):
    scores = x.detach().log()
    return (scores * x).sum()


def test_a_nan_loss_is_traced_through_untracked_tensors():
    x = tt.tensor([-1.0, 2.0], requires_grad=True)
    with detect_anomaly(), pytest.raises(RuntimeError, match=site("log", late_symptom, 1)):
        late_symptom(x).backward()


def masked_symptom(x):
    spoilt = x.detach().clone()
    spoilt.sub_(x.detach()).div_(0)
    return (spoilt * x).nan_to_num().sum()


def test_a_nan_gradient_names_both_its_op_and_the_cause():
    x = tt.ones(2, requires_grad=True)
    both = f"(?s){site('mul', masked_symptom, 3)}.*made by {site('div_', masked_symptom, 2)}"
    with detect_anomaly(), pytest.raises(RuntimeError, match=both):
        masked_symptom(x).backward()


def test_a_nan_in_the_data_is_called_that():
    data, layer = tt.tensor([math.nan]), tt.nn.Linear(1, 1)
    with detect_anomaly(), pytest.raises(RuntimeError, match="already in an input of linear"):
        layer(data).backward()


def test_a_forward_pass_outside_still_gives_the_op():
    y = guarded_root(tt.tensor(-1.0, requires_grad=True))
    with detect_anomaly(), pytest.raises(RuntimeError, match="of sqrt; run the forward pass"):
        y.backward()


@detect_anomaly()
def test_a_nan_that_does_no_harm_is_allowed():
    x = tt.ones(2, requires_grad=True)
    (x * tt.tensor([-1.0, 1.0]).sqrt().nan_to_num()).sum().backward()
    assert x.grad.tolist() == [0, 1]
