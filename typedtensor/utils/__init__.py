"""Activation checkpointing and data loading, at PyTorch's paths."""

from functools import partial
from typing import TYPE_CHECKING

from typedtensor._advice import missing_name
from typedtensor.utils import checkpoint, data

__all__ = ["checkpoint", "data"]

if not TYPE_CHECKING:
    __getattr__ = partial(missing_name, __name__)
