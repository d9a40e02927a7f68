"""What shaping ops share and copy, how their results are laid out, and their symbolic rules."""

import numpy as np
import pytest

import typedtensor as tt
from typedtensor._rules.indexing import subscripts as indexing
from typedtensor._rules.linalg import einsum
from typedtensor._rules.shape import joining
from typedtensor._rules.sizes.dims import Symbol, Symbolic, Unknown
from typedtensor._rules.spec import Many, Spec

B, E = (Symbolic.of(Symbol(name)) for name in "BE")


def spec(*shape):
    return Spec(tt.float32, shape)


@pytest.mark.parametrize(
    "code",
    [
        "x.split(1)[0]",
        "x.chunk(2, 1)[0]",
        "x.unbind()[0]",
        "next(iter(x))",
        "x.diagonal()",
        "x.expand(3, 2, 2)[1]",
        "x.T.expand(3, 2, 2)[1]",
        "x.narrow(1, 0, 1)",
        "x.mT",
        "x.T.unflatten(0, (1, 2))",
    ],
)
def test_views_write_through(code):
    x = tt.zeros(2, 2)
    eval(code).fill_(1)
    assert x[0, 0].item() == 1


@pytest.mark.parametrize(
    "code",
    [
        "x.flip(0)",
        "x.flip(())",
        "x.roll(0)",
        "x.repeat(1, 1)",
        "x.repeat_interleave(1)",
        "x.tril(5)",
        "x.diag()",
        "x.narrow_copy(0, 0, 1)",
        "tt.cat([x])",
        "tt.stack([x])",
        "x.sum(())",
        "x.cumsum(0)",
        "x.max(0).values",
        "x[0, 0].sum()",
        "x[0, 0].amax()",
        "x[0, 0].prod()",
    ],
)
def test_copies_do_not(code):
    x = tt.zeros(1, 2)
    eval(code).fill_(1)
    assert x.tolist() == [[0, 0]]


@pytest.mark.parametrize("code", ["tt.cat([x, x])", "tt.stack([x, x], -1)", "x[:, [0, 1]]"])
def test_results_of_transposed_matrices_are_row_major(code):
    assert eval(code, {"x": tt.zeros(3, 4).T, "tt": tt}).is_contiguous()


@pytest.mark.parametrize(
    "code", ["tt.cat([x, x], 1)", "x[:, :2]", "x[..., ::2, 1:]", "x.chunk(2, 1)[1]", "x.flip(3)"]
)
def test_channels_last_is_kept_both_ways(code):
    x = tt.zeros(2, 3, 5, 4, requires_grad=True).permute(0, 3, 1, 2)
    result = eval(code)
    (grad,) = tt.autograd.grad(result, x, result.detach().clone())
    assert result.stride()[1] == grad.stride()[1] == 1


@pytest.mark.parametrize("code", ["x.split(1)", "x.chunk(5)", "x.unbind()", "list(x)"])
def test_pieces_share_one_node(code):
    x = tt.zeros(5, 2, requires_grad=True)
    pieces = eval(code)
    assert len({piece.grad_fn.parents[0] for piece in pieces}) == 1
    (pieces[1].sum() + 2 * pieces[3].sum()).backward()
    assert x.grad[:, 0].tolist() == [0, 1, 0, 2, 0]


def test_iteration():
    assert [item.tolist() for item in tt.arange(4).view(2, 2)] == [[0, 1], [2, 3]]
    assert list(tt.zeros(0, 2)) == []
    assert 3 in tt.arange(4).view(2, 2)
    assert 4 not in tt.arange(4)
    with pytest.raises(TypeError, match="cannot iterate over a tensor with no dims"):
        iter(tt.tensor(1))


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("x @ array", "got an array of float32; convert it with tt.as_tensor"),
        ("tt.cat([x, array])", "convert it with tt.as_tensor"),
        ("x.masked_fill(array > 0, 0)", "convert it with tt.as_tensor"),
        ("tt.cat(x)", "expected a list or tuple of tensors, got one tensor"),
        ("tt.stack(row for row in x)", "expected a list or tuple of tensors, got generator"),
        ("x.view(4 / 1)", "expected an integer as a size or a dim, got float"),
    ],
)
def test_arguments_of_the_wrong_kind(code, message):
    with pytest.raises(TypeError, match=message):
        eval(code, {"x": tt.ones(2, 2), "array": np.ones((2, 2), np.float32), "tt": tt})


def test_view_as_complex_copies_where_strides_require_it():
    pairs = tt.arange(6.0).view(2, 3).T
    np.testing.assert_array_equal(tt.view_as_complex(pairs).numpy(), [3j, 1 + 4j, 2 + 5j])


def test_symbolic_pieces_divide_evenly():
    assert joining.split(spec(B, 3 * E), E, -1) == (spec(B, E),) * 3
    assert joining.chunk(spec(B, 3 * E), 3, -1) == (spec(B, E),) * 3
    assert joining.split(spec(3 * E), (E, 2 * E)) == (spec(E), spec(2 * E))
    assert joining.unbind(spec(2, B)) == (spec(B),) * 2
    with pytest.raises(tt.ShapeError, match=r"add up to 3\*E"):
        joining.split(spec(3 * E), (E, E))


def test_pieces_of_an_unknown_number():
    assert joining.unbind(spec(B, E)) == Many(spec(E))
    assert joining.split(spec(4 * B), 4) == Many(spec(4))
    uneven = joining.split(spec(B), 3), joining.chunk(spec(2 * B + 1), 2)
    for pieces in (*uneven, joining.chunk(spec(Unknown()), 3), joining.split(spec(Unknown()), 3)):
        assert isinstance(pieces, Many)
        assert isinstance(pieces.item.shape[0], Unknown)


def test_symbolic_keys_and_equations():
    assert indexing.index(spec(B, E), (indexing.Slice(1), (0, 2, 1))) == spec(B - 1, 3)
    assert einsum.einsum("be,ef->bf", spec(B, E), spec(Unknown(), 4)) == spec(B, 4)
    with pytest.raises(tt.ShapeError, match="needs one size for e"):
        einsum.einsum("be,ef->bf", spec(B, E), spec(B, 4))


def test_a_view_as_another_dtype_is_refused_by_name():
    with pytest.raises(ValueError, match="view cannot read memory as another dtype"):
        tt.ones(2).view(tt.int32)
