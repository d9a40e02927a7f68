"""What happens where CuPy, the driver or the GPU is missing."""

import subprocess
import sys
from types import SimpleNamespace

import pytest

import typedtensor as tt
from typedtensor._backend import gpus


def pretend_cupy(*, version="14.0.0", driver=13000, gpu_count=None):
    def count():
        if gpu_count is None:
            raise RuntimeError("cudaErrorNoDevice")
        return gpu_count

    runtime = SimpleNamespace(getDeviceCount=count, driverGetVersion=lambda: driver)
    return SimpleNamespace(__version__=version, cuda=SimpleNamespace(runtime=runtime))


@pytest.fixture
def install(monkeypatch):
    monkeypatch.setattr(gpus, "_runtime", None)
    gpus.survey.cache_clear()
    yield lambda cupy: monkeypatch.setitem(sys.modules, "cupy", cupy)
    gpus.survey.cache_clear()


@pytest.mark.parametrize(
    ("cupy", "message"),
    [
        (None, "CuPy is not installed.*cuda13"),
        (pretend_cupy(version="13.6.0"), "CuPy 13.6.0 is too old"),
        (pretend_cupy(driver=0), "CuPy is installed, but there is no NVIDIA driver"),
        (pretend_cupy(), "driver offers CuPy no GPU .cudaErrorNoDevice"),
        (pretend_cupy(gpu_count=0), "driver finds no GPU"),
    ],
)
def test_asking_for_cuda_says_what_is_missing(cupy, message, install):
    install(cupy)
    assert (tt.cuda.is_available(), tt.cuda.device_count()) == (False, 0)
    for ask in (
        lambda: tt.ones(2).to("cuda"),
        lambda: tt.zeros(2, device="cuda:0"),
        lambda: tt.nn.Linear(2, 2).cuda(),
        tt.cuda.synchronize,
    ):
        with pytest.raises(tt.DeviceError, match=message):
            ask()
    assert tt.cuda.is_initialized() is tt.cuda._initialized is False


def test_housekeeping_needs_no_gpu(install):
    install(None)
    state = tt.get_rng_state()
    tt.cuda.empty_cache()
    tt.cuda.manual_seed_all(5)
    tt.cuda.set_rng_state_all(tt.cuda.get_rng_state_all())
    assert tt.cuda.memory_allocated() == tt.cuda.memory_reserved() == 0
    assert tt.equal(tt.get_rng_state(), state)


def test_work_on_the_cpu_neither_imports_cupy_nor_is_observed():
    script = """
import sys
import typedtensor as tt
from typedtensor._backend import primitives
from typedtensor._tensor.observers import observers

layer = tt.nn.Linear(2, 2).to("cpu")
layer(tt.randn(3, 2)).sum().sigmoid().backward()
tt.optim.Adam(layer.parameters()).step()
primitives.rectify(tt.ones(1).numpy()[0])  # a numpy scalar is on the CPU too
assert not tt.cuda.is_initialized() and tt.cuda.memory_allocated() == 0
assert "cupy" not in sys.modules and not observers
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_no_import_leads_a_type_checker_to_cupy():
    import grimp

    graph = grimp.build_graph("typedtensor", include_external_packages=True, cache_dir=None)
    reaching = graph.find_downstream_modules("cupy")
    assert reaching
    assert all(name.startswith("typedtensor._backend.cuda") for name in reaching)


@pytest.mark.parametrize("name", ["gpu", "cuda:", "cuda:-1", "cuda:x", "cpu:1", "CUDA", ""])
def test_a_bad_device_name_is_refused(name):
    with pytest.raises(tt.DeviceError, match='expected "cpu", "cuda", "cuda:N" or "meta"'):
        tt.device(name)


def test_device_names():
    assert tt.device("cuda", 1) == tt.device("cuda:1") != tt.device("cuda")
    assert (tt.device("cuda:0").index, tt.device("cuda").index) == (0, None)
    assert repr(tt.device("cpu:0")) == "device('cpu')"
