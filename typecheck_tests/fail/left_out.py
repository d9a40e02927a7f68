"""A name of PyTorch's that we lack says what to write instead."""
# ruff: noqa: E501, F401

import typedtensor as tt
from typedtensor import Tensor, nn

# isort: off
# fmt: off
from typedtensor.autograd import set_detect_anomaly  # error: Module "typedtensor.autograd" has no attribute "set_detect_anomaly"; use `with  [attr-defined]
from typedtensor.optim.swa_utils import SWALR  # error: Cannot find implementation or library stub for module named "typedtensor.optim.swa_utils"; use tt.optim.Ema  [import-not-found]
from typedtensor.optim.adamw import AdamW  # error: Cannot find implementation or library stub for module named "typedtensor.optim.adamw"; it exists only at run time; import from typedtensor.optim  [import-not-found]

# fmt: off


def lacking(x: Tensor, model: nn.Linear, text: str) -> None:
    tt.set_default_dtype(tt.float64)  # error: Module has no attribute "set_default_dtype"; the default is tt.float32  [attr-defined]
    x.relu().unsqueeze_(0)  # error: "Tensor[Any, Any]" has no attribute "unsqueeze_"; a tensor's shape never changes  [attr-defined]
    model.half()  # error: "Linear[Any, Any, Any]" has no attribute "half"; build the model with dtype=  [attr-defined]
