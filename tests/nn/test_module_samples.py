"""PyTorch's own module samples and error cases, for every layer and loss that we share with it.

A seeded subset by default, and all of them with --all-samples.
"""

import random

import pytest
import torch
import torch.nn.functional as their_functional
from torch.testing._internal.common_modules import module_db

import typedtensor as tt
import typedtensor.nn.functional as F
from tests.opinfo.values import flattened, mapped, our_copy
from tests.support.reference import from_torch, to_torch
from typedtensor import nn

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

SHARED = {
    info.module_cls.__name__: info for info in module_db if info.module_cls.__name__ in nn.__all__
}
SUBSET = 10
TOLERANCE = {torch.float32: 2e-4, torch.float64: 1e-8}


def ours(value, device):
    """Our counterpart of an argument."""
    if isinstance(value, torch.Tensor):
        return from_torch(value, device).requires_grad_(value.requires_grad)
    if isinstance(value, torch.dtype | torch.nn.LinearCrossEntropyOptions):
        return our_copy(value)
    if isinstance(value, torch.nn.TransformerEncoderLayer):
        attention = value.self_attn
        return nn.TransformerEncoderLayer(
            attention.embed_dim,
            attention.num_heads,
            value.linear1.out_features,
            value.dropout.p,
            ours(value.activation, device),
            value.norm1.eps,
            attention.batch_first,
            value.norm_first,
            value.linear1.bias is not None,
            dtype=ours(value.linear1.weight.dtype, device),
        )
    if value is their_functional.relu or value is their_functional.gelu:
        return getattr(F, value.__name__)
    return value


def fresh_leaf(value):
    if not isinstance(value, torch.Tensor):
        return value
    return value.detach().requires_grad_(value.requires_grad)


def call(function, arguments, convert=lambda value: value):
    args, kwargs = mapped(convert, (arguments.args, arguments.kwargs))
    leaves = [each for each in flattened((args, kwargs)) if getattr(each, "requires_grad", False)]
    if getattr(function, "inplace", False):
        args = [each.clone() for each in args]
    return function(*args, **kwargs), leaves


def without_dropout(module):
    for each in module.modules():
        if isinstance(getattr(each, "dropout", None), float):
            each.dropout = 0.0
        if type(each).__name__.startswith("Dropout"):
            each.p = 0.0


def assert_close(mine, expected, dtype, what):
    if expected is None:
        assert mine is None, what
        return
    tolerance = TOLERANCE[dtype]
    torch.testing.assert_close(
        to_torch(mine),
        expected.detach(),
        rtol=tolerance,
        atol=tolerance,
        equal_nan=True,
        msg=lambda text: f"{what}: {text}",
    )


def check(name, sample, dtype, training, device):
    theirs, _ = call(SHARED[name].module_cls, sample.constructor_input)
    mine, _ = call(getattr(nn, name), sample.constructor_input, lambda v: ours(v, "cpu"))
    theirs, mine = theirs.to(dtype), nn.converted(mine, ours(dtype, device)).to(device)
    assert list(mine.state_dict()) == list(theirs.state_dict())
    assert list(dict(mine.named_parameters())) == list(dict(theirs.named_parameters()))
    with torch.no_grad():
        for parameter in theirs.parameters():  # ones and zeros would hide mistakes
            parameter.add_(torch.randn_like(parameter) / 10)
    mine.load_state_dict({key: from_torch(each) for key, each in theirs.state_dict().items()})
    for module in mine, theirs:
        without_dropout(module.train(training))

    results, our_leaves = call(mine, sample.forward_input, lambda v: ours(v, device))
    expected, their_leaves = call(theirs, sample.forward_input, fresh_leaf)
    for result, wanted in zip(flattened(results), flattened(expected), strict=True):
        assert_close(result, wanted, dtype, "result")
        if wanted is not None and wanted.requires_grad:
            weights = torch.randn_like(wanted)
            result.backward(from_torch(weights, device), retain_graph=True)
            wanted.backward(weights, retain_graph=True)
    pairs = zip(
        [*our_leaves, *mine.parameters()], [*their_leaves, *theirs.parameters()], strict=True
    )
    for position, (leaf, wanted) in enumerate(pairs):
        assert_close(leaf.grad, wanted.grad, dtype, f"gradient {position}")
    for key, wanted in theirs.state_dict().items():
        assert_close(mine.state_dict()[key], wanted, dtype, key)


def samples(info, dtype, training):
    torch.manual_seed(0)
    found = info.module_inputs_func(
        info, device="cpu", dtype=dtype, requires_grad=True, training=training
    )
    return [sample for sample in found if sample.forward_input is not None]


@pytest.mark.parametrize("name", SHARED)
def test_samples(name, device, request):
    info = SHARED[name]
    cases = [
        (sample, dtype, training)
        for dtype in TOLERANCE
        for training in ((True, False) if info.train_and_eval_differ else (True,))
        for sample in samples(info, dtype, training)
    ]
    assert cases
    if not request.config.getoption("--all-samples"):
        cases = random.Random(name).sample(cases, min(SUBSET, len(cases)))
    for sample, dtype, training in cases:
        try:
            check(name, sample, dtype, training, device)
        except Exception as error:
            error.add_note(f"{sample.desc} {dtype} {training=} {sample.constructor_input.kwargs}")
            raise


@pytest.mark.parametrize(
    "name", [name for name, info in SHARED.items() if info.module_error_inputs_func]
)
def test_error_cases(name):
    info = SHARED[name]
    for case in info.module_error_inputs_func(
        info, device="cpu", dtype=torch.float32, requires_grad=False, training=True
    ):
        sample = case.module_error_input

        def run(sample=sample):
            layer, _ = call(getattr(nn, name), sample.constructor_input, lambda v: ours(v, "cpu"))
            if sample.forward_input is not None:
                call(layer, sample.forward_input, lambda v: ours(v, "cpu"))

        with pytest.raises(
            (tt.ShapeError, tt.DTypeError, ValueError, TypeError),
            match=r"needs|has|must|cannot|expected|not supported",
        ):
            run()
