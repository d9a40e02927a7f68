import io
import os
import pickle
import random
import sys
import zipfile
from collections import Counter

import numpy as np
import pytest
import torch

import typedtensor as tt
from tests.training.test_saving import described, everything
from typedtensor._rules.dtypes import DTYPES

FUZZ_CASES = int(os.environ.get("TYPEDTENSOR_FUZZ_CASES", "400"))
formats = pytest.mark.parametrize("zipped", [True, False], ids=["zip", "legacy"])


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
        "others": [torch.Size([2, 3]), Counter([30, 30, 80])],
    }


@formats
@pytest.mark.parametrize("protocol", [2, 5])
def test_a_checkpoint_reads_as_pytorch_wrote_it(zipped, protocol):
    content = saved(checkpoint(), zipped, pickle_protocol=protocol)
    assert described(loaded(content)) == described(checkpoint())


def numpy_values():
    grid = np.arange(6.0).reshape(2, 3)
    arrays = [grid, grid.T, grid[:, ::2], grid[:0], grid.astype(">i2"), np.array(["é", "cat"])]
    scalars = {np.int64(3): np.float32(0.5), np.str_("a"): np.bool_(True)}
    return {"arrays": arrays, "scalars": scalars, "random": np.random.RandomState(0).get_state()}


@formats
@pytest.mark.parametrize("protocol", [2, 5])
def test_numpy_values(zipped, protocol):
    values = loaded(saved(numpy_values(), zipped, pickle_protocol=protocol))
    np.testing.assert_equal(values, numpy_values())
    assert repr(values["scalars"]) == "{3: 0.5, 'a': True}"
    assert [each.dtype for each in values["arrays"][3:]] == ["f8", "i2", "U3"]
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


@formats
def test_code_in_a_file_is_not_run(zipped, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    with pytest.raises(ValueError, match=r"refers to '\w+.mkdir'"):
        loaded(saved([MakesAFolder()], zipped))
    assert not os.listdir(tmp_path)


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
        (lambda: saved(torch.nn.Linear(1, 1)), r"Linear.*state_dict\(\)"),
        (lambda: saved(torch.ones(2).to_sparse()), "sparse"),
        (lambda: saved(torch.ones(2, dtype=torch.uint16)), "its own dtypes"),
        (lambda: saved(np.array([print])), "print"),
        (lambda: saved(np.array([None])), "neither numbers nor text"),
        (lambda: saved(np.zeros(1, "i4,i4")), "neither numbers nor text"),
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
        (lambda: with_pickle(saved(0), b"\x80\2})" + b"\x85" * 10**5 + b"Ns."), "dict key"),
        (lambda: with_pickle(saved(0), b"\x80\2X\xff\xff\xff\x7f"), "truncated"),
        (lambda: with_pickle(saved(0), b"\x80\2N.", zipfile.ZIP_DEFLATED), "compressed"),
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


def read_in_full(value):
    if isinstance(value, tt.Tensor) and value.numel() < 10**6:
        value.detach().clone()
    elif isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            read_in_full(each)


@pytest.mark.filterwarnings("ignore:invalid escape sequence")
@pytest.mark.parametrize("target", ["zip", "pickle", "legacy", "numpy", "safetensors"])
def test_a_mutated_file_loads_or_is_refused(target):
    """Set TYPEDTENSOR_FUZZ_CASES for a longer run."""
    rng, zipped, native = random.Random(target), saved(checkpoint()), io.BytesIO()
    tt.save(everything(), native)
    original = {
        "zip": zipped,
        "pickle": pickle_in(zipped),  # zipped again, so that no checksum hides it
        "legacy": saved(checkpoint(), zipped=False),
        "numpy": saved(numpy_values() | {"random": None}, zipped=False),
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
