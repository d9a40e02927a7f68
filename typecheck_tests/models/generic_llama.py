"""A Llama block, generic in its dtype: rotary positions, grouped queries and a KV cache."""

from typing import Generic
from typing import Literal as L

from typing_extensions import TypeVar

import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Add, Float32, Floating, Mul, Shape, Tensor, nn

D = TypeVar("D", bound=Floating, default=Float32)
Real = TypeVar("Real", bound=Floating)
B = TypeVar("B", bound=int)
T = TypeVar("T", bound=int)
Past = TypeVar("Past", bound=int)
E = TypeVar("E", bound=int)
H = TypeVar("H", bound=int)
KV = TypeVar("KV", bound=int)
G = TypeVar("G", bound=int)
Dh = TypeVar("Dh", bound=int)


def rotary_angles(start: int, length: T, width: Dh) -> Tensor[Float32, Shape[T, Dh]]:
    frequencies = 1.0 / 10000 ** (tt.arange(0, width, 2).float() / width)
    positions = tt.arange(length).float() + start
    angles = tt.outer(positions, frequencies)
    return tt.cat((angles, angles), dim=-1).view(length, width)


def rotate_half(x: Tensor[Real, Shape[B, H, T, Dh]]) -> Tensor[Real, Shape[B, H, T, Dh]]:
    first, second = x.chunk(2, dim=-1)
    return tt.cat((-second, first), dim=-1)


def rotated(
    x: Tensor[Real, Shape[B, H, T, Dh]], angles: Tensor[Float32, Shape[T, Dh]]
) -> Tensor[Real, Shape[B, H, T, Dh]]:
    cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
    return x * cos + rotate_half(x) * sin


def repeat_kv(
    x: Tensor[Real, Shape[B, KV, T, Dh]], groups: G
) -> Tensor[Real, Shape[B, Mul[KV, G], T, Dh]]:
    b, heads, t, width = x.shape
    x = x[:, :, None, :, :].expand(b, heads, groups, t, width)
    return x.reshape(b, heads * groups, t, width)


class RMSNorm(nn.Module, Generic[E, D]):
    def __init__(self, width: E, dtype: D, eps: float = 1e-6) -> None:
        super().__init__()
        self.eps = eps
        self.weight = nn.Parameter(tt.ones(width, dtype=dtype))

    def forward(self, x: Tensor[D, Shape[B, T, E]]) -> Tensor[D, Shape[B, T, E]]:
        wide = x.float()
        normal = wide * tt.rsqrt(wide.pow(2).mean(-1, keepdim=True) + self.eps)
        return self.weight * normal.type_as(x)


class Attention(nn.Module, Generic[E, KV, Dh, D]):
    def __init__(self, width: E, kv_heads: KV, head_width: Dh, dtype: D) -> None:
        super().__init__()
        self.groups = 2
        self.kv_heads = kv_heads
        self.heads = kv_heads * self.groups
        self.head_width = head_width
        self.wq = nn.Linear(width, self.heads * head_width, bias=False, dtype=dtype)
        self.wk = nn.Linear(width, kv_heads * head_width, bias=False, dtype=dtype)
        self.wv = nn.Linear(width, kv_heads * head_width, bias=False, dtype=dtype)
        self.wo = nn.Linear(self.heads * head_width, width, bias=False, dtype=dtype)

    def forward(
        self,
        x: Tensor[D, Shape[B, T, E]],
        cache: tuple[Tensor[D, Shape[B, KV, Past, Dh]], Tensor[D, Shape[B, KV, Past, Dh]]],
    ) -> tuple[
        Tensor[D, Shape[B, T, E]],
        tuple[Tensor[D, Shape[B, KV, Add[Past, T], Dh]], Tensor[D, Shape[B, KV, Add[Past, T], Dh]]],
    ]:
        b, t, _ = x.shape
        past_keys, past_values = cache
        past = past_keys.size(2)
        q = self.wq(x).view(b, t, self.heads, self.head_width).transpose(1, 2)
        k = self.wk(x).view(b, t, self.kv_heads, self.head_width).transpose(1, 2)
        v = self.wv(x).view(b, t, self.kv_heads, -1).transpose(1, 2)
        angles = rotary_angles(past, t, self.head_width)
        q, k = rotated(q, angles), rotated(k, angles)
        k = tt.cat([past_keys, k], dim=2)
        v = tt.cat([past_values, v], dim=2)
        visible = tt.ones(t, past + t, dtype=tt.bool).tril(diagonal=past)
        y = F.scaled_dot_product_attention(
            q, repeat_kv(k, self.groups), repeat_kv(v, self.groups), attn_mask=visible
        )
        y = y.transpose(1, 2).contiguous().view(b, t, -1)
        return self.wo(y), (k, v)


class Block(nn.Module, Generic[E, KV, Dh, D]):
    def __init__(self, width: E, kv_heads: KV, head_width: Dh, dtype: D = tt.default_dtype) -> None:
        super().__init__()
        hidden = 8 * width // 3
        self.attention_norm = RMSNorm(width, dtype)
        self.attention = Attention(width, kv_heads, head_width, dtype)
        self.mlp_norm = RMSNorm(width, dtype)
        self.gate = nn.Linear(width, hidden, bias=False, dtype=dtype)
        self.up = nn.Linear(width, hidden, bias=False, dtype=dtype)
        self.down = nn.Linear(hidden, width, bias=False, dtype=dtype)

    def forward(
        self,
        x: Tensor[D, Shape[B, T, E]],
        cache: tuple[Tensor[D, Shape[B, KV, Past, Dh]], Tensor[D, Shape[B, KV, Past, Dh]]],
    ) -> tuple[
        Tensor[D, Shape[B, T, E]],
        tuple[Tensor[D, Shape[B, KV, Add[Past, T], Dh]], Tensor[D, Shape[B, KV, Add[Past, T], Dh]]],
    ]:
        attended, longer = self.attention(self.attention_norm(x), cache)
        x = x + attended
        h = self.mlp_norm(x)
        h = F.silu(self.gate(h)) * self.up(h)
        return x + self.down(h), longer


def main() -> None:
    block = Block(24, 2, 6)
    empty = tt.zeros(3, 2, 0, 6)
    prompt, cache = block(tt.randn(3, 5, 24), (empty, empty))
    step, (keys, _) = block(prompt[:, -1:], cache)
    grown: Tensor[Float32, Shape[L[3], L[2], L[6], L[6]]] = keys
    (step.sum() + grown.sum()).backward()


main()
