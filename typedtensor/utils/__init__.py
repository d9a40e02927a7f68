"""Activation checkpointing and data loading, at PyTorch's paths."""

from functools import partial
from typing import TYPE_CHECKING

from typedtensor._advice import missing_name
from typedtensor._advice.paths import add_longer_paths
from typedtensor.utils import checkpoint, data

__all__ = ["checkpoint", "data"]

add_longer_paths(__name__)

if not TYPE_CHECKING:
    __getattr__ = partial(missing_name, __name__)
