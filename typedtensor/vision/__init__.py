"""Images: reading, transforms, datasets and models."""

from typedtensor.vision import datasets as datasets
from typedtensor.vision import models as models
from typedtensor.vision import transforms as transforms
from typedtensor.vision._grid import make_grid
from typedtensor.vision._reading import read_image
from typedtensor.vision._writing import write_image

__all__ = ["make_grid", "read_image", "write_image"]
