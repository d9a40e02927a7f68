import io

import numpy as np
import pytest
import torch

import typedtensor as tt
from typedtensor import optim

CASES = [
    {"lr": 0.1},
    {"lr": 0.5, "max_iter": 3, "history_size": 2},
    {"line_search_fn": "strong_wolfe"},
    {"line_search_fn": "strong_wolfe", "lr": 30, "max_iter": 4},
    {"line_search_fn": "strong_wolfe", "lr": 1e-4, "max_iter": 2, "max_eval": 9},
    {"line_search_fn": "strong_wolfe", "lr": 1e-4, "max_iter": 1},
]


class Problem:
    """Rosenbrock's valley, with a complex parameter and an unused one beside it."""

    def __init__(self, library, options, device="cpu"):
        starts = [np.array([[-1.2, 0.5], [1.0, 0.3]]), np.array([1 + 2j]), np.ones(2)]
        self.weights = [library.tensor(each).to(device).requires_grad_() for each in starts]
        self.optimizer, self.losses = library.optim.LBFGS(self.weights, **options), []

    def closure(self):
        self.optimizer.zero_grad()
        (x, y), z, _ = self.weights
        loss = (10 * (y - x**2) ** 2 + (1 - x) ** 2).sum() + ((z - 1j).abs() ** 2).sum()
        loss.backward()
        self.losses.append(loss.item())
        return loss

    def run(self, steps):
        self.losses = []
        firsts = [self.optimizer.step(self.closure).item() for _ in range(steps)]
        return [*firsts, *self.losses, *self.weights[0].flatten().tolist()]

    def take_on(self, other, state):
        for own, theirs in zip(self.weights, other.weights, strict=True):
            own.detach().copy_(tt.as_tensor(theirs.detach()))
        self.optimizer.load_state_dict(state)


@pytest.mark.parametrize("options", CASES, ids=str)
def test_evaluates_where_pytorch_does(options, device):
    expected = Problem(torch, options).run(4)
    assert Problem(tt, options, device).run(4) == pytest.approx(expected, rel=1e-6, abs=1e-9)


@pytest.mark.parametrize("options", CASES, ids=str)
@pytest.mark.parametrize("library", [tt, torch], ids=["ours", "pytorch"])
def test_resumes(library, options):
    old, new, file = Problem(library, options), Problem(tt, {}), io.BytesIO()
    old.run(1)
    library.save(old.optimizer.state_dict(), file)
    new.take_on(old, tt.load(io.BytesIO(file.getvalue())))
    expected = old.run(2)
    assert new.run(2) == (expected if library is tt else pytest.approx(expected, 1e-6, 1e-9))


def test_the_search_backs_away_from_a_nan():
    x = tt.tensor([3.0], requires_grad=True)
    optimizer = optim.LBFGS([x], lr=50, line_search_fn="strong_wolfe")

    def closure():
        optimizer.zero_grad()
        (loss := (x - x.log()).sum()).backward()
        return loss

    for _ in range(3):
        optimizer.step(closure)
    assert x.item() == pytest.approx(1, abs=1e-2)


def test_mistakes():
    a, b = tt.ones(1), tt.ones(2)
    with pytest.raises(ValueError, match="only one group"):
        optim.LBFGS([{"params": [a]}, {"params": [b]}])
    with pytest.raises(ValueError, match="strong_wolfe"):
        optim.LBFGS([a], line_search_fn="wolfe")
    with pytest.raises(TypeError, match="must return the loss"):
        optim.LBFGS([a]).step(lambda: None)
    (old := Problem(tt, {})).run(1)
    with pytest.raises(ValueError, match="is for 8 numbers"):
        optim.LBFGS([a, b, tt.ones(1)]).load_state_dict(old.optimizer.state_dict())
