"""Datasets, and loaders that serve them in batches."""

from typedtensor.data._collation import default_collate
from typedtensor.data._datasets import Dataset, Subset, TensorDataset, random_split
from typedtensor.data._loader import DataLoader

__all__ = ["DataLoader", "Dataset", "Subset", "TensorDataset", "default_collate", "random_split"]
