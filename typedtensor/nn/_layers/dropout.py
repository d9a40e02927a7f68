"""Dropout layers."""

from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import D, S
from typedtensor.nn import functional as F
from typedtensor.nn._layers.activations import MayOverwrite
from typedtensor.nn.functional._dropout import require_probability


class _Dropout(MayOverwrite):
    _shown = ("p",)

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        require_probability(p)
        self.p, self.inplace = p, inplace


class Dropout(_Dropout):
    """In training, zero each element with probability `p`, and scale the rest to keep the mean."""

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Drop elements, or in evaluation mode return the input."""
        return F.dropout(input, self.p, self.training, self.inplace)


class Dropout1d(_Dropout):
    """`Dropout` of whole channels of (N, C, L) or (C, L)."""

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Drop channels, or in evaluation mode return the input."""
        return F.dropout1d(input, self.p, self.training, self.inplace)


class Dropout2d(_Dropout):
    """`Dropout` of whole channels of (N, C, H, W) or (N, C, L)."""

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Drop channels, or in evaluation mode return the input."""
        return F.dropout2d(input, self.p, self.training, self.inplace)


class Dropout3d(_Dropout):
    """`Dropout` of whole channels of (N, C, D, H, W) or (C, D, H, W)."""

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Drop channels, or in evaluation mode return the input."""
        return F.dropout3d(input, self.p, self.training, self.inplace)


class AlphaDropout(_Dropout):
    """Dropout to follow `SELU`: input with a mean of 0 and a variance of 1 keeps both."""

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Drop elements, or in evaluation mode return the input."""
        return F.alpha_dropout(input, self.p, self.training, self.inplace)


class FeatureAlphaDropout(_Dropout):
    """`AlphaDropout` of whole channels of (N, C, ...)."""

    def forward(self, input: Tensor[D, S]) -> Tensor[D, S]:
        """Drop channels, or in evaluation mode return the input."""
        return F.feature_alpha_dropout(input, self.p, self.training, self.inplace)
