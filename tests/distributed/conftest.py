import sys

import pytest


@pytest.fixture(scope="session")
def bytecode(tmp_path_factory):
    return tmp_path_factory.mktemp("bytecode")


@pytest.fixture(scope="module", autouse=True)
def _compiling_once(bytecode):
    """Where Python is told to keep no bytecode, each rank would compile the library afresh."""
    with pytest.MonkeyPatch.context() as patch:
        if sys.dont_write_bytecode:
            patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
            patch.setenv("PYTHONPYCACHEPREFIX", str(bytecode))
        yield
