"""On PyTorch's own samples in every layout, results have its strides, and share as its do."""

import random

import pytest
import torch

import typedtensor as tt
from tests.opinfo.forms import SHARED, forms_of, samples_of
from tests.opinfo.values import DTYPES, ForeignError, flattened, mapped, our_copy, their_copy
from tests.support.layouts import (
    ARRANGEMENTS,
    channels_last,
    disguised,
    shares_memory,
    shuffled,
    with_gaps,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

SAMPLES = 4
# Where PyTorch's strides are an accident, and the arrangements in which ours may differ.
ACCIDENTS = {
    # Its copy keeps the gaps of the input. Ours has the same order of dims, and none.
    "diagonal_scatter": [with_gaps],
    "select_scatter": [with_gaps],
    "slice_scatter": [with_gaps],
    # Our copy of the sample has lost the elements before it, from which the offset counts.
    "as_strided.partial_views": ARRANGEMENTS,
    # Its solution is the top of a buffer as tall as the matrix. Ours has no gaps.
    "linalg.lstsq": ARRANGEMENTS,
    "linalg.lstsq.grad_oriented": ARRANGEMENTS,
    # For volumes, only some of its kernels keep channels last, and sizes decide which one runs.
    "nn.functional.conv3d": [shuffled, channels_last, with_gaps],
    "nn.functional.conv_transpose3d": [shuffled, channels_last, with_gaps],
    "nn.functional.max_pool3d": [shuffled, with_gaps],
}
# Here PyTorch's stride for a dim of size 1, which no step ever takes, is an accident too.
ACCIDENTS_AT_SIZE_ONE = {"einsum"}


def _strides(name, tensor):
    steps = zip(tensor.stride(), tensor.shape, strict=True)
    return [step for step, size in steps if size > 1 or name not in ACCIDENTS_AT_SIZE_ONE]


def _described(name, function, arguments):
    """Each result's strides, and which of the arguments it shares memory with."""
    args, options = arguments
    results = [each for each in flattened(function(*args, **options)) if hasattr(each, "stride")]
    tensors = [each for each in flattened(arguments) if hasattr(each, "stride") and each.numel()]
    return [
        (_strides(name, each), [shares_memory(each, tensor) for tensor in tensors])
        for each in results
        if each.numel()
    ]


def _differences(form, arguments):
    try:
        expected = _described(form.name, form.theirs, mapped(their_copy, arguments))
        ours = mapped(our_copy, arguments)
    except (RuntimeError, TypeError, ValueError, IndexError, ForeignError):
        return
    hidden = mapped(lambda x: disguised(x) if isinstance(x, tt.Tensor) else x, ours)
    for each in (ours, hidden):
        try:
            found = _described(form.name, form.ours, each)
        except (RuntimeError, TypeError, ValueError):
            return  # test_opinfo.py judges refusals
        if found != expected:
            shown = mapped(lambda x: (*x.shape, x.stride()) if hasattr(x, "stride") else x, each)
            yield f"{form.name}{shown}: {found}, not {expected}"


@pytest.mark.parametrize("name", SHARED)
def test_op(name, request):
    info, chance = SHARED[name], random.Random(name)
    dtypes = info.supported_dtypes("cpu")
    usable = [each for each in (torch.float32, torch.int64, *DTYPES) if each in dtypes]
    samples = samples_of(info, usable[0], tracked=False) if usable else []  # some are for GPUs
    if not request.config.getoption("--all-samples"):
        samples = chance.sample(samples, min(len(samples), SAMPLES))
    problems = []
    for sample in samples:
        for arrange in (each for each in ARRANGEMENTS if each not in ACCIDENTS.get(name, ())):
            arguments = mapped(
                lambda x, arrange=arrange: arrange(x, chance) if isinstance(x, torch.Tensor) else x,
                ((sample.input, *sample.args), sample.kwargs),
            )
            for form in forms_of(info):
                if form.takes(sample) and not form.in_place:
                    problems += _differences(form, arguments)
    assert not problems, f"{len(problems)} differences, such as\n{min(problems, key=len)}"
