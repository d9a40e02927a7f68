"""The embedding layer."""

from __future__ import annotations

from typing import Any, Generic

from typedtensor._backend.devices import DeviceLike
from typedtensor._graph.modes import no_grad
from typedtensor._rules.dtypes import float32
from typedtensor._rules.nn import linear as rules
from typedtensor._rules.spec import require_rank
from typedtensor._tensor.inference import infer, naming
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import Chosen, D, Shape
from typedtensor.nn import functional as F
from typedtensor.nn._layers.building import Count, Width, blank, check_options
from typedtensor.nn._module import Module
from typedtensor.nn._parameter import Parameter
from typedtensor.nn.functional._embedding import require_dense


class Embedding(Module, Generic[D, Count, Width]):
    """A learned vector for each index. `F.embedding` explains the options."""

    weight: Parameter[D, Shape[Count, Width]]
    _shown = ("num_embeddings", "embedding_dim", "padding_idx")

    def __init__(
        self: Embedding[Chosen, Any, Any],
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: DeviceLike = None,
        dtype: Chosen | None = float32,  # type: ignore[assignment]
    ) -> None:
        check_options(
            rules.Embedding, dtype=dtype, num_embeddings=num_embeddings, embedding_dim=embedding_dim
        )
        with naming("Embedding"):
            rules.require_padding_row(num_embeddings, padding_idx)
        require_dense(sparse)
        self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        self.padding_idx = None if padding_idx is None else padding_idx % num_embeddings
        self.max_norm, self.norm_type = max_norm, norm_type
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        shape = (num_embeddings, embedding_dim)
        if _weight is None:
            self.weight = blank(shape, device, dtype).requires_grad_(not _freeze)
            self.reset_parameters()
        elif _weight.shape == shape and _weight.dtype is (dtype or float32):
            self.weight = Parameter(_weight, requires_grad=not _freeze)
        else:
            raise ValueError(
                f"Embedding needs a _weight of shape {shape} and dtype {dtype or float32}, "
                f"got {_weight.shape} and {_weight.dtype}"
            )

    @classmethod
    def from_pretrained(
        cls,
        embeddings: Tensor[Chosen],
        freeze: bool = True,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
    ) -> Embedding[Chosen, Any, Any]:
        """A layer on the memory of a matrix, by default not to be trained."""
        with naming("from_pretrained"):
            infer(require_rank, embeddings, 2, name="embeddings")
        count, width = embeddings.shape
        # A subclass's constructor need not take a dtype, as PyTorch passes none.
        unusual: dict[str, Any] = {} if embeddings.dtype is float32 else {"dtype": embeddings.dtype}
        layer: Embedding = cls(
            num_embeddings=count,
            embedding_dim=width,
            padding_idx=padding_idx,
            max_norm=max_norm,
            norm_type=norm_type,
            scale_grad_by_freq=scale_grad_by_freq,
            sparse=sparse,
            _weight=embeddings,
            _freeze=freeze,
            **unusual,
        )
        return layer

    def reset_parameters(self) -> None:
        """Draw standard normal vectors afresh. The padding row is zero."""
        with no_grad():
            self.weight.normal_()
        self._fill_padding_idx_with_zero()

    def _fill_padding_idx_with_zero(self) -> None:
        if self.padding_idx is not None:
            with no_grad():
                self.weight[self.padding_idx] = 0

    def forward(self, input: Tensor) -> Tensor[D]:
        """Map indices (...) to vectors (..., embedding_dim)."""
        return F.embedding(
            input,
            self.weight,
            self.padding_idx,
            self.max_norm,
            self.norm_type,
            self.scale_grad_by_freq,
            self.sparse,
        )
