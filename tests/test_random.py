"""Random numbers: their distributions, and repeating them."""

import copy
import pickle

import numpy as np
import pytest
from scipy import stats

import typedtensor as tt

COUNT = 70_001  # odd, and more than two of the backend's blocks
DRAWS = [
    lambda **options: tt.rand(5, **options),
    lambda **options: tt.randn(5, dtype=tt.float64, **options),
    lambda **options: tt.rand_like(tt.ones(5), **options),
    lambda **options: tt.randn_like(tt.ones(5), **options),
    lambda **options: tt.randint(1000, (5,), **options),
    lambda **options: tt.randint_like(tt.ones(5), 1000, **options),
    lambda **options: tt.randperm(50, **options),
    lambda **options: tt.bernoulli(tt.full((50,), 0.5), **options),
    lambda **options: tt.multinomial(tt.ones(50), 9, **options),
    lambda **options: tt.normal(tt.zeros(5), 2.0, **options),
    lambda **options: tt.empty(5).uniform_(**options),
    lambda **options: tt.empty(5).normal_(**options),
    lambda **options: tt.empty(5).exponential_(**options),
    lambda **options: tt.empty(50).bernoulli_(**options),
    lambda **options: tt.empty(5).cauchy_(**options),
    lambda **options: tt.empty(5).log_normal_(**options),
    lambda **options: tt.empty(50).geometric_(0.2, **options),
    lambda **options: tt.empty(5).random_(**options),
    lambda **options: tt.poisson(tt.full((50,), 9.0), **options),
]


def follows(values, distribution):
    return stats.kstest(values.double().numpy(), distribution.cdf).pvalue > 1e-3


def has_frequencies(indices, weights):
    weights = np.array(weights) / np.sum(weights)
    counts = np.bincount(indices.flatten().long().numpy(), minlength=len(weights))
    assert not counts[weights == 0].any()
    return stats.chisquare(counts[weights > 0], weights[weights > 0] * counts.sum()).pvalue > 1e-3


@pytest.mark.parametrize("draw", DRAWS)
def test_a_generator_repeats_itself_and_leaves_the_default_alone(draw):
    before, generator = tt.get_rng_state(), tt.Generator().manual_seed(7)
    first, second = draw(generator=generator), draw(generator=generator)
    assert not first.equal(second)
    assert first.equal(draw(generator=generator.manual_seed(7)))
    assert before.equal(tt.get_rng_state())
    tt.manual_seed(7)
    assert first.equal(draw())


@pytest.mark.parametrize("draw", DRAWS)
def test_a_state_resumes_the_sequence(draw):
    tt.randint(9, (3,))  # leaves half a word unused
    state = tt.get_rng_state()
    expected = draw()
    tt.manual_seed(1)
    tt.set_rng_state(state)
    assert (state.dtype, tt.initial_seed()) == (tt.uint8, 0)
    assert draw().equal(expected)


def test_a_generator_can_be_copied():
    generator = tt.Generator().manual_seed(-1)
    copies = [copy.deepcopy(generator), pickle.loads(pickle.dumps(generator))]
    expected = tt.rand(3, generator=generator)
    assert all(tt.rand(3, generator=each).equal(expected) for each in copies)
    assert generator.initial_seed() == 2**64 - 1
    assert generator.seed() == generator.initial_seed() != copies[0].seed()


@pytest.mark.parametrize("dtype", [tt.float32, tt.float64])
def test_continuous_distributions(dtype):
    values = tt.empty(COUNT, dtype=dtype)
    assert follows(tt.rand_like(values), stats.uniform())
    assert follows(tt.randn_like(values), stats.norm())
    assert follows(values.uniform_(-2, 3), stats.uniform(-2, 5))
    assert follows(values.normal_(1, 3), stats.norm(1, 3))
    assert follows(values.exponential_(4), stats.expon(scale=0.25))
    assert follows(tt.normal(values.fill_(2), values), stats.norm(2, 2))


def test_normal_numbers_made_in_pairs_are_independent():
    first, second = tt.randn(2, 10_000).numpy()
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.04
    assert abs(np.corrcoef(first**2, second**2)[0, 1]) < 0.04


def test_complex_parts_share_the_variance():
    values = tt.randn(COUNT, dtype=tt.complex64)
    assert follows(values.real, stats.norm(0, 0.5**0.5))
    assert follows(values.imag, stats.norm(0, 0.5**0.5))
    assert follows(tt.rand(COUNT, dtype=tt.complex128).imag, stats.uniform())


@pytest.mark.parametrize("dtype", [tt.float16, tt.bfloat16])
def test_half_precision_stays_below_the_upper_bound(dtype):
    values = tt.rand(COUNT, dtype=dtype)
    assert values.min() == 0
    assert 0.99 < values.max() < 1
    assert 2.9 < values.uniform_(2, 3).max() < 3


def test_discrete_distributions():
    weights = [0.0, 1.0, 0.0, 3.0, 6.0, 0.0]
    rows = tt.tensor(weights).expand(5000, 6)
    assert has_frequencies(tt.randint(2, 5, (COUNT,)), [0, 0, 1, 1, 1])
    assert has_frequencies(tt.empty(COUNT, dtype=tt.bool).bernoulli_(0.3), [7, 3])
    assert has_frequencies(tt.full((COUNT,), 0.9).bernoulli(), [1, 9])
    assert has_frequencies(rows.multinomial(1), weights)
    assert has_frequencies(rows[:2].multinomial(5000, replacement=True), weights)
    distinct = rows.multinomial(3)
    assert has_frequencies(distinct[:, 0], weights)
    assert (distinct.sort().values == tt.tensor([1, 3, 4])).all()
    assert sorted(tt.randperm(100).tolist()) == list(range(100))


def test_certain_outcomes_are_certain():
    assert tt.empty(COUNT).bernoulli_(1).all()
    assert not tt.empty(COUNT).bernoulli_(0).any()
    assert tt.tensor([0.0, 1.0]).expand(999, 2).bernoulli().sum(0).tolist() == [0, 999]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tt.tensor([1.5]).bernoulli(), "from 0 to 1"),
        (lambda: tt.ones(1).bernoulli_(-0.1), "from 0 to 1"),
        (lambda: tt.tensor([1.0, -1.0]).multinomial(1), "negative, infinite or NaN"),
        (lambda: tt.tensor([1.0, np.nan]).multinomial(1), "negative, infinite or NaN"),
        (lambda: tt.zeros(2).multinomial(1), "above zero"),
        (lambda: tt.ones(1).normal_(0, -1), "cannot be negative"),
        (lambda: tt.ones(1).uniform_(1, 0), "bounds in order"),
        (lambda: tt.manual_seed(2**64), "64 bits"),
        (lambda: tt.set_rng_state(tt.zeros(5056, dtype=tt.uint8)), "PyTorch's states"),
    ],
)
def test_bad_parameters_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_long_tailed_fills():
    assert follows(tt.empty(COUNT).cauchy_(1, 3), stats.cauchy(1, 3))
    assert follows(tt.empty(COUNT).log_normal_(1, 0.5), stats.lognorm(0.5, scale=np.e))


def test_counts_of_events_and_of_trials():
    for counts, law in (
        (tt.poisson(tt.full((COUNT,), 2.5)), stats.poisson(2.5)),
        (tt.empty(COUNT, dtype=tt.int32).geometric_(0.3), stats.geom(0.3)),
    ):
        assert has_frequencies(counts.clamp(max=7), [*law.pmf(range(7)), law.sf(6)])


@pytest.mark.parametrize(
    ("dtype", "bounds", "weights"),
    [
        (tt.int64, (3,), [1, 1, 1]),
        (tt.float32, (2, 4), [0, 0, 1, 1]),
        (tt.bool, (), [1, 1]),
        (tt.int8, (), [1] * 128),
        (tt.bfloat16, (), [1] * 257),
    ],
)
def test_a_fill_with_integers_covers_its_range(dtype, bounds, weights):
    assert has_frequencies(tt.empty(COUNT, dtype=dtype).random_(*bounds), weights)


def test_a_fill_with_int64_reaches_its_top_bit():
    assert follows(tt.empty(1000, dtype=tt.int64).random_(), stats.uniform(0, 2.0**63))
