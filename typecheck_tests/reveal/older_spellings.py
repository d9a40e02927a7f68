"""`Size`, the typed constructors and the marks for compilers keep types true."""

from typing import Literal as L
from typing import TypeVar, assert_type

import typedtensor as tt
from typedtensor import Float32, Int64, Shape, Tensor, nn

B = TypeVar("B", bound=int)


def count(shape: tt.Size) -> int:
    return shape[1:].numel()


@tt.jit.script
@tt.amp.autocast("cpu", enabled=False)
def flat(x: Tensor[Float32, Shape[B, L[3], L[4]]]) -> Tensor[Float32, Shape[B, L[12]]]:
    assert_type(x.shape, tuple[int, int, int])
    rest = x.size()[1:]
    assert count(x.shape) == rest.numel() == 3 * count(x.shape[1:])
    assert_type(x.view(-1, x.shape[1:].numel()), Tensor[Float32, Shape[B, L[12]]])
    return x.flatten(1)


def first(ids: tt.LongTensor) -> tt.FloatTensor:
    assert_type(ids, Tensor[Int64])
    return ids[0].type(tt.FloatTensor)


flat(tt.ones(2, 3, 4))
first(tt.arange(3))
first(tt.LongTensor([1, 2]))
assert_type(tt.Tensor(2, 3), Tensor[Float32, Shape[L[2], L[3]]])
assert_type(tt.LongTensor([1]) + 1, Tensor[Int64, Shape[L[1]]])
assert_type(tt.arange(3).new(2), Tensor[Int64])
assert_type(tt.zeros(tt.Size([2, 3])), Tensor[Float32, Shape[L[2], L[3]]])
assert_type(tt.compile(nn.Linear(2, 3))(tt.ones(2)), Tensor[Float32, Shape[L[3]]])
