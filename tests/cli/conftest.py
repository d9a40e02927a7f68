import pytest


@pytest.fixture(scope="session")
def mypy_cache(tmp_path_factory):
    """One cache for the command and the server, as filling it takes most of these tests' time."""
    folder = tmp_path_factory.mktemp("mypy_cache")
    (folder / "typedtensor").mkdir()
    (folder / "typedtensor-lsp").symlink_to("typedtensor")
    return folder


@pytest.fixture
def project(tmp_path, monkeypatch, mypy_cache):
    """An empty project as the current folder."""
    folder = tmp_path / "my project"
    (folder / ".git").mkdir(parents=True)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("MYPY_CACHE_DIR", str(mypy_cache))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    return folder
