"""Schedules that are cut to integers depend on the last bit of `linspace`."""

import pytest
import torch

import typedtensor as tt


@pytest.mark.parametrize(("steps", "index", "expected"), [(27, 13, 498), (3, 1, 499)])
def test_a_schedule_has_pytorchs_time_steps(steps, index, expected):
    assert tt.linspace(-1, 999, steps).int()[index].item() == expected


@pytest.mark.skipif(
    torch.backends.cpu.get_cpu_capability() == "DEFAULT", reason="PyTorch then rounds twice"
)
@pytest.mark.parametrize(("start", "end"), [(-1, 999), (0, 1), (1e-4, 0.02), (3.3, -7.1)])
def test_float32_has_pytorchs_bits(start, end):
    for steps in range(130):
        assert tt.linspace(start, end, steps).tolist() == torch.linspace(start, end, steps).tolist()
