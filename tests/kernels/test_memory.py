import sys

import numpy as np
import pytest
from numpy._core.multiarray import get_handler_name

import typedtensor as tt
import typedtensor.nn.functional as F
from tests.kernels.processes import printed_by
from typedtensor._backend.cpu import resources

MB = 1 << 20

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="it limits the address space")

# Leaves a process `room` bytes more than it has now.
LIMITED = """
        import resource
        import typedtensor as tt
        import typedtensor.nn.functional as F

        def limit(room):
            tt.ones(300, 300) @ tt.ones(300, 300)  # starts the threads
            pages = int(open("/proc/self/statm").read().split()[0])
            size = pages * resource.getpagesize() + room
            resource.setrlimit(resource.RLIMIT_AS, (size, size))
"""


def stretched(*shape):
    return tt.ones(1).expand(*shape)


@pytest.mark.parametrize(
    "too_large",
    [
        lambda: stretched(2**25, 1) @ stretched(1, 2**25),
        lambda: F.linear(stretched(2**40, 1), stretched(2**40, 1)),  # the size itself overflows
        lambda: F.conv2d(stretched(1, 1, 2**23, 2**23), stretched(16, 1, 1, 1)),
        lambda: stretched(2**25, 2**25).relu(),
        lambda: stretched(2**25, 1) + stretched(2**25),
        lambda: F.scaled_dot_product_attention(stretched(200, 1), *[stretched(2**45, 1)] * 2),
        lambda: tt.zeros(2**50),
    ],
)
def test_a_result_that_cannot_fit_is_a_memory_error(build, too_large):
    with pytest.raises(MemoryError):
        too_large()
    assert (tt.ones(200, 200) @ tt.ones(200, 200) == 200).all()


@linux_only
def test_work_goes_on_after_memory_runs_out(compiled):
    code = """
        limit(200 << 20)
        images, weight, kept = tt.ones(4, 32, 64, 64), tt.ones(32, 32, 3, 3), []
        try:
            while True:
                kept.append(F.conv2d(images, weight))
        except MemoryError:
            count = len(kept)
            kept.clear()
        print(count > 20, round(F.conv2d(images, weight).mean().item()))
    """
    assert printed_by(LIMITED + code, OMP_NUM_THREADS="2") == "True 288"


@linux_only
@pytest.mark.parametrize("p", [0, 0.1])
def test_attention_needs_no_room_for_the_square_of_the_length(compiled, p):
    # The weights alone would take 576 MB.
    code = f"""
        limit(100 << 20)
        x = tt.randn(1, 1, 12_000, 8, requires_grad=True)
        F.scaled_dot_product_attention(x, x, x, dropout_p={p}, is_causal=True).sum().backward()
        print(x.grad.isfinite().all().item())
    """
    assert printed_by(LIMITED + code, OMP_NUM_THREADS="2") == "True"


@pytest.fixture
def cache(compiled):
    compiled.set_cache_limit(0)
    yield compiled
    compiled.set_cache_limit(resources.cache_limit())


def test_the_cache_reuses_freed_memory_up_to_its_limit(cache):
    # What shares a page with an array that is alive cannot be given back.
    limit = cache.cached_bytes() + 32 * MB
    cache.set_cache_limit(limit)
    source = tt.ones(4 * MB)
    results = [source.relu() for _ in range(8)]
    del results
    held = cache.cached_bytes()
    assert limit - 4 * MB <= held <= limit
    small = source[:MB].relu()
    assert held - cache.cached_bytes() == pytest.approx(small.numpy().nbytes, rel=0.01)


def test_the_cache_leaves_the_users_arrays_alone(compiled):
    assert get_handler_name((tt.ones(4, dtype=tt.float64) + 1).numpy().base) == "typedtensor"
    held = compiled.cached_bytes()
    own = np.ones(MB, np.float32)
    assert get_handler_name() == get_handler_name(own) == "default_allocator"
    del own
    assert compiled.cached_bytes() == held


def test_gradients_come_from_the_cache_too(compiled):
    x = tt.ones(4, requires_grad=True)
    x.backward(tt.ones(4))
    assert get_handler_name(x.grad._array) == "typedtensor"


def test_an_array_outlives_its_tensor(compiled):
    view = tt.ones(MB).relu().numpy()[10:]
    for _ in range(4):
        tt.zeros(MB).relu()
    assert (view == 1).all()


def test_zeros_from_the_cache_are_zeros(compiled):
    for size in (100, 10_000, MB):
        tt.ones(size)
        assert not tt.zeros(size).any()
