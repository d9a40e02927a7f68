"""What the op table cannot say of losses: bad values, memory, and second derivatives."""

import pytest
import torch

import typedtensor as tt
import typedtensor.nn.functional as F
from tests.support.reference import OURS, assert_close, from_torch
from typedtensor import nn
from typedtensor._tensor.observers import observing

FRAMES = "F.ctc_loss(tt.zeros(4, 2, 3), tt.tensor"
BAG = "F.embedding_bag(tt.arange(3), tt.ones(3, 2), tt.tensor"
BAD_VALUES = {
    f"{FRAMES}([1, 2]), [4, 5], [1, 1])": "input_lengths from 0 to 4, got 5",
    f"{FRAMES}([1, 2]), [4], [1, 1])": "needs 2 input_lengths",
    f"{FRAMES}([1, 2]), [4, 4], [1, 0])": "add up to 2, got 1",
    f"{FRAMES}([[1], [2]]), [4, 4], [1, 2])": "target_lengths from 0 to 1, got 2",
    f"{FRAMES}([1, 3]), [4, 4], [1, 1])": "labels from 0 to 2, got 3",
    f"{BAG}([1, 2]))": "rise from 0",
    f"{BAG}([0, 2, 1]))": "rise from 0",
    f"{BAG}([0, 4]))": "at most 3",
    f"{BAG}([0, 2]), include_last_offset=True)": "last offset of 3",
    f"{BAG}([0]), per_sample_weights=tt.ones(3))": 'mode to be "sum"',
    "F.gaussian_nll_loss(tt.ones(2), tt.ones(2), -tt.ones(2))": "nowhere negative",
    "F.multi_margin_loss(tt.ones(1, 2), tt.tensor([2]))": "labels from 0 to 1, got 2",
    "F.multilabel_margin_loss(tt.ones(2), tt.tensor([0, -2]))": "got -2",
    "nn.MultiMarginLoss(3)": "p to be 1 or 2",
    "nn.TripletMarginLoss(0.0)": "positive margin",
    "nn.SoftMarginLoss(reduction='all')": "SoftMarginLoss needs reduction",
    "nn.AdaptiveLogSoftmaxWithLoss(4, 6, [4, 2])": "rising integers from 1 to 5",
    "nn.AdaptiveLogSoftmaxWithLoss(4, 6, [2])(tt.ones(4), tt.tensor(6))": "from 0 to 5, got 6",
    "nn.LinearCrossEntropyOptions(chunking_method='halves')": "needs chunking_method",
    "nn.RNN(2, 2, 1, True)": "RNN needs nonlinearity",
}


@pytest.mark.parametrize(("code", "message"), BAD_VALUES.items())
def test_a_bad_value_is_named(code, message):
    with pytest.raises((ValueError, tt.ShapeError), match=message):
        eval(code, dict(OURS))


def test_ctc_of_ragged_batches_with_their_lengths_on_the_cpu(device):
    torch.manual_seed(0)
    logits = torch.randn(9, 6, 3, dtype=torch.float64, requires_grad=True)
    targets = torch.randint(1, 3, (6, 4))
    lengths = torch.tensor([9, 0, 0, 3, 7, 1]), torch.tensor([4, 0, 1, 4, 0, 1])
    ours = from_torch(logits, device).requires_grad_()
    found = nn.CTCLoss(0, "none", True)(ours.log_softmax(2), *map(from_torch, (targets, *lengths)))
    expected = torch.nn.CTCLoss(0, "none", True)(logits.log_softmax(2), targets, *lengths)
    for each in found, expected:
        (each * each).sum().backward()
    assert_close([found, ours.grad], [expected, logits.grad])


def test_ctc_refuses_a_second_derivative():
    x = tt.randn(3, 1, 2, requires_grad=True)
    (slope,) = tt.autograd.grad(F.ctc_loss(x, tt.tensor([1]), [3], [1]), x, create_graph=True)
    with pytest.raises(RuntimeError, match="no second derivative"):
        slope.sum().backward()


def test_chunks_spare_the_memory_of_the_logits():
    options = nn.LinearCrossEntropyOptions()
    layer, x = nn.LinearCrossEntropyLoss(64, 2000, options=options), tt.randn(1024, 64)
    largest = 0

    def measure(call, carry_out):
        nonlocal largest
        result = carry_out(call)
        largest = max(largest, result._array.size if isinstance(result, tt.Tensor) else 0)
        return result

    with observing(measure):
        loss = layer(x, tt.randint(2000, (1024,)))
        loss.backward()
    assert largest == layer.linear.weight.numel()


@pytest.mark.parametrize("has_labels", [False, True])
def test_chunks_change_no_derivative(has_labels):
    x, matrix = (tt.randn(5, 3, dtype=tt.float64, requires_grad=True) for _ in range(2))
    target = tt.randint(5, (5,)) if has_labels else tt.rand(5, 5, dtype=tt.float64)
    shared = {"weight": tt.rand(5, dtype=tt.float64), "label_smoothing": 0.1}

    def derivatives(options):
        loss = F.linear_cross_entropy(x * matrix, matrix, target, options=options, **shared)
        first = tt.autograd.grad(loss, [x, matrix], create_graph=True)
        return [loss, *first, *tt.autograd.grad((first[0] * first[1]).sum(), [x, matrix])]

    chunked = derivatives(nn.LinearCrossEntropyOptions(batch_chunk_size=2))
    assert all(map(tt.allclose, chunked, derivatives(None)))


def test_the_first_of_equals_in_a_bag_gets_the_gradient():
    layer = nn.EmbeddingBag.from_pretrained(tt.ones(3, 1), freeze=False, mode="max")
    layer(tt.tensor([2, 0, 1]), tt.tensor([0])).sum().backward()
    layer(tt.tensor([[1, 2, 0]])).sum().backward()
    assert layer.weight.grad.flatten().tolist() == [0, 1, 1]


def test_a_distance_of_another_dtype_is_refused():
    a, p, n = tt.randn(3, 2, 4)
    with pytest.raises(tt.DTypeError, match="needs distances in the anchor's"):
        F.triplet_margin_with_distance_loss(
            a, p, n, distance_function=lambda x, y: (x - y).double().norm(dim=1)
        )
