"""A recurrent encoder and decoder with additive attention, trained with teacher forcing."""

import random
from typing import Generic, TypeVar
from typing import Literal as L

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Bool, Float32, Int64, Mul, Shape, Tensor, nn

B = TypeVar("B", bound=int)
S = TypeVar("S", bound=int)
T = TypeVar("T", bound=int)
V = TypeVar("V", bound=int)
H = TypeVar("H", bound=int)


class Encoder(nn.Module, Generic[H]):
    def __init__(self, vocabulary: int, hidden: H) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary, 16)
        self.rnn = nn.GRU(16, hidden, batch_first=True, bidirectional=True)
        self.bridge = nn.Linear(2 * hidden, hidden)

    def forward(
        self, source: Tensor[Int64, Shape[B, S]]
    ) -> tuple[Tensor[Float32, Shape[B, S, Mul[L[2], H]]], Tensor[Float32, Shape[B, H]]]:
        outputs, last = self.rnn(self.embedding(source))
        summary = tt.tanh(self.bridge(tt.cat((last[-2], last[-1]), dim=1)))
        return outputs, summary


class Attention(nn.Module, Generic[H]):
    def __init__(self, hidden: H) -> None:
        super().__init__()
        self.energy = nn.Linear(3 * hidden, hidden)
        self.score = nn.Linear(hidden, 1, bias=False)

    def forward(
        self,
        state: Tensor[Float32, Shape[B, H]],
        memory: Tensor[Float32, Shape[B, S, Mul[L[2], H]]],
        mask: Tensor[Bool, Shape[B, S]],
    ) -> Tensor[Float32, Shape[B, Mul[L[2], H]]]:
        query = state.unsqueeze(1).repeat(1, memory.shape[1], 1)
        energy = tt.tanh(self.energy(tt.cat((query, memory), dim=2)))
        scores = self.score(energy).squeeze(2).masked_fill(mask == 0, -1e10)
        weights = F.softmax(scores, dim=1)
        return tt.bmm(weights.unsqueeze(1), memory).squeeze(1)


class Seq2Seq(nn.Module, Generic[V, H]):
    def __init__(self, vocabulary: V, hidden: H) -> None:
        super().__init__()
        self.encoder = Encoder(vocabulary, hidden)
        self.attention = Attention(hidden)
        self.embedding = nn.Embedding(vocabulary, 16)
        self.cell = nn.LSTMCell(16 + 2 * hidden, hidden)
        self.out = nn.Linear(3 * hidden, vocabulary)

    def forward(
        self, source: Tensor[Int64, Shape[B, S]], target: Tensor[Int64, Shape[B, T]]
    ) -> Tensor[Float32, Shape[B, T, V]]:
        memory, h = self.encoder(source)
        c = tt.zeros_like(h)
        mask = source != 0
        token = source.new_ones(len(source))
        outputs = []
        for t in range(target.size(1)):
            context = self.attention(h, memory, mask)
            h, c = self.cell(tt.cat([self.embedding(token), context], dim=-1), (h, c))
            logits = self.out(tt.cat([h, context], dim=-1))
            outputs.append(logits)
            token = target[:, t] if random.random() < 0.5 else logits.argmax(1)
        stacked = tt.stack(outputs, dim=1)
        return stacked


def main() -> None:
    source, target = tt.randint(1, 20, (4, 7)), tt.randint(1, 20, (4, 5))
    logits = Seq2Seq(20, 8)(source, target)
    loss = F.cross_entropy(logits.transpose(1, 2), target, ignore_index=0)
    loss.backward()


main()
