"""What mypy infers of images and models is what runs, and it refuses what the run refuses."""

import pytest

import typedtensor as tt
from tests.support.checker import PRELUDE, revealed_tensors, run_mypy

pytestmark = pytest.mark.xdist_group("vision types")

SETUP = f"""{PRELUDE}
from typedtensor.vision import make_grid, models, write_image
from typedtensor.vision.transforms import *
image = tt.zeros(3, 20, 30, dtype=tt.uint8)
batch = tt.zeros(5, 3, 64, 64)
"""
KNOWN = [
    "Resize(10)(image)",
    "Resize((4, 6), 'bicubic')(batch)",
    "CenterCrop(40)(image)",
    "RandomCrop((8, 32), padding=1)(image)",
    "RandomHorizontalFlip()(image)",
    "ToFloat()(image)",
    "ToFloat(tt.float16)(image)",
    "Compose(Resize(16), CenterCrop(8), ToFloat(), Normalize([0.5], [0.5]))(image)",
    "make_grid(batch, nrow=2)",
    "make_grid([image, image], padding=0)",
    "make_grid(tt.zeros(1, 1, 4, 4))",
    "models.resnet18()(batch)",
    "models.resnet18(num_classes=7, dtype=tt.float64)(batch.double())",
    "models.ResNet('basic', (1, 1, 1, 1), 3)(batch)",
    "models.alexnet(num_classes=2)(batch)",
]
REFUSED = [
    "Resize(0)",
    "CenterCrop(4)(image[0])",
    "RandomCrop(25)(image)",
    "ToFloat()(batch)",
    "Normalize([0.5, 0.5], [1.0])(batch)",
    "Compose(Resize(16), Normalize([0.5], [0.5]))(image)",
    "make_grid([image, image[:, :5]])",
    "write_image(batch, 'never.png')",
    "models.resnet18()(image.unsqueeze(0))",
    "models.resnet18()(batch[:, :1])",
]


@pytest.fixture(scope="module")
def said(tmp_path_factory, library_cache):
    """mypy's messages for each expression."""
    folder = tmp_path_factory.mktemp("types")
    lines = [*(f"reveal_type({code})" for code in KNOWN), *REFUSED]
    (folder / "program.py").write_text(SETUP + "\n".join(lines))
    messages = run_mypy(library_cache, folder / "program.py")
    numbered = enumerate([*KNOWN, *REFUSED], SETUP.count("\n") + 1)
    return {code: [each for each in messages if each.line == line] for line, code in numbered}


def run(code):
    exec(SETUP, names := {})
    return eval(code, names)


@pytest.mark.parametrize("code", KNOWN)
def test_the_inferred_type_is_that_of_the_run(said, code):
    [message], result = said[code], run(code)
    assert revealed_tensors(message.text) == [(type(result.dtype).__name__, result.shape)]


@pytest.mark.parametrize("code", REFUSED)
def test_mypy_and_the_run_both_refuse(said, code):
    with pytest.raises((tt.ShapeError, tt.DTypeError)) as caught:
        run(code)
    kind = "tensor-shape" if caught.type is tt.ShapeError else "tensor-dtype"
    assert [each.code for each in said[code] if each.severity == "error"] == [kind]
