import copy
import io
import math

import pytest
import torch

import typedtensor as tt
from typedtensor import nn
from typedtensor.optim import lr_scheduler

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # PyTorch's, on the order of steps


class Fading:
    """A factor with state of its own."""

    def __init__(self):
        self.calls = 0

    def __call__(self, step):
        self.calls += 1
        return 1 / self.calls


def own_subclass(s, o):
    class Noam(s._LRScheduler):
        def __init__(self, optimizer, warmup):
            self.warmup = warmup
            super().__init__(optimizer)

        def get_lr(self):
            assert self._get_lr_called_within_step
            scale = min(self._step_count**-0.5, self._step_count * self.warmup**-1.5)
            return [base * scale for base in self.base_lrs]

    return Noam(o, 5)


JUMPING = [
    "s.LambdaLR(o, lambda step: 0.9**step)",
    "s.StepLR(o, 3, 0.5)",
    "s.MultiStepLR(o, [9, 0, 4, 4], 0.5)",
    "s.ConstantLR(o)",
    "s.LinearLR(o, 0.1, 0.8, 7)",
    "s.ExponentialLR(o, 0.9)",
    "s.PolynomialLR(o, 12, 2.0)",
    "s.CosineAnnealingLR(o, 7, 0.01)",
    "s.CosineAnnealingWarmRestarts(o, 4)",
    "s.CosineAnnealingWarmRestarts(o, 3, 2, 0.01)",
    "s.CyclicLR(o, 0.01, [0.1, 0.2], 3, 5)",
    "s.OneCycleLR(o, [0.1, 0.2], 30)",
]
CASES = [
    *JUMPING,
    "s.LambdaLR(o, [Fading(), lambda step: 1 - step / 5])",
    "s.MultiplicativeLR(o, lambda step: 1 - step / 50)",
    "s.LinearLR(o, 1.0, 0.0, 7)",
    "s.LinearLR(o, total_iters=4.5)",
    "s.CyclicLR(o, 0.01, 0.1, 4, mode='triangular2')",
    "s.CyclicLR(o, 0.01, 0.1, 4, mode='exp_range', gamma=0.9, cycle_momentum=False)",
    "s.CyclicLR(o, 0.01, 0.1, 4, scale_fn=lambda x: 1 / (1 + x), scale_mode='iterations')",
    "s.OneCycleLR(o, 0.1, epochs=5, steps_per_epoch=6, three_phase=True, anneal_strategy='linear')",
    "s.ReduceLROnPlateau(o, patience=1, cooldown=2, factor=0.5, min_lr=[0.02, 0])",
    "s.ReduceLROnPlateau(o, 'max', patience=0, threshold=0.3, threshold_mode='abs', eps=1e-5)",
    "s.ChainedScheduler([s.ConstantLR(o, 0.5, 4), s.CosineAnnealingLR(o, 6), s.StepLR(o, 5)])",
    "s.SequentialLR(o, [s.LinearLR(o, 0.1), s.CosineAnnealingLR(o, 9), s.StepLR(o, 2)], [5, 20])",
    "s.SequentialLR(o, [s.ConstantLR(o), s.CosineAnnealingWarmRestarts(o, 4, 2)], [3])",
    "s.SequentialLR(o, [s.ConstantLR(o), s.ExponentialLR(o, 0.9)], [0])",
    "s.SequentialLR(o, [s.ChainedScheduler([s.ExponentialLR(o, 0.9)]), s.LinearLR(o)], [4])",
    "own_subclass(s, o)",
]


def built(library, code, kind="SGD"):
    weights = [library.ones(1, requires_grad=True) for _ in range(2)]
    groups = [{"params": weights[:1]}, {"params": weights[1:], "lr": 0.5}]
    optimizer = getattr(library.optim, kind)(groups, lr=0.1)
    return optimizer, eval(code, globals() | {"s": library.optim.lr_scheduler, "o": optimizer})


def numbers(optimizer, scheduler):
    groups = optimizer.param_groups
    momentums = [group.get("betas", [group.get("momentum")])[0] for group in groups]
    return [*(group["lr"] for group in groups), *scheduler.get_last_lr(), *momentums]


def run(optimizer, scheduler, steps):
    seen = []
    for step in steps:
        seen += numbers(optimizer, scheduler)
        metric = [math.sin(step) + 2] if "Plateau" in type(scheduler).__name__ else []
        scheduler.step(*metric)
    return seen


def close_to(expected):
    return pytest.approx(expected, rel=1e-12, abs=1e-15)


def test_every_scheduler_has_a_case():
    assert not [n for n in lr_scheduler.__all__ if n != "LRScheduler" and n not in str(CASES)]


@pytest.mark.parametrize("kind", ["SGD", "Adam"])
@pytest.mark.parametrize("code", CASES)
def test_gives_the_numbers_of_pytorch(code, kind):
    ours, theirs = (run(*built(library, code, kind), range(30)) for library in (tt, torch))
    assert ours == close_to(theirs)


@pytest.mark.parametrize("code", JUMPING)
def test_jumps_to_an_epoch_as_pytorch_does(code):
    ours, theirs = built(tt, code), built(torch, code)
    for epoch in [11, None, 2, None, 0, 25, *[3.25, 9.5] * ("Restarts" in code)]:
        ours[1].step(epoch)
        theirs[1].step(epoch)
        assert numbers(*ours) == close_to(numbers(*theirs))


@pytest.mark.parametrize("code", JUMPING)
def test_last_epoch_goes_on_as_in_pytorch(code):
    def resumed(library):
        optimizer, scheduler = built(library, code)
        run(optimizer, scheduler, range(6))
        names = {"s": library.optim.lr_scheduler, "o": optimizer}
        return run(optimizer, eval(f"{code[:-1]}, last_epoch=5)", names), range(9))

    assert resumed(tt) == close_to(resumed(torch))


@pytest.mark.parametrize("code", CASES)
def test_resumes_exactly(code):
    model, (optimizer, scheduler) = nn.Linear(1, 1), built(tt, code, "Adam")
    run(optimizer, scheduler, range(8))
    plain, whole, copied = io.BytesIO(), io.BytesIO(), copy.deepcopy((optimizer, scheduler))
    tt.save([optimizer.state_dict(), scheduler.state_dict()], plain)
    tt.save_training(whole, model, optimizer, scheduler=scheduler)
    expected = run(optimizer, scheduler, range(8, 30))
    assert run(*copied, range(8, 30)) == expected

    parts = built(tt, code, "Adam")
    for part, state in zip(parts, tt.load(io.BytesIO(plain.getvalue())), strict=True):
        part.load_state_dict(state)
    assert run(*parts, range(8, 30)) == expected

    optimizer, scheduler = built(tt, code, "Adam")
    tt.load_training(io.BytesIO(whole.getvalue()), model, optimizer, scheduler=scheduler)
    assert run(optimizer, scheduler, range(8, 30)) == expected


@pytest.mark.parametrize("code", CASES)
def test_goes_on_from_a_pytorch_checkpoint(code):
    ours, theirs, file = built(tt, code), built(torch, code), io.BytesIO()
    run(*theirs, range(8))
    torch.save([part.state_dict() for part in theirs], file)
    for part, state in zip(ours, tt.load(io.BytesIO(file.getvalue())), strict=True):
        part.load_state_dict(state)
    assert run(*ours, range(8, 30)) == close_to(run(*theirs, range(8, 30)))


def test_a_schedule_function_serves_as_a_factor_and_is_saved():
    code = "s.LambdaLR(o, tt.optim.Warmup(tt.optim.Constant(1), 4))"
    (_, old), (optimizer, new), file = built(tt, code), built(tt, code), io.BytesIO()
    old.step()
    tt.save(old.state_dict(), file)
    new.load_state_dict(tt.load(io.BytesIO(file.getvalue())))
    new.step()
    assert optimizer.lr == pytest.approx(0.075)


@pytest.mark.parametrize(
    ("saved", "live", "message"),
    [
        ("s.StepLR(o, 2)", "s.CosineAnnealingLR(o, 2)", "lacks T_max"),
        ("s.ChainedScheduler([s.LinearLR(o)] * 2)", "s.ChainedScheduler([s.LinearLR(o)])", "had 2"),
        (
            "s.ChainedScheduler([s.StepLR(o, 3), s.LinearLR(o)])",
            "s.ChainedScheduler([s.StepLR(o, 2), s.StepLR(o, 2)])",
            "not the state of StepLR",
        ),
        ("s.StepLR(tt.optim.SGD([tt.ones(1)]), 3)", "s.StepLR(o, 2)", "had 1 groups"),
    ],
)
def test_a_state_that_does_not_fit_changes_nothing(saved, live, message):
    scheduler = built(tt, live)[1]
    before = scheduler.state_dict()
    with pytest.raises(ValueError, match=message):
        scheduler.load_state_dict(built(tt, saved)[1].state_dict())
    assert scheduler.state_dict() == before


@pytest.mark.parametrize(
    ("code", "error", "message"),
    [
        ("s.StepLR(o.param_groups, 2)", TypeError, "needs an optimizer, got list"),
        ("s.StepLR(o, 0)", ValueError, "step_size must be above 0"),
        ("s.StepLR(o, 2, last_epoch=3)", KeyError, "load its state first"),
        ("s.LambdaLR(o, [abs])", ValueError, "1 values, for 2 groups"),
        ("s.LambdaLR(o, 0.5)", TypeError, "must be a function"),
        ("s.LinearLR(o, 0)", ValueError, "start_factor"),
        ("s.ConstantLR(o, 0, 1).step()", ValueError, "cannot undo"),
        ("s.CyclicLR(o, 0.1, 1, mode='sine')", ValueError, "'triangular' or"),
        ("s.OneCycleLR(o, 0.1, epochs=3)", ValueError, "needs total_steps"),
        ("s.OneCycleLR(o, 0.1, 5).step(6)", ValueError, "made for 5 steps"),
        (
            "s.OneCycleLR(tt.optim.Adagrad([tt.ones(1)]), 0.1, 5)",
            ValueError,
            "cycle_momentum=False",
        ),
        ("s.ReduceLROnPlateau(o, factor=1)", ValueError, "below 1"),
        ("s.ChainedScheduler([s.ReduceLROnPlateau(o)])", ValueError, "no metric"),
        ("s.ChainedScheduler([s.LinearLR(o)], tt.optim.SGD([tt.ones(1)]))", ValueError, "belong"),
        ("s.SequentialLR(o, [s.LinearLR(o)] * 3, [4, 2])", ValueError, "rising order"),
        ("(s.LinearLR(o), o.add_param_group({'params': []}))[0].step(1)", ValueError, "has 3"),
    ],
)
def test_bad_arguments(code, error, message):
    with pytest.raises(error, match=message):
        built(tt, code)
