import argparse
import enum
import functools
import io
import os
import pickle
import random
import sys
import zipfile
from collections import Counter, defaultdict
from pathlib import Path, PurePosixPath

import numpy as np
import pytest
import torch

import typedtensor as tt
from tests.training.test_saving import described, everything
from typedtensor._rules.dtypes import DTYPES

FUZZ_CASES = int(os.environ.get("TYPEDTENSOR_FUZZ_CASES", "400"))
formats = pytest.mark.parametrize("zipped", [True, False], ids=["zip", "legacy"])
protocols = pytest.mark.parametrize("protocol", range(6))


def saved(value, zipped=True, **options):
    file = io.BytesIO()
    torch.save(value, file, _use_new_zipfile_serialization=zipped, **options)
    return file.getvalue()


def loaded(content):
    return tt.load(io.BytesIO(content))


def pickle_in(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return archive.read("archive/data.pkl")


def with_pickle(content, pickled, compression=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(file, "w", compression) as new,
    ):
        for name in old.namelist():
            new.writestr(name, pickled if name.endswith("data.pkl") else old.read(name))
    return file.getvalue()


def checkpoint():
    grid, wave = torch.arange(12.0).reshape(3, 4), torch.tensor([1 + 2j, -3j])
    return {
        "model": torch.nn.BatchNorm1d(2).state_dict(),
        "views": (grid, grid.T, grid[1:, ::2], grid[2, 3], grid[:0], grid[0].expand(2, 4)),
        "lazy": [wave.conj(), torch.tensor([1 + 2j]).conj().imag.clone(), grid._neg_view()],
        "tracked": [torch.nn.Parameter(torch.ones(1)), torch.ones(1, requires_grad=True)],
        "empty": torch.empty(0, 3, dtype=torch.int8),
        "plain": {1: None, (2, "a"): [True, -(2**70), 0.5, 1j, "é", b"\xff", b""]},
        "others": [torch.Size([2, 3]), Counter([30, 30, 80]), {1, 2}, frozenset([(3,)]), set()],
        "more": {((1, 2), frozenset()): bytearray(b"\xff"), tuple(range(20)): bytearray()},
    }


@formats
@protocols
def test_a_checkpoint_reads_as_pytorch_wrote_it(zipped, protocol):
    content = saved(checkpoint(), zipped, pickle_protocol=protocol)
    assert described(loaded(content)) == described(checkpoint())


def numpy_values():
    grid = np.arange(6.0).reshape(2, 3)
    arrays = [grid, grid.T, grid[:, ::2], grid[:0], grid.astype(">i2"), np.array(["é", "cat"])]
    arrays.append(np.arange(24).reshape(2, 3, 4).transpose(1, 0, 2))
    scalars = {np.int64(3): np.float32(0.5), np.str_(""): np.bool_(True)}
    return {"arrays": arrays, "scalars": scalars, "random": np.random.RandomState(0).get_state()}


@formats
@protocols
def test_numpy_values(zipped, protocol):
    values = loaded(saved(numpy_values(), zipped, pickle_protocol=protocol))
    np.testing.assert_equal(values, numpy_values())
    assert repr(values["scalars"]) == "{3: 0.5, '': True}"
    assert [each.dtype for each in values["arrays"][3:6]] == ["f8", "i2", "U3"]
    assert all(each.flags.writeable for each in values["arrays"])


@formats
def test_every_dtype(zipped):
    tensors = [torch.arange(-1, 3).to(getattr(torch, dtype.name)) for dtype in DTYPES]
    assert described(loaded(saved(tensors, zipped))) == described(tensors)
    others = saved([torch.bfloat16, torch.device("cuda", 1)], zipped)
    assert loaded(others) == [tt.bfloat16, tt.device("cuda:1")]


@formats
def test_views_still_share_memory(zipped):
    base = torch.zeros(4)
    whole, tail = loaded(saved([base, base[2:]], zipped))
    tail.add_(1)
    assert whole.tolist() == [0, 0, 1, 1]


def test_a_file_from_another_device_lands_on_the_cpu():
    content = saved(torch.ones(2))
    pickled = pickle_in(content).replace(b"\3\0\0\0cpu", b"\7\0\0\0cuda:99")
    assert b"cuda" in pickled
    assert loaded(with_pickle(content, pickled)).tolist() == [1, 1]


def test_a_file_without_checksums():
    torch.serialization.set_crc32_options(False)
    try:
        assert loaded(saved(torch.ones(2))).tolist() == [1, 1]
    finally:
        torch.serialization.set_crc32_options(True)


def test_pytorch_is_not_needed(monkeypatch):
    content = saved({"x": torch.ones(1)})
    monkeypatch.setitem(sys.modules, "torch", None)
    assert loaded(content)["x"].item() == 1


class Marked(torch.Tensor):
    pass


@formats
def test_tensors_with_attributes_or_of_a_subclass_are_plain_tensors(zipped):
    tagged, weight = torch.ones(2, requires_grad=True), torch.nn.Parameter(torch.ones(1))
    tagged.origin = weight.origin = [Path("data"), 2**100]
    values = [tagged, weight, torch.nn.Buffer(torch.zeros(3)), torch.ones(1).as_subclass(Marked)]
    assert described(loaded(saved(values, zipped))) == described(values)


@formats
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_sparse_tensors_are_made_dense(zipped):
    grid = torch.arange(96.0).reshape(2, 4, 6, 2) * (torch.arange(6) % 3 == 0)[:, None]
    matrix = grid[0, :, :, 1]
    tensors = [
        torch.sparse_coo_tensor([[0, 2, 0]], [1.0, 2.0, 4.0], (4,)),
        *(torch.tensor(3).to_sparse(), torch.zeros(2, 0).to_sparse(), grid.to_sparse(2)),
        *(matrix.bool().to_sparse(), matrix.bfloat16().to_sparse(), (0 * matrix).to_sparse_csr()),
        *(matrix.to_sparse_csr(), matrix.to_sparse_csc(), grid.to_sparse_csr(dense_dim=1)),
        *(matrix.to_sparse_bsr((2, 3)), grid.to_sparse_bsc((2, 3), dense_dim=1)),
    ]
    assert described(loaded(saved(tensors, zipped))) == described([t.to_dense() for t in tensors])


@formats
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_storages_nested_tensors_and_those_without_data(zipped):
    base, parts = torch.ones(2), [torch.ones(1, 2), torch.zeros(3, 2)]
    values = [base, base.storage(), torch.ones(1).untyped_storage()]
    values += [torch.nested.nested_tensor(parts), torch.nn.Linear(1, 1, device="meta").weight]
    tensor, storage, untyped, nested, meta = loaded(saved(values, zipped))
    tensor[0] = 5
    assert (storage.tolist(), untyped.tolist()) == ([5, 1], [0, 0, 128, 63])
    assert described(nested) == described(parts)
    assert (meta.name, meta.args[:2]) == ("torch.Tensor", (tt.float32, (1, 1)))


class Reduced:
    """Is pickled as it is told to be."""

    def __init__(self, *reduction):
        self.reduction = reduction

    def __reduce__(self):
        return self.reduction


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_forms_of_early_releases_and_other_devices():
    data, utils = torch.arange(4.0), torch._utils
    values = [
        Reduced(torch.FloatTensor, (), (data.storage(), 1, (2,), (2,))),
        Reduced(torch.nn.Parameter, (data, False)),
        Reduced(utils._rebuild_tensor, (data.storage(), 1, (3,), (1,))),
        Reduced(utils._rebuild_device_tensor_from_cpu_tensor, (data, torch.half, "cpu", True)),
        Reduced(
            utils._rebuild_tensor_v3,
            (torch.ones(2).untyped_storage(), 1, (1,), (1,), False, {}, torch.float32),
        ),
    ]
    content = saved(values)
    expected = torch.load(io.BytesIO(content), weights_only=True)
    assert described(loaded(content)) == described(expected)


def test_a_state_dict_keeps_the_versions_of_its_modules():
    state = torch.nn.Sequential(torch.nn.BatchNorm1d(1)).state_dict()
    assert loaded(saved(state))._metadata == {"": {"version": 1}, "0": {"version": 2}}


def test_text_from_python_2():
    content = with_pickle(saved(0), b"\x80\2U\2\xc3\xa9U\1\xff\x86.")
    assert loaded(content) == ("é", b"\xff")


def test_a_big_endian_file_that_was_zipped_again():
    values = [torch.tensor([1, 2]), torch.tensor([1 - 2j]), torch.tensor([3.0]).bfloat16()]
    file = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(saved(values))) as old,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as new,
    ):
        contents = {name: old.read(name) for name in old.namelist()} | {"archive/byteorder": b"big"}
        for key, width in enumerate([8, 4, 2]):
            name = f"archive/data/{key}"
            contents[name] = np.frombuffer(contents[name], f"u{width}").byteswap().tobytes()
        for name, content in contents.items():
            new.writestr(name, content)
    expected = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    assert described(loaded(file.getvalue())) == described(expected) == described(values)


@protocols
def test_what_is_shared_or_holds_itself_still_does(protocol):
    loop, table = ([],), {}
    loop[0].append(loop)
    table["self"] = table
    loop, table, again = loaded(saved([loop, table, table], pickle_protocol=protocol))
    assert loop[0][0] is loop
    assert table["self"] is table is again


class Colour(enum.Enum):
    RED = 1


class Options(dict):
    class Inner:
        pass


class Sizes(list):
    pass


class Keyworded:
    def __new__(cls, *, size):
        return super().__new__(cls)

    def __getnewargs_ex__(self):
        return (), {"size": 1}


def objects():
    return {
        "argparse.Namespace": argparse.Namespace(lr=0.1),
        "PosixPath": PurePosixPath("data"),
        "TorchVersion": torch.__version__,
        "functools.partial": functools.partial(torch.optim.Adam, lr=0.1),
        "activation.ReLU": torch.nn.ReLU,
        "linear.Linear": torch.nn.Linear(2, 1),
        "Colour": Colour.RED,
        "Options": Options(weight=torch.ones(1)),
        "Options.Inner": Options.Inner(),
        "Sizes": Sizes([1, 2]),
        "Keyworded": Keyworded(size=1),
        "collections.defaultdict": defaultdict(list, a=[1]),
        "builtins.range": range(3),
        "torch.uint16": torch.uint16,
        "torch.sparse_coo": torch.sparse_coo,
        "numpy.dtype": np.dtype("f4"),
        "numpy.datetime64": np.datetime64("2020-01-01"),
        "numpy.ndarray": np.array([None, print]),
    }


@formats
@protocols
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_other_objects_become_placeholders_that_name_their_class(zipped, protocol):
    chain = end = argparse.Namespace()
    for _ in range(40):
        chain = argparse.Namespace(inner=chain)
    end.outer = chain
    value = {"state_dict": {"w": torch.ones(1)}, "objects": objects(), Colour.RED: chain}
    result = loaded(saved(value, zipped, pickle_protocol=protocol))
    assert result["state_dict"]["w"].tolist() == [1]
    found = result["objects"]
    for name, placeholder in found.items():
        assert isinstance(placeholder, tt.Placeholder)
        assert name in repr(placeholder)
    assert found["argparse.Namespace"].state == {"lr": 0.1}
    assert found["linear.Linear"].state["_parameters"]["weight"].shape == (1, 2)
    assert (found["Options"]["weight"].item(), found["Sizes"].contents) == (1, [1, 2])
    link = result[found["Colour"]]
    for _ in range(40):
        link = link.state["inner"]
    assert link.state["outer"] is result[found["Colour"]]


@formats
@protocols
def test_code_in_a_file_is_not_run(zipped, protocol, tmp_path):
    folder = str(tmp_path / "made")
    placeholder = loaded(saved(Reduced(os.mkdir, (folder,)), zipped, pickle_protocol=protocol))
    assert (placeholder.name.rpartition(".")[2], placeholder.args) == ("mkdir", (folder,))
    content = io.BytesIO(saved(Reduced(os.mkdir, (folder,)), zipped, pickle_protocol=protocol))
    assert tt.load(content, weights_only=False).args == (folder,)
    assert not os.listdir(tmp_path)
    with pytest.raises(TypeError, match=r"only stands for a \w+.mkdir"):
        tt.save(placeholder, io.BytesIO())


@formats
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["uint16", "uint64", "float8_e4m3fn", "complex32", "qint8"])
def test_a_dtype_that_we_lack_is_refused_by_name(zipped, name):
    dtype = getattr(torch, name)
    is_quantized = name.startswith("q")
    ones = torch.ones(2)
    tensor = torch.quantize_per_tensor(ones, 1.0, 0, dtype) if is_quantized else ones.to(dtype)
    with pytest.raises(ValueError, match=f"it holds {name}, a dtype that typedtensor lacks"):
        loaded(saved({"x": tensor}, zipped))


def test_map_location_may_be_a_function():
    content, seen = saved([torch.ones(1)]), []
    assert tt.load(io.BytesIO(content), lambda tensor, _: tensor + 1)[0].item() == 2
    assert tt.load(io.BytesIO(content), lambda _, saved: seen.append(saved))[0].item() == 1
    assert seen == ["cpu"]
    with pytest.raises(ZeroDivisionError):
        tt.load(io.BytesIO(content), lambda *_: 1 / 0)


def sparse(index, size):
    return torch.sparse_coo_tensor([[index]], [1.0], (size,), check_invariants=False)


def doubled(times):
    value = [0]
    for _ in range(times):
        value = [value, value]
    return value


def altered(old, new):
    content = saved(torch.ones(7))
    return with_pickle(content, pickle_in(content).replace(old, new))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: saved(sparse(0, 2**40)), "sparse tensors of more than"),
        (lambda: saved(sparse(-1, 2)), "index outside"),
        (lambda: saved(2**2048), "more than 255 bytes"),
        (lambda: saved(argparse.Namespace(a=doubled(60))), "repeats more than"),
        (lambda: saved(np.array([2**31], "u4").view("U1")), "text that is damaged"),
        (lambda: pickle.dumps({"a": 1}), "torch.save did not write"),
        (lambda: saved(torch.ones(9))[:-30], "truncated"),
        (lambda: saved(torch.ones(9), zipped=False)[:-1], "truncated"),
        (lambda: saved(torch.ones(9)).replace(b"\0\0\x80?" * 9, bytes(36)), "CRC"),
        (lambda: saved(doubled(60)), "repeats more than"),
        (lambda: saved(doubled(70)), "64 levels"),
        (lambda: saved(torch.ones(1).expand(2**50)), "absurd"),
        (lambda: altered(b"K\7t", b"J\xff\xff\xff\x7ft"), "claims a tensor of 2147483647"),
        (lambda: altered(b"K\7\x85", b"K\x08\x85"), "outside its data"),
        (lambda: altered(b"K\1\x85", b"J\xff\xff\xff\xff\x85"), "sizes"),
        (lambda: with_pickle(saved(0), b"\x80\2})" + b"\x85" * 10**5 + b"Ns."), "64 levels"),
        (lambda: with_pickle(saved(0), b"\x80\2X\xff\xff\xff\x7f"), "truncated"),
        (lambda: with_pickle(saved(0), b"\x80\2N.", zipfile.ZIP_BZIP2), "compressed by"),
        (lambda: with_pickle(saved(0), b"N" * 10**6, zipfile.ZIP_DEFLATED), "more than 32 times"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(content, message):
    with pytest.raises(ValueError, match=f"cannot load the file: it .*{message}"):
        loaded(content())


def mutated(content, rng):
    data = bytearray(content)
    for _ in range(rng.choice([1, 1, 1, 2, 4, 16])):
        at, other, span = rng.randrange(len(data)), rng.randrange(len(data)), rng.randint(1, 24)
        match rng.randrange(6):
            case 0 | 1:
                data[at] = rng.randrange(256)
            case 2:
                data[at] ^= 1 << rng.randrange(8)
            case 3:
                data[at : at + 4] = rng.choice([b"\xff\xff\xff\x7f", b"\xff" * 4, bytes(4)])
            case 4:
                del data[at : at + span]
            case 5:
                data[at:at] = data[other : other + span]
    return bytes(data)


def read_in_full(value, levels=8):
    if isinstance(value, tt.Tensor) and value.numel() < 10**6:
        value.detach().clone()
    elif isinstance(value, dict | list | tuple) and levels:
        for each in value.values() if isinstance(value, dict) else value:
            read_in_full(each, levels - 1)


@pytest.mark.filterwarnings("ignore:invalid escape sequence")
@pytest.mark.parametrize("target", ["zip", "pickle", "legacy", "numpy", "objects", "safetensors"])
def test_a_mutated_file_loads_or_is_refused(target):
    """Set TYPEDTENSOR_FUZZ_CASES for a longer run."""
    rng, zipped, native = random.Random(target), saved(checkpoint()), io.BytesIO()
    tt.save(everything(), native)
    original = {
        "zip": zipped,
        "pickle": pickle_in(zipped),  # zipped again, so that no checksum hides it
        "legacy": saved(checkpoint(), zipped=False),
        "numpy": saved(numpy_values() | {"random": None}, zipped=False),
        "objects": saved([objects() | {"linear.Linear": 0}, sparse(1, 2)], zipped=False),
        "safetensors": native.getvalue(),
    }[target]
    outcomes = Counter()
    for _ in range(FUZZ_CASES):
        content = mutated(original, rng)
        try:
            value = loaded(with_pickle(zipped, content) if target == "pickle" else content)
        except ValueError as error:
            outcomes[str(error).partition(":")[0]] += 1
        else:
            read_in_full(value)
            outcomes["loaded"] += 1
    assert outcomes.keys() == {"loaded", "cannot load the file"}
