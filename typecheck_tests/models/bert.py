"""A BERT encoder, generic in a frozen configuration, with an optional padding mask."""

import math
from dataclasses import dataclass
from typing import Generic, TypeVar

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Bool, Float32, FloorDiv, Int64, Shape, Tensor, nn

B = TypeVar("B", bound=int)
T = TypeVar("T", bound=int)
V = TypeVar("V", bound=int)
E = TypeVar("E", bound=int)
H = TypeVar("H", bound=int)


@dataclass(frozen=True)
class Config(Generic[V, E, H]):
    vocabulary: V
    width: E
    heads: H
    layers: int = 2
    longest: int = 64
    dropout: float = 0.1

    @property
    def head_width(self) -> int:
        return self.width // self.heads


class Embeddings(nn.Module, Generic[V, E, H]):
    def __init__(self, config: Config[V, E, H]) -> None:
        super().__init__()
        self.words = nn.Embedding(config.vocabulary, config.width, padding_idx=0)
        self.positions = nn.Embedding(config.longest, config.width)
        self.segments = nn.Embedding(2, config.width)
        self.norm = nn.LayerNorm(config.width, eps=1e-12)
        self.dropout = nn.Dropout(config.dropout)

    def forward(
        self, ids: Tensor[Int64, Shape[B, T]], segments: Tensor[Int64, Shape[B, T]] | None = None
    ) -> Tensor[Float32, Shape[B, T, E]]:
        if segments is None:
            segments = tt.zeros_like(ids)
        positions = tt.arange(ids.size(1), device=ids.device).unsqueeze(0)
        x = self.words(ids) + self.positions(positions) + self.segments(segments)
        return self.dropout(self.norm(x))


class SelfAttention(nn.Module, Generic[V, E, H]):
    def __init__(self, config: Config[V, E, H]) -> None:
        super().__init__()
        self.heads = config.heads
        self.head_width = config.head_width
        self.query = nn.Linear(config.width, config.width)
        self.key = nn.Linear(config.width, config.width)
        self.value = nn.Linear(config.width, config.width)
        self.output = nn.Linear(config.width, config.width)

    def split_heads(
        self, x: Tensor[Float32, Shape[B, T, E]]
    ) -> Tensor[Float32, Shape[B, H, T, FloorDiv[E, H]]]:
        shape = x.size()[:-1] + (self.heads, self.head_width)  # noqa: RUF005
        return x.view(shape).permute(0, 2, 1, 3)

    def forward(
        self, x: Tensor[Float32, Shape[B, T, E]], mask: Tensor[Bool, Shape[B, T]] | None
    ) -> Tensor[Float32, Shape[B, T, E]]:
        q = self.split_heads(self.query(x))
        k = self.split_heads(self.key(x))
        v = self.split_heads(self.value(x))
        scores = tt.matmul(q, k.transpose(-1, -2)) / math.sqrt(self.head_width)
        if mask is not None:
            scores = scores.masked_fill(~mask[:, None, None, :], float("-inf"))
        weights = F.softmax(scores, dim=-1)
        context = tt.matmul(weights, v).permute(0, 2, 1, 3).contiguous()
        context = context.view(x.size(0), x.size(1), -1)
        return self.output(context)


class EncoderLayer(nn.Module, Generic[V, E, H]):
    def __init__(self, config: Config[V, E, H]) -> None:
        super().__init__()
        self.attention = SelfAttention(config)
        self.norm1 = nn.LayerNorm(config.width)
        self.expand = nn.Linear(config.width, 4 * config.width)
        self.reduce = nn.Linear(4 * config.width, config.width)
        self.norm2 = nn.LayerNorm(config.width)

    def forward(
        self, x: Tensor[Float32, Shape[B, T, E]], mask: Tensor[Bool, Shape[B, T]] | None
    ) -> Tensor[Float32, Shape[B, T, E]]:
        x = self.norm1(x + self.attention(x, mask))
        hidden = F.gelu(self.expand(x))
        return self.norm2(x + self.reduce(hidden))


class Bert(nn.Module, Generic[V, E, H]):
    def __init__(self, config: Config[V, E, H]) -> None:
        super().__init__()
        self.embeddings = Embeddings(config)
        self.layers = nn.ModuleList([EncoderLayer(config) for _ in range(config.layers)])
        self.pooler = nn.Linear(config.width, config.width)

    def forward(
        self, ids: Tensor[Int64, Shape[B, T]], mask: Tensor[Bool, Shape[B, T]] | None = None
    ) -> tuple[Tensor[Float32, Shape[B, T, V]], Tensor[Float32, Shape[B, E]]]:
        x = self.embeddings(ids)
        for layer in self.layers:
            x = layer(x, mask)
        logits = x @ self.embeddings.words.weight.T
        pooled = tt.tanh(self.pooler(x[:, 0]))
        return logits, pooled


def main() -> None:
    config = Config(vocabulary=100, width=32, heads=4)
    ids = tt.randint(1, config.vocabulary, (3, 9))
    logits, pooled = Bert(config)(ids, ids != 0)
    labels = tt.where(tt.rand(ids.shape) < 0.5, ids, -100)
    loss = F.cross_entropy(logits.view(-1, config.vocabulary), labels.view(-1)) + pooled.mean()
    loss.backward()


main()
