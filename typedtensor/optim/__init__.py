"""Optimizers."""

from typedtensor.optim._adam import Adam

__all__ = ["Adam"]
