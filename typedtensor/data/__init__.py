"""Datasets, and loaders that serve them in batches."""

from typedtensor.data._collation import default_collate
from typedtensor.data._datasets import ConcatDataset, Dataset, Subset, TensorDataset, random_split
from typedtensor.data._loader import DataLoader
from typedtensor.data._samplers import (
    BatchSampler,
    RandomSampler,
    Sampler,
    SequentialSampler,
    SubsetRandomSampler,
    WeightedRandomSampler,
)
from typedtensor.data._worker import get_worker_info

__all__ = [
    "BatchSampler",
    "ConcatDataset",
    "DataLoader",
    "Dataset",
    "RandomSampler",
    "Sampler",
    "SequentialSampler",
    "Subset",
    "SubsetRandomSampler",
    "TensorDataset",
    "WeightedRandomSampler",
    "default_collate",
    "get_worker_info",
    "random_split",
]
