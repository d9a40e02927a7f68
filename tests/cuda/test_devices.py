"""Moving between devices, mixing them, and `tt.cuda`."""

import copy
import pickle
import threading

import numpy as np
import pytest
import torch

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor._backend import dlpack
from typedtensor._rules.dtypes import DTYPES


@pytest.fixture
def second_gpu(gpu):
    if tt.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    return "cuda:1"


@pytest.mark.parametrize("dtype", DTYPES, ids=lambda dtype: dtype.name)
def test_a_round_trip_keeps_the_values(dtype, gpu):
    x = tt.arange(6).view(2, 3).to(dtype).t()
    there = x.to(gpu)
    assert (there.device, there.dtype, there.is_cuda) == (tt.device("cuda:0"), dtype, True)
    assert there.to(gpu) is there.cuda() is there
    assert there.cpu().tolist() == there.tolist() == x.tolist()
    assert "cuda:0" in repr(there)


@pytest.mark.parametrize("arranged", [lambda x: x, lambda x: x.t(), lambda x: x[:, ::2]])
@pytest.mark.parametrize("dtype", [tt.float32, tt.bfloat16])
def test_a_large_upload_keeps_the_values(arranged, dtype, gpu):
    x = arranged((tt.arange(2200 * 2000) % 251).to(dtype).view(2200, 2000))
    assert tt.equal(x.to(gpu).cpu(), x)


def test_gradients_come_back_across_devices(second_gpu):
    x = tt.tensor([[1.0, 2.0], [3.0, 4.0]], requires_grad=True)
    far = (x.cuda() * 2).t().to(second_gpu, tt.float64)
    assert far.device == tt.device("cuda:1")
    (far * far).sum().backward()
    assert (x.grad.device.type, x.grad.tolist()) == ("cpu", [[8, 16], [24, 32]])


@pytest.mark.parametrize(
    ("code", "op"),
    [
        ("there + here", "add"),
        ("here @ there", "matmul"),
        ("there.add_(here)", "add_"),
        ("here.sum().add_(there.sum())", "add_"),
        ("tt.cat([there, here])", "cat"),
        ("tt.where(there > 0, there, other=here)", "where"),
        ("F.linear(there, here)", "linear"),
        ("here[there.long()]", "index"),
        ("here.__setitem__((0, there.long()), 1)", "item assignment"),
        ("F.cross_entropy(there, here[0].long())", "cross_entropy"),
        ("tt.nn.Linear(2, 2)(there)", "Linear"),
        ("there.requires_grad_().exp().backward(here)", "backward"),
        ("setattr(there, 'grad', here)", "grad"),
    ],
)
def test_mixing_devices_names_both(code, op, gpu):
    names = {"tt": tt, "F": F, "here": tt.ones(2, 2), "there": tt.ones(2, 2, device=gpu)}
    with pytest.raises(tt.DeviceError, match=f"^{op} .*(cuda:0 and cpu|cpu and cuda:0)"):
        eval(code, names)
    assert names["here"].tolist() == names["there"].tolist() == [[1, 1], [1, 1]]


def test_mixing_gpus_names_both(second_gpu):
    with pytest.raises(tt.DeviceError, match="got cuda:0 and cuda:1"):
        tt.ones(2, device="cuda") * tt.ones((), device=second_gpu)


def test_a_cpu_scalar_joins_an_op_on_the_gpu(gpu):
    scale, x = tt.tensor(3.0, requires_grad=True), tt.tensor([1.0, 2.0], device=gpu)
    result = scale * x + tt.where(x > 1, x, tt.tensor(10.0))
    assert (result.is_cuda, result.tolist()) == (True, [13, 8])
    result.sum().backward()
    assert (scale.grad.is_cuda, scale.grad.item()) == (False, 3)
    assert x.mul_(scale.detach()).tolist() == [3, 6]


def test_what_may_cross_devices(gpu):
    here, there = tt.tensor([[5.0, 6.0]]), tt.zeros(2, 2, device=gpu)
    there[0] = here[0]
    there[tt.tensor([1]), tt.tensor([0])] = 7
    assert there[tt.tensor([True, False])].tolist() == [[5, 6]]
    assert tt.empty(2, 2).copy_(there).tolist() == [[5, 6], [7, 0]]
    assert there.copy_(here).tolist() == [[5, 6], [5, 6]]
    assert here.to(there).is_cuda
    assert here.type_as(there).is_cuda
    assert there.new_tensor(here).is_cuda
    assert here.expand_as(there).device == there[0].view_as(here).cpu().device
    assert here[there.sum().long() * 0].tolist() == [5, 6]
    assert [len(part) for part in there.tensor_split(tt.tensor([1]))] == [1, 1]


def test_autograd_works_on_any_gpu(second_gpu):
    class Halves(tt.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x / 2, x.sum()

        @staticmethod
        def backward(ctx, of_halves, of_total):
            return of_halves / 2 + of_total

    x, unused = (tt.ones(2, dtype=tt.float64, device=second_gpu).requires_grad_() for _ in "ab")
    assert tt.autograd.gradcheck(lambda x: Halves.apply(x)[0].softmax(0), (x,))
    with tt.autograd.detect_anomaly():
        found = tt.autograd.grad(Halves.apply(x)[0].sum(), [x, unused], materialize_grads=True)
    assert [each.tolist() for each in found] == [[0.5, 0.5], [0, 0]]
    assert "cuda:1" in repr(x.new_zeros(5000))


def test_numpy_asks_for_a_copy_first(gpu):
    with pytest.raises(tt.DeviceError, match=r"cuda:0; use \.cpu\(\)"):
        tt.ones(1, device=gpu).numpy()


def test_a_gpu_that_is_not_there_is_refused(gpu):
    count = tt.cuda.device_count()
    with pytest.raises(
        tt.DeviceError, match=f"cuda:{count}: the last GPU here is cuda:{count - 1}"
    ):
        tt.ones(1, device=f"cuda:{count}")
    with pytest.raises(tt.DeviceError, match="expected a CUDA device, got cpu"):
        tt.cuda.synchronize("cpu")


def test_each_thread_chooses_what_plain_cuda_means(second_gpu):
    def choose():
        tt.cuda.set_device(1)
        found.extend([tt.cuda.current_device(), str(tt.ones(1).cuda().device)])

    found = []
    thread = threading.Thread(target=choose)
    thread.start()
    thread.join()
    assert found == [1, "cuda:1"]
    assert tt.ones(1, device=second_gpu).to("cuda").device.index == tt.cuda.current_device() == 0


def test_memory_is_counted_and_given_back(gpu):
    tt.cuda.synchronize()
    before = tt.cuda.memory_allocated()
    x = tt.empty(1 << 18, device=gpu)
    assert tt.cuda.is_initialized() is tt.cuda._initialized is True
    assert 1 << 20 <= tt.cuda.memory_allocated() - before < 1 << 21
    assert tt.cuda.memory_reserved(0) >= tt.cuda.memory_allocated("cuda:0")
    del x
    tt.cuda.synchronize()
    tt.cuda.empty_cache()
    assert tt.cuda.memory_allocated() <= before
    assert tt.cuda.get_device_name()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_stay_on_their_gpu(duplicate, second_gpu):
    x = tt.tensor([[1.0, 2.0]], device=second_gpu)
    for original in (x.clone(), x.t()):
        twin = duplicate(original).add_(1)
        assert (twin.device, (twin - original).sum().item()) == (x.device, 2)


@pytest.mark.parametrize("dtype", [tt.float32, tt.bfloat16])
def test_dlpack_shares_memory_with_cupy(dtype, gpu):
    import cupy

    theirs = cupy.zeros((2, 3), "float32")
    ours = tt.from_dlpack(theirs)
    assert tt.cuda.is_initialized()
    ours += 2
    assert (ours.is_cuda, theirs.tolist()) == (True, [[2] * 3] * 2)
    assert cupy.from_dlpack(ours.t()).data.ptr == ours.data_ptr()

    class Producer:
        tensor = ours.to(dtype)
        __dlpack__, __dlpack_device__ = tensor.__dlpack__, tensor.__dlpack_device__

    again = tt.from_dlpack(Producer())
    assert (again.dtype, again.data_ptr()) == (dtype, Producer.tensor.data_ptr())


class Asking:
    """A producer that asks a tensor for its capsule with certain options."""

    def __init__(self, tensor, **options):
        self.capsule = tensor.__dlpack__(max_version=(1, 0), **options)
        self.device = options.get("dl_device") or tensor.__dlpack_device__()
        self.is_copy = bool(dlpack._versioned(self.capsule).flags & 2)

    def __dlpack__(self, **_):
        return self.capsule

    def __dlpack_device__(self):
        return self.device


@pytest.mark.parametrize("dtype", [tt.float32, tt.bfloat16])
@pytest.mark.parametrize("copy", [True, None, False])
@pytest.mark.parametrize("source", ["cpu", "cuda:0", "cuda:1"])
@pytest.mark.parametrize(
    ("target", "dl_device"), [(None, None), ("cpu", (1, 0)), ("cuda:1", (2, 1))]
)
def test_dlpack_copies_when_it_is_asked_or_must(dtype, copy, source, target, dl_device, second_gpu):
    x = tt.tensor([[1, 2], [3, 4]], dtype=dtype, device=source).t()
    moves = target not in (None, source)
    if moves and copy is False:
        with pytest.raises(BufferError, match=f"on {source} cannot reach {target}"):
            x.__dlpack__(dl_device=dl_device, copy=copy)
        return
    producer = Asking(x, dl_device=dl_device, copy=copy)
    y = tt.from_dlpack(producer)
    assert (str(y.device), y.dtype, y.tolist()) == (target or source, dtype, [[1, 3], [2, 4]])
    assert producer.is_copy == (y.data_ptr() != x.data_ptr()) == (moves or copy is True)


def test_numpy_takes_a_copy_through_dlpack(gpu):
    assert np.from_dlpack(tt.ones(2, device=gpu), device="cpu").tolist() == [1, 1]


@pytest.mark.parametrize(("dl_device", "message"), [((8, 0), "not to the"), ((2, 99), "last GPU")])
def test_dlpack_refuses_a_device_that_is_not_there(dl_device, message, gpu):
    with pytest.raises(BufferError, match=message):
        tt.ones(2, device=gpu).__dlpack__(dl_device=dl_device)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs PyTorch on a GPU")
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_dlpack_shares_memory_with_pytorch(dtype):
    theirs = torch.ones(3, dtype=getattr(torch, dtype), device="cuda")
    ours = tt.from_dlpack(theirs).mul_(2)
    assert theirs.tolist() == [2, 2, 2]
    assert torch.from_dlpack(ours).data_ptr() == theirs.data_ptr()
