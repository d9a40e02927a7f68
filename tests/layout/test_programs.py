"""No program can tell that images are kept channels-last: random ones agree with PyTorch."""

import copy
import ctypes
import random

import numpy as np
import pytest
import torch

import typedtensor as tt
from tests.support.layouts import shares_memory
from tests.support.reference import assert_close

PROGRAMS, STEPS_IN_EACH = 300, 14

# `x` and `y` are two of the tensors so far, and `w` is a tracked scalar.
LAYERS = [
    "F.conv2d(x, filters(x, 3, 3), padding=1)",
    "F.conv2d(x, filters(x, 1, 1).contiguous(memory_format=m.channels_last))",
    "F.conv1d(x, filters(x, 2))",
    "F.conv_transpose2d(x, filters(x, 2, 2).transpose(0, 1).contiguous())",
    "F.max_pool2d(x, 2)",
    "F.avg_pool2d(x, 2, 1)",
    "F.batch_norm(x, None, None, training=True, eps=1.0)",
    "F.group_norm(x, 1, eps=1.0)",
    "F.interpolate(x, scale_factor=2.0)",
    "F.pad(x, (1, 0))",
    "F.scaled_dot_product_attention(x, x, x)",
]
RESULTS = [
    "x * w",
    "x + y",
    "x / 2",
    "x.sin()",
    "x.softmax(1)",
    "x.mean(-1)",
    "x.clone()",
    "x.double().float()",
    "m.zeros_like(x)",
    "m.cat([x, x], 1)",
    "m.stack([x, x])",
    "x[m.tensor([0, 0])]",
    "x[:, m.tensor([0, 0])]",
    "x[..., m.tensor([[0, 0], [0, 0]]).T]",
    "x @ x.transpose(-1, -2) / 9",
    "m.einsum('b...c,b...c->c...', x, x) / 9",
    "m.einsum('bchw,bdhv->vdbcw', x, x) / 9",
    "copy.deepcopy(x.detach())",
]
VIEWS = [
    "x.permute(0, 2, 3, 1)",
    "x.permute(0, 3, 1, 2)",
    "x.transpose(1, -1)",
    "x.flatten(1)",
    "x.flatten(2)",
    "x.reshape(-1, x.shape[-1])",
    "x.reshape(-1)",
    "x.view(-1)",
    "x.view(len(x), 1, -1)",
    "x.unflatten(1, (2, -1))",
    "x.contiguous()",
    "x.contiguous(memory_format=m.channels_last)",
    "x.to(memory_format=m.channels_last)",
    "x.to(memory_format=m.contiguous_format)",
    "x[0]",
    "x[:1]",
    "x[:, 1:]",
    "x[..., ::2]",
    "x[None, ..., 0]",
    "x.unsqueeze(1)",
    "x.squeeze()",
    "x.detach().chunk(2, 1)[-1]",
    "x.detach().unbind(1)[-1]",
    "x.diagonal(0, -2, -1)",
    "x.expand(2, *x.shape)",
    "x.detach()",
    "m.nn.Parameter(x.detach()).detach()",
]
WRITES = ["x.add_(w)", "x.mul_(0.5)", "x.relu_()", "x[0].zero_()", "x[..., -1].copy_(w * 3)"]
EXCHANGES = [
    "m.from_numpy(x.detach().numpy())",
    "m.from_numpy(x.detach().numpy().reshape(-1))",
    "m.from_numpy(np.from_dlpack(x.detach()).ravel('K'))",
    "m.from_dlpack(torch.from_dlpack(x.detach()))",
    "m.tensor(raw_elements(x.detach()))",
]
STEPS = [LAYERS, RESULTS, VIEWS, VIEWS, VIEWS, WRITES, EXCHANGES]


def raw_elements(tensor):
    """What a C function would find behind `data_ptr`, for a tensor that says it is contiguous."""
    count = tensor.numel() if tensor.is_contiguous() else 1
    return (ctypes.c_float * count).from_address(tensor.data_ptr())[:]


class Program:
    def __init__(self, m, start):
        self.m, self.tensors = m, []
        self.leaves = [m.tensor(each, requires_grad=True) for each in (start, np.float32(0.75))]
        self.tensors.append(self.leaves[0] * 1)

    def filters(self, x, *kernel):
        shape = (4, x.shape[1], *kernel)
        return self.m.tensor(np.random.default_rng(0).standard_normal(shape, np.float32) / 4)

    def step(self, code, first, second):
        names = {"m": self.m, "F": self.m.nn.functional, "filters": self.filters}
        names |= {"x": self.tensors[first], "y": self.tensors[second], "w": self.leaves[1]}
        self.tensors.append(eval(code, {"copy": copy, **globals()}, names))

    def gradients(self):
        loss = self.leaves[1] + sum((each * each).mean() for each in self.tensors)
        return self.m.autograd.grad(loss, self.leaves, materialize_grads=True)


def assert_near(ours, theirs):
    for mine, expected in zip(ours, theirs, strict=True):
        scale = max(expected.abs().max().item(), 1) * 10
        assert_close(mine / scale, expected / scale)


def run(seed, lines):
    chance = random.Random(seed)
    shape = (chance.choice([1, 2]), chance.choice([1, 2, 4]), 4, chance.choice([2, 6]))
    start = np.random.default_rng(seed).standard_normal(shape, np.float32)
    ours, theirs = Program(tt, start), Program(torch, start)
    for number in range(STEPS_IN_EACH):
        code = chance.choice(chance.choice(STEPS)) if number else LAYERS[0]
        count = len(theirs.tensors)
        step = code, chance.choice([count - 1, chance.randrange(count)]), chance.randrange(count)
        target = theirs.tensors[step[1]]
        if code in WRITES and 0 in target.stride():
            continue  # PyTorch refuses only some writes into an expanded tensor
        if "einsum" in code and 1 in target.shape:
            continue  # a listed difference: strides that follow from a dim of size 1
        try:
            theirs.step(*step)
        except (RuntimeError, IndexError, TypeError, ValueError):
            continue
        if not 0 < theirs.tensors[-1].numel() < 5000:
            theirs.tensors.pop()
            continue
        lines.append(f"{count} = {step}")
        ours.step(*step)
        assert ours.tensors[-1].stride() == theirs.tensors[-1].stride()
    assert_near(ours.tensors, theirs.tensors)
    # A write through another library is not counted, in either.
    if not any(code in line for line in lines for code in EXCHANGES):
        compare_gradients(ours, theirs)
    for mine, expected in zip(ours.tensors, theirs.tensors, strict=True):
        assert mine.is_contiguous() == expected.is_contiguous()
        assert mine.detach().numpy().strides == expected.detach().numpy().strides
        last = ours.tensors[-1], theirs.tensors[-1]
        assert shares_memory(mine, last[0]) == shares_memory(expected, last[1])
    assert_near(ours.tensors, theirs.tensors)


def compare_gradients(ours, theirs):
    try:
        expected = theirs.gradients()
        found = ours.gradients()
    except RuntimeError as error:  # the two do not save the same tensors
        assert "inplace operation" in str(error) or "changed in place" in str(error)  # noqa: PT017
    else:
        assert_near(found, expected)


@pytest.mark.parametrize("batch", range(6))
def test_random_programs(batch, request):
    count = PROGRAMS * (30 if request.config.getoption("--all-samples") else 1)
    for seed in range(batch, count, 6):
        lines = []
        try:
            run(seed, lines)
        except Exception as error:
            error.add_note("\n".join([f"seed {seed}:", *lines]))
            raise
