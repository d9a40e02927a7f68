"""Where CuPy on its own would give another answer than the CPU's."""

import itertools
import math

import pytest

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor._rules.dtypes import DTYPES

each_dtype = pytest.mark.parametrize("dtype", DTYPES, ids=lambda dtype: dtype.name)


@each_dtype
def test_repeated_indices_accumulate(dtype, gpu):
    def added(device):
        values = (tt.tensor([1, 2, 3, 4]) * (1 + 2j if dtype.is_complex else 1)).to(device, dtype)
        places = tt.tensor([0, 0, 2, 0], device=device)
        return values.new_zeros(3).index_add_(0, places, values).tolist()

    assert added(gpu) == added("cpu")


@each_dtype
def test_the_last_write_to_a_place_wins(dtype, gpu):
    x = tt.zeros(2, 3, dtype=dtype, device=gpu)
    x[:, tt.tensor([0, 2, -3, 2], device=gpu)] = tt.tensor([[0, 3, 1, 0]]).to(dtype)
    assert x.tolist() == [[1, 0, 0], [1, 0, 0]]


@pytest.mark.parametrize("code", ["x[1:] = x[:-1]", "x[1:].copy_(x[:-1])"])
def test_a_write_may_overlap_its_source(code, gpu):
    x = tt.arange(4.0, device=gpu)
    exec(code, {"x": x})
    assert x.tolist() == [0, 0, 1, 2]


def test_repeated_indices_multiply(gpu):
    x, places = tt.ones(2, device=gpu), tt.tensor([0, 0], device=gpu)
    assert x.scatter_(0, places, x + 2, reduce="multiply").tolist() == [9, 1]


@pytest.mark.parametrize("dtype", [tt.float16, tt.bfloat16])
def test_half_types_accumulate_in_float32(dtype, gpu):
    ones = tt.ones(2, 4096, dtype=dtype, device=gpu, requires_grad=True)
    zeros, table = tt.zeros(4096, dtype=tt.int64, device=gpu), ones[:1, :2]
    totals = [
        ones.sum(1),
        ones.t().contiguous().sum(0),
        ones[None] @ ones.t()[None],
        F.conv1d(ones[:1, :, None], ones[:, :, None]),
        tt.autograd.grad(table[zeros].sum(), table)[0],
        tt.autograd.grad(F.embedding(zeros, table).sum(), table)[0],
    ]
    for total in totals:
        assert (total.dtype, set(total.flatten().tolist())) == (dtype, {4096})


@pytest.mark.parametrize("name", ["floor_divide", "remainder", "fmod"])
@pytest.mark.parametrize("dtype", [tt.float32, tt.float64, tt.int64])
def test_division_is_exact(name, dtype, gpu):
    pairs = [(2**62 + 1, 7), (-(2**62) - 3, 10), (7, -2), (-7, -2), (6, -3), (0, -3)]
    if dtype is not tt.int64:
        pairs += [(1, 0.1), (1e30, 3), (5, math.inf), (-5, math.inf), (1, 0), (math.inf, 2)]

    def results(device):
        x, y = tt.tensor(pairs, dtype=dtype, device=device).t()
        divide = getattr(tt, name)
        return repr([each.tolist() for each in (divide(x, y), divide(x, 3), divide(x[2], y))])

    assert results(gpu) == results("cpu")


@pytest.mark.parametrize("name", ["bitwise_left_shift", "bitwise_right_shift"])
@pytest.mark.parametrize("dtype", [tt.uint8, tt.int8, tt.int64])
def test_a_shift_out_of_range_moves_every_bit_out(name, dtype, gpu):
    def shifted(device):
        x = tt.tensor([[-1], [5], [-128]], device=device).to(dtype)
        counts = tt.tensor([0, 1, 7, 8, 63, 64, 65, -1, -64, 2**32], device=device).to(dtype)
        return getattr(tt, name)(x, counts).tolist()

    assert shifted(gpu) == shifted("cpu")


@pytest.mark.parametrize("dtype", [tt.int32, tt.int64])
def test_kernels_take_indices_in_either_width_and_any_layout(dtype, gpu):
    table = tt.zeros(3, 2, device=gpu, requires_grad=True)
    indices = tt.tensor([[2, 9], [0, 9], [2, 9]], dtype=dtype, device=gpu)[:, 0]
    F.embedding(indices, table).sum().backward()
    assert table.grad.tolist() == [[1, 1], [0, 0], [2, 2]]


BINARY = """add sub mul div floor_divide remainder fmod pow float_power copysign xlogy eq lt
bitwise_and bitwise_left_shift bitwise_right_shift clamp_min isclose logaddexp maximum"""


@pytest.mark.parametrize("dtype", [tt.bool, tt.int8, tt.int64, tt.bfloat16, tt.complex64])
@pytest.mark.parametrize("name", BINARY.split())
def test_a_number_may_be_either_operand(name, dtype, gpu):
    def outcome(device, number, order):
        x = tt.tensor([1, 2, 3], device=device).to(dtype)
        try:
            result = getattr(tt, name)(*[x, number][::order])
        except (tt.DTypeError, TypeError) as error:
            return str(error), []
        return result.dtype, result.tolist()

    for number, order in itertools.product((True, 4, -3, 0.5), (1, -1)):
        kind, values = outcome("cpu", number, order)
        assert outcome(gpu, number, order) == (kind, pytest.approx(values, rel=1e-5, nan_ok=True))


@pytest.mark.parametrize(
    "code",
    ["x.argsort({})", "x.cumsum({})", "x.cumprod({})", "x.sort({})", "x.topk(2, {})", "x.mode({})"],
)
@pytest.mark.parametrize("dim", [0, 1])
def test_work_along_a_dim_gives_results_that_can_be_viewed(code, dim, gpu):
    results = eval(code.format(dim), {"x": tt.rand(2, 3, 4, device=gpu)})
    assert all(
        each.is_contiguous() for each in (results if isinstance(results, tuple) else [results])
    )


def test_topk_ranks_nan_highest(gpu):
    x = tt.arange(100.0, device=gpu)
    x[7] = math.nan
    assert x.topk(3).indices.tolist() == [7, 99, 98]


@each_dtype
def test_choosing_keeps_the_dtype(dtype, gpu):
    x = tt.tensor([0, 1], device=gpu).to(dtype)
    for chosen in (x.where(x != 0, x[1]), x.masked_fill(x == 0, True), x.nan_to_num()[[1, 1]]):
        assert (chosen.dtype, chosen.tolist()) == (dtype, [1, 1])


def test_a_tensor_with_no_dims_gets_a_gradient_with_none(gpu):
    x = tt.tensor(2.0, device=gpu, requires_grad=True)
    (x[None, None] * 3).sum().backward()
    assert x.grad.tolist() == 3


def test_mixed_precision_rounds_operands_and_nothing_else(gpu):
    x = tt.full((1, 2, 3, 3), 1 + 2**-10, device=gpu, requires_grad=True)
    with tt.mixed_precision():
        results = [x @ x, F.linear(x, x[0, 0]), F.conv2d(x, x)]
        attended = F.scaled_dot_product_attention(x, x, x[..., :1, :].expand(1, 2, 3, 3))
    for result, terms in zip(results, (3, 3, 18), strict=True):
        assert (result.dtype, set(result.flatten().tolist())) == (tt.float32, {terms})
    assert attended.dtype is tt.float32
    assert set((x @ x).flatten().tolist()) != {3}
