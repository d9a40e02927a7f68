"""A PackedSequence carries its batch and its width through layers and functions."""

from typing import Literal as L
from typing import TypeVar, assert_type

import typedtensor as tt
from typedtensor import Float32, Float64, Int64, Shape, Tensor, nn
from typedtensor.nn.utils import rnn

B = TypeVar("B", bound=int)
T = TypeVar("T", bound=int)

lstm = nn.LSTM(3, 4, bidirectional=True)


def encode(
    words: rnn.PackedSequence[Float32, Shape[B, L[3]]],
) -> rnn.PackedSequence[Float32, Shape[B, L[8]]]:
    return lstm(words)[0]


def padded(x: Tensor[Float32, Shape[B, T, L[3]]], lengths: Tensor[Int64, Shape[B]]) -> None:
    packed = encode(rnn.pack_padded_sequence(x, lengths, batch_first=True))
    assert_type(packed.data, Tensor[Float32, Shape[int, L[8]]])
    assert_type(
        rnn.pad_packed_sequence(packed, True, total_length=x.size(1))[0],
        Tensor[Float32, Shape[B, T, L[8]]],
    )
    assert_type(packed.double().data, Tensor[Float64, Shape[int, L[8]]])
    assert_type(packed._replace(data=packed.data[:, :2]).data, Tensor)


def listed(words: list[Tensor[Float32, Shape[int, L[3]]]], lengths: list[int]) -> None:
    assert_type(rnn.pad_sequence(words), Tensor[Float32, Shape[int, int, L[3]]])
    assert_type(lstm(rnn.pack_sequence(words))[1][0], Tensor[Float32, Shape[L[2], int, L[4]]])
    assert_type(
        rnn.pack_padded_sequence(tt.ones(5, 32, 3), lengths).data, Tensor[Float32, Shape[int, L[3]]]
    )


def untyped(x: Tensor, packed: rnn.PackedSequence, n: Tensor) -> None:
    assert_type(lstm(x)[0], Tensor[Float32])
    assert_type(lstm(packed)[1][0], Tensor[Float32, Shape[L[2], int, L[4]]])
    assert_type(
        rnn.pad_packed_sequence(lstm(rnn.pack_padded_sequence(x, n))[0])[0],
        Tensor[Float32, Shape[int, int, L[8]]],
    )
    assert_type(rnn.PackedSequence(x, n).data, Tensor)


class TakesOnlyTensors(nn.GRU):
    def forward(self, input: Tensor, hx: Tensor | None = None) -> tuple[Tensor, Tensor]:
        return super().forward(input.tanh(), hx)
