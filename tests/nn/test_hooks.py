"""Hooks around a module's forward, backward, saving and loading."""

import copy
import gc
import weakref
from collections import OrderedDict

import pytest

import typedtensor as tt
from tests.support.both import assert_same_in_both, filled, waves
from typedtensor import nn


def fork(library):
    class Fork(library.nn.Module):
        def forward(self, x, unused, constant, number, *, scale):
            return x.sin() * scale, "text", x * constant * number, constant + 1, x.cos()

    return Fork()


def tripled(grads):
    return tuple(None if each is None else each * 3 for each in grads)


@pytest.mark.parametrize("replace", [False, True])
def test_backward_hooks_see_and_replace_pytorchs_gradients(replace):
    def program(library):
        module, seen = fork(library), []

        def hook(name):
            return lambda _, *grads: (
                seen.append((name, grads)) or (tripled(grads[0]) if replace else None)
            )

        module.register_full_backward_hook(hook("last"))
        module.register_full_backward_hook(hook("after"), prepend=True)
        module.register_full_backward_pre_hook(hook("before"))
        module.register_full_backward_pre_hook(hook("removed")).remove()
        x, unused, scale = (waves(library, 2, phase=i).requires_grad_() for i in range(3))
        results = module(x, unused, waves(library, 2), 2, scale=scale)
        (results[0] * results[2] + x).sum().backward()
        return seen, results, x.grad, unused.grad, scale.grad

    assert_same_in_both(program)


@pytest.mark.parametrize("input_needs_grad", [False, True])
def test_a_backward_hook_runs_once_for_each_call(input_needs_grad):
    def program(library):
        layer, seen = filled(library, library.nn.Linear(2, 2)), []
        layer.register_full_backward_hook(lambda _, *grads: seen.append(grads))
        x = waves(library, 3, 2).requires_grad_(input_needs_grad)
        with library.no_grad():
            layer(x)
        layer(layer(x).tanh()).sum().backward()
        return seen, layer.weight.grad

    assert_same_in_both(program)


def test_a_second_derivative_passes_through_backward_hooks():
    def program(library):
        layer, x = library.nn.Tanh(), waves(library, 3).requires_grad_()
        layer.register_full_backward_hook(lambda _, grads, __: tripled(grads))
        (slope,) = library.autograd.grad(layer(x).sum(), x, create_graph=True)
        return slope, library.autograd.grad(slope.sum(), x)

    assert_same_in_both(program)


@pytest.mark.parametrize(
    ("returned", "needs_grad", "message"),
    [
        (lambda grad: grad, True, "a tuple of 1 gradients"),
        (lambda grad: (grad, grad), True, "a tuple of 1 gradients"),
        (lambda grad: (grad[None],), True, r"returned shape \(1, 2\) for \(2,\)"),
        (lambda grad: (grad,), False, "no argument needs one"),
    ],
)
def test_a_backward_hook_that_returns_nonsense_is_refused(returned, needs_grad, message):
    layer = nn.Linear(2, 2)
    layer.register_full_backward_hook(lambda _, __, grads: returned(grads[0]))
    with pytest.raises(RuntimeError, match=message):
        layer(tt.ones(2, requires_grad=needs_grad)).sum().backward()


def test_what_would_bypass_a_backward_hook_is_not_silent():
    layer, x = nn.Identity(), tt.ones(2, requires_grad=True)
    layer.register_full_backward_hook(print)
    with pytest.raises(RuntimeError, match=r"\.clone\(\) it first"):
        layer(x * 2).relu_()
    with pytest.warns(UserWarning, match="Identity returned a list.*hooks will not run"):
        layer([x])


def test_a_hooked_call_is_freed_without_the_collector():
    layer = nn.Linear(2, 2)
    layer.register_full_backward_hook(lambda *_: None)
    gc.disable()
    try:
        output = weakref.ref(layer(tt.ones(2, requires_grad=True)))
        assert output() is None
    finally:
        gc.enable()


def test_always_call_runs_a_hook_once_even_if_the_call_fails():
    layer, seen = nn.Linear(2, 2), []
    layer.register_forward_hook(lambda m, a, output: seen.append(output), always_call=True)
    layer.register_forward_hook(lambda m, a, output: seen.append("plain"))
    with pytest.raises(tt.ShapeError):
        layer(tt.ones(3))
    assert seen == [None]
    layer.register_forward_hook(lambda *_: 1 / 0)
    layer.register_forward_hook(lambda *_: [][0], always_call=True)
    with (
        pytest.warns(UserWarning, match="raised too: IndexError"),
        pytest.raises(ZeroDivisionError),
    ):
        layer(tt.ones(2))
    assert len(seen) == 3


def test_pytorchs_dicts_of_hooks_are_live():
    layer = nn.Identity()
    handle = layer.register_forward_hook(add := lambda module, args, output: output + 1)
    layer.register_forward_pre_hook(lambda module, args: args[0] * 10)
    assert (dict(layer._forward_hooks), layer(1)) == ({handle.id: add}, 11)
    layer._forward_hooks = OrderedDict()
    assert (layer(1), len(layer._forward_pre_hooks)) == (10, 1)
    layer._forward_pre_hooks.clear()
    assert layer(1) == 1


def test_state_hooks_get_pytorchs_calls():
    def program(library):
        inner, seen = filled(library, library.nn.Linear(1, 1)), []
        model = library.nn.Sequential(inner)

        def hide(module, state, prefix, metadata):
            state[f"{prefix}w"] = state.pop(f"{prefix}weight")
            metadata["hidden"] = True

        def restore(state, prefix, *_):
            state[f"{prefix}weight"] = state.pop(f"{prefix}w") * 2

        inner.register_state_dict_post_hook(hide)
        inner._register_load_state_dict_pre_hook(restore)
        model._register_state_dict_hook(lambda _, state, *__: state | {"stray": 1})
        for module in (model, inner):
            module.register_state_dict_pre_hook(lambda *args: seen.append(args))
            module.register_load_state_dict_pre_hook(lambda *args: seen.append(copy.deepcopy(args)))
            module.register_load_state_dict_post_hook(
                lambda *args: seen.append(copy.deepcopy(args))
            )
        model.register_load_state_dict_post_hook(lambda _, keys: keys.unexpected_keys.clear())
        saved = inner.state_dict()
        state = OrderedDict(model.state_dict())
        return model.load_state_dict(state), seen, state, saved._metadata, inner.weight

    assert_same_in_both(program)


def test_a_load_that_a_hook_fails_changes_nothing():
    layer = nn.Linear(1, 1)
    before = layer.weight.item()
    layer.register_load_state_dict_post_hook(lambda module, keys: "a value")
    with pytest.raises(RuntimeError, match="return None"):
        layer.load_state_dict({"weight": tt.ones(1, 1), "bias": tt.ones(1)})
    assert layer.weight.item() == before
    with pytest.raises(TypeError, match="a hook must be a function, got int"):
        layer.register_forward_hook(1)
