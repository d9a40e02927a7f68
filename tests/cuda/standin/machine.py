"""The state of a machine with two pretend GPUs, and a tally of what is asked of them."""

import threading
import weakref
from collections import Counter

GPU_COUNT = 2


class MisuseError(AssertionError):
    """What the real CuPy would let pass, with an undefined or a silently wrong result."""


class _PerThread(threading.local):
    def __init__(self):
        self.entered = [0]


class Machine:
    def __init__(self):
        # Whether kernels run their threads and blocks from last to first.
        self.backwards = False
        # "uploads" do not wait for the GPU. "downloads" and "waits" do.
        self.traffic = Counter()
        self.launches = Counter()
        self.products = []
        # Once a check has found one, the backend counts on CuPy to wrap a bad index around.
        self.has_bad_index = False
        # The arrays that have margins, by address, since a kernel may be given only that.
        self.guarded = weakref.WeakValueDictionary()
        self.memory = [weakref.WeakValueDictionary() for _ in range(GPU_COUNT)]
        self.running = threading.Lock()
        self.thread = _PerThread()

    @property
    def current(self):
        return self.thread.entered[-1]

    def clear_tally(self):
        self.traffic.clear()
        self.launches.clear()
        self.products.clear()


machine = Machine()


class Device:
    def __init__(self, device=None):
        self.id = machine.current if device is None else device

    def __enter__(self):
        if not 0 <= self.id < GPU_COUNT:
            raise RuntimeError("cudaErrorInvalidDevice: invalid device ordinal")
        machine.thread.entered.append(self.id)
        return self

    def __exit__(self, *_):
        machine.thread.entered.pop()

    def __eq__(self, other):
        return isinstance(other, Device) and self.id == other.id

    def __hash__(self):
        return hash(self.id)

    @property
    def cublas_handle(self):
        return ("handle", self.id)

    def use(self):
        machine.thread.entered[-1] = self.id

    def synchronize(self):
        machine.traffic["waits"] += 1


class MemoryPool:
    def used_bytes(self):
        return sum(block.nbytes for block in machine.memory[machine.current].values())

    total_bytes = used_bytes

    def free_all_blocks(self):
        pass  # nothing is kept for reuse
