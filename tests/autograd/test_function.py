"""Custom Functions, and gradcheck."""

import gc
import weakref

import pytest

import typedtensor as tt
from tests.support.checker import PRELUDE, run_mypy
from typedtensor.autograd import (
    Function,
    GradcheckError,
    detect_anomaly,
    grad,
    gradcheck,
    gradgradcheck,
)
from typedtensor.autograd.function import once_differentiable


def leaf(*values):
    return tt.tensor(values, dtype=tt.float64, requires_grad=True)


def function(forward, backward):
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("Custom", (Function,), methods).apply


class ScaledProduct(Function):
    @staticmethod
    def forward(ctx, a, b, shift=0, scale=1):
        assert not tt.is_grad_enabled()
        ctx.save_for_backward(a, None, b)
        ctx.scale = scale
        return a * b * scale + shift

    @staticmethod
    def backward(ctx, grad):
        a, _, b = ctx.saved_tensors
        return grad * b * ctx.scale, grad * a * ctx.scale, None, None


class SinCos(Function):
    """Saves its results, and has some that are not differentiable."""

    @staticmethod
    def forward(ctx, x):
        sin, cos, sign = x.sin(), x.cos(), x.sign()
        ctx.save_for_backward(sin, cos)
        ctx.mark_non_differentiable(sign)
        return sin, cos, sign, x.argmax(), "text"

    @staticmethod
    def backward(ctx, to_sin, to_cos, *_):
        sin, cos = ctx.saved_tensors
        return to_sin * cos - to_cos * sin


class ExpInPlace(Function):
    @staticmethod
    def forward(ctx, x):
        x.copy_(x.exp())
        ctx.mark_dirty(x)
        ctx.save_for_backward(x)
        return x

    @staticmethod
    def backward(ctx, grad):
        return grad * ctx.saved_tensors[0]


def exp_of_the_tail(x):
    y = x * 1
    ExpInPlace.apply(y[1:])
    return y


reverse_gradient = function(lambda ctx, x: x, lambda ctx, grad: -grad)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: ScaledProduct.apply(x, x[:1], scale=3),
        lambda x: ScaledProduct.apply(x, tt.ones(3, 2).double()),
        lambda x: SinCos.apply(x)[:2],
        lambda x: SinCos.apply(x)[0],
        lambda x: ExpInPlace.apply(x * 1),
        exp_of_the_tail,
    ],
)
def test_first_and_second_derivatives(call):
    assert gradcheck(call, leaf(0.5, -2))
    assert gradgradcheck(call, leaf(0.5, -2))


def test_only_differentiable_results_are_tracked():
    *tensors, text = SinCos.apply(leaf(1, 2))
    assert ([each.requires_grad for each in tensors], text) == ([True, True, False, False], "text")
    assert not SinCos.apply(tt.ones(1))[0].requires_grad
    assert not tt.no_grad(SinCos.apply)(leaf(1))[0].requires_grad


def test_needs_input_grad_and_missing_gradients():
    seen = []

    def forward(ctx, a, b, c):
        ctx.set_materialize_grads(False)
        return a + b, a - b

    def backward(ctx, first, second):
        seen.append((ctx.needs_input_grad, second))
        return None, first, None

    function(forward, backward)(tt.ones(1), leaf(1), 3)[0].backward()
    assert seen == [((False, True, False), None)]


def test_an_input_returned_as_it_is():
    x = leaf(1, 2)
    y = reverse_gradient(x)
    (y * 3).sum().backward()
    assert (y is x, x.is_leaf, x.grad.tolist()) == (False, True, [-3, -3])


def test_no_write_may_bypass_backward():
    hidden = leaf(1, 2) * 1
    y = reverse_gradient(hidden)
    for target in (y, y[0]):
        with pytest.raises(RuntimeError, match="view returned by a custom Function"):
            target.mul_(2)
    hidden.mul_(2)
    with pytest.raises(RuntimeError, match="would bypass"):
        y.sum()


def test_saved_tensors_are_checked_and_then_freed():
    a, b = leaf(1), tt.ones(1)
    y = ScaledProduct.apply(a, b)
    b.add_(1)
    with pytest.raises(RuntimeError, match="ScaledProduct needs for its gradient was changed"):
        y.backward()
    y, saved = ScaledProduct.apply(a, b), weakref.ref(b)
    del b
    y.backward()
    assert saved() is None
    with pytest.raises(RuntimeError, match="already been through ScaledProduct"):
        y.backward()


@pytest.mark.parametrize("call", [lambda x: SinCos.apply(x)[0], ExpInPlace.apply])
def test_saving_a_result_makes_no_cycle(call):
    gc.disable()
    try:
        array = weakref.ref(call(leaf(1) * 1)._array)
        assert array() is None
    finally:
        gc.enable()


def test_a_tensor_that_the_user_holds_never_becomes_a_grad():
    held, x = tt.ones(1).double(), leaf(1)
    constant = function(lambda ctx, x: x * 1, lambda ctx, grad: held)
    for _ in range(2):
        constant(x).backward()
    assert (held.item(), x.grad.item()) == (1, 2)


@pytest.mark.parametrize(
    ("backward", "error", "message"),
    [
        (lambda ctx, g: g, RuntimeError, "Custom.backward returned 1 gradients for 2"),
        (lambda ctx, g: (g, None, g), RuntimeError, "returned 3 gradients for 2"),
        (lambda ctx, g: (g, g), RuntimeError, "argument 1, must return None"),
        (lambda ctx, g: (g.t(), None), tt.ShapeError, "argument 0, returned"),
        (lambda ctx, g: (g.sum(), None), tt.ShapeError, "argument 0, returned"),
        (lambda ctx, g: (1.0, None), TypeError, "must return a tensor or None"),
    ],
)
def test_a_wrong_backward(backward, error, message):
    y = function(lambda ctx, x, k: x * k, backward)(tt.ones(2, 3, requires_grad=True), 2)
    with pytest.raises(error, match=message):
        y.sum().backward()


def test_a_wrong_definition():
    with pytest.raises(TypeError, match=r"SinCos\.apply"):
        SinCos()
    with pytest.raises(TypeError, match="save_for_backward takes tensors"):
        function(lambda ctx, x: ctx.save_for_backward(3), None)(leaf(1))
    with pytest.raises(TypeError, match="must return a tensor"):
        function(lambda ctx, x: [x], None)(leaf(1))


def test_anomaly_detection_names_the_function():
    broken = function(lambda ctx, x: x * 1, lambda ctx, grad: grad * 0 / 0)
    with detect_anomaly(), pytest.raises(RuntimeError, match="gradient of Custom, called at"):
        broken(leaf(1)).backward()


def test_recomputing_inside_backward():
    weight = leaf(3)

    def forward(ctx, x):
        ctx.save_for_backward(x)
        return (x * weight).sin()

    @tt.enable_grad
    def backward(ctx, incoming):
        x = ctx.saved_tensors[0].detach().requires_grad_()
        (x * weight).sin().backward(incoming)
        return x.grad

    x = leaf(2)
    function(forward, backward)(x).backward()
    expected = grad((x * weight).sin(), (x, weight))
    assert (x.grad.item(), weight.grad.item()) == tuple(each.item() for each in expected)


@pytest.mark.parametrize("backward", [lambda ctx, g: g * 3, lambda ctx, g: tt.full_like(g, 2)])
def test_gradcheck_catches_a_wrong_gradient(backward):
    double, x = function(lambda ctx, x: x * 2, backward), leaf(1)
    assert not gradcheck(double, x, raise_exception=False)
    with pytest.raises(GradcheckError, match=r"output 0\[0\] with respect to input 0\[0\]"):
        gradcheck(double, x)
    assert (x.tolist(), x.grad) == ([1], None)


def test_gradcheck_holds_complex_gradients_to_the_convention():
    z = tt.tensor([1 + 2j, 0.5 - 1j], dtype=tt.complex128, requires_grad=True)
    assert gradcheck(lambda z, x: ((z * x).exp(), z.abs(), z.conj() / z), (z, leaf(2, 3)))
    assert gradgradcheck(lambda z: (z * z.conj() * z).tanh() + z.imag, z)
    unconjugated = function(lambda ctx, z: z * 1j, lambda ctx, g: g * 1j)
    assert not gradcheck(unconjugated, z, raise_exception=False)


def test_gradgradcheck_catches_a_gradient_that_was_not_recorded():
    def forward(ctx, x):
        ctx.slope = 2 * x
        return x * x

    square = function(forward, lambda ctx, g: g * ctx.slope)
    assert gradcheck(square, leaf(3))
    assert not gradgradcheck(square, leaf(3), raise_exception=False)


def test_gradcheck_says_what_it_needs():
    with pytest.raises(ValueError, match="requires grad"):
        gradcheck(tt.exp, tt.ones(1))
    with pytest.warns(UserWarning, match="double precision"):
        gradcheck(tt.neg, tt.zeros(1, requires_grad=True))


TYPED = """
from typing import TypeVar, assert_type
from typedtensor.autograd import Function, FunctionCtx, grad

D = TypeVar("D", bound=tt.Floating)
S = TypeVar("S")
Row = Tensor[tt.Float32, Shape[L[3]]]

class Scale(Function):
    @staticmethod
    def forward(ctx: FunctionCtx, x: Tensor[D, S], factor: float = 2) -> Tensor[D, S]:
        ctx.factor = factor
        return x.clone()

    @staticmethod
    def backward(ctx: FunctionCtx, grad: Tensor) -> tuple[Tensor, None]:
        return grad * ctx.factor, None

@tt.no_grad
def same(x: Tensor[D, S]) -> Tensor[D, S]:
    return x

def use(x: Row, p: nn.Parameter[tt.Float32, Shape[L[3]]], y: Tensor[tt.Float64]) -> None:
    assert_type(Scale.apply(x, factor=3), Row)
    assert_type(same(x), Row)
    assert_type(grad(y, x), tuple[Row])
    assert_type(grad(y, [x])[0], Row)
    assert_type(grad(y, [p])[0], Row)
    assert_type(grad(y, x, allow_unused=True)[0], Row | None)
    grad(y, [x, y])
    x.register_hook(lambda g: g.clone()).remove()
    Scale.apply(x, "twice")
"""


def test_types(tmp_path, library_cache):
    source = PRELUDE + TYPED
    (tmp_path / "use.py").write_text(source)
    messages = run_mypy(library_cache, tmp_path / "use.py")
    errors = [(each.line, each.code) for each in messages if each.severity == "error"]
    assert errors == [(source.count("\n"), "arg-type")], messages


def test_once_differentiable_gives_a_first_derivative_and_refuses_a_second():
    class Cube(Function):
        @staticmethod
        def forward(ctx, x, scale):
            ctx.save_for_backward(x)
            return x**3

        @staticmethod
        @once_differentiable
        def backward(ctx, slope):
            return slope * 3 * ctx.saved_tensors[0] ** 2, None

    x = leaf(1.0, 2.0)
    assert grad(Cube.apply(x, 1).sum(), x)[0].tolist() == [3, 12]
    (slope,) = grad(Cube.apply(x, 1).square().sum(), x, create_graph=True)
    assert slope.tolist() == [6, 192]
    with pytest.raises(RuntimeError, match="has no second derivative"):
        slope.sum().backward()


def test_setup_context_takes_the_ctx_in_place_of_forward():
    class Scaled(Function):
        @staticmethod
        def forward(x, scale=3):
            return (x * scale).exp()

        @staticmethod
        def setup_context(ctx, inputs, output):
            ctx.scale = inputs[1]
            ctx.save_for_backward(output)

        @staticmethod
        def backward(ctx, grad):
            return grad * ctx.scale * ctx.saved_tensors[0], None

    x = tt.tensor([0.1, -0.4], dtype=tt.float64, requires_grad=True)
    assert tt.autograd.gradgradcheck(Scaled.apply, x)
    assert tt.autograd.gradcheck(lambda x: Scaled.apply(scale=2, x=x), x)
