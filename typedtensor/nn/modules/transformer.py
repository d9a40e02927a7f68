"""Transformers."""

from typedtensor.nn import Transformer as Transformer
from typedtensor.nn import TransformerDecoder as TransformerDecoder
from typedtensor.nn import TransformerDecoderLayer as TransformerDecoderLayer
from typedtensor.nn import TransformerEncoder as TransformerEncoder
from typedtensor.nn import TransformerEncoderLayer as TransformerEncoderLayer
