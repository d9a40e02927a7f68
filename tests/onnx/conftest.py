import warnings

import pytest

import typedtensor as tt
from tests.onnx.files import File


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


@pytest.fixture
def export(path):
    """Export and open the file. A warning is an error, and an error must leave nothing behind."""

    def run(model, *args, **options):
        before = set(path.parent.iterdir())
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error", UserWarning)
                tt.onnx.export(model, args, path, **options)
        except Exception:
            assert set(path.parent.iterdir()) == before
            raise
        return File(path)

    return run
