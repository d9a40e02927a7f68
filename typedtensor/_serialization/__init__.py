"""Saving and loading."""

from typedtensor._serialization._placeholder import Placeholder
from typedtensor._serialization._training import load_training, save_training
from typedtensor._serialization._values import load, save

__all__ = ["Placeholder", "load", "load_training", "save", "save_training"]
