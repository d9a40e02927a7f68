"""Small datasets and loaders."""

import random
import sys

import numpy as np
import pytest

import typedtensor as tt
from typedtensor.data import DataLoader, Dataset

forks = pytest.mark.skipif(sys.platform == "win32", reason="these datasets reach workers by fork")


class Calls(Dataset):
    def __init__(self, function, length=10):
        self.function, self.length = function, length

    def __getitem__(self, index):
        return self.function(index)

    def __len__(self):
        return self.length


def forking(dataset, workers, **options):
    return DataLoader(dataset, num_workers=workers, multiprocessing_context="fork", **options)


def draws(index):
    return index, tt.rand((), dtype=tt.float64), np.random.rand(), random.random()


def rows(loader):
    return [row for batch in loader for row in zip(*(x.tolist() for x in batch), strict=True)]
