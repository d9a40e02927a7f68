import copy

import numpy as np
import pytest
import torch

import typedtensor as tt
from typedtensor import nn, optim

SHAPES = [(3, 4), (5,), (), (2, 3, 2, 2), (0,)]
DECAY = {"weight_decay": 0.1}
CASES = [
    ("SGD", {"lr": 0.05}),
    ("SGD", {"momentum": 0.9, "dampening": 0.3, **DECAY}),
    ("SGD", {"momentum": 0.9, "nesterov": True, "maximize": True}),
    ("Adam", {}),
    ("Adam", {"lr": 0.01, "betas": (0.8, 0.9), "eps": 1e-3, "maximize": True, **DECAY}),
    ("Adam", {"amsgrad": True, "betas": (0.9, 0.9), **DECAY}),
    ("Adam", {"decoupled_weight_decay": True, **DECAY}),
    ("AdamW", {}),
    ("AdamW", {"amsgrad": True, "lr": 0.01, **DECAY}),
    ("RAdam", {}),
    ("RAdam", {"betas": (0.8, 0.9), "eps": 1e-3, "maximize": True, **DECAY}),
    ("RAdam", {"decoupled_weight_decay": True, **DECAY}),
    ("NAdam", {}),
    ("NAdam", {"betas": (0.8, 0.9), "momentum_decay": 0.1, "maximize": True, **DECAY}),
    ("NAdam", {"decoupled_weight_decay": True, **DECAY}),
    ("Adamax", {}),
    ("Adamax", {"betas": (0.8, 0.9), "eps": 1e-3, "maximize": True, **DECAY}),
    ("RMSprop", {}),
    ("RMSprop", {"momentum": 0.5, "maximize": True, **DECAY}),
    ("RMSprop", {"centered": True, "momentum": 0.5, "alpha": 0.9, "eps": 1e-3}),
    ("Adagrad", {}),
    ("Adagrad", {"lr_decay": 0.1, "initial_accumulator_value": 0.5, "maximize": True, **DECAY}),
    ("Adadelta", {}),
    ("Adadelta", {"lr": 0.5, "rho": 0.5, "maximize": True, **DECAY}),
]
NAMES = ["SGD", "Adam", "AdamW", "RAdam", "RMSprop", "Adagrad", "Adadelta", "Lion"]
NAMES += ["NAdam", "Adamax"]


def drawn(rng, shape, dtype):
    values = rng.standard_normal(shape)
    if dtype.startswith("complex"):
        values = values + 1j * rng.standard_normal(shape)
    return np.array(values, dtype)


def values_of(tensor):
    return tensor.detach().cpu().numpy().copy()


class Twins:
    """Our optimizer and PyTorch's, on equal parameters in two groups."""

    def __init__(self, name, options, dtype="float64", device="cpu", shapes=SHAPES):
        self.rng, self.dtype, self.device = np.random.default_rng(0), dtype, device
        starts = [drawn(self.rng, shape, dtype) for shape in shapes]
        starts[0] = np.asfortranarray(starts[0])
        self.ours = [nn.Parameter(tt.from_numpy(each.copy("K")).to(device)) for each in starts]
        self.theirs = [torch.nn.Parameter(torch.tensor(each)) for each in starts]
        self.optimizer = getattr(optim, name)(self.groups(self.ours), **options)
        self.reference = getattr(torch.optim, name)(self.groups(self.theirs), **options)

    @staticmethod
    def groups(parameters):
        return [{"params": parameters[:2]}, {"params": parameters[2:], "lr": 0.02}]

    def run(self, steps):
        for step in range(steps):
            self.optimizer.zero_grad()
            self.reference.zero_grad()
            for position, (ours, theirs) in enumerate(zip(self.ours, self.theirs, strict=True)):
                if position != 1 or step % 3:
                    grad = drawn(self.rng, ours.shape, self.dtype)
                    ours.grad, theirs.grad = tt.tensor(grad).to(self.device), torch.tensor(grad)
            self.optimizer.step()
            self.reference.step()

    def check(self, tolerance):
        for ours, theirs in zip(self.ours, self.theirs, strict=True):
            expected = theirs.detach().numpy()
            np.testing.assert_allclose(values_of(ours), expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [("float64", 1e-11), ("float32", 2e-5), ("complex128", 1e-11)]
)
@pytest.mark.parametrize(("name", "options"), CASES, ids=str)
def test_follows_pytorch_for_100_steps(name, options, dtype, tolerance, device):
    twins = Twins(name, options, dtype, device)
    twins.run(100)
    twins.check(tolerance)


@pytest.mark.parametrize(("name", "options"), CASES, ids=str)
def test_goes_on_from_a_pytorch_checkpoint(name, options, tmp_path):
    twins = Twins(name, options)
    twins.run(7)
    torch.save(twins.reference.state_dict(), tmp_path / "optimizer.pt")
    twins.optimizer = getattr(optim, name)(twins.groups(twins.ours), lr=0.7)
    twins.optimizer.load_state_dict(tt.load(tmp_path / "optimizer.pt"))
    twins.run(7)
    twins.check(1e-11)


@pytest.mark.parametrize(("name", "options"), CASES, ids=str)
def test_goes_on_from_the_live_state_of_pytorch_without_sharing_it(name, options):
    twins = Twins(name, options)
    twins.run(7)
    twins.optimizer = getattr(optim, name)(twins.groups(twins.ours), lr=0.7)
    twins.optimizer.load_state_dict(twins.reference.state_dict())
    twins.run(7)  # both step, so shared state would move twice
    twins.check(1e-11)


MATRICES = [(3, 4), (5, 2), (4, 4)]
# Muon's direction is computed in BFloat16, where the order of a sum can change the last bit.
MATRIX_CASES = [
    ("Adafactor", {}, SHAPES[:-1], 1e-11),
    ("Adafactor", {"lr": 0.5, "eps": (0.9, 2), "d": 1.1, **DECAY}, SHAPES[:-1], 1e-11),
    ("Adafactor", {"beta2_decay": -0.3, "maximize": True}, SHAPES[:-1], 1e-11),
    ("Muon", {}, MATRICES, 1e-3),
    ("Muon", {"nesterov": False, "ns_steps": 2, "adjust_lr_fn": "match_rms_adamw"}, MATRICES, 1e-3),
]


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(("name", "options", "shapes", "tolerance"), MATRIX_CASES, ids=str)
def test_matrix_optimizers_follow_pytorch_and_its_state(
    name, options, shapes, tolerance, dtype, device
):
    twins = Twins(name, options, dtype, device, shapes)
    twins.run(50)
    twins.optimizer = getattr(optim, name)(twins.groups(twins.ours), lr=0.7)
    twins.optimizer.load_state_dict(twins.reference.state_dict())
    twins.run(50)
    twins.check(tolerance if dtype == "float64" else max(tolerance, 2e-5))


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: optim.Muon([tt.ones(2)]), tt.ShapeError, r"matrices, got shape \(2,\)"),
        (lambda: optim.Muon([tt.ones(2, 2)], adjust_lr_fn="x"), ValueError, "adjust_lr_fn"),
        (lambda: optim.Adafactor([tt.ones(2) * 1j]), tt.DTypeError, "complex"),
        (lambda: optim.Adafactor([tt.ones(2)], eps=1e-8), ValueError, "a pair"),
        (lambda: optim.Adafactor([tt.ones(2)], d=0.5), ValueError, "at least 1"),
        (
            lambda: optim.Adafactor([tt.ones(2, 2)]).load_state_dict(
                stepped("Adafactor", (2, 3))[1].state_dict()
            ),
            ValueError,
            "col_var of parameter 0",
        ),
    ],
)
def test_matrix_optimizers_refuse_what_does_not_suit_them(build, error, message):
    with pytest.raises(error, match=message):
        build()


def test_options_that_pytorch_keeps_in_tensors_become_numbers():
    betas = torch.tensor(0.5), torch.tensor(0.75)
    theirs = torch.optim.Adam([torch.ones(1)], lr=torch.tensor(0.25), betas=betas)
    ours = optim.Adam([tt.ones(1)])
    ours.load_state_dict(theirs.state_dict())
    assert repr([ours.param_groups[0][name] for name in ("lr", "betas")]) == "[0.25, (0.5, 0.75)]"


def test_a_subclass_gets_back_all_of_its_state():
    class Remembering(optim.Adam):
        def __setstate__(self, state):
            super().__setstate__(state)
            self.param_groups[0].setdefault("added_later", 1)

    weight, past = tt.ones(2, requires_grad=True), torch.ones(2, requires_grad=True)
    old, new = Remembering([weight]), Remembering([weight])
    weight.sum().backward()
    old.step()
    old.state["calls"], old.state[weight]["history"] = 3, [past]
    new.load_state_dict(old.state_dict())
    past.detach().zero_()
    (kept,) = new.state[weight]["history"]
    assert (type(kept), kept.tolist(), new.state["calls"]) == (tt.Tensor, [1, 1], 3)
    assert new.param_groups[0]["added_later"] == 1
    assert copy.deepcopy(new).state["calls"] == 3


def test_lookahead_leaves_zeroing_to_its_inner_optimizer():
    class Keeping(optim.SGD):
        def zero_grad(self, set_to_none=True):
            super().zero_grad(False)

    weight = tt.ones(1, requires_grad=True)
    weight.sum().backward()
    optim.Lookahead(Keeping([weight])).zero_grad()
    assert weight.grad.item() == 0


def test_lion_follows_its_paper_for_100_steps(device):
    rng = np.random.default_rng(0)
    theta, mean = rng.standard_normal(20), np.zeros(20)
    parameter = nn.Parameter(tt.tensor(theta).to(device))
    optimizer = optim.Lion([parameter], lr=0.01, weight_decay=0.3)
    for _ in range(100):
        grad = rng.standard_normal(20)
        parameter.grad = tt.tensor(grad).to(device)
        optimizer.step()
        theta = theta - 0.01 * (np.sign(0.9 * mean + 0.1 * grad) + 0.3 * theta)
        mean = 0.99 * mean + 0.01 * grad
    np.testing.assert_allclose(values_of(parameter), theta, rtol=1e-12)


@pytest.mark.parametrize("dtype", [tt.float16, tt.bfloat16], ids=str)
@pytest.mark.parametrize("name", NAMES)
def test_half_parameters_follow_float32_ones(name, dtype, device):
    ends = []
    for each in (dtype, tt.float32):
        parameter = nn.Parameter(tt.zeros(3, dtype=each, device=device))
        optimizer = getattr(optim, name)([parameter], lr=0.125)
        for _ in range(8):
            parameter.grad = tt.tensor([2.0**-10, -1.0, 0.0], dtype=each, device=device)
            optimizer.step()
        optimizer.load_state_dict(optimizer.state_dict())
        assert parameter.dtype is each
        ends.append(values_of(parameter.float()))
    np.testing.assert_allclose(*ends, rtol=0.03)


def stepped(name="Adam", shape=(2,), **options):
    parameter = nn.Parameter(tt.ones(shape))
    optimizer = getattr(optim, name)([parameter], **options)
    parameter.grad = tt.ones(shape)
    optimizer.step()
    return parameter, optimizer


def test_a_parameter_listed_twice_is_stepped_once():
    parameter = nn.Parameter(tt.ones(()))
    parameter.grad = tt.tensor(2.0)
    optim.SGD([parameter, parameter], lr=0.1).step()
    assert parameter.item() == pytest.approx(0.8)


@pytest.mark.parametrize("name", NAMES)
def test_a_parameter_with_no_gradient_is_not_even_decayed(name):
    parameter = nn.Parameter(tt.ones(2))
    optimizer = getattr(optim, name)([parameter], weight_decay=0.5)
    optimizer.step()
    assert parameter.tolist() == [1, 1]
    assert optimizer.state_dict()["state"] == {}


@pytest.mark.parametrize("name", NAMES)
def test_a_step_is_silent_on_infinities_and_leaves_the_gradient(name):
    parameter, optimizer = stepped(name, weight_decay=0.1, maximize=True)
    assert optimizer.gradients_are_finite()
    parameter.grad = tt.tensor([float("inf"), 1e30])
    assert not optimizer.gradients_are_finite()
    optimizer.step()
    assert parameter.grad.tolist() == pytest.approx([float("inf"), 1e30])


def test_momentum_switched_on_late_starts_from_the_gradient():
    twins = Twins("SGD", {"dampening": 0.5})
    twins.run(3)
    for each in (twins.optimizer, twins.reference):
        each.param_groups[0]["momentum"] = 0.9
    twins.run(3)
    twins.check(1e-12)


def test_a_graph_from_before_a_step_is_refused():
    parameter, optimizer = stepped()
    loss = (parameter * parameter).sum()
    optimizer.step()
    with pytest.raises(RuntimeError, match="mul"):
        loss.backward()


def test_a_refused_step_changes_no_parameter():
    good, stretched = nn.Parameter(tt.ones(2)), nn.Parameter(tt.ones(1).expand(2))
    good.grad, stretched.grad = tt.ones(2), tt.ones(2)
    with pytest.raises(RuntimeError, match="an optimizer cannot write"):
        optim.SGD([good, stretched]).step()
    assert good.tolist() == [1, 1]


def test_a_closure_is_recorded_and_its_loss_returned():
    parameter = nn.Parameter(tt.ones(()))

    def closure():
        loss = parameter * 3
        loss.backward()
        return loss

    with tt.no_grad():
        assert optim.SGD([parameter], lr=0.5).step(closure).item() == 3
    assert parameter.item() == -0.5


def test_zero_grad_can_keep_the_tensors():
    parameter, optimizer = stepped()
    optimizer.zero_grad(set_to_none=False)
    assert parameter.grad.tolist() == [0, 0]


def test_state_has_the_layout_of_its_parameter():
    parameter = nn.Parameter(tt.ones(2, 4, 5, 3).permute(0, 3, 1, 2))
    optimizer = optim.Adam([parameter])
    optimizer.load_state_dict(stepped(shape=parameter.shape)[1].state_dict())
    assert optimizer.state[parameter]["exp_avg"].stride() == parameter.stride()


def test_state_follows_a_model_to_another_device(device):
    model = nn.Linear(2, 2)
    optimizer = optim.Lookahead(optim.Adam(model.parameters()))
    for where in ("cpu", device):
        model.to(where)(tt.ones(2, device=where)).sum().backward()
        optimizer.step()
    assert optimizer.inner.state[model.weight]["exp_avg"].device == model.weight.device


def test_setting_the_rate_keeps_the_groups_in_proportion():
    body, head = nn.Parameter(tt.ones(1)), nn.Parameter(tt.ones(1))
    optimizer = optim.SGD([{"params": body, "lr": 0.01}, {"params": [head]}], lr=0.1)
    assert optimizer.lr == 0.1
    for lr in (0.5, 0.0, 0.0, 2.0):
        optimizer.lr = lr
        optimizer.load_state_dict(optimizer.state_dict())
        assert optimizer.lr == lr
        assert optimizer.param_groups[0]["lr"] == pytest.approx(lr / 10)
    with pytest.raises(ValueError, match="lr must be finite"):
        optimizer.lr = float("nan")


def test_loaded_state_is_a_copy():
    (first, source), (second, target) = stepped(), stepped()
    target.load_state_dict(source.state_dict())
    source.step()
    assert source.state[first]["exp_avg"].tolist() != target.state[second]["exp_avg"].tolist()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (lambda: stepped(shape=(3,), lr=0.5)[1], r"exp_avg of parameter 0 .* \(3,\).* \(2,\)"),
        (lambda: stepped("SGD")[1], "not the state of Adam"),
        (lambda: optim.Adam(nn.Linear(1, 1).parameters()), r"groups of \[1\].*\[2\]"),
        (lambda: nn.Linear(1, 1), "lacks param_groups, state"),
    ],
)
def test_state_that_does_not_fit_changes_nothing(source, message):
    _, optimizer = stepped()
    before = repr(optimizer.state_dict())
    with pytest.raises(ValueError, match=message):
        optimizer.load_state_dict(source().state_dict())
    assert repr(optimizer.state_dict()) == before


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda p: optim.SGD([]), ValueError, "no parameters"),
        (lambda p: optim.SGD(p), TypeError, "in a list"),
        (lambda p: optim.SGD({p}), TypeError, "order"),
        (lambda p: optim.SGD(nn.Linear(1, 1)), TypeError, r"model.parameters\(\)"),
        (lambda p: optim.SGD([1.0]), TypeError, "got float"),
        (lambda p: optim.SGD([p * 2]), ValueError, "computed"),
        (lambda p: optim.SGD([{"params": [p]}, {"params": [p]}]), ValueError, "two groups"),
        (lambda p: optim.SGD([{"params": [p], "lr": -1}]), ValueError, "lr must"),
        (
            lambda p: optim.SGD([{"params": p, "differentiable": True}]),
            ValueError,
            "differentiated",
        ),
        (lambda p: optim.SGD([p], nesterov=True), ValueError, "nesterov"),
        (lambda p: optim.Adam([p], betas=(0.9, 1.0)), ValueError, "betas"),
        (lambda p: optim.Adam([p], lr="1e-3"), TypeError, "lr must be a number"),
        (lambda p: optim.Adadelta([p], rho=2), ValueError, "rho"),
        (lambda p: optim.Lookahead(optim.SGD([p]), k=0), ValueError, "k must"),
        (lambda p: optim.Ema(nn.Linear(1, 1), decay=99), ValueError, "decay must"),
    ],
)
def test_bad_arguments(build, error, message):
    with pytest.raises(error, match=message):
        build(nn.Parameter(tt.ones(2)))


def test_named_parameters_are_accepted():
    optimizer = optim.SGD(nn.Linear(1, 1).named_parameters())
    assert optimizer.param_groups[0]["param_names"] == ["weight", "bias"]


def test_lookahead_follows_its_paper_for_100_steps(device):
    twins = Twins("Adam", {"lr": 0.01}, device=device)
    twins.optimizer = optim.Lookahead(twins.optimizer, k=5, alpha=0.3)
    slow = [each.detach().clone() for each in twins.theirs]
    for _ in range(20):
        twins.run(5)
        for anchor, fast in zip(slow, twins.theirs, strict=True):
            anchor += 0.3 * (fast.detach() - anchor)
            fast.detach().copy_(anchor)
    twins.check(1e-11)
    twins.optimizer.lr = 0.5
    assert twins.optimizer.inner.lr == 0.5


def test_ema_follows_its_formula_and_swaps_back(device):
    model = nn.Linear(3, 2, dtype=tt.float64).to(device)
    ema, expected = optim.Ema(model, decay=0.9), values_of(model.weight)
    for _ in range(100):
        with tt.no_grad():
            model.weight.add_(tt.randn(2, 3, dtype=tt.float64).to(device))
        ema.update()
        expected = 0.9 * expected + 0.1 * values_of(model.weight)
    trained = values_of(model.weight)
    with ema.averaged():
        np.testing.assert_allclose(values_of(model.weight), expected, rtol=1e-11)
    with pytest.raises(RuntimeError, match="inside"), ema.averaged():
        ema.update()
    np.testing.assert_array_equal(values_of(model.weight), trained)


def test_a_run_is_not_saved_with_the_averages_in_place_of_its_weights(tmp_path):
    model = nn.Linear(1, 1)
    ema = optim.Ema(model)
    with ema.averaged():
        with pytest.raises(RuntimeError, match=r"inside `with ema\.averaged"):
            tt.save_training(tmp_path / "run", model, ema=ema)
        tt.save(model.state_dict(), tmp_path / "averages")
    assert [each.name for each in tmp_path.iterdir()] == ["averages"]


def test_ema_of_half_weights_keeps_small_updates():
    model = nn.Linear(1, 1, bias=False, dtype=tt.bfloat16)
    model.load_state_dict({"weight": tt.ones(1, 1)})
    ema = optim.Ema(model, decay=0.999)
    model.load_state_dict({"weight": tt.full((1, 1), 2.0)})
    for _ in range(100):
        ema.update()
    with ema.averaged():
        assert model.weight.item() == pytest.approx(2 - 0.999**100, rel=2**-8)
    with pytest.raises(ValueError, match="bias"):
        ema.load_state_dict(optim.Ema(nn.Linear(1, 1)).state_dict())


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [
        (optim.Constant(0.1), {0: 0.1, 999: 0.1}),
        (optim.StepDecay(1, 10, 0.5), {0: 1, 9: 1, 10: 0.5, 25: 0.25}),
        (optim.CosineAnnealing(1, 10), {0: 1, 5: 0.5, 10: 0, 15: 0}),
        (optim.CosineAnnealing(1, 6, floor=0.2), {0: 1, 2: 0.8, 6: 0.2, 99: 0.2}),
        (optim.OneCycle(1, 100), {0: 0.04, 15: 0.52, 30: 1, 65: 0.50005, 100: 1e-4, 200: 1e-4}),
        (optim.Warmup(optim.StepDecay(1, 2, 0.5), 4), {0: 0.25, 2: 0.375, 3: 0.5, 4: 0.25}),
        (optim.Warmup(optim.Constant(1), 0), {0: 1}),
    ],
)
def test_schedules(schedule, rates):
    assert {step: schedule(step) for step in rates} == pytest.approx(rates)
    with pytest.raises(ValueError, match="step must"):
        schedule(-1)
