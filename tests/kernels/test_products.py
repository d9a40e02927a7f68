import numpy as np
import pytest

import typedtensor as tt
import typedtensor.nn.functional as F
from tests.kernels.comparing import assert_agrees, evaluate, flip, floats, size, spoiled
from typedtensor._backend.kernels import numpy_forms_only

pytestmark = pytest.mark.usefixtures("build")


def test_matrices(rng):
    for _ in range(80):
        rows, depth, columns = size(rng), size(rng), size(rng)
        assert_agrees("matmul", tt.matmul, floats(rng, rows, depth), floats(rng, depth, columns))


@pytest.mark.parametrize(
    ("rows", "depth", "columns"),
    [(301, 790, 277), (5, 40_000, 9), (1, 770, 2100), (2, 1000, 1), (3000, 3, 70), (13, 2, 60_000)],
)
def test_matrices_that_are_cut_into_blocks_and_tasks(rng, build, rows, depth, columns):
    for threads in (1, 2, 6):
        build.set_thread_count(threads)
        assert_agrees("matmul", tt.matmul, floats(rng, rows, depth), floats(rng, depth, columns))
        input, weight = floats(rng, rows, depth), floats(rng, columns, depth)
        assert_agrees("affine", F.linear, input, weight, floats(rng, columns))


@pytest.mark.parametrize("rows", [1, 2, 4, 7, 12])
def test_few_rows_beside_a_large_matrix(rng, rows):
    left, right = (rng.standard_normal((n, 421), np.float32) for n in (rows, 333))
    assert_agrees("affine", F.linear, left, right, floats(rng, 333))
    assert_agrees("matmul", tt.matmul, left, right.T.copy())


@pytest.mark.parametrize(
    ("left", "right"), [((3,), (3,)), ((2, 1), (1, 5)), ((), (4,)), ((7, 2, 3), (3,)), ((1,), (2,))]
)
def test_batches_broadcast(rng, left, right):
    for _ in range(6):
        rows, depth, columns = size(rng), size(rng), size(rng)
        arrays = floats(rng, *left, rows, depth), floats(rng, *right, depth, columns)
        assert_agrees("matmul", tt.matmul, *arrays)


def test_linear(rng):
    for _ in range(60):
        leading = [size(rng, 9) for _ in range(rng.integers(4))]
        depth, width = size(rng), size(rng)
        bias = floats(rng, width) if flip(rng) else None
        arrays = floats(rng, *leading, depth), floats(rng, width, depth), bias
        assert_agrees("affine", F.linear, *arrays)


@pytest.mark.parametrize(
    ("rows", "depth", "columns"), [(0, 3, 4), (3, 0, 20), (3, 4, 0), (0, 0, 0)]
)
def test_empty(rng, rows, depth, columns):
    assert_agrees("matmul", tt.matmul, floats(rng, rows, depth), floats(rng, depth, columns))
    arrays = floats(rng, rows, depth), floats(rng, columns, depth), floats(rng, columns)
    assert_agrees("affine", F.linear, *arrays)


def test_expanded_operands(rng):
    def product(left, right):
        return left.expand(40, 30) @ right.expand(30, 50)

    assert_agrees("matmul", product, floats(rng, 40, 1), floats(rng, 1, 50))
    assert_agrees("matmul", product, floats(rng, 1, 30), floats(rng, 30, 1))


@pytest.mark.parametrize("mixed", [False, True])
def test_nan_and_infinity_stay_in_their_rows_and_columns(rng, mixed):
    product = tt.mixed_precision(mixed)(tt.matmul)
    left, right = spoiled(rng, floats(rng, 19, 21)), spoiled(rng, floats(rng, 21, 35))
    assert_agrees("matmul", product, left, right, dtype=np.float32)


def test_mixed_precision_rounds_as_the_numpy_form_does(rng):
    for _ in range(40):
        rows, depth, columns = size(rng), size(rng) * rng.choice([1, 7]), size(rng)
        arrays = floats(rng, rows, depth), floats(rng, columns, depth), floats(rng, columns)
        assert_agrees("affine", tt.mixed_precision()(F.linear), *arrays, dtype=np.float32)


@pytest.mark.parametrize("function", [tt.matmul, F.linear])
def test_gradients_keep_the_precision_of_their_forward_pass(function):
    arrays = [np.full((1, 1), 1 + 2**-10, np.float32)] * 2
    seed = evaluate(tt.clone, arrays[:1])[1]
    rounded_seed = tt.from_numpy(seed).bfloat16().float().item()

    def check():
        mixed = evaluate(tt.mixed_precision()(function), arrays)
        assert [each.item() for each in mixed] == [1, rounded_seed, rounded_seed]
        with tt.mixed_precision():
            full = evaluate(tt.mixed_precision(enabled=False)(function), arrays)
        assert full[1] == full[2] == seed * arrays[0]

    check()
    with numpy_forms_only():
        check()


def attention_arrays(rng, queries, keys):
    batch, heads, width, value_width = size(rng, 2), size(rng, 3), size(rng, 65), size(rng, 65)
    return (
        floats(rng, batch, heads, queries, width),
        floats(rng, batch, heads, keys, width),
        floats(rng, batch, heads, keys, value_width),
    )


def test_attention(rng):
    for _ in range(25):
        is_causal = flip(rng)
        assert_agrees(
            "attend",
            lambda *qkv: F.scaled_dot_product_attention(*qkv, is_causal=is_causal),  # noqa: B023
            *attention_arrays(rng, size(rng), size(rng)),
        )


def test_attention_with_masks_and_queries_that_see_nothing(rng):
    for _ in range(20):
        queries, keys = size(rng), size(rng)
        visible = rng.random((queries if flip(rng) else 1, keys)) < 0.6
        visible[-1] &= len(visible) == 1
        added = np.where(visible, floats(rng, *visible.shape), np.float32(-np.inf))
        arrays = attention_arrays(rng, queries, keys)
        assert_agrees(
            "attend", F.scaled_dot_product_attention, *arrays, visible if flip(rng) else added
        )


@pytest.mark.parametrize(("queries", "keys"), [(0, 5), (5, 0), (500, 900)])
def test_attention_over_nothing_and_over_much(rng, queries, keys):
    arrays = floats(rng, 1, 1, queries, 8), floats(rng, 1, 1, keys, 8), floats(rng, 1, 1, keys, 5)
    assert_agrees("attend", F.scaled_dot_product_attention, *arrays)


@pytest.mark.parametrize("p", [1e-12, 0.1, 0.7, 1])
def test_attention_drops_the_weights_that_the_numpy_form_does(rng, p):
    def attention(*given):
        tt.manual_seed(3)
        return F.scaled_dot_product_attention(*given, dropout_p=p, is_causal=len(given) == 3)

    for _ in range(3):
        queries, keys = size(rng), size(rng)
        masks = [floats(rng, queries, keys)] * flip(rng)
        assert_agrees("attend", attention, *attention_arrays(rng, queries, keys), *masks)


def test_attention_drops_each_weight_independently():
    tt.manual_seed(0)
    nothing, count = tt.zeros(2, 2, 128, 1), 4 * 128 * 128
    first, second = (
        F.scaled_dot_product_attention(nothing, nothing, 128 * tt.eye(128), dropout_p=0.25).numpy()
        for _ in range(2)
    )
    np.testing.assert_allclose(np.unique(first), [0, 4 / 3], rtol=1e-6)
    others = [second, *(np.roll(first, 1, axis) for axis in range(4)), first.swapaxes(2, 3)[::-1]]
    assert abs(first.mean() - 1) < 3 / count**0.5
    assert all(abs(((first - 1) * (other - 1)).mean()) < 2 / count**0.5 for other in others)


def test_attention_keeps_a_nan_to_its_query(rng):
    query, key, value = attention_arrays(rng, 20, 30)
    query[0, 0, 3, 0] = np.nan
    assert_agrees("attend", F.scaled_dot_product_attention, query, key, value)


def test_attention_in_mixed_precision(rng):
    # Weights that differ in their last bit can round to neighbouring bfloat16 values.
    attention = tt.mixed_precision()(F.scaled_dot_product_attention)
    arrays = attention_arrays(rng, 70, 51)
    assert_agrees("attend", attention, *arrays, tolerance=2**-8, dtype=np.float32)
    assert not np.allclose(
        evaluate(attention, arrays)[0], evaluate(F.scaled_dot_product_attention, arrays)[0], 0, 1e-5
    )
