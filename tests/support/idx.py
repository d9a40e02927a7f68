"""Writing small datasets in MNIST's form."""

import gzip
import struct

import numpy as np


def idx_bytes(array):
    return (
        struct.pack(f">3sB{array.ndim}I", b"\0\0\x08", array.ndim, *array.shape) + array.tobytes()
    )


def write_mnist(folder, *, gzipped=False):
    """Write 12 training and 7 test images. Returns the arrays by the names of their files."""
    folder.mkdir(parents=True, exist_ok=True)
    generator = np.random.default_rng(0)
    arrays = {}
    for split, count in [("train", 12), ("t10k", 7)]:
        arrays[f"{split}-images-idx3-ubyte"] = generator.integers(0, 256, (count, 28, 28), np.uint8)
        arrays[f"{split}-labels-idx1-ubyte"] = generator.integers(0, 10, count, np.uint8)
    for name, array in arrays.items():
        if gzipped:
            (folder / f"{name}.gz").write_bytes(gzip.compress(idx_bytes(array)))
        else:
            (folder / name).write_bytes(idx_bytes(array))
    return arrays
