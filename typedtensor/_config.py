"""What this installation runs on."""

from typedtensor._backend.precision import mixed_precision

__all__ = ["mixed_precision"]
