import gc
import weakref
from contextlib import contextmanager

import pytest

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import nn
from typedtensor.utils.checkpoint import checkpoint, checkpoint_sequential


def directly(function, *args, **kwargs):
    return function(*args, **kwargs)


def assert_same_with_and_without(program):
    """`program` takes a way to call a function, and gives tensors."""
    results = []
    for call in (checkpoint, directly):
        tt.manual_seed(0)
        results.append([each.tolist() for each in (*program(call), tt.rand(2))])
    assert results[0] == results[1]


def gradients(loss, *modules):
    loss.backward()
    return [loss, *(each.grad for module in modules for each in module.parameters())]


class Cube(tt.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3

    @staticmethod
    def backward(ctx, grad):
        return 3 * ctx.saved_tensors[0] ** 2 * grad


@pytest.mark.parametrize("mixed", [False, True])
def test_dropout_and_precision_are_replayed_when_only_parameters_need_gradients(mixed, device):
    def program(call):
        block = nn.TransformerEncoderLayer(8, 2, 16, dropout=0.3).to(device)
        x = tt.randn(5, 2, 8).to(device)
        with tt.mixed_precision(mixed):
            y = call(block, call(block, x), src_mask=tt.eye(5, device=device))
        return gradients(F.dropout(y).square().sum(), block)

    assert_same_with_and_without(program)


def test_a_generator_of_ones_own_is_replayed():
    def program(call):
        layer, generator = nn.Linear(3, 3), tt.Generator()
        y = call(lambda: layer(tt.rand(3, generator=generator)) * tt.rand(3))
        tt.rand(1, generator=generator)
        return [*gradients(y.sum(), layer), tt.rand(2, generator=generator)]

    assert_same_with_and_without(program)


def test_without_preserve_rng_state_the_second_run_draws_afresh():
    x = tt.ones(50, requires_grad=True)
    y = checkpoint(lambda: x * tt.rand(50), preserve_rng_state=False)
    y.sum().backward()
    assert not tt.equal(x.grad, y)


def test_any_result_side_results_nesting_writes_and_custom_functions():
    def program(call):
        layer, aside = nn.LSTM(3, 3), []
        base = tt.randn(2, 4, 3)
        view = base[0]
        base.mul_(layer.bias_hh_l0[:3])  # the view's history is rebuilt in the first run alone

        def inner(x):
            y = F.dropout(Cube.apply(x)) * view
            y[0].sigmoid_()
            return y

        def outer(x):
            y, (hidden, _) = layer(x)
            aside.append(hidden.exp().sum())
            return {"y": call(inner, y).tanh(), "unused": y.exp(), "count": 3}

        return gradients(call(outer, tt.randn(4, 3))["y"].sum() + aside[0], layer)

    assert_same_with_and_without(program)


def test_grad_retained_graphs_and_second_derivatives():
    layer, x = nn.Linear(3, 3, dtype=tt.float64), tt.randn(2, 3).double().requires_grad_()

    def derivatives(call):
        y = call(lambda x: layer(x).tanh().exp() * x, x).square().sum()
        (for_bias,) = tt.autograd.grad(y, layer.bias, retain_graph=True)
        (slope,) = tt.autograd.grad(y, x, create_graph=True)
        return [for_bias, *tt.autograd.grad(slope.square().sum() + y, [x, layer.weight])]

    for ours, expected in zip(derivatives(checkpoint), derivatives(directly), strict=True):
        assert tt.allclose(ours, expected, rtol=1e-12)


class Spy(nn.Module):
    """A layer that knows which of its activations are still in memory."""

    def __init__(self):
        super().__init__()
        self.layer, self.made = nn.Linear(4, 4), []

    def forward(self, x):
        hidden = self.layer(x).tanh()
        self.made.append(weakref.ref(hidden._array))
        return self.layer(hidden)

    @property
    def alive(self):
        return sum(each() is not None for each in self.made)


@pytest.fixture
def _no_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.usefixtures("_no_collector")
@pytest.mark.parametrize(("call", "kept", "peak"), [(directly, 6, 6), (checkpoint, 0, 1)])
def test_only_one_segments_activations_are_ever_alive(call, kept, peak):
    spy, x, counts, inputs = Spy(), tt.ones(2, 4), [], []

    def watched(x):
        y = spy(x)
        counts.append(spy.alive)
        return y

    for _ in range(6):
        inputs.append(weakref.ref(x._array))
        x = call(watched, x)
    assert spy.alive == kept
    x.sum().backward()
    assert (max(counts), spy.alive) == (peak, 0)
    assert not any(each() is not None for each in inputs)


@pytest.mark.usefixtures("_no_collector")
def test_a_graph_that_is_dropped_frees_its_inputs():
    x = tt.ones(2, 4)
    y, memory = checkpoint(Spy(), x), weakref.ref(x._array)
    del x, y
    assert memory() is None


@pytest.mark.parametrize(("segments", "kept"), [(1, 7), (2, 4), (3, 3), (7, 1)])
def test_sequential_keeps_only_its_last_segment(segments, kept):
    spy, x = Spy(), tt.randn(2, 4)
    model = nn.Sequential(*[spy] * 7)
    y = checkpoint_sequential(model, segments, x, use_reentrant=False)
    assert spy.alive == kept
    ours, expected = (tt.autograd.grad(each.sum(), spy.layer.weight)[0] for each in (y, model(x)))
    assert tt.equal(ours, expected)


def test_it_runs_once_without_gradients_and_each_run_has_its_context():
    spy, entered = Spy(), []

    @contextmanager
    def noting(name):
        entered.append(name)
        yield

    with tt.no_grad():
        assert not checkpoint(spy, tt.ones(4)).requires_grad
    y = checkpoint(spy, tt.ones(4), context_fn=lambda: (noting("first"), noting("second")))
    with tt.inference_mode():
        y.backward(tt.ones(4))
    assert (len(spy.made), entered) == (3, ["first", "second"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x, model: x.add_(1), "argument of a checkpointed function was changed"),
        (lambda x, model: model[2].weight.detach().add_(1), "linear needs .* changed in place"),
        (lambda x, model: setattr(model[0], "bias", nn.Parameter(tt.ones(2))), "other parameters"),
        (lambda x, model: model.eval(), "ran mul .* the first time, and linear"),
        (lambda x, model: model[2].bias.requires_grad_(False), "gradients for 2 of its inputs"),
    ],
)
def test_a_change_before_backward_is_refused(change, message):
    model, x = nn.Sequential(nn.Linear(2, 2), nn.Dropout(), nn.Linear(2, 2)), tt.ones(2)
    y = checkpoint(lambda x: model(x + 1), x).sum()
    change(x, model)
    with pytest.raises(RuntimeError, match=message):
        y.backward()


def test_bad_arguments():
    with pytest.raises(ValueError, match="3 segments of 1"):
        checkpoint_sequential([tt.sin], 3, tt.ones(1))
    with pytest.raises(ValueError, match="determinism_check"):
        checkpoint(tt.sin, tt.ones(1), determinism_check="all")


def test_pytorchs_options_are_not_passed_to_the_function():
    x = tt.tensor(3.0, requires_grad=True)
    checkpoint(tt.square, x, use_reentrant=False, debug=False, early_stop=False).backward()
    assert x.grad.item() == 6
