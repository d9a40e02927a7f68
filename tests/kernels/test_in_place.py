"""In-place ops that write a huge tensor with no result in between."""

import pytest

import typedtensor as tt
import typedtensor.nn.functional as F
from tests.kernels.comparing import taken
from typedtensor._backend.kernels import HUGE, numpy_forms_only

pytestmark = pytest.mark.usefixtures("compiled")

SHAPE = (HUGE // 256, 257)
WRITES = {
    "neg_": lambda x, y: x.neg_(),
    "clamp_": lambda x, y: x.clamp_(max=y[0]),
    "lerp_": lambda x, y: x.lerp_(y, 0.25),
    "addcmul_": lambda x, y: x.addcmul_(x, y[:, :1], value=-3),
    "masked_fill_": lambda x, y: x.masked_fill_(y > 0, 2),
    "tril_": lambda x, y: x.tril_(-3),
    "triu_": lambda x, y: x.triu_(),
    "hardtanh": lambda x, y: F.hardtanh(x, inplace=True),
}


def drawn(rng, dtype=tt.float32):
    return tt.from_numpy(rng.standard_normal(SHAPE, "float32")).to(dtype)


@pytest.mark.parametrize("dtype", [tt.float32, tt.bfloat16])
@pytest.mark.parametrize("name", WRITES)
def test_the_result_is_that_of_a_copy(rng, name, dtype):
    whole, other = drawn(rng, dtype), drawn(rng, dtype)[:, 1:]
    wanted = whole.clone()
    with taken("writer_of"):
        assert WRITES[name](view := whole[:, 1:], other) is view
    with numpy_forms_only():
        WRITES[name](wanted[:, 1:], other)
    assert tt.equal(whole, wanted)


def test_an_operand_that_overlaps_in_part_is_read_before_the_write(rng):
    x = drawn(rng).flatten()
    wanted = x[1:].lerp(x[:-1], 0.25)
    assert tt.equal(x[1:].lerp_(x[:-1], 0.25), wanted)


def test_the_write_is_checked_and_counted(rng):
    x, weight = drawn(rng), tt.ones(1, requires_grad=True)
    product = (weight * x).sum()
    x.neg_()
    with pytest.raises(RuntimeError, match="changed in place"):
        product.backward()
    with pytest.raises(RuntimeError, match="several elements in one place"):
        x[0].expand(SHAPE).neg_()
    with pytest.raises(RuntimeError, match="leaf that requires grad"):
        x.requires_grad_().neg_()


def test_a_call_that_does_not_fit_is_refused_in_its_own_words_and_writes_nothing(rng):
    x = drawn(rng)
    whole, before = x.long(), x.clone()
    with pytest.raises(RuntimeError, match="257"):
        x.lerp_(x[:, :5], 0.5)
    with pytest.raises(RuntimeError, match="257"):
        x.clamp_(tt.zeros(2, 1, 1))
    with pytest.raises(RuntimeError, match="Int64"):
        whole.exp_()
    with pytest.raises(ZeroDivisionError):
        whole.remainder_(whole)
    assert tt.equal(x, before)
    assert tt.equal(whole, before.long())
