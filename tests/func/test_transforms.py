"""Gradients, Jacobians and modules as functions, against PyTorch's."""

import copy

import pytest
import torch
from torch.utils import _pytree

import typedtensor as tt
from tests.support.reference import OURS, THEIRS, assert_close, from_torch, to_torch
from typedtensor import func, nn
from typedtensor._tensor.observers import observing
from typedtensor.utils.checkpoint import checkpoint

PRELUDE = """
from {}.func import *
def loss(w, x): return (x @ w).tanh().square().sum()
def both(w, x): return loss(w, x), {{"twice": 2 * w}}
def layers(x): return F.gelu(F.layer_norm(F.linear(x, w.T), (2,)) + x[:2]).softmax(0)
"""
CASES = [
    "grad(loss)(w, x)",
    "grad(loss, (1, 0))(w, x)",
    "grad(loss, -1)(w, x)",
    "grad(both, has_aux=True)(w, x)",
    "grad_and_value(loss)(w, x=x)",
    "grad_and_value(both, has_aux=True)(w, x)",
    "grad(lambda p: loss(p['w'], p['rest'][0]))({'w': w, 'rest': [x, x]})",
    "grad(lambda a: (a * x).sum())(x)",
    "grad(lambda a: x.sum())(x)",
    "grad(grad(grad(tt.sin)))(x[0, 0])",
    "grad(lambda a: grad(lambda b: (a * b * b).sum())(a).square().sum())(x)",
    "grad(lambda a: vmap(grad(loss), (None, 0))(a, x).square().sum())(w)",
    "vjp(both, w, x, has_aux=True)[::2]",
    "vjp(lambda a, b: {'p': b @ a, 'q': a}, w, x)[1]({'p': x[:, :2], 'q': w})",
    "vmap(lambda a: vjp(tt.sin, a)[1](x[0]))(x)",
    "vmap(vjp(tt.sin, x[0])[1])(x)",
    "vmap(grad(loss), (None, 0))(w, x)",
    "vmap(grad(loss), (None, 0), chunk_size=3)(w, x)",
    "vmap(vmap(grad(loss, (0, 1)), (None, 0)), (0, None))(tt.stack([w, -w]), x)",
    "jacrev(layers)(x[0])",
    "jacrev(lambda a: a[[2, 0, 0], 1:].cumsum(0), chunk_size=4)(x)",
    "jacrev(lambda a, b: ((b @ a).sin(), {'s': (b @ a).exp().sum()}), (0, 1))(w, x)",
    "jacrev(both, has_aux=True)(w, x)",
    "jacrev(vmap(layers))(x)",
    "vmap(jacrev(layers))(x)",
    "jacrev(lambda a: F.max_pool1d(F.conv1d(a[None], w[None].mT.repeat(2, 2, 1)), 1))(x)",
    "hessian(loss)(w, x)",
    "hessian(loss, (0, 1))(w, x)",
    "vmap(hessian(lambda a: layers(a)[0]))(x)",
]


@pytest.fixture(autouse=True)
def _seeded():
    tt.manual_seed(0)
    torch.manual_seed(0)


def assert_same_tree(ours, theirs):
    (mine, nesting), (expected, their_nesting) = map(_pytree.tree_flatten, (ours, theirs))
    assert nesting == their_nesting
    assert_close(mine, expected)
    assert [each.requires_grad for each in mine] == [each.requires_grad for each in expected]


@pytest.mark.parametrize("code", CASES)
@pytest.mark.parametrize("tracked", [False, True])
def test_a_transform_gives_what_pytorchs_does(code, tracked):
    w, x = torch.randn(3, 2, dtype=torch.float64), torch.randn(4, 3, dtype=torch.float64)
    ours = OURS | {"w": from_torch(w).requires_grad_(tracked), "x": from_torch(x)}
    theirs = THEIRS | {"w": w.requires_grad_(tracked), "x": x}
    exec(PRELUDE.format("typedtensor"), ours)
    exec(PRELUDE.format("torch"), theirs)
    assert_same_tree(eval(code, ours), eval(code, theirs))
    assert ours["w"].grad is None


@pytest.mark.parametrize("mode", [tt.no_grad, tt.inference_mode])
def test_an_outer_mode_stops_only_the_outer_graph(mode):
    x = tt.ones(2, requires_grad=True)
    with mode():
        found = func.grad(lambda a: (a * a * x).sum())(x), func.jacrev(lambda a: a.softmax(0))(x)
    assert [each.tolist() for each in found] == [[2, 2], [[0.25, -0.25], [-0.25, 0.25]]]
    assert not any(each.requires_grad for each in found)


def test_gradients_share_no_memory():
    left, right = func.grad(lambda a, b: (a + b).square().sum(), (0, 1))(tt.ones(2), tt.ones(2))
    left.zero_()
    assert right.tolist() == [4, 4]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: func.grad(tt.sin)(x), r"grad needs a result with no dims, got \(2,\)"),
        (lambda x: func.grad(tt.sum)(x.long()), "floating or complex inputs, got Int64"),
        (lambda x: func.grad(tt.sum)(1.0), "tensors as inputs, got float"),
        (lambda x: func.grad(tt.sum, 1)(x), "argnums=1, but 1 positional"),
        (lambda x: func.grad(tt.sum, (0, -1))(x), "distinct argnums"),
        (lambda x: func.grad(lambda x: (x.sum(), x))(x), "pass has_aux=True"),
        (lambda x: func.grad(tt.sum, has_aux=True)(x), r"gives \(output, aux\)"),
        (lambda x: func.vjp(tt.sin, x)[1](x[0]), r"a cotangent of shape \(2,\), got \(\)"),
        (lambda x: func.vjp(tt.sin, x)[1]((x, x)), "nested as the results are"),
        (lambda x: func.jacrev(tt.sin)(x.cfloat()), "real inputs and results"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises((RuntimeError, TypeError, ValueError), match=message):
        call(tt.ones(2))


MODELS = {
    "linear": (
        "nn.Sequential(nn.Linear(6, 8), nn.LayerNorm(8), nn.SiLU(), nn.Linear(8, 8, bias=False), "
        "nn.RMSNorm(8), nn.ELU(inplace=True), nn.Softplus(), nn.Linear(8, 3))",
        lambda count: torch.randn(count, 6),
    ),
    "convolutional": (
        "nn.Sequential(nn.Conv2d(2, 4, 3, padding=1, padding_mode='reflect'), nn.GroupNorm(2, 4), "
        "nn.ReLU(inplace=True), nn.MaxPool2d(2), nn.ConvTranspose2d(4, 4, 2, 2, groups=2), "
        "nn.ReLU(inplace=True), "
        "nn.BatchNorm2d(4).eval(), nn.LeakyReLU(), nn.AvgPool2d(2), nn.Upsample(scale_factor=2), "
        "nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(16, 3))",
        lambda count: torch.randn(count, 2, 6, 6),
    ),
    "attention": (
        "nn.Sequential(nn.Embedding(7, 8, padding_idx=0), "
        "nn.TransformerEncoderLayer(8, 2, 12, 0.0, 'gelu', batch_first=True), "
        "nn.Flatten(), nn.Linear(40, 3))",
        lambda count: torch.randint(7, (count, 5)),
    ),
}


def twins(code):
    ours, theirs = eval(code, OURS), eval(code, THEIRS)
    ours.load_state_dict({name: from_torch(each) for name, each in theirs.state_dict().items()})
    return ours, theirs


def per_sample_gradients(library, model, inputs, labels):
    def loss(parameters, x, label):
        logits = library.func.functional_call(model, parameters, x.unsqueeze(0))
        return library.nn.functional.cross_entropy(logits, label.unsqueeze(0))

    parameters = {name: each.detach() for name, each in model.named_parameters()}
    return library.func.vmap(library.func.grad(loss), (None, 0, 0))(parameters, inputs, labels)


@pytest.mark.filterwarnings("ignore:There is a performance drop")
@pytest.mark.parametrize("name", MODELS)
def test_per_sample_gradients_are_pytorchs_and_take_as_many_ops_for_any_batch(name, device):
    code, inputs = MODELS[name]
    (ours, theirs), counts = twins(code), []

    def count(call, carry_out):
        counts[-1] += 1
        return carry_out(call)

    for size in (2, 5):
        batch = inputs(size), torch.randint(3, (size,))
        given = [from_torch(each, device) for each in batch]
        counts.append(0)
        with observing(count):
            found = per_sample_gradients(tt, ours.to(device), *given)
        assert_same_tree(found, per_sample_gradients(torch, theirs, *batch))
    assert counts[0] == counts[1]


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_a_recurrent_layer_has_per_sample_gradients(kind):
    layer, x = kind(3, 2, bidirectional=True), tt.randn(2, 4, 3)
    gradient = func.grad(lambda state, x: func.functional_call(layer, state, x)[0].sum())
    found = tt.vmap(gradient, (None, 0))(dict(layer.named_parameters()), x)
    expected = tt.autograd.grad(layer(x[1])[0].sum(), layer.parameters())
    assert_close([each[1] for each in found.values()], list(map(to_torch, expected)))


def test_a_checkpoint_runs_again_with_the_tensors_that_it_was_lent():
    class Checkpointed(nn.Linear):
        def forward(self, x):
            return checkpoint(lambda x: nn.Linear.forward(self, x).tanh(), x)

    model, weight, x = Checkpointed(3, 2, bias=False), tt.randn(2, 3), tt.randn(4, 3)
    gradient = func.grad(lambda w, x: func.functional_call(model, {"weight": w}, x).sum())
    expected = to_torch(func.grad(lambda w: (x @ w.T).tanh().sum())(weight))
    assert_close(gradient(weight, x), expected)
    assert_close(func.vmap(gradient, (None, 0))(weight, x).sum(0), expected)


def test_an_ensemble_runs_at_once_and_keeps_each_members_statistics():
    models = [nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4)) for _ in range(3)]
    (parameters, buffers), x = func.stack_module_state(models), tt.randn(5, 3)
    base = copy.deepcopy(models[0])
    found = func.vmap(lambda *state: func.functional_call(base, state, x))(parameters, buffers)
    assert tt.allclose(found, tt.stack([each(x) for each in models]), atol=1e-5)
    for name, stacked in func.stack_module_state(models)[1].items():
        assert tt.allclose(buffers[name], stacked, atol=1e-6)
    assert all(each.is_leaf and each.requires_grad for each in parameters.values())


class Tied(nn.Module):
    def __init__(self):
        self.first = self.second = nn.Parameter(tt.ones(()))
        self.calls = nn.Buffer(tt.zeros(()))

    def forward(self, fail=False):
        self.calls = self.calls + 1
        assert not fail
        return self.first + 10 * self.second + 100 * next(self.parameters())


def test_functional_call_swaps_tied_tensors_and_puts_all_back():
    model, state = Tied(), {"first": tt.tensor(2.0), "calls": tt.tensor(5.0)}
    before = dict(vars(model))
    assert func.functional_call(model, state).item() == 222
    assert func.functional_call(model, state, tie_weights=False).item() == 212
    assert state["calls"].item() == 7
    with pytest.raises(AssertionError):
        func.functional_call(model, state, kwargs={"fail": True})
    assert list(vars(model)) == list(before)
    assert all(vars(model)[name] is each for name, each in before.items())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: func.functional_call(Tied(), {"first": x}, strict=True), r"missing \['calls'\]"),
        (lambda x: func.functional_call(Tied(), {"first": x, "second": -x}), "are tied"),
        (lambda x: func.functional_call(Tied(), [{"first": x}] * 2), "in two dicts"),
        (lambda x: func.functional_call(Tied(), {"first": 1}), "must be a tensor"),
        (lambda x: func.functional_call(Tied(), {"a.b": x}), "no module named 'a'"),
        (lambda x: func.stack_module_state([Tied(), Tied().eval()]), "all training or all not"),
        (lambda x: func.stack_module_state([nn.Linear(1, 1, b) for b in (1, 0)]), "'bias'"),
    ],
)
def test_bad_state_is_named(call, message):
    with pytest.raises((AttributeError, RuntimeError, TypeError, ValueError), match=message):
        call(tt.ones(()))
