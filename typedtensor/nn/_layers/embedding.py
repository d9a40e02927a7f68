"""The embedding layers."""

from __future__ import annotations

from typing import Any, Generic

from typedtensor._backend.devices import DeviceLike
from typedtensor._graph.modes import no_grad
from typedtensor._rules.dtypes import DType, float32
from typedtensor._rules.nn import linear as rules
from typedtensor._rules.spec import require_rank
from typedtensor._tensor.inference import infer, naming
from typedtensor._tensor.tensor import Tensor
from typedtensor._typing import Chosen, D, Options, Shape
from typedtensor.nn import functional as F
from typedtensor.nn._layers.building import Count, Width, blank, check_options
from typedtensor.nn._module import Module
from typedtensor.nn._parameter import Parameter
from typedtensor.nn.functional._embedding import require_dense


class _Table(Module, Generic[D, Count, Width]):
    weight: Parameter[D, Shape[Count, Width]]

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None,
        max_norm: float | None,
        norm_type: float,
        scale_grad_by_freq: bool,
        sparse: bool,
        _weight: Tensor | None,
        device: DeviceLike,
        dtype: DType | None,
    ) -> None:
        with naming(type(self).__name__):
            rules.require_padding_row(num_embeddings, padding_idx)
        require_dense(sparse)
        self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        self.padding_idx = None if padding_idx is None else padding_idx % num_embeddings
        self.max_norm, self.norm_type = max_norm, norm_type
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        shape = (num_embeddings, embedding_dim)
        if _weight is None:
            self.weight = blank(shape, device, dtype)
            self.reset_parameters()
        elif _weight.shape == shape and _weight.dtype is (dtype or float32):
            self.weight = Parameter(_weight)
        else:
            raise ValueError(
                f"{type(self).__name__} needs a _weight of shape {shape} "
                f"and dtype {dtype or float32}, got {_weight.shape} and {_weight.dtype}"
            )

    def reset_parameters(self) -> None:
        """Draw standard normal vectors afresh. The padding row is zero."""
        with no_grad():
            self.weight.normal_()
        self._fill_padding_idx_with_zero()

    def _fill_padding_idx_with_zero(self) -> None:
        if self.padding_idx is not None:
            with no_grad():
                self.weight[self.padding_idx] = 0


def _arguments_for(embeddings: Tensor) -> dict[str, Any]:
    """What a constructor needs to make a layer on the memory of a matrix."""
    with naming("from_pretrained"):
        infer(require_rank, embeddings, 2, name="embeddings")
    count, width = embeddings.shape
    # A subclass's constructor need not take a dtype, as PyTorch passes none.
    unusual = {} if embeddings.dtype is float32 else {"dtype": embeddings.dtype}
    return {"num_embeddings": count, "embedding_dim": width, "_weight": embeddings, **unusual}


class Embedding(_Table[D, Count, Width]):
    """A learned vector for each index. `F.embedding` explains the options."""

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
        options = (padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse)
        super().__init__(num_embeddings, embedding_dim, *options, _weight, device, dtype)
        self.weight.requires_grad_(not _freeze)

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
        layer: Embedding = cls(
            padding_idx=padding_idx,
            max_norm=max_norm,
            norm_type=norm_type,
            scale_grad_by_freq=scale_grad_by_freq,
            sparse=sparse,
            _freeze=freeze,
            **_arguments_for(embeddings),
        )
        return layer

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


class EmbeddingBag(_Table[D, Count, Width], Generic[D, Count, Width, Options]):
    """One vector for each bag of indices. `F.embedding_bag` explains the options."""

    _shown = ("num_embeddings", "embedding_dim", "mode", "padding_idx")

    def __init__(
        self: EmbeddingBag[Chosen, Any, Any, Any],
        num_embeddings: int,
        embedding_dim: int,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        _weight: Tensor | None = None,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
        device: DeviceLike = None,
        dtype: Chosen | None = float32,  # type: ignore[assignment]
    ) -> None:
        sizes = {"num_embeddings": num_embeddings, "embedding_dim": embedding_dim}
        check_options(rules.EmbeddingBag, dtype=dtype, mode=mode, **sizes)
        self.mode, self.include_last_offset = mode, include_last_offset
        options = (padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse)
        super().__init__(num_embeddings, embedding_dim, *options, _weight, device, dtype)

    @classmethod
    def from_pretrained(
        cls,
        embeddings: Tensor[Chosen],
        freeze: bool = True,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
    ) -> EmbeddingBag[Chosen, Any, Any, Any]:
        """A layer on the memory of a matrix, by default not to be trained."""
        layer: EmbeddingBag = cls(
            max_norm=max_norm,
            norm_type=norm_type,
            scale_grad_by_freq=scale_grad_by_freq,
            mode=mode,
            sparse=sparse,
            include_last_offset=include_last_offset,
            padding_idx=padding_idx,
            **_arguments_for(embeddings),
        )
        layer.weight.requires_grad_(not freeze)
        return layer

    def forward(
        self,
        input: Tensor,
        offsets: Tensor | None = None,
        per_sample_weights: Tensor[D] | None = None,
    ) -> Tensor[D]:
        """Map the rows of a matrix, or the pieces of a vector, to (bags, embedding_dim)."""
        return F.embedding_bag(
            input,
            self.weight,
            offsets,
            self.max_norm,
            self.norm_type,
            self.scale_grad_by_freq,
            self.mode,
            self.sparse,
            per_sample_weights,
            self.include_last_offset,
            self.padding_idx,
        )
