"""`with tt.dry_run()`, and the meta device."""

import copy
import io
import json
import math
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import nn


def network():
    return nn.Sequential(nn.Linear(4, 3), nn.BatchNorm1d(3), nn.Linear(3, 2))


def train(model, optimizer, device="cpu"):
    optimizer.zero_grad()
    model(tt.randn(5, 4, device=device)).square().mean().backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()


def test_a_terabyte_takes_no_memory():
    with tt.dry_run():
        x = tt.randn(1 << 19, 1 << 19, device="cuda", requires_grad=True)
        (x @ x.T).relu().sum().backward()
        assert tt.cuda.memory_allocated() == 2 << 40
    assert repr(x.grad) == "tensor(..., dtype=Float32, shape=(524288, 524288), device=cuda:0)"


def test_it_is_for_one_thread():
    shared = tt.ones(2)
    with tt.dry_run(), ThreadPoolExecutor(1) as pool:
        shared.add_(tt.randn(2))
        assert pool.submit(lambda: (tt.is_dry_run(), (shared + 1).tolist())).result() == (
            False,
            [2, 2],
        )
        with tt.dry_run():
            assert tt.is_dry_run()
        assert tt.is_dry_run()
    assert not tt.is_dry_run()


def test_what_is_older_than_the_block_is_left_as_it_was():
    def run(interlude):
        tt.manual_seed(0)
        optimizer = tt.optim.Adam((model := network()).parameters())
        model.register_buffer("plain", tt.ones(2))
        train(model, optimizer)
        interlude(model, optimizer)
        train(model, optimizer)
        return {name: each.tolist() for name, each in model.state_dict().items()}

    @tt.dry_run()
    def rehearse(model, optimizer):
        train(model, optimizer)
        model.load_state_dict({name: each * 2 for name, each in model.state_dict().items()})
        train(model.cuda(), optimizer, "cuda")
        tt.randint(0, 9, (3,))

    assert run(rehearse) == run(lambda *_: None)


def test_a_tensor_on_a_real_gpu_keeps_its_data(stand_in):
    x = tt.tensor([2.0, 3.0], device="cuda")
    with tt.dry_run():
        pickled = pickle.dumps(x)
        assert x.mul_(tt.randn(2, device="cuda")) is x
    assert x.tolist() == pickle.loads(pickled).tolist() == [2, 3]


def test_memory_that_is_borrowed_is_never_written():
    array = np.ones(3, np.float32)
    with tt.dry_run():
        tt.from_numpy(array).zero_()
    assert array.tolist() == [1, 1, 1]


def test_a_tensor_from_a_dry_run_has_nothing_to_give_afterwards(tmp_path):
    with tt.dry_run():
        x = tt.randn(2)
    for use in (x.tolist, x.numpy, lambda: tt.ones(2).copy_(x), lambda: tt.ones(2).add_(x)):
        with pytest.raises(RuntimeError, match="made in a dry run"):
            use()
    with pytest.raises(ValueError, match="it has no data"):
        tt.save(x, tmp_path / "x")


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: nn.Embedding(5, 2)(tt.tensor([1, 5])), "from 0 to 4, got 5"),
        (lambda: F.cross_entropy(tt.randn(99, 3), tt.randint(0, 9, (99,))), "labels from 0 to 2"),
        (lambda: tt.randn(4)[tt.arange(5)], "out of range"),
        (
            lambda: tt.randn(2, requires_grad=True).exp().add_(1).sum().backward(),
            "changed in place",
        ),
        (lambda: [y.backward() for y in [tt.randn((), requires_grad=True).exp()] * 2], "already"),
        (lambda: tt.randn(2, requires_grad=True).add_(1), "a leaf that requires grad"),
        (lambda: tt.randn(2, requires_grad=True).numpy(), "requires grad"),
    ],
)
def test_it_raises_what_the_real_run_does(mistake, words):
    with pytest.raises(RuntimeError, match=words) as real:
        mistake()
    with tt.dry_run(), pytest.raises(real.type, match=words):
        mistake()


@tt.dry_run()
def test_values_that_follow_from_constants_are_true():
    lengths = (tt.tensor([[4, 2, 0], [7, 0, 0]], device="cuda") != 0).sum(1)
    assert lengths.tolist() == [2, 1]
    assert tt.randn(3, 5).split(lengths.tolist())[1].shape == (1, 5)
    assert sorted(tt.randperm(3).tolist()) == [0, 1, 2]


@tt.dry_run()
def test_placeholders_are_numbers_that_pass_checks():
    loss = tt.randn(3).sum()
    assert math.isfinite(loss.item())
    assert json.loads(json.dumps({"loss": loss.item()})) == {"loss": float(loss)}
    assert type(pickle.loads(pickle.dumps(loss.item()))) is float
    assert tt.randn(2, 3).numpy().shape == (2, 3)
    assert "ab"[tt.randn(2).argmax()] == "a"
    if not tt.allclose(loss, loss + 1):
        raise AssertionError
    if loss.item() - 5 < 0:
        raise AssertionError
    if (tt.randn(3) > 0).any():
        raise AssertionError
    while loss > 0:
        loss = loss - 1


@pytest.mark.parametrize("name", ["SGD", "AdamW", "RMSprop", "Adafactor", "Muon", "Lion", "NAdam"])
@pytest.mark.parametrize("device", ["cuda", "meta"])
@tt.dry_run()
def test_optimizers(name, device):
    model = nn.Linear(4, 2, bias=False, device=device)
    optimizer = getattr(tt.optim, name)(model.parameters(), lr=0.1)
    for _ in range(2):
        train(model, optimizer, device)
    assert model.weight.grad.device.type == device


@tt.dry_run()
def test_transforms_and_distributions():
    x = tt.randn(5, 3)
    assert tt.vmap(tt.func.grad(lambda row: row.sin().sum()))(x).shape == (5, 3)
    normal = tt.distributions.Normal(x, x.exp())
    assert normal.log_prob(normal.rsample()).shape == (5, 3)
    assert tt.distributions.Categorical(x.softmax(1)).sample().shape == (5,)
    assert tt.distributions.Beta(x.exp(), x.exp()).sample().shape == (5, 3)


@pytest.mark.parametrize("save", [tt.save, torch.save], ids=["ours", "PyTorch's"])
def test_weights_are_read_by_their_headers(tmp_path, save):
    library = tt if save is tt.save else torch
    weight = library.zeros(1024, 2048)
    save({"weight": weight.T, "step": library.tensor(7)}, tmp_path / "weights")
    with tt.dry_run():
        tt.load(tmp_path / "weights")  # what it imports is not to be counted
        tracemalloc.start()
        loaded = tt.load(tmp_path / "weights")
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert (loaded["weight"].shape, loaded["step"].item()) == ((2048, 1024), 7)
    assert peak < weight.nbytes / 10


@tt.dry_run()
def test_a_buffer_is_left_empty_and_still_loads():
    tt.save(tt.randn(2, 3), buffer := io.BytesIO())
    assert (buffer.getvalue(), tt.load(buffer).shape) == (b"", (2, 3))


def test_a_model_is_built_on_meta_and_then_given_weights():
    trained, x = network().eval(), tt.randn(5, 4)
    with tt.device("meta"):
        assert tt.get_default_device() == tt.device("meta")
        assert (tt.zeros(2, device="cpu").is_cpu, tt.zeros_like(x).is_cpu) == (True, True)
        assert all(each.is_meta for each in (tt.tensor([1]), tt.arange(3), tt.randn(2)))
        assigned = network().eval()
    assert tt.zeros(1).is_cpu
    assert all(each.is_meta for each in assigned.state_dict().values())
    assert assigned(x.to("meta")).shape == (5, 2)

    emptied = copy.deepcopy(assigned).to_empty(device="cpu")
    emptied.load_state_dict(trained.state_dict())
    with pytest.warns(UserWarning, match="pass assign=True"):
        assigned.load_state_dict(trained.state_dict())
    assigned.load_state_dict(trained.state_dict(), assign=True)
    assert assigned[0].weight.requires_grad
    assert assigned(x).tolist() == emptied(x).tolist() == trained(x).tolist()


@pytest.mark.parametrize("use", ["x.item()", "x.cpu()", "x.numpy()", "bool(x)", "x.nonzero()"])
def test_meta_has_no_values_even_in_a_dry_run(use):
    x = pickle.loads(pickle.dumps(tt.ones(1, device="meta")))
    with pytest.raises(NotImplementedError, match="on the meta device"):
        eval(use, {"x": x})
    with tt.dry_run(), pytest.raises(NotImplementedError, match="on the meta device"):
        eval(use, {"x": x})


def test_meta_mixes_with_no_other_device():
    assert (tt.ones(2, device="meta") + tt.tensor(1.0)).is_meta
    with pytest.raises(tt.DeviceError, match="got meta and cpu"):
        tt.ones(2, device="meta") + tt.ones(2)


@pytest.mark.parametrize("name", ["orthogonal_", "trunc_normal_", "kaiming_normal_", "eye_"])
def test_initializers_take_meta(name):
    assert getattr(nn.init, name)(tt.empty(3, 4, device="meta")).is_meta
