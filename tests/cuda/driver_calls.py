"""What the backend asks of the driver, through the installed CuPy. Run by test_dry_run.py.

The hollow driver has eight GPUs here, and does each asynchronous copy as late as CUDA allows.
"""

import copy
import ctypes
import io
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import typedtensor as tt
from tests.cuda import hollow_driver as hollow
from tests.cuda.models import MODELS, step

GPU = "cuda:1"
MIB = 1 << 20

# The GPUs with a context, the size of each page-locked block, and the copies still to be done.
contexts, locked, queued = set(), {}, []


def set_device(index):
    contexts.add(index)
    hollow._set_device(index)


def lock(size, *_):
    locked[address := hollow._allocate(size)] = size
    return address


def finish_copies(*_):
    while queued:
        ctypes.memmove(*queued.pop(0))


def starting_a_context(function):
    def call(*args):
        set_device(hollow._thread.gpu)
        return function(*args)

    return call


def install():
    calls = hollow._RUNTIME
    calls.update(
        dict.fromkeys(
            ["deviceSynchronize", "eventSynchronize", "streamSynchronize"], finish_copies
        ),
        eventQuery=lambda _: 600 if queued else 0,  # cudaErrorNotReady
        free=lambda _: None,  # a queued copy may still write there
        freeHost=locked.__delitem__,
        getDeviceCount=lambda: 8,
        hostAlloc=lock,
        memcpyAsync=lambda target, source, size, *_: queued.append((target, source, size)),
        pointerGetMemoryType=lambda address: int(address in locked),  # 1 is page-locked
        setDevice=set_device,
    )
    for name in ("deviceSynchronize", "eventRecord", "freeHost", "hostAlloc", "malloc"):
        calls[name] = starting_a_context(calls[name])
    hollow.install()


def on_a_new_thread(action):
    """A thread starts on GPU 0, whatever the others have done."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(action).result()


def check_that_unused_gpus_get_no_context():
    import cupy

    x = tt.ones(2, 3, device=GPU)
    theirs = cupy.ones(2)
    build, draw, _ = next(iter(MODELS.values()))
    model, batch = build().to(GPU), [each.to(GPU) for each in draw()]
    loss = model(batch[0]).sum()
    actions = {
        "create": lambda: (tt.zeros(2, device=GPU), tt.randn(2, device=GPU)),
        "upload": lambda: tt.ones(2).to(GPU),
        "compute": lambda: x + 1,
        "download": x.t().cpu,
        "item": x[0, 0].item,
        "truth": lambda: bool(x[0, 0]),
        "print": lambda: repr(x),
        "deepcopy": lambda: copy.deepcopy(x),
        "pickle": lambda: pickle.loads(pickle.dumps(x)),
        "save": lambda: tt.save({"x": x}, io.BytesIO()),
        "from_dlpack": lambda: tt.from_dlpack(theirs),
        "to_dlpack": lambda: x.__dlpack__(copy=True),
        "backward": loss.backward,
        "update": tt.optim.AdamW(model.parameters()).step,
        "step": lambda: step(model, tt.optim.SGD(model.parameters(), lr=0.1), *batch),
        "synchronize": lambda: tt.cuda.synchronize(GPU),
        "count": lambda: [
            (tt.cuda.memory_allocated(i), tt.cuda.memory_reserved(i)) for i in (0, 5)
        ],
        "name": tt.cuda.get_device_name,
        "empty_cache": tt.cuda.empty_cache,
    }
    for name, action in actions.items():
        on_a_new_thread(action)
        assert contexts == {1}, (name, contexts)
    on_a_new_thread(lambda: x.t().to("cuda:2"))
    assert contexts == {1, 2}


def check_that_the_gpu_of_another_library_stays_current():
    import cupy

    def current_after_our_work():
        cupy.zeros(2)
        tt.ones(2, device=GPU).add(1).cpu()
        return cupy.cuda.Device().id

    assert on_a_new_thread(current_after_our_work) == 0


def check_that_an_upload_has_read_its_source():
    for size in (16, 5 * MIB):
        address = lock(size)
        source = tt.from_numpy(np.frombuffer(hollow._blocks[address], np.uint8)).fill_(1)
        uploaded = source.to(GPU)
        source.fill_(2)
        assert uploaded.cpu().max().item() == 1, size
        del locked[address]


def check_that_page_locked_memory_is_given_back():
    tt.cuda.empty_cache()
    tt.zeros(33 * MIB, dtype=tt.uint8).to(GPU)
    assert not locked
    for gpu in ("cuda:2", GPU):
        tt.zeros(3 * MIB, dtype=tt.uint8).to(gpu)
    assert sum(locked.values()) == 8 * MIB
    tt.cuda.empty_cache()
    assert not locked


if __name__ == "__main__":
    install()
    check_that_unused_gpus_get_no_context()
    check_that_the_gpu_of_another_library_stays_current()
    check_that_an_upload_has_read_its_source()
    check_that_page_locked_memory_is_given_back()
