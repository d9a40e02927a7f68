"""The script that ports other people's models changes only imports, and can fail a model."""

import numpy as np
import pytest

from scripts.outside.comparison import compared
from scripts.outside.porting import with_our_imports


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("import os, torch  # torch", "import os, typedtensor as torch  # torch"),
        (
            "import torch.nn as nn; import torch.fx",
            "import typedtensor.nn as nn; import typedtensor.fx, typedtensor as torch",
        ),
        (
            "if a: from torch.nn import (\n    Linear)",
            "if a: from typedtensor.nn import (\n    Linear)",
        ),
        ("from einops.layers.torch import Reduce", "from typedtensor.nn import Reduce"),
        ("import torchvision\ntext = 'import torch'", "import torchvision\ntext = 'import torch'"),
    ],
)
def test_only_imports_change(theirs, ours):
    assert with_our_imports(theirs) == ours


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"output 0": np.full(2, 1.01)}, "the output 0 is off"),
        ({"gradient of w": np.full(2, np.nan)}, "the gradient of w is off"),
        ({"output 0": np.ones(2, np.float32)}, "the output 0 is float32"),
        ({"gradient of b": np.ones(2)}, "only one library has"),
    ],
)
def test_a_difference_fails_a_model(change, words):
    expected = {"output 0": np.ones(2), "gradient of w": np.ones(2)}
    assert compared(expected, expected).matches
    verdict = compared(expected | change, expected)
    assert not verdict.matches
    assert verdict.words.startswith(words)
