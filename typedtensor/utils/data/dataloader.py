"""The loader, under the name of PyTorch's module."""

from typedtensor.data import DataLoader, default_collate, default_convert, get_worker_info

__all__ = ["DataLoader", "default_collate", "default_convert", "get_worker_info"]
