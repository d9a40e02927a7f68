import errno
import io
import json
import math
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

import typedtensor as tt
from typedtensor import nn
from typedtensor._rules.dtypes import DTYPES

SAMPLES = Path(__file__).parent / "samples"
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals, limits and file modes")


def described(value):
    """A value in a form that `==` compares exactly, types included."""
    if isinstance(value, tt.Tensor | torch.Tensor):
        dtype = str(value.dtype).rpartition(".")[2]
        return dtype, tuple(value.shape), repr(value.tolist()), value.requires_grad
    if isinstance(value, dict):
        return "dict", [(repr(key), described(item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return isinstance(value, list), list(map(described, value))
    return repr(value)


def everything():
    """What samples/plain-v1.safetensors holds. That file must open for ever: never rewrite it."""
    grid = tt.arange(6).reshape(2, 3)
    return {
        "dtypes": {dtype.name: grid.to(dtype) for dtype in DTYPES},
        "complex": tt.tensor([[1 + 2j, -3j]], dtype=tt.complex128).T,
        "views": (grid.T, grid[:, ::2], grid[0].expand(2, 3), grid[1, 1], grid[:0]),
        "tracked": tt.ones(2, requires_grad=True),
        "plain": [None, True, -(2**70), 0.1, -0.0, math.inf, math.nan, 1j, "é\n", b"\xff", (), {}],
        "ours": [tt.bfloat16, tt.device("cuda:1")],
        "keys": {1: grid, "1": grid + 1, (2, "b"): 0, None: 1, 0.5: 2, "tensor": "tensor"},
        "keys.1": grid + 2,
        "__metadata__": grid,
    }


def container(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + data


def ours(tree, version="1"):
    return container({"__metadata__": {"typedtensor.version": version, "typedtensor.tree": tree}})


def one_tensor(data=bytes(8), **fields):
    return container({"x": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]} | fields}, data)


def test_everything_comes_back(tmp_path):
    tt.save(everything(), tmp_path / "file")
    assert described(tt.load(tmp_path / "file")) == described(everything())
    assert os.listdir(tmp_path) == ["file"]


def test_format_version_1_still_opens():
    assert described(tt.load(SAMPLES / "plain-v1.safetensors")) == described(everything())


@pytest.mark.parametrize("value", [lambda: tt.tensor(2j, dtype=tt.complex128), list, lambda: 3])
def test_any_value_goes_through_a_file_object(value):
    file = io.BytesIO()
    tt.save(value(), file)
    file.seek(0)
    assert described(tt.load(file)) == described(value())


def test_loaded_tensors_own_their_memory(tmp_path):
    tt.save([tt.ones(2)], tmp_path / "file")
    (loaded,) = tt.load(tmp_path / "file")
    tt.save([tt.zeros(2)], tmp_path / "file")
    assert loaded.add_(1).tolist() == [2, 2]


def test_tensors_return_to_their_device_unless_mapped(tmp_path, device):
    tensor = tt.ones(2, device=device)
    tt.save(tensor, tmp_path / "file")
    assert tt.load(tmp_path / "file").device == tensor.device
    for location in ("cpu", tt.device("cpu"), {str(tensor.device): "cpu"}):
        assert tt.load(tmp_path / "file", map_location=location).device.type == "cpu"
    with pytest.raises(tt.DeviceError):
        tt.load(tmp_path / "file", map_location="cuda:99")


def test_a_tensor_from_a_missing_gpu_lands_on_the_cpu():
    metadata = {"typedtensor.version": "1", "typedtensor.tree": '{"tensor":"x","on":"cuda:99"}'}
    entry = {"dtype": "U8", "shape": [], "data_offsets": [0, 1]}
    loaded = tt.load(io.BytesIO(container({"__metadata__": metadata, "x": entry}, b"\7")))
    assert (loaded.device.type, loaded.item()) == ("cpu", 7)


def test_state_dicts_cross_to_and_from_the_safetensors_package(tmp_path):
    state = {d.name: tt.arange(6).reshape(2, 3).to(d).T for d in DTYPES if d is not tt.complex128}
    state |= nn.Sequential(nn.Linear(2, 3)).state_dict() | {"scalar": tt.tensor(1.5)}
    expected = described(dict(sorted(state.items())))
    tt.save(state, tmp_path / "ours")
    theirs = safetensors.torch.load_file(tmp_path / "ours")
    assert described(dict(sorted(theirs.items()))) == expected
    safetensors.torch.save_file(theirs, tmp_path / "theirs", {"note": "hello"})
    assert described(dict(sorted(tt.load(tmp_path / "theirs").items()))) == expected


def test_numpy_scalars_are_saved_as_python_numbers(tmp_path):
    tt.save([np.float32(0.5), np.float64(0.25), np.int64(3), np.bool_(True)], tmp_path / "file")
    assert repr(tt.load(tmp_path / "file")) == "[0.5, 0.25, 3, True]"


def holding_itself():
    loop = []
    loop.append(loop)
    return loop


@pytest.mark.parametrize(
    ("value", "error", "message"),
    [
        (lambda: {"a": [nn.ReLU()]}, TypeError, r"ReLU at \['a'\]\[0\]; save its .state_dict"),
        (lambda: np.ones(2), TypeError, "from_numpy"),
        (lambda: {tt.ones(1): 1}, TypeError, "as a key"),
        (holding_itself, ValueError, "holds itself"),
    ],
)
def test_what_cannot_be_saved_leaves_the_old_file(tmp_path, value, error, message):
    tt.save("old", tmp_path / "file")
    with pytest.raises(error, match=message):
        tt.save(value(), tmp_path / "file")
    assert tt.load(tmp_path / "file") == "old"


def test_the_deepest_value_that_saves_also_loads(tmp_path):
    value = 1
    for _ in range(64):
        value = {0: value}
    tt.save(value, tmp_path / "file")
    assert tt.load(tmp_path / "file") == value
    with pytest.raises(ValueError, match="64 levels"):
        tt.save([value], tmp_path / "file")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"<!DOCTYPE html><html>", "neither safetensors nor a PyTorch file.*DOCTYPE"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (ours("null", version="2"), "version 2.*upgrade"),
        (ours("[" * 65 + "0" + "]" * 65), "64 levels"),
        (ours("[" * 100_000 + "]" * 100_000), "64 levels"),
        (ours('{"tensor":"x"}'), "lacks the tensor 'x'"),
        (ours('{"code":"x"}'), "unknown kind"),
        (ours('{"dict":[[[],1]]}'), "damaged"),
        ((2**62).to_bytes(8, "little") + b"{}", "claims a header"),
        (container(b"{oops}"), "damaged header"),
        (one_tensor(shape=[2**40], data_offsets=[0, 2**42]), "truncated"),
        (one_tensor(shape=[2**62, 2**62, 0]), "absurd"),
        (one_tensor(shape=[-2]), "shape"),
        (one_tensor(shape=[3]), r"shape \(3,\), and 8 bytes"),
        (one_tensor(bytes(12), data_offsets=[4, 12]), "gap"),
        (one_tensor(bytes(9)), "after its last tensor"),
        (one_tensor(dtype="U32"), "U32"),
        (ours('{"dtype":"uint32"}'), "uint32, a dtype"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_by_name(tmp_path, content, message):
    (tmp_path / "weights").write_bytes(content)
    with pytest.raises(ValueError, match=f"cannot load .*weights: it .*{message}"):
        tt.load(tmp_path / "weights")


def test_a_file_cut_anywhere_is_called_truncated():
    file = io.BytesIO()
    tt.save({"a": tt.ones(3), "b": [1]}, file)
    for length in range(1, file.tell()):
        with pytest.raises(ValueError, match="truncated"):
            tt.load(io.BytesIO(file.getvalue()[:length]))


# The system lets the file grow to 1 MB of its 4, and then fails the write or kills the process.
CUT_SHORT = """
import resource, signal, sys
import typedtensor as tt

weights = tt.ones(2**20)
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[2]))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))
tt.save(weights, sys.argv[1])
"""


def cut_short(path, disposition):
    tt.save("old", path)
    command = [sys.executable, "-c", CUT_SHORT, path, disposition]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@posix
def test_a_kill_during_a_save_leaves_the_old_file(tmp_path):
    assert cut_short(tmp_path / "file", "SIG_DFL").returncode == -signal.SIGXFSZ
    assert [draft.stat().st_size for draft in tmp_path.glob(".file.*.tmp")] == [2**20]
    assert tt.load(tmp_path / "file") == "old"
    tt.save("new", tmp_path / "file")
    assert tt.load(tmp_path / "file") == "new"


@posix
def test_running_out_of_room_leaves_the_old_file_and_nothing_else(tmp_path):
    errors = cut_short(tmp_path / "file", "SIG_IGN").stderr
    assert errors.splitlines()[-1].startswith(f"OSError: [Errno {errno.EFBIG}]")
    assert tt.load(tmp_path / "file") == "old"
    assert os.listdir(tmp_path) == ["file"]


def test_a_full_disk_that_shows_only_on_sync_is_noticed(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    tt.save("old", tmp_path / "file")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space left.*file'"):
        tt.save("new", tmp_path / "file")
    assert tt.load(tmp_path / "file") == "old"
    assert os.listdir(tmp_path) == ["file"]


@posix
def test_saving_keeps_a_link_and_the_mode(tmp_path):
    tt.save("old", tmp_path / "file")
    (tmp_path / "file").chmod(0o640)
    (tmp_path / "link").symlink_to("file")
    tt.save("new", tmp_path / "link")
    assert tt.load(tmp_path / "file") == "new"
    assert (tmp_path / "file").stat().st_mode & 0o777 == 0o640


def test_a_read_only_file_is_not_replaced(tmp_path, monkeypatch):
    tt.save("old", tmp_path / "file")
    monkeypatch.setattr("os.access", lambda *_: False)  # no mode would stop root
    with pytest.raises(PermissionError, match="file"):
        tt.save("new", tmp_path / "file")
    assert tt.load(tmp_path / "file") == "old"


def test_a_path_that_ends_in_a_slash_does_not_become_a_file(tmp_path):
    with pytest.raises(OSError, match="runs"):
        tt.save(1, f"{tmp_path}/runs/")
    assert not os.listdir(tmp_path)


def test_a_file_object_that_cannot_serve_is_explained():
    with pytest.raises(TypeError, match='open the file with "wb"'):
        tt.save(1, io.StringIO())
    with pytest.raises(TypeError, match='open the file with "rb"'):
        tt.load(io.StringIO("text"))
    tt.save(1, file := io.BytesIO())
    with pytest.raises(ValueError, match="rewind"):
        tt.load(file)


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"nowhere.file'"):
        tt.save(1, tmp_path / "nowhere" / "file")
