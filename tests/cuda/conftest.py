import sys

import pytest

import typedtensor as tt

# There is no CuPy for macOS, and the emulator needs Linux's fibers.
collect_ignore_glob = [] if sys.platform == "linux" else ["test_*.py"]


@pytest.fixture
def gpu(request):
    """A real GPU if there is one, and otherwise the stand-in's."""
    if not tt.cuda.is_available():
        request.getfixturevalue("stand_in")
    return "cuda"


@pytest.fixture(params=["forwards", "backwards"])
def gpu_in_both_orders(request):
    """`gpu`, once for each order in which the emulator can run a kernel's threads."""
    if not tt.cuda.is_available():
        request.getfixturevalue("stand_in").backwards = request.param == "backwards"
    elif request.param == "backwards":
        pytest.skip("a real GPU chooses its own order")
    return "cuda"


@pytest.fixture(scope="session")
def on_hardware():
    return tt.cuda.is_available()
