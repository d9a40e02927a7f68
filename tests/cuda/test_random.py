"""Random numbers drawn on the GPU."""

import numpy as np
import pytest
import torch

import typedtensor as tt


def test_the_generator_is_philox(gpu_in_both_orders, monkeypatch):
    monkeypatch.setattr("typedtensor._backend.cuda.random.key", lambda source: 0)
    known_answer = [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]  # Random123's, for all zeros
    drawn = tt.rand(4, device=gpu_in_both_orders) * 2**24
    assert drawn.tolist() == [word >> 8 for word in known_answer]


@pytest.mark.parametrize(
    ("draw", "law"), [(tt.rand, torch.positive), (tt.randn, torch.special.ndtr)]
)
def test_draws_follow_their_law_and_are_unrelated(draw, law, gpu_in_both_orders):
    first, second = (draw(20001, device=gpu_in_both_orders).cpu().numpy() for _ in range(2))
    shares = law(torch.tensor(np.sort(first))).numpy()
    # Kolmogorov's bound, which a true sample passes 999 times in 1,000.
    assert np.abs(shares - np.linspace(0, 1, first.size)).max() < 1.95 / first.size**0.5
    for other in (second, *(np.roll(first, lag) for lag in (1, 2, 4))):
        assert abs(np.corrcoef(first, other)[0, 1]) < 0.03


@pytest.mark.parametrize("dtype", [tt.float32, tt.float16, tt.bfloat16, tt.bool, tt.float64])
def test_coin_flips(dtype, gpu_in_both_orders):
    flips = tt.empty(20001, dtype=dtype, device=gpu_in_both_orders)
    assert flips.bernoulli_(0.3).float().mean().item() == pytest.approx(0.3, abs=0.015)
    assert not flips.bernoulli_(0).any()
    assert flips.bernoulli_(1).all()


def test_a_seed_or_a_saved_state_repeats_the_draws(gpu, monkeypatch):
    def draws():
        made = (tt.randn(2000, device=gpu), tt.randint(9, (5,), device=gpu), tt.rand(3))
        return [each.tolist() for each in made]

    tt.cuda.manual_seed(3)
    first, states, second = draws(), tt.cuda.get_rng_state_all(), draws()
    assert first != second
    assert len(states) == tt.cuda.device_count()
    tt.cuda.set_rng_state_all(states)
    assert draws() == second
    monkeypatch.setattr("typedtensor._backend.cuda.launching.MAX_BLOCKS", 1)
    tt.manual_seed(3)
    assert draws() == first
    with pytest.raises(ValueError, match="share one generator"):
        tt.cuda.set_rng_state_all([states[0], tt.Generator().get_state()])


def test_draws_stay_on_the_gpu(stand_in):
    tt.rand(9, device="cuda").normal_().bernoulli_()
    assert stand_in.launches.keys() == {"draw_uniform", "draw_normal", "draw_bernoulli"}
    assert not stand_in.traffic.total()
