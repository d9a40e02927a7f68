"""Data in and out: Python, numpy, DLPack, raw bytes, pickle, copy and print."""

import copy
import ctypes
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch

import typedtensor as tt
from tests.support.reference import assert_close
from typedtensor import nn
from typedtensor._rules.dtypes import DTYPES

COPIES = [copy.deepcopy, *(lambda x, n=n: pickle.loads(pickle.dumps(x, n)) for n in (2, 5))]


def test_numpy_shares_memory_both_ways():
    array = np.zeros((2, 3), np.float32)
    tensor = tt.from_numpy(array.T)
    tensor[0] += 1
    tensor.numpy()[1] = 2
    np.asarray(tt.as_tensor(array))[:, 2] = 3
    assert array.tolist() == tensor.T.tolist() == [[1, 2, 3]] * 2


def test_tensor_and_np_array_copy():
    array = np.zeros(2)
    tensor = tt.tensor(array)
    again, out = tt.tensor(tensor), np.array(tensor)
    tensor += 1
    assert (tensor.dtype, array.sum(), again.sum(), out.sum()) == (tt.float64, 0, 0, 0)


@pytest.mark.parametrize("convert", [tt.from_numpy, tt.as_tensor, tt.tensor])
def test_awkward_arrays_come_in_correctly(convert):
    records = np.array([(1, 2.0), (3, 4.0)], [("tag", "u1"), ("value", "f4")])
    for array in (
        np.arange(6.0).reshape(2, 3)[::-1, ::-2],
        np.arange(4, dtype=">f4"),
        np.arange(4, dtype=">i2"),
        np.broadcast_to(np.arange(3), (2, 3)),
        np.frombuffer(bytes(range(4)), np.uint8),
        records["value"],
    ):
        assert (convert(array) * 2).tolist() == (array * 2).tolist()


def test_read_only_memory_is_never_written():
    data = bytes(4)
    for tensor in (tt.frombuffer(data, dtype=tt.uint8), tt.from_numpy(np.frombuffer(data, "u1"))):
        with pytest.raises(RuntimeError, match="read-only"):
            tensor += 1
    assert not any(data)


def test_lists_promote_as_in_pytorch():
    for data in (
        [True, 2],
        [0.1, np.float64(1)],
        [np.float16(1), 1.0],
        [[np.int8(1)], [True]],
        range(3),
        np.float64(2),
        [1e39],
    ):
        assert_close(tt.tensor(data), torch.tensor(data))
    assert tt.tensor([np.ones(2, "f2"), np.zeros(2, "f2")]).shape == (2, 2)
    assert tt.tensor([0.1, np.float32(1)], dtype=tt.float64).tolist() == [0.1, 1]
    assert tt.tensor([2**53 + 1]).item() == 2**53 + 1


def test_bad_data_is_named():
    endless = []
    endless += [endless, endless]
    for data, dtype, message in (
        ([[[1], [2]], [[3], [4, 5]]], None, r"rows of one shape, got \(1,\) and \(2,\)"),
        ("12", None, "needs numbers, got str"),
        ([1, None], None, "needs numbers, got NoneType"),
        ({1, 2}, None, "needs numbers, got set"),
        (np.array(["a"]), None, "cannot take data of dtype <U1"),
        (np.ones(2, np.uint16), None, r"convert it with \.astype"),
        ([2**63], None, "cannot hold these numbers in Int64"),
        ([1, 300], tt.int8, "cannot hold 300 in Int8"),
        ([np.nan], tt.int32, "cannot hold these numbers in Int32"),
        ([1j], tt.float32, "cannot hold complex numbers"),
        (endless, None, "nested more than 64 deep"),
        ([endless], None, "nested more than 64 deep"),
    ):
        with pytest.raises((tt.DTypeError, tt.ShapeError), match=message):
            tt.tensor(data, dtype=dtype)


@pytest.mark.parametrize("dtype", DTYPES, ids=repr)
def test_dlpack_shares_memory_with_pytorch_both_ways(dtype):
    theirs = torch.zeros(2, 3, dtype=getattr(torch, dtype.name))
    ours = tt.from_dlpack(theirs.T)
    back = torch.from_dlpack(ours[1:])
    ours[0] = 1
    back[1] = 1
    assert ours.dtype is dtype
    assert back.dtype == theirs.dtype
    assert theirs.tolist() == ours.T.tolist() == [[1, 0, 1]] * 2


def test_pytorchs_tensors_come_in_as_numpys_arrays_do():
    theirs = torch.zeros(2, dtype=torch.bfloat16)
    copied, shared = tt.tensor(theirs), tt.as_tensor(theirs)
    theirs += 1
    assert (copied.tolist(), shared.tolist(), copied.dtype) == ([0, 0], [1, 1], tt.bfloat16)
    with pytest.raises(TypeError, match=r"got PyTorch's Tensor; convert it with tt\.as_tensor"):
        shared + theirs


def test_dlpack_copies_what_pytorch_cannot_stride():
    assert torch.from_dlpack(tt.from_numpy(np.arange(3)[::-1])).tolist() == [2, 1, 0]


def test_a_tracked_tensor_must_be_detached_to_leave():
    tensor = tt.ones(2, requires_grad=True)
    for leave in (np.asarray, np.from_dlpack, tt.Tensor.numpy):
        with pytest.raises((RuntimeError, BufferError), match="detach"):
            leave(tensor)
    assert tensor.numpy(force=True).tolist() == [1, 1]


def test_raw_bytes_in_and_out():
    data = bytearray(np.arange(4, dtype=np.int16).tobytes())
    tensor = tt.frombuffer(data, dtype=tt.int16, offset=2, count=2)
    tensor += 10
    assert np.frombuffer(data, np.int16).tolist() == [0, 11, 12, 3]
    with pytest.raises(BufferError):
        data.clear()  # the tensor holds the memory
    dense = tt.arange(6, dtype=tt.uint8).view(2, 3).T.contiguous()
    raw = ctypes.string_at(dense.data_ptr(), dense.numel() * dense.element_size())
    assert list(raw) == [0, 3, 1, 4, 2, 5]
    for options in ({"offset": 1}, {"offset": 8}, {"offset": -2}, {"count": 5}, {"count": 0}):
        with pytest.raises(ValueError, match="frombuffer"):
            tt.frombuffer(data, dtype=tt.int16, **options)


def test_python_numbers_out():
    half = tt.tensor([[2.5]], dtype=tt.bfloat16)
    assert (int(half), float(half), complex(half), bool(half)) == (2, 2.5, 2.5, True)
    assert [type(tt.ones(1, dtype=each).item()) for each in DTYPES] == [
        *(bool, int, int, int, int, int),
        *(float, float, float, float, complex, complex),
    ]
    assert "abc"[tt.tensor(1)] == "b"
    assert 2.5 in half
    assert 2 not in half
    assert reversed(tt.arange(3)).tolist() == [2, 1, 0]
    with pytest.raises(TypeError, match="only an integer tensor"):
        range(half)
    with pytest.raises(tt.ShapeError, match=r"use \.any\(\) or \.all\(\)"):
        bool(tt.ones(2))


def test_to_copies_only_if_it_must_or_is_asked():
    tensor = tt.ones(2)
    assert tensor.to("cpu") is tensor.to(tt.float32) is tensor.float() is tensor.cpu() is tensor
    for made in (tensor.to(copy=True), tensor.to(tt.float32, False, True)):
        assert made.data_ptr() != tensor.data_ptr()
    assert tensor.type() == torch.ones(2).type()
    with pytest.raises(TypeError, match=r"such as tt\.float32"):
        tensor.to(torch.float32)


def test_memory_formats_have_pytorchs_strides():
    ours = tt.ones(2, 3, 4, 5).to(memory_format=tt.channels_last)
    theirs = torch.ones(2, 3, 4, 5).to(memory_format=torch.channels_last)
    assert ours.is_contiguous(memory_format=tt.channels_last)
    assert not ours.is_contiguous()
    for same in (ours, ours.clone(), ours.double(), tt.zeros_like(ours)):
        assert same.stride() == theirs.stride()
    assert tt.ones_like(ours, memory_format=tt.contiguous_format).stride(1) == 20
    with pytest.raises(tt.ShapeError, match="needs 5 dims"):
        ours.contiguous(memory_format=tt.channels_last_3d)


def test_data_bypasses_the_graph_and_keeps_the_type():
    weight = nn.Parameter(tt.ones(2))
    weight.data -= 0.5
    loss = (weight * weight).sum()
    weight.data = weight.data * 4
    assert (weight.tolist(), weight.requires_grad) == ([2, 2], True)
    with pytest.raises(RuntimeError, match="changed in place"):
        loss.backward()
    with pytest.raises(tt.DTypeError, match="of one dtype"):
        weight.data = weight.data.double()
    with pytest.raises(tt.ShapeError, match=r"of shape \(2,\)"):
        weight.data = tt.ones(3)


@pytest.mark.parametrize("duplicate", COPIES)
def test_copies_keep_values_and_own_their_memory(duplicate):
    for dtype in DTYPES:
        for original in (tt.eye(3, dtype=dtype)[1:, ::2], tt.ones((), dtype=dtype)):
            made = duplicate(original)
            assert made.dtype is dtype
            assert made.equal(original)
            made.zero_()
            assert original.any()


@pytest.mark.parametrize("duplicate", [*COPIES, copy.copy])
def test_copies_keep_class_and_slots(duplicate):
    weight, buffer = nn.Parameter(tt.ones(2)), nn.Buffer(tt.ones(2), persistent=False)
    (weight * 3).sum().backward()
    made = duplicate(weight)
    assert (type(made), made.requires_grad, made.grad) == (nn.Parameter, True, None)
    made.sum().backward()
    assert (made.grad.tolist(), weight.grad.tolist()) == ([1, 1], [3, 3])
    assert (type(duplicate(buffer)), duplicate(buffer).persistent) == (nn.Buffer, False)
    assert not duplicate(weight.requires_grad_(False)).requires_grad


def test_deepcopy_keeps_what_was_shared_shared():
    base = tt.zeros(2, 3)
    whole, again, column = copy.deepcopy([base, base, base[:, 1]])
    column += 1
    assert whole is again
    assert (whole.tolist(), base.sum()) == ([[0, 1, 0]] * 2, 0)
    with pytest.raises(RuntimeError, match="detach"):
        copy.deepcopy(base.requires_grad_() * 2)


def test_repr_shows_dtype_shape_device_and_tracking():
    assert repr(tt.tensor([1, 2])) == "tensor([1, 2], dtype=Int64, shape=(2,), device=cpu)"
    assert repr(nn.Parameter(tt.tensor([0.5, 1 / 3]))) == (
        "Parameter([0.5000, 0.3333], dtype=Float32, shape=(2,), device=cpu, requires_grad=True)"
    )
    assert repr(tt.tensor(2e-7)).startswith("tensor(2.e-07, ")
    assert "grad_fn" in repr(tt.ones(1, requires_grad=True) / 0)
    assert "shape=(0, 3)" in repr(tt.ones(0, 3, dtype=tt.bfloat16))


def test_repr_summarises_a_large_tensor():
    assert repr(tt.arange(2000)).startswith("tensor([   0,    1,    2, ..., 1997, 1998, 1999], ")
    assert len(repr(tt.ones(1, dtype=tt.half).expand(10**6, 10**6))) < 500


def test_format():
    assert f"{tt.tensor(0.5)} {tt.tensor([0.5]):.2f} {tt.tensor(7):03d}" == "0.5 0.50 007"
    assert f"{tt.ones(2)}" == repr(tt.ones(2))
    with pytest.raises(TypeError, match="one element"):
        format(tt.ones(2), ".2f")


@pytest.mark.parametrize("dtype", DTYPES[1:], ids=repr)
def test_limits_are_pytorchs(dtype):
    name = "iinfo" if isinstance(dtype, tt.Integer) else "finfo"
    ours, theirs = getattr(tt, name)(dtype), getattr(torch, name)(getattr(torch, dtype.name))
    assert vars(ours) == {field: getattr(theirs, field) for field in vars(ours)}


def test_scipy_is_imported_on_first_use():
    script = (
        "import sys, typedtensor as tt; tt.ones(1).sigmoid(); assert 'scipy' not in sys.modules; "
        "tt.ones(1).erf(); assert 'scipy.special' in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
