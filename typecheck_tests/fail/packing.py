"""A PackedSequence is held to its annotation, as a tensor is."""
# ruff: noqa: E501
# fmt: off

from typing import Literal as L

import typedtensor as tt
from typedtensor import Float32, Shape, nn
from typedtensor.nn.utils.rnn import PackedSequence, pack_sequence


def encode(words: PackedSequence[Float32, Shape[L[1], L[3]]]) -> PackedSequence[Float32, Shape[L[1], L[3]]]:
    return nn.GRU(3, 4)(words)[0]  # error: encode returns (1, 4), but its annotation says (1, 3)  [tensor-shape]


encode(pack_sequence([tt.ones(5, 2)]))  # error: encode needs words of shape (1, 3), got (1, 2)  [tensor-shape]
encode(pack_sequence([tt.ones(5, 3)]).double())  # error: encode needs words of Float32  [tensor-dtype]
