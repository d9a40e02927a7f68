"""A pattern that cannot fit is refused."""
# ruff: noqa: E501

from typing import Literal as L
from typing import TypeVar

from einops import einsum, pack, rearrange, reduce, repeat, unpack

from typedtensor import Float32, Shape, Tensor, nn

B = TypeVar("B", bound=int)

# fmt: off


def mistakes(x: Tensor[Float32, Shape[B, L[5], L[12]]], bare: Tensor) -> Tensor[Float32, Shape[B, L[5], L[12]]]:
    rearrange(x, "b c h w -> b h w c")  # error: rearrange needs 4 dims for 'b c h w -> b h w c', got (B, 5, 12)  [tensor-shape]
    rearrange(x, "b n (h d) -> b h n d", h=5)  # error: rearrange needs a multiple of 5 for (h d), got 12 in (B, 5, 12)  [tensor-shape]
    rearrange(x, "b n d -> b d n", n=4)  # error: rearrange needs a size of 4 for n, got 5  [tensor-shape]
    rearrange([x, x], "b n d -> b d n")  # error: rearrange needs 3 dims  [tensor-shape]
    rearrange(bare, "b n (h d) -> b h n d")  # error: rearrange needs a length for h or d  [tensor-shape]
    rearrange(bare, "b n d -> b n")  # error: rearrange cannot drop axis d in 'b n d -> b n'; use reduce  [tensor-shape]
    rearrange(bare, "b (n d -> b n d")  # error: rearrange needs brackets that pair up  [tensor-shape]
    repeat(x, "b n d -> b n d k")  # error: repeat needs a length for the new axis k  [tensor-shape]
    reduce(x > 0, "b n d -> b", "mean")  # error: reduce needs a floating tensor  [tensor-dtype]
    reduce(x, "b n d -> b", "avg")  # error: reduce needs a reduction among  [arg-type]
    einsum(x, x, "b row k, b k column -> b row column")  # error: einsum needs one size for k, got 12  [tensor-shape]
    pack([x, x.mT], "b * d")  # error: pack  [tensor-shape]
    unpack(x, [()], "b *")  # error: unpack needs 2 dims  [tensor-shape]
    nn.Rearrange("b n -> b n", k=2)  # error: Rearrange got a length for k  [tensor-shape]
    nn.Sequential(nn.Reduce("b n d -> b n", "max"), nn.Linear(12, 1))(x)  # error: Linear has in_features=12, but input (B, 5)  [tensor-shape]
    return rearrange(x, "b n d -> b d n")  # error: mistakes returns  [tensor-shape]
