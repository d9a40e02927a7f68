import zlib

import numpy as np
import pytest

import typedtensor as tt
from typedtensor._backend import cpu
from typedtensor._backend.cpu import extension, resources


@pytest.fixture
def rng(request):
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


@pytest.fixture
def compiled():
    """The best build, with its thread count put back afterwards."""
    if not cpu.IS_COMPILED:
        pytest.skip("the kernels are not in use")
    threads = tt.get_num_threads()
    yield extension.native
    extension.use(extension.chosen())
    tt.set_num_threads(threads)


@pytest.fixture(params=extension.available())
def build(request, compiled):
    """Each build that this processor can run, on a number of threads that divides little."""
    extension.use(request.param)
    compiled.set_cache_limit(resources.cache_limit())
    compiled.set_thread_count(3)
    return compiled
