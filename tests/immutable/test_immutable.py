"""Each way in which an immutable tensor's values might change, and what happens instead."""

import copy
import pickle
from typing import Literal as L

import numpy as np
import pytest
import torch

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Float32, Immutable, Shape, nn
from typedtensor._ops.assembly import METHODS
from typedtensor._tensor.dispatch import op_of
from typedtensor._tensor.registry import WRITES_INPUT
from typedtensor.utils.data import DataLoader

VALUES = [[0.0, 1.0, 2.0], [3.0, 4.0, 5.0]]


@pytest.fixture(params=["device", "stand_in"])
def m(request):
    """An immutable matrix, which must come out of the test as it went in."""
    chosen = request.getfixturevalue(request.param)
    device = chosen if request.param == "device" else "cuda:1"
    made = tt.tensor(VALUES, device=device).immutable()
    yield made
    assert type(made) is Immutable
    assert made.tolist() == VALUES


def refused(match=""):
    return pytest.raises(tt.ImmutableError, match=f"{match}.*immutable.*clone")


def run(code, m):
    exec(code, {"tt": tt, "nn": nn, "F": F, "m": m, "x": m.clone()})


def test_it_does_not_follow_its_source():
    array = np.array(VALUES, np.float32)
    x = tt.from_numpy(array)
    m = x.immutable()
    x.zero_()
    array[0] = 7
    x.data = tt.ones(2, 3)
    assert m.tolist() == VALUES
    assert type(x) is tt.Tensor
    assert m.immutable() is m
    assert repr(m).startswith("Immutable([[0.")


def test_gradients_flow_through_it_after_its_source_is_written():
    x = tt.tensor(VALUES, requires_grad=True)
    loss = x.immutable().T.square().sum()
    with tt.no_grad():
        x.zero_()
    loss.backward()
    assert x.grad.tolist() == (2 * np.array(VALUES)).tolist()


def test_the_class_is_not_called():
    with pytest.raises(TypeError, match=r"x\.immutable\(\)"):
        Immutable(tt.ones(2))


def test_every_method_that_writes_is_refused(m):
    for name, method in METHODS.items():
        if WRITES_INPUT in op_of(method).traits:
            with refused():
                getattr(m, name)(m)


@pytest.mark.parametrize(
    "code",
    [
        *["m[0] = 1", "m[m > 1] = 0", "m += 1", "m[0] += 1", "m.T[0] = 1", "m.real = 0"],
        *["m.data = x", "m.data.zero_()", "m.data += 1", "m.detach().zero_()"],
        *["m.reshape(6).zero_()", "m.T.reshape(6).zero_()", "m.T.view(6).zero_()"],
        *["m.T.contiguous().zero_()", "m.float().zero_()", "m.to(m.device).zero_()"],
        *["m.cpu().zero_()", "tt.as_tensor(m).zero_()", "next(iter(m)).zero_()"],
        *["m[tt.tensor(0)].zero_()", "tt.broadcast_tensors(x, m)[1].zero_()"],
        *["tt.add(x, x, out=m)", "tt.relu_(input=m)", "nn.ReLU(inplace=True)(m)"],
        *["F.dropout(m, inplace=True)", "nn.init.zeros_(m)", "nn.init.orthogonal_(m)"],
        *["nn.init.trunc_normal_(m)", "nn.init.eye_(m)", "nn.init.sparse_(m, 0.5)"],
        "F.embedding(x.long() % 2, m, max_norm=0.0)",
        "F.instance_norm(x.T[None], m[0], m[1])",
        "tt.func.vmap(lambda row: row.zero_())(m)",
        "tt.func.vmap(lambda row: row.immutable()[0].zero_())(x)",
        "v = m[0].requires_grad_(); v.sum().backward(); tt.optim.SGD([v], lr=1).step()",
        "v = m[0].requires_grad_(); v.sum().backward(); tt.optim.Adam([v]).step()",
    ],
)
def test_a_write_is_refused(code, m):
    with refused():
        run(code, m)


@pytest.mark.parametrize(
    "code",
    [
        *["m.clone()", "m + 0", "+m", "m.double()", "m.to(copy=True)", "m[[0]]", "m[True]"],
        *["m.to(tt.float32, False, True)", "tt.asarray(m, copy=True)", "tt.from_dlpack(m)"],
        *["F.dropout(m, training=False)", "F.pad(m, (0, 0))", "tt.einsum('ij->ji', m)"],
        *["m.sum_to_size(2, 3)", "tt.broadcast_tensors(x, m)[0]", "tt.tensor(m)"],
        "tt.broadcast_tensors(m, x)[1]",
    ],
)
def test_any_other_result_is_an_ordinary_tensor(code, m):
    run(f"y = {code}; assert type(y) is tt.Tensor; y.zero_()", m)


def test_a_refused_op_has_written_nothing(m):
    mean, values = tt.zeros(3, device=m.device), tt.zeros(3, device=m.device)
    with refused("batch_norm cannot write into running_var"):
        F.batch_norm(m, mean, m[0], training=True)
    with refused("max cannot write into out"):
        tt.max(m, 0, out=(values, m[0].long().immutable()))
    assert not mean.any()
    assert not values.any()


def test_a_view_stays_immutable_when_the_memory_is_put_in_order():
    images = nn.Conv2d(2, 4, 1)(tt.ones(2, 2, 3, 3)).detach().immutable()
    views = [images[0], images.permute(0, 2, 3, 1).view(-1), images.flatten(1)]
    before = images.tolist()
    for each in views:
        with refused():
            each.detach().zero_()
    assert images.tolist() == before


def test_what_would_keep_its_memory_to_write_it_takes_a_copy(m):
    parameter, other = nn.Parameter(m), nn.Parameter(tt.zeros_like(m))
    other.data = m
    parameter.grad = m
    (parameter + other).backward(m)
    tt.optim.SGD([parameter, other], lr=1).step()
    assert tt.equal(parameter, -m)
    assert not other.any()
    other.grad.zero_()


def test_other_libraries_cannot_reach_its_memory():
    m = tt.tensor(VALUES).immutable()
    for array in (m.numpy(), np.asarray(m)):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 9
        array.flags.writeable = True
        array[0] = 9
    torch.from_dlpack(m).zero_()
    with pytest.raises(BufferError, match=r"immutable.*clone"):
        m.__dlpack__(copy=False)
    assert m.tolist() == VALUES


@pytest.mark.parametrize("way", [copy.copy, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
@pytest.mark.parametrize("wrap", [tt.detach, nn.Buffer])
def test_a_copy_is_immutable_too(way, wrap, m):
    twin = way(original := wrap(m))
    assert type(twin) is type(original)
    assert twin.tolist() == VALUES
    with refused():
        twin[0].zero_()
    assert isinstance(twin.T, Immutable)


def test_a_pickles_buffers_are_not_its_memory():
    m, buffers = tt.tensor(VALUES).immutable(), []
    twin = pickle.loads(pickle.dumps(m, 5, buffer_callback=buffers.append), buffers=buffers)
    np.frombuffer(buffers[0], np.float32)[:] = 9
    assert m.tolist() == twin.tolist() == VALUES


def test_it_comes_from_a_worker_as_it_does_without_one():
    [row] = DataLoader([tt.tensor(VALUES).immutable()], batch_size=None, num_workers=1)
    assert isinstance(row, Immutable)
    assert row.tolist() == VALUES


class Tabled(nn.Module):
    def __init__(self, table):
        super().__init__()
        self.register_buffer("registered", table)
        self.assigned = nn.Buffer(table)
        self.unsaved = nn.Buffer(table, persistent=False)

    def forward(self, x):
        return x * self.registered + self.assigned.T.reshape(2, 3) + x.immutable()[0]


def assert_holds(model, values):
    assert list(model.state_dict()) == ["registered", "assigned"]
    assert all(isinstance(each, Immutable) for each in model.buffers())
    assert model.registered.tolist() == model.assigned.tolist() == values


@pytest.mark.parametrize("assign", [False, True])
def test_loading_gives_a_module_another_immutable_buffer(assign, m):
    model, ones = Tabled(m), tt.ones_like(m)
    old = model.assigned
    model.load_state_dict({"registered": ones, "assigned": ones}, assign=assign)
    ones.zero_()
    assert_holds(model, [[1.0] * 3] * 2)
    assert old.tolist() == VALUES
    with pytest.raises(RuntimeError, match="missing keys: assigned"):
        Tabled(m).load_state_dict({"registered": ones})


def test_an_ordinary_buffer_stays_so_when_it_is_loaded_from_one(m):
    norm = nn.BatchNorm1d(3, device=m.device)
    norm.load_state_dict({"running_mean": m[0], "weight": m[1]}, strict=False, assign=True)
    norm(m)
    assert not isinstance(norm.running_mean, Immutable)


def test_a_module_moves_and_converts_without_changing_it(m):
    model = Tabled(m)
    old = model.assigned
    double = nn.converted(model, tt.float64)
    assert_holds(double, VALUES)
    assert double.assigned.dtype is tt.float64
    assert_holds(model.to("cpu"), VALUES)
    assert isinstance(model.to("meta").assigned, Immutable)
    assert (old.device, old.tolist()) == (m.device, VALUES)


def test_a_parametrization_cannot_replace_its_values(m):
    class Padded(nn.Module):
        def forward(self, x):
            return x[:1]

        def right_inverse(self, x):
            return x.repeat(2, 1)

    with refused():
        nn.utils.parametrize.register_parametrization(
            Tabled(m), "registered", Padded(), unsafe=True
        )


def test_a_file_holds_it_as_any_other_tensor(tmp_path, m):
    tt.save(Tabled(m).state_dict(), tmp_path / "immutable.safetensors")
    tt.save(Tabled(m.clone()).state_dict(), tmp_path / "plain.safetensors")
    loaded, plain = (tt.load(tmp_path / f"{name}.safetensors") for name in ("immutable", "plain"))
    tt.testing.assert_close(loaded, plain)
    model = Tabled(tt.zeros_like(m).immutable())
    model.load_state_dict(loaded)
    assert_holds(model, VALUES)


def test_a_run_resumes_with_a_part_that_is_immutable_if_it_is_the_same(tmp_path, m):
    path = tmp_path / "run.safetensors"
    tt.save_training(path, Tabled(m), noise=m)
    tt.load_training(path, Tabled(m), noise=m)
    with refused():
        tt.load_training(path, Tabled(m), noise=(m + 1).immutable())


def test_a_custom_function_can_neither_write_it_nor_unwrap_it():
    class Passing(tt.autograd.Function):
        @staticmethod
        def forward(ctx, x, writes):
            return x.add_(1) if writes else x.view_as(x)

        @staticmethod
        def backward(ctx, grad):
            return grad, None

    m = tt.tensor(VALUES, requires_grad=True).immutable()
    assert isinstance(Passing.apply(m, False), Immutable)
    with refused():
        Passing.apply(m, True)
    with pytest.raises(ValueError, match=r"immutable.*clone"):
        tt.autograd.gradcheck(tt.sin, m)


def test_vmap_keeps_it_and_its_gradients(m):
    def first(row):
        assert isinstance(row, Immutable)
        return row[0]

    assert isinstance(tt.func.vmap(first)(m), Immutable)
    gradients = tt.func.vmap(tt.func.grad(lambda row: row.immutable().square().sum()))(m.clone())
    assert tt.equal(gradients, 2 * m)


@pytest.mark.parametrize("code", ["m.zero_()", "m.T[0] = 1", "x.immutable().reshape(6).add_(1)"])
def test_a_dry_run_refuses_the_same(code):
    m = tt.tensor(VALUES).immutable()
    with tt.dry_run():
        assert type(F.dropout(m, training=False)) is tt.Tensor
        with refused():
            run(code, m)
    assert m.tolist() == VALUES


def test_a_model_that_holds_and_makes_one_exports(tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    model, x = Tabled(tt.tensor(VALUES).immutable()), tt.ones(2, 3).immutable()
    tt.onnx.export(model, (x,), tmp_path / "model.onnx")
    [result] = runtime.InferenceSession(tmp_path / "model.onnx").run(None, {"x": VALUES})
    assert result.tolist() == model(tt.tensor(VALUES)).tolist()
    assert_holds(model, VALUES)


def test_the_annotation_is_checked_at_run_time(m):
    @tt.shape_checked
    def first(table: Immutable[Float32, Shape[L[2], L[3]]]) -> Immutable[Float32, Shape[L[3]]]:
        return table[0]

    assert first(m).checked(Immutable[Float32, Shape[L[3]]]).tolist() == VALUES[0]
    with pytest.raises(TypeError, match="Immutable"):
        first(m.clone())
    with pytest.raises(tt.ShapeError):
        first(m.T)
