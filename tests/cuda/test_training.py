"""Training on a GPU: the CPU's numbers, and no waiting."""

import copy
import subprocess
import sys

import pytest
import torch

import typedtensor as tt
import typedtensor.nn.functional as F
from tests.cuda.models import MODELS, Gpt, lenet, step
from tests.support.reference import to_torch
from typedtensor import nn, optim

OPTIMIZERS = {
    **{
        name: lambda parameters, kind=kind: kind(parameters, lr=0.01)
        for name in optim.__all__
        if isinstance(kind := getattr(optim, name), type)
        and issubclass(kind, optim.Optimizer)
        and kind not in (optim.Optimizer, optim.Lookahead, optim.LBFGS)
    },
    "amsgrad": lambda parameters: optim.Adam(parameters, amsgrad=True, maximize=True),
    "Lookahead": lambda parameters: optim.Lookahead(optim.SGD(parameters, 0.1, 0.9), k=2),
}


@pytest.fixture
def last_gpu(gpu):
    return f"cuda:{tt.cuda.device_count() - 1}"


def assert_same(ours, expected, tolerance):
    ours, expected = ({k: to_torch(v) for k, v in each.items()} for each in (ours, expected))
    torch.testing.assert_close(ours, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("name", ["lenet", "resnet", "gpt"])
def test_training_gives_the_numbers_of_the_cpu(name, last_gpu):
    build, draw, _ = MODELS[name]
    start, batch = build(), draw()

    def trained(device):
        model = copy.deepcopy(start).to(device)
        optimizer, there = optim.SGD(model.parameters(), 0.1, 0.9), [x.to(device) for x in batch]
        losses = tt.stack([step(model, optimizer, *there) for _ in range(3)])
        assert losses[2] < losses[0]
        assert {each.device for each in model.state_dict().values()} == {tt.device(device)}
        return {**model.state_dict(), "losses": losses, "scores": model.eval()(there[0])}

    assert_same(trained(last_gpu), trained("cpu"), 1e-4)


@pytest.mark.parametrize("mixed", [False, True], ids=["float32", "mixed"])
@pytest.mark.parametrize("name", MODELS)
def test_a_step_never_waits(name, mixed, stand_in, monkeypatch):
    monkeypatch.setattr("typedtensor._backend.cuda.dense.SMALL_WORK", 0)
    build, draw, checks = MODELS[name]
    model, batch = build().cuda(), [each.cuda() for each in draw()]
    first, *others = model.parameters()
    optimizer = optim.AdamW([{"params": [first], "lr": 0.1}, {"params": others}])
    average = optim.Ema(model, 0.9)
    stand_in.clear_tally()
    with tt.mixed_precision(mixed):
        loss = F.cross_entropy(model(batch[0]), batch[1])
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    average.update()
    assert stand_in.launches["find_outside"] == checks
    assert stand_in.traffic["downloads"] == stand_in.traffic["waits"] == 0
    assert stand_in.launches["adam_update"] == 1
    assert {dtype.name for dtype in stand_in.products} == {"bfloat16" if mixed else "float32"}


@pytest.mark.parametrize(
    ("code", "checks"),
    [
        ("x.max(1).values + x.median(1).values", 0),
        ("x.sort().values[:, :2] + x.topk(2).values", 0),
        ("F.adaptive_max_pool1d(x, 2)", 0),
        ("F.binary_cross_entropy(x, x.detach())", 0),
        ("x[i, i]", 2),
        ("x.gather(0, i[None])", 1),
        ("x.scatter(0, i[None], x * 2)", 1),
        ("x.index_add(0, i, x[:2])", 1),
    ],
)
def test_an_op_checks_only_indices_that_it_is_given(code, checks, stand_in):
    x, i = tt.rand(3, 3, device="cuda", requires_grad=True), tt.tensor([0, 2], device="cuda")
    stand_in.clear_tally()
    eval(code, {"F": F, "x": x, "i": i}).sum().backward()
    assert stand_in.launches["find_outside"] == checks
    assert stand_in.traffic["downloads"] == stand_in.traffic["waits"] == 0


def test_a_bad_probability_gives_a_nan_loss(gpu):
    chances, targets = tt.tensor([[0.5, 1.5, -1, 0.5], [1, 1, 0, 2]], device=gpu)
    losses = F.binary_cross_entropy(chances, targets, reduction="none")
    assert (losses.dtype, losses.isnan().tolist()) == (tt.float32, [False, True, True, True])


@pytest.mark.parametrize("dtype", [tt.float16, tt.bfloat16])
@pytest.mark.parametrize("name", MODELS)
def test_models_train_in_half_precision(name, dtype, gpu):
    build, draw, _ = MODELS[name]
    model, (inputs, labels) = nn.converted(build(), dtype).to(gpu), draw()
    batch = inputs.to(gpu, dtype if inputs.is_floating_point() else None), labels.to(gpu)
    optimizer = optim.SGD(model.parameters(), 0.1, 0.9)
    losses = [step(model, optimizer, *batch) for _ in range(4)]
    assert losses[0].dtype is dtype
    assert losses[3] < losses[0]


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        (name, dtype)
        for name in OPTIMIZERS
        for dtype in (tt.float32, tt.float16, tt.bfloat16, tt.float64, tt.complex64)
        if not (dtype.is_complex and name in ("Adafactor", "Muon"))  # which refuse it
    ],
)
def test_optimizer(name, dtype, last_gpu):
    start, *grads = tt.randn(7, 3, 2, dtype=dtype)

    def stepped(device):
        parameter = nn.Parameter(start.to(device, copy=True))
        optimizer = OPTIMIZERS[name]([parameter])
        for grad in grads:
            parameter.grad = grad.to(device, copy=True)
            assert optimizer.gradients_are_finite()
            optimizer.step()
            optimizer.load_state_dict(optimizer.state_dict())
        return {"parameter": parameter}

    assert_same(stepped(last_gpu), stepped("cpu"), 8 * tt.finfo(dtype).eps)


def assorted_parameters(device):
    """Of several sizes, layouts and dtypes. The last two share memory."""
    tt.manual_seed(0)
    shared = tt.randn(6).to(device)
    tensors = [
        *(tt.randn(shape) for shape in [(), (0, 2), (2049,), (3, 5), (2,)]),
        *(tt.randn(4).to(dtype) for dtype in (tt.float16, tt.bfloat16, tt.float64)),
    ]
    odd = [tt.randn(2, 3, 4).to(device).permute(2, 0, 1), tt.randn(8).to(device)[::2]]
    everything = [*(each.to(device) for each in tensors), *odd, shared[:4], shared[2:]]
    return [nn.Parameter(each) for each in everything]


@pytest.mark.parametrize("name", sorted(OPTIMIZERS.keys() - {"Adafactor", "Muon"}))
def test_many_parameters_are_clipped_updated_and_averaged_as_each_is_alone(
    name, last_gpu, monkeypatch
):
    monkeypatch.setattr("typedtensor._ops.bulk.JOINED_ELEMENTS", 30)

    def stepped(device):
        parameters = assorted_parameters(device)
        optimizer = OPTIMIZERS[name](
            [{"params": parameters[:3], "lr": 0.02}, {"params": parameters[3:]}]
        )
        average = optim.Ema(nn.ParameterList(parameters), 0.5)
        for turn in range(3):
            optimizer.zero_grad()
            used = parameters if turn else parameters[::2]  # so that their counts of steps differ
            sum((each * tt.randn(each.shape).to(each)).sum().float() for each in used).backward()
            nn.utils.clip_grad_norm_(parameters, 20.0)
            nn.utils.clip_grad_value_(parameters, 0.7)
            optimizer.step()
            average.update()
        return [*parameters, *average.state_dict()["averages"].values()]

    for ours, expected in zip(stepped(last_gpu), stepped("cpu"), strict=True):
        assert_same({"": ours}, {"": expected}, max(4 * tt.finfo(ours.dtype).eps, 1e-5))


@pytest.mark.parametrize("name", sorted(OPTIMIZERS.keys() - {"Adafactor", "Muon", "Lookahead"}))
def test_launches_do_not_grow_with_the_parameters(name, stand_in):
    def launches(count):
        parameters = [nn.Parameter(tt.ones(3, device="cuda")) for _ in range(count)]
        optimizer = OPTIMIZERS[name](parameters)
        sum(parameters).sum().backward()
        stand_in.clear_tally()
        optimizer.step()
        return stand_in.launches.total()

    assert 0 < launches(2) == launches(9)


def test_a_write_in_bulk_is_noticed_by_a_gradient_that_saved_the_tensor(gpu):
    parameter = nn.Parameter(tt.ones(3, device=gpu))
    parameter.grad = tt.ones(3, device=gpu)
    loss = (parameter * parameter.grad).sum()
    nn.utils.clip_grad_value_([parameter], 0.5)
    with pytest.raises(RuntimeError, match=r"in place|written"):
        loss.backward()


def test_lbfgs_follows_its_parameters(last_gpu):
    model = nn.Linear(3, 1)
    optimizer = optim.LBFGS(model.parameters(), max_iter=2, line_search_fn="strong_wolfe")

    def closure():
        optimizer.zero_grad()
        (loss := (model.weight - 1).pow(4).sum()).backward()
        return loss

    losses = []
    for device in ("cpu", last_gpu, "cpu"):
        model.to(device)
        losses.append(optimizer.step(closure).item())
    assert losses[0] > losses[1] > losses[2]


def test_optimizer_state_follows_the_model(last_gpu):
    model, batch = lenet(), MODELS["lenet"][1]()
    optimizer, average = optim.Adam(model.parameters()), optim.Ema(model, 0.5)
    losses = []
    for device in ("cpu", last_gpu, "cuda", "cpu"):
        losses.append(step(model.to(device), optimizer, *[x.to(device) for x in batch]).item())
        average.update()
    assert losses == sorted(losses, reverse=True)


def test_a_checkpoint_resumes_to_the_same_bits(last_gpu, tmp_path):
    def begin():
        model = Gpt(0.1).to(last_gpu)
        return model, optim.AdamW(model.parameters())

    model, optimizer = begin()
    batch = [each.to(last_gpu) for each in MODELS["gpt"][1]()]
    step(model, optimizer, *batch)
    state = [model.state_dict(), optimizer.state_dict(), tt.get_rng_state()]
    tt.save(state, tmp_path / "state.safetensors")
    step(model, optimizer, *batch)

    resumed, optimizer = begin()
    weights, moments, bits = tt.load(tmp_path / "state.safetensors")
    resumed.load_state_dict(weights)
    optimizer.load_state_dict(moments)
    tt.set_rng_state(bits)
    step(resumed, optimizer, *batch)
    assert_same(resumed.state_dict(), model.state_dict(), 0)


def test_a_checkpoint_from_a_gpu_loads_where_there_is_none(gpu, tmp_path):
    weight = tt.tensor([[1, 2], [3, 4]], dtype=tt.bfloat16, device=gpu).t()
    tt.save({"weight": weight, "bits": tt.cuda.get_rng_state_all()}, tmp_path / "state.safetensors")
    script = """
import sys
sys.modules["cupy"] = None
import typedtensor as tt
state = tt.load(sys.argv[1])
tt.cuda.set_rng_state_all(state["bits"])
print(state["weight"].device, state["weight"].tolist())
"""
    command = [sys.executable, "-c", script, tmp_path / "state.safetensors"]
    assert subprocess.check_output(command, text=True).strip() == "cpu [[1.0, 3.0], [2.0, 4.0]]"
