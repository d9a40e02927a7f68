"""Lines of everyday PyTorch code, which must run unchanged and give PyTorch's results."""

import copy
import pickle
import pkgutil
import subprocess
import sys
from collections import OrderedDict, namedtuple

import numpy as np
import pytest
import torch

import typedtensor as tt
from typedtensor import nn
from typedtensor.utils import _pytree

Pair = namedtuple("Pair", "left right")

LINES = """
tt.zeros(n, 3), tt.ones((n, 3)), tt.eye(n), tt.arange(n), x.view(n, -1), x.repeat(n, 1), x[:n]
x.topk(n), x.chunk(n), x.sum(n - 1), x.size(n - 1), F.one_hot(i, i.max() + 1), F.pad(x, (n, n))
nn.Embedding(i.max() + 1, np.int64(3)).weight.shape
[0] * n, (1,) * n, "a" * n, [1, 2, 3][n]
tt.zeros(size=(2, 3)), x.new_ones(size=[2]), x.view(size=(2, 6)), tt.randn(size=(2, 1)).shape
x.sum(axis=1), x.mean(axis=0, keepdims=True), x.argmax(axis=1), tt.cat([x, x], axis=1)
x * np.bool_(True), x + np.float32(2), np.float64(2) * i, i % np.int64(2), x.clamp(np.int8(0))
w.lerp(x, np.uint8(2)).sub(w, alpha=np.uint8(3)).sum().backward(); w.grad
tt.pi, tt.e, tt.inf, tt.nan, x[:, tt.newaxis], x.nelement(), x.nbytes
w.sum().backward(); del w.grad; w.grad
y = w * 2; (y.detach_() * w).sum().backward(); y.requires_grad, y.is_leaf, w.grad
w.sum().backward(); copy.deepcopy(w).grad, copy.copy(w).grad, pickled(w).grad
p = nn.Parameter(x); p.sum().backward(); copy.deepcopy(p).grad, pickled(p).grad
p = nn.Parameter(x); p.no_decay = True; pickled(p).no_decay
m = nn.BatchNorm1d(2); m.get_parameter("weight"), m.get_buffer("running_var")
m = nn.Sequential(nn.ReLU(), nn.BatchNorm1d(4)); m.some = [m[0], m[1].bias]; m.state_dict()
o = tt.zeros(3, 4); o[:, 1] += w[:, 0]; o[:, 1] *= 3; o[i] += w; (o * x).sum().backward(); o, w.grad
o = w * 1; k = 0, slice(2); o[k] += w[k]; o[k] = o[k]; (o * x).sum().backward(); o, w.grad
o = w * 1; k = 0; v = tt.no_grad()(o.__getitem__)(k); o[k] = v.detach(); o.sum().backward(); w.grad
x.shape.numel(), x.size()[1:].numel(), ((2,) + x.shape + (5,)).numel(), tt.Size([n, 3]), x.shape[-1]
isinstance(x.shape, tt.Size), x.shape == (3, 4), pickled(x.shape), tt.tensor(x.shape)
tt.Tensor([1, 2]), tt.Tensor(2, 3).fill_(1), tt.Tensor(), tt.Tensor(x.shape).shape, tt.Tensor(x)
tt.LongTensor([1, 2]), tt.FloatTensor(np.ones(2)), tt.BoolTensor(2, 1).fill_(True)
i.type(tt.DoubleTensor)
i.new([1, 2]), x.new(2).zero_(), isinstance(i, tt.LongTensor), isinstance(x, tt.LongTensor)
isinstance(x.dtype, tt.dtype), tt.get_default_dtype() == x.dtype
tt.get_default_device() == x.device
tt.jit.is_scripting(), tt.jit.is_tracing(), tt.compiler.is_compiling()
tt.jit.ignore(lambda: x)(), tt.jit.ignore()(lambda: x)(), tt.jit.unused(lambda: x)()
tt.jit.annotate(int, 1)
tt.autocast("cpu", enabled=False)(x.matmul)(x.T), tt.is_autocast_enabled("cpu")
s = tt.amp.GradScaler(enabled=False); s.scale(w.sum()).backward(); s.step(tt.optim.SGD([w], 1)); w
nn.modules.utils._pair(3), isinstance(nn.BatchNorm2d(1), nn.modules.batchnorm._BatchNorm)
tt.autograd.Variable(w * 2), tt.autograd.Variable(x, requires_grad=True), x
y = x.clone(); y.unfold(1, 2, 2)[:, 1] = 0; y.as_strided((2,), (5,)).add_(9); y
x[1:].as_strided((2, 2), (1, 3), 5), x.t().as_strided((3,), (4,))
y = w * 2; v = y.unfold(1, 2, 1); y[0] = 1; v.square().sum().backward(); w.grad
(tt.cdist(w.clamp(0, 1), x * 0, tt.inf) + tt.cdist(w, w)).sum().backward(); w.grad
(x[0] * 0).scatter_reduce(0, i // 2, w[1, :3], "amin", include_self=False).sum().backward(); w.grad
tt.cummax(tt.tensor([1, tt.nan, 2, tt.nan, 0]), 0), tt.searchsorted(x, x * tt.nan)
(x % 2).signbit(), (x % -2).signbit(), F.softplus(x - tt.inf).signbit(), x.fmax(x / 0 * 0)
x.ndimension(), x.itemsize, x.is_cpu, x.get_device(), x.is_signed(), x.byte().is_signed()
tt.can_cast(tt.float32, tt.int64), tt.can_cast(tt.bool, tt.half), tt.broadcast_shapes(2, (3, 1))
a = np.ones(2); tt.asarray(a).add_(1); tt.asarray(a, copy=True).add_(1); a, tt.is_nonzero(n)
tt.conv1d(x[None], w[None]), tt.cosine_similarity(x, w), x.is_sparse
tt.get_float32_matmul_precision(), tt.autograd.no_grad()(w.sum)(), x.is_meta
tt.distributed.is_available() and tt.onnx.is_in_onnx_export()
sum((part * part).sum() for part in w.split(1, 1) * 2).backward(); w.grad
""".strip().splitlines()


def pickled(value):
    return pickle.loads(pickle.dumps(value))


def plain(value):
    if isinstance(value, tt.Tensor | torch.Tensor):
        dtype = value.dtype.name if isinstance(value, tt.Tensor) else str(value.dtype)[6:]
        return dtype, value.requires_grad, value.detach().numpy()
    if isinstance(value, dict):
        return plain(list(value.items()))
    return list(map(plain, value)) if isinstance(value, list | tuple) else value


def result(line, library):
    grid = library.arange(12.0).view(3, 4) - 4
    names = {"tt": library, "nn": library.nn, "F": library.nn.functional}
    names |= {"x": grid, "w": grid.flip(0).requires_grad_()}
    names |= {"i": library.tensor([2, 0, 1]), "n": library.tensor(2)}
    names |= {"np": np, "copy": copy, "pickled": pickled}
    steps, _, last = line.rpartition("; ")
    exec(steps, names)
    return plain(eval(last, names))


@pytest.mark.parametrize("line", LINES)
def test_a_line_gives_pytorchs_result(line):
    np.testing.assert_equal(result(line, tt), result(line, torch))


def test_numpys_bool_serves_as_a_flag_and_a_mask():
    x = tt.ones(2, 3)
    assert x.sum(1, keepdim=np.True_).shape == (2, 1)
    assert ((x > 0) & np.False_).dtype is tt.bool
    assert x[np.True_].shape == (1, 2, 3)


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("tt.autograd.set_detect_anomaly", "with tt.autograd.detect_anomaly"),
        ("tt.optim.Nothing", "has no attribute 'Nothing'$"),
        ("x.unsqueeze_(0)", "shape never changes"),
        ("nn.ReLU().register_backward_hook", "register_full_backward_hook"),
        ("nn.ReLU().half()", r"nn\.converted"),
        ("nn.Linear(1, 1).get_buffer('weight')", "no Buffer named 'weight'"),
    ],
)
def test_what_is_left_out_says_what_to_write(line, advice):
    with pytest.raises(AttributeError, match=advice):
        result(line, tt)


@pytest.mark.parametrize("line", ["tt.autocast('cpu')", "tt.cuda.amp.GradScaler()"])
def test_autocast_cannot_be_turned_on(line):
    with pytest.raises(ValueError, match="mixed_precision"):
        result(line, tt)


def test_autocast_turned_off_gives_full_precision():
    x = tt.full((2, 2), 1.001)
    with tt.mixed_precision():
        rounded = x @ x
        with tt.amp.autocast("cpu", enabled=False):
            exact = x @ x
    assert tt.equal(exact, x @ x)
    assert not tt.equal(exact, rounded)


def test_trees_are_walked_as_in_pytorch():
    tree = {"a": [1, (2, None)], "b": Pair(3, OrderedDict(c="text"))}

    def walked(trees):
        leaves, nesting = trees.tree_flatten(tree)
        return (
            leaves,
            trees.tree_unflatten(leaves[::-1], nesting),
            trees.tree_map(max, [1, {"a": 5}], [2, {"a": 4}]),
            trees.tree_map_only(int, str, tree),
            trees.tree_leaves(tree, is_leaf=lambda each: isinstance(each, list)),
        )

    assert repr(walked(_pytree)) == repr(walked(torch.utils._pytree))


def test_a_number_is_a_gpu():
    assert tt.device(1) == tt.device("cuda:1")
    for move in (tt.ones(1).to, nn.Linear(1, 1).to, lambda n: tt.ones(1).new_ones(1, device=n)):
        with pytest.raises(tt.DeviceError):
            move(tt.cuda.device_count())


def test_a_name_that_is_left_out_is_free_for_a_child():
    model = nn.ModuleDict({"half": nn.ReLU()})
    assert isinstance(model.half, nn.ReLU)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("nn.Flatten()((x, x))", "Flatten needs a tensor, got tuple"),
        ("nn.Sequential(nn.LSTM(4, 4), nn.Tanh())(x)", "Tanh needs a tensor, got tuple"),
        ("nn.LSTM(4, 4)(None)", "expected a tensor, got NoneType"),
        ("tt.softmax(x.numpy(), 1)", "softmax needs a tensor, got ndarray"),
        ("x[0] = x[0].numpy(); x", "got numpy's ndarray; convert it"),
        ("x[0] = [1, 2, 3, 4]; x", "got list; convert it"),
        ("F.smooth_l1_loss(x, x.numpy())", "got an array of float32; convert it"),
        ("tt.sign(x.numpy())", "got ndarray"),
        ("nn.init.zeros_(nn.Linear(1, 1, bias=False).bias)", "bias=False"),
    ],
)
def test_what_is_not_a_tensor_is_named(line, message):
    with pytest.raises(TypeError, match=message):
        result(line, tt)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("x.sum(True)", "as a dim, got True"),
        ("x.sort(True)", "as a dim, got True"),
        ("x.sum(dtype=float)", "expected a dtype such as"),
        ("x.cumsum(0, dtype='float32')", "expected a dtype such as"),
        ("x.round(decimals=1.5)", "expected an integer"),
        ("tt.polygamma(1.5, x)", "expected an integer"),
        ("x[:1.5]", "'float' object cannot be interpreted as an integer"),
        ("tt.frombuffer([1], dtype=tt.uint8)", "bytes-like"),
    ],
)
def test_an_option_of_the_wrong_kind_is_named(line, message):
    with pytest.raises(TypeError, match=message):
        result(line, tt)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, pickled])
def test_a_handle_is_copied_with_its_model(duplicate):
    model = nn.Identity()
    model.handle = model.register_forward_hook(slice)
    twin = duplicate(model)
    twin.handle.remove()
    assert (twin(1), model(1).step) == (1, 1)


def test_a_converted_model_keeps_the_tags_of_its_parameters():
    model = nn.Linear(1, 1)
    model.bias.no_decay = True
    assert nn.converted(model, tt.float64).bias.no_decay


def test_bfloat16_is_imported_on_first_use():
    script = """
import sys, typedtensor as tt
tt.nn.Linear(1, 1)(tt.randn(1)).sum().backward()
assert "ml_dtypes" not in sys.modules
import ml_dtypes, numpy
assert tt.from_numpy(numpy.ones(1, ml_dtypes.bfloat16)).dtype is tt.bfloat16
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("path", [each.name for each in pkgutil.iter_modules(nn.modules.__path__)])
def test_a_longer_path_to_the_layers_has_those_that_pytorchs_does(path):
    ours, theirs = getattr(nn.modules, path), getattr(torch.nn.modules, path)
    for name in set(theirs.__all__) & set(nn.__all__):
        assert getattr(ours, name) is getattr(nn, name)
