import pytest

import typedtensor as tt

pytest.register_assert_rewrite("tests.support")


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", help="where the op table and models run")
    parser.addoption("--all-samples", action="store_true", help="run all of PyTorch's samples")


@pytest.fixture
def device(request):
    return request.config.getoption("--device")


@pytest.fixture(autouse=True)
def _seeded():
    tt.manual_seed(0)
