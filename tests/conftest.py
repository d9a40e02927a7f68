import pytest

import typedtensor as tt
from tests.cuda.selection import DeviceRun

pytest.register_assert_rewrite("tests.support", "tests.cuda.standin")


def pytest_addoption(parser):
    parser.addoption(
        "--device",
        default="cpu",
        help='"cuda" or "cuda:N" runs only the tests that take a device, and runs them there. '
        '"stand-in" does so through the CUDA backend with no GPU',
    )
    parser.addoption("--all-samples", action="store_true", help="run all of PyTorch's samples")


def pytest_configure(config):
    if (name := config.getoption("--device")) != "cpu":
        config.pluginmanager.register(DeviceRun())
    if name != "stand-in":
        try:
            tt.empty(0, device=name)
        except tt.DeviceError as error:
            raise pytest.UsageError(f"--device {name}: {error}") from None


@pytest.fixture
def stand_in():
    """Two pretend GPUs, in place of CuPy. Gives the tally of what they are asked to do."""
    if tt.cuda.is_available():
        pytest.skip("the stand-in is for machines with no GPU")
    from tests.cuda.standin import in_place_of_cupy

    with in_place_of_cupy() as machine:
        yield machine


@pytest.fixture
def device(request):
    if (name := request.config.getoption("--device")) != "stand-in":
        return name
    request.getfixturevalue("stand_in")
    return "cuda:1"  # so that work which strays to the default GPU is refused


@pytest.fixture(scope="session")
def library_cache(tmp_path_factory):
    """A folder in which runs of mypy with the default settings share their work on the library."""
    return tmp_path_factory.mktemp("library_cache")


@pytest.fixture(autouse=True)
def _seeded():
    tt.manual_seed(0)
