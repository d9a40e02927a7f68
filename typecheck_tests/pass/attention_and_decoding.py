"""Attention, masks, sampling and search, in the ways that people write them."""

import math
from dataclasses import dataclass
from typing import Generic, TypeVar

import typedtensor as tt
from typedtensor import Bool, Float32, Int64, Shape, Tensor, nn

B = TypeVar("B", bound=int)
E = TypeVar("E", bound=int)
K = TypeVar("K", bound=int)
S = TypeVar("S", bound=int)
T = TypeVar("T", bound=int)


@dataclass
class Settings:
    context: int = 8
    vocabulary: int = 20
    heads: int = 2
    width: int = 8


class SelfAttention(nn.Module):
    """Every size is a plain `int`, read from a dataclass that can change."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.heads, self.width = settings.heads, settings.width
        self.qkv = nn.Linear(settings.width, 3 * settings.width)
        self.past = nn.Buffer(tt.ones(settings.context, settings.context).tril()[None, None])

    def forward(self, x: Tensor[Float32, Shape[B, T, E]]) -> Tensor[Float32, Shape[B, T, E]]:
        b, t, e = x.size()
        q, k, v = (
            each.view(b, t, self.heads, -1).transpose(1, 2)
            for each in self.qkv(x).split(self.width, dim=2)
        )
        scores = q @ k.transpose(-2, -1) / math.sqrt(k.size(-1))
        scores = scores.masked_fill(self.past[:, :, :t, :t] == 0, -math.inf)
        return (scores.softmax(-1) @ v).transpose(1, 2).contiguous().view(b, t, e)


class EitherAttention(nn.Module, Generic[E]):
    """Attends to its input or to a memory of another length."""

    def __init__(self, width: E) -> None:
        super().__init__()
        self.key = nn.Linear(width, width, bias=False)

    def forward(
        self,
        x: Tensor[Float32, Shape[B, T, E]],
        memory: Tensor[Float32, Shape[B, S, E]] | None = None,
    ) -> Tensor[Float32, Shape[B, T, E]]:
        keys = self.key(x if memory is None else memory)
        return (x @ keys.mT / math.sqrt(x.shape[-1])).softmax(-1) @ keys


class LanguageModel(nn.Module):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.tokens = nn.Embedding(settings.vocabulary, settings.width)
        self.blocks = nn.ModuleList([SelfAttention(settings) for _ in range(2)])
        self.head = nn.Linear(settings.width, settings.vocabulary, bias=False)
        self.head.weight = self.tokens.weight

    def forward(self, tokens: Tensor[Int64, Shape[B, T]]) -> Tensor[Float32, Shape[B, T, int]]:
        x = self.tokens(tokens)
        for block in self.blocks:
            x = x + block(x)
        return self.head(x)

    @tt.no_grad()
    def sample(
        self, tokens: Tensor[Int64, Shape[B, T]], count: int, top: int
    ) -> Tensor[Int64, Shape[B, int]]:
        for _ in range(count):
            logits = self(tokens[:, -self.settings.context :])[:, -1]
            best, _ = logits.topk(min(top, logits.size(-1)))
            logits[logits < best[:, [-1]]] = -math.inf
            tokens = tt.cat((tokens, tt.multinomial(logits.softmax(-1), 1)), dim=1)
        return tokens


def beam_search(model: LanguageModel, beams: int, steps: int) -> list[int]:
    paths, scores = tt.full((1, 1), 1), tt.zeros(1)
    for _ in range(steps):
        candidates = scores.unsqueeze(1) + model(paths)[:, -1].log_softmax(-1)
        scores, flat = candidates.view(-1).topk(beams)
        parents, words = flat // candidates.size(1), flat % candidates.size(1)
        paths = tt.cat([paths[parents], words[:, None]], dim=1)
    return [int(word) for word in paths[scores.argmax()]]


def sinusoids(length: T, width: E) -> Tensor[Float32, Shape[T, E]]:
    table = tt.zeros(length, width)
    angles = tt.arange(length)[:, None] / 10000 ** (tt.arange(0, width, 2) / width)
    table[:, 0::2] = angles.sin()
    table[:, 1::2] = angles.cos()
    return table


def within(lengths: Tensor[Int64, Shape[B]], longest: T) -> Tensor[Bool, Shape[B, T]]:
    return tt.arange(longest) < lengths[:, None]


def partition_function(
    emissions: Tensor[Float32, Shape[T, B, K]], transitions: Tensor[Float32, Shape[K, K]]
) -> Tensor[Float32, Shape[B]]:
    total = emissions[0]
    for step in emissions[1:]:
        total = (total.unsqueeze(2) + transitions + step.unsqueeze(1)).logsumexp(1)
    return total.logsumexp(1)


model = LanguageModel(Settings())
assert model.sample(tt.zeros(2, 1, dtype=tt.long), 10, top=5).shape == (2, 11)
assert len(beam_search(model, beams=3, steps=4)) == 5
assert EitherAttention(6)(sinusoids(4, 6)[None], tt.randn(1, 7, 6)).shape == (1, 4, 6)
assert within(tt.tensor([1, 3]), 3).sum().item() == 4
assert partition_function(tt.randn(5, 2, 3), tt.randn(3, 3)).shape == (2,)
