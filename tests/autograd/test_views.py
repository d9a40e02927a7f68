"""Broadcasting, views and in-place writes give PyTorch's result or a clear error."""

import re

import pytest
import torch
from hypothesis import event, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

import typedtensor as tt
from tests.support.reference import assert_close, from_torch
from typedtensor._tensor.recording import record

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)


def leaves_of(shapes, dtypes, tracked):
    """The same leaves for us and for PyTorch."""
    torch.manual_seed(0)
    theirs = [
        torch.randn(shape, dtype=dtype, requires_grad=each)
        for shape, dtype, each in zip(shapes, dtypes, tracked, strict=True)
    ]
    return [from_torch(each).requires_grad_(each.requires_grad) for each in theirs], theirs


def three(strategy):
    return st.tuples(strategy, strategy, strategy)


@seeded
@given(
    mutually_broadcastable_shapes(num_shapes=3, max_dims=4, min_side=0, max_side=3),
    three(st.sampled_from([torch.float64, torch.complex128])),
    three(st.booleans()),
    st.sampled_from(["a + b - c", "a * b / c", "(a * b).sin() + c.conj()", "a - a * (b + c)"]),
)
def test_broadcasting(shapes, dtypes, tracked, code):
    def run(a, b, c):
        result = eval(code)
        if result.requires_grad:
            (result.abs() ** 2).sum().backward()
        return result, a.grad, b.grad, c.grad

    ours, theirs = leaves_of(shapes.input_shapes, dtypes, tracked)
    assert_close(run(*ours), run(*theirs))


# Each step acts on `x`, one of the tensors so far; `y` is another, and `w` a tracked scalar.
STEPS = [
    "new = x[1:]",
    "new = x[..., ::2]",
    "new = x[0]",
    "new = x[..., -1]",
    "new = x[None]",
    "new = x.transpose(0, -1)",
    "new = x.view(-1)",
    "new = x.reshape(-1, 2)",
    "new = x.diagonal()",
    "new = x.expand(2, *x.shape)",
    "new = x.detach()",
    "new = x.clone()",
    "new = x * w",
    "new = x.sin()",
    "new = x.tanh()",
    "with m.no_grad(): x.mul_(0.5)",
    "x.add_(w)",
    "x.mul_(w)",
    "x.mul_(3)",
    "x.sub_(y.sum())",
    "x.copy_(y.mean())",
    "x.clamp_(min=0.1)",
    "x.masked_fill_(x > 0.3, 2.0)",
    "x.zero_()",
    "x[0] = w",
    "x[..., -1] *= w",
    "x[x < 0] = y.sum()",
]
CLEAR_REFUSAL = re.compile("cannot write into a tensor|had to copy|was changed in place")


def _step(m, code, tensors, first, second, w):
    names = {
        "m": m,
        "x": tensors[first % len(tensors)],
        "y": tensors[second % len(tensors)],
        "w": w,
    }
    exec(code, names)
    if "new" in names:
        tensors.append(names["new"])


def _gradients(m, tensors, leaves):
    loss = leaves[-1] + sum((each * each).sum() * (i + 1) for i, each in enumerate(tensors))
    return m.autograd.grad(loss, leaves, materialize_grads=True)


@pytest.mark.filterwarnings("ignore:Use of .* on expanded tensors")
@settings(seeded, max_examples=400)
@given(
    st.sampled_from(["a * 1", "a.detach().clone()", "(a * 1).permute(2, 0, 1).clone()"]),
    st.lists(
        st.tuples(st.sampled_from(STEPS), st.integers(-2, 3), st.integers(-2, 3)),
        min_size=3,
        max_size=10,
    ),
)
def test_sequences_of_views_and_writes(start, steps):
    our_leaves, their_leaves = leaves_of([(2, 3, 4), ()], [torch.float64] * 2, [True] * 2)
    ours, theirs = [eval(start, {"a": our_leaves[0]})], [eval(start, {"a": their_leaves[0]})]
    try:
        for code, first, second in steps:
            try:
                _step(torch, code, theirs, first, second, their_leaves[1])
            except (RuntimeError, IndexError):
                continue
            _step(tt, code, ours, first, second, our_leaves[1])
        assert_close(ours, theirs)
        try:
            expected = _gradients(torch, theirs, their_leaves)
        except RuntimeError:
            with pytest.raises(RuntimeError, match=CLEAR_REFUSAL):
                _gradients(tt, ours, our_leaves)
            return
        assert_close(_gradients(tt, ours, our_leaves), expected)
    except RuntimeError as error:
        if not CLEAR_REFUSAL.search(str(error)):
            raise
        event(f"refused: {error}")


def filled_by_assignment(m, h, w):
    out = m.zeros(2, 5, 3, dtype=m.float64)
    for t in range(5):
        out[:, t] = h = (h * w).tanh()
    return out


def filled_through_views(m, h, w):
    out = m.zeros(2, 5, 3, dtype=m.float64)
    for t in range(5):
        out[:, t] += h * t
        out[1, t].mul_(w)
    return out


def view_taken_before_the_write(m, h, w):
    buffer = m.zeros(2, 3, dtype=m.float64)
    column = buffer.t()[1]
    buffer += h * w
    return column


def expanded_before_the_write(m, h, w):
    base = h * 1
    stretched = base[:, :1].expand(2, 4)
    base.mul_(w)
    return stretched


def whole_view_written(m, h, w):
    base = h * w
    base.t().mul_(h.t())
    base.view(6).add_(1)
    return base


def shifted_onto_itself(m, h, w):
    y = h * w
    y[:, 1:] = y[:, :-1].clone()
    return y


def view_older_than_tracking(m, h, w):
    data = h.detach().clone()
    row = data[0]
    data.requires_grad_()
    return row * w + h


@pytest.mark.parametrize(
    "program",
    [
        filled_by_assignment,
        filled_through_views,
        view_taken_before_the_write,
        expanded_before_the_write,
        whole_view_written,
        shifted_onto_itself,
        view_older_than_tracking,
    ],
)
def test_writes_that_must_be_accepted(program):
    def run(m, leaves):
        result = program(m, *leaves)
        return result, m.autograd.grad((result * result).sum(), leaves)

    ours, theirs = leaves_of([(2, 3), (3,)], [torch.float64] * 2, [True] * 2)
    assert_close(run(tt, ours), run(torch, theirs))


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (lambda x: x, "is a leaf that requires grad"),
        (lambda x: x[0], "is a leaf that requires grad, or a view of one"),
        (tt.no_grad(lambda x: (x * 1)[0]), "was taken under no_grad"),
        (lambda x: (x * 1).expand(2, 2, 2), "several elements in one place"),
        (lambda x: (x * 1j).real, "one part of a complex tensor"),
    ],
)
def test_a_refused_write_changes_nothing(target, message):
    x = tt.ones(2, 2, requires_grad=True)
    tensor = target(x)
    before = tensor.tolist()
    with pytest.raises(RuntimeError, match=f"add_ cannot write into a tensor that .*{message}"):
        tensor.add_(x.sum())
    assert tensor.tolist() == before


def test_a_view_that_had_to_copy_never_drifts_from_its_base():
    base = tt.arange(6.0).view(2, 3)
    copy = base.t().view(6)
    part, second = copy[1:], copy.view(2, 3).t().view(6)
    assert copy.tolist() == [0, 3, 1, 4, 2, 5]
    for each in (copy, part, second):
        with pytest.raises(RuntimeError, match="its base would miss the write"):
            each.zero_()
    base[0, 0] = 9
    for each in (copy, part, second):
        with pytest.raises(RuntimeError, match="take the view again"):
            each + 1
    assert base.t().view(6)[0].item() == 9


def test_a_copy_of_a_copy_answers_to_the_first_base():
    base = tt.ones(2, 3)
    second = base.t().view(2, 3).t().view(6)
    with pytest.raises(RuntimeError, match="its base would miss the write"):
        second.zero_()


def test_a_copy_may_be_written_once_its_base_is_gone():
    base = tt.ones(2, 3)
    copy, sibling = base.t().view(6), base.t().view(6)
    del base
    assert copy.add_(1).tolist() == [2] * 6
    with pytest.raises(RuntimeError, match="take the view again"):
        sibling.tolist()


def test_a_tensor_is_saved_however_deep_in_a_closure():
    x, factor = tt.ones(1, requires_grad=True), tt.ones(1)

    def scaled(value):
        return value * factor

    y = record(x._array * factor._array, (x, lambda grad: scaled(grad)))
    factor.zero_()
    with pytest.raises(RuntimeError, match="changed in place"):
        y.backward()


def test_a_permuted_convolution_is_copied_by_contiguous():
    images = tt.nn.Conv2d(2, 3, 1)(tt.ones(1, 2, 4, 4)).detach()
    before = images.tolist()
    images.permute(0, 2, 3, 1).contiguous().zero_()
    assert images.tolist() == before
