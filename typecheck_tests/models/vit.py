"""A vision transformer, with its sizes in Final constants."""

from typing import Final, TypeVar
from typing import Literal as L

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Float32, Shape, Tensor, nn

B = TypeVar("B", bound=int)
N = TypeVar("N", bound=int)

IMAGE: Final = 32
PATCH: Final = 8
WIDTH: Final = 48
HEADS: Final = 4
PATCHES: Final = (IMAGE // PATCH) ** 2


class Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.scale = (WIDTH // HEADS) ** -0.5
        self.qkv = nn.Linear(WIDTH, WIDTH * 3)
        self.proj = nn.Linear(WIDTH, WIDTH)

    def forward(
        self, x: Tensor[Float32, Shape[B, N, L[48]]]
    ) -> Tensor[Float32, Shape[B, N, L[48]]]:
        b, n, c = x.shape
        qkv = self.qkv(x).reshape(b, n, 3, HEADS, c // HEADS).permute(2, 0, 3, 1, 4)
        q, k, v = qkv.unbind(0)
        attention = (q @ k.transpose(-2, -1)) * self.scale
        attention = attention.softmax(dim=-1)
        x = (attention @ v).transpose(1, 2).reshape(b, n, c)
        return self.proj(x)


class Block(nn.Module):
    def __init__(self, dropout: float = 0.1) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(WIDTH)
        self.attention = Attention()
        self.norm2 = nn.LayerNorm(WIDTH)
        hidden = int(WIDTH * 4.0)
        self.mlp = nn.Sequential(
            nn.Linear(WIDTH, hidden), nn.GELU(), nn.Dropout(dropout), nn.Linear(hidden, WIDTH)
        )

    def forward(
        self, x: Tensor[Float32, Shape[B, N, L[48]]]
    ) -> Tensor[Float32, Shape[B, N, L[48]]]:
        x = x + self.attention(self.norm1(x))
        return x + self.mlp(self.norm2(x))


class VisionTransformer(nn.Module):
    def __init__(self, depth: int) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, WIDTH, kernel_size=PATCH, stride=PATCH)
        self.class_token = nn.Parameter(tt.zeros(1, 1, WIDTH))
        self.positions = nn.Parameter(tt.randn(1, PATCHES + 1, WIDTH) * 0.02)
        self.blocks = nn.Sequential(*[Block() for _ in range(depth)])
        self.norm = nn.LayerNorm(WIDTH)
        self.head = nn.Linear(WIDTH, 10)

    def forward(
        self, x: Tensor[Float32, Shape[B, L[3], L[32], L[32]]]
    ) -> Tensor[Float32, Shape[B, L[10]]]:
        x = self.patches(x).flatten(2).transpose(1, 2)
        token = self.class_token.expand(x.shape[0], -1, -1)
        x = tt.cat((token, x), dim=1) + self.positions
        x = self.norm(self.blocks(x))
        return self.head(x[:, 0])


def main() -> None:
    logits = VisionTransformer(depth=2)(tt.randn(4, 3, IMAGE, IMAGE))
    loss = F.cross_entropy(logits, tt.tensor([1, 0, 9, 3]), label_smoothing=0.1)
    loss.backward()


main()
