"""The tensors that the sweep's expressions name."""

import zlib

import numpy as np

from benchmarks.library import F, nn, tt

# `n` is the side of a matrix, and the others shape images, volumes and batches of matrices.
SIZES = {
    "large": {"n": 1024, "batch": 16, "channels": 16, "side": 64, "edge": 16, "count": 256},
    "tiny": {"n": 8, "batch": 2, "channels": 4, "side": 4, "edge": 4, "count": 1},
}

# Each is a dtype and what makes its values. A large one has 2**20 elements, unless it is a weight.
_RECIPES = {
    "x y z scratch": ("float32", "normal(n, n)"),
    "p q": ("float32", "uniform(0.05, 0.95, (n, n))"),
    "above_one": ("float32", "uniform(1.5, 4, (n, n))"),
    "signs": ("float32", "np.sign(normal(n, n))"),
    "ordered": ("float32", "np.sort(normal(n, n))"),
    "v w": ("float32", "normal(n)"),
    "edges": ("float32", "np.sort(normal(n))"),
    "line": ("float32", "normal(n * n)"),
    "points": ("float32", "normal(n * n // 4, 4)"),
    "few": ("float32", "normal(n, 4)"),
    "f16": ("float16", "normal(n, n)"),
    "bf16 bf16b": ("bfloat16", "normal(n, n)"),
    "f64 f64b": ("float64", "normal(n, n)"),
    "c64": ("complex64", "normal(n, n) + 1j * normal(n, n)"),
    "u8": ("uint8", "integers(0, 256, (n, n))"),
    "i64 i64b": ("int64", "integers(1, 50, (n, n))"),
    "mask maskb": ("bool", "normal(n, n) > 0"),
    "index": ("int64", "integers(0, n, (n, n))"),
    "rows": ("int64", "integers(0, n, n)"),
    "shuffled": ("int64", "np.argsort(normal(n))"),
    "places": ("int64", "np.argsort(normal(n * n))"),
    "signal": ("float32", "normal(batch, channels, side * side)"),
    "image": ("float32", "normal(batch, channels, side, side)"),
    "volume": ("float32", "normal(batch, channels, edge, edge, edge)"),
    "grid": ("float32", "uniform(-1, 1, (batch, side, side, 2))"),
    "theta": ("float32", "normal(batch * 8, 2, 3)"),
    "gain shift": ("float32", "normal(channels)"),
    "kernel1": ("float32", "normal(channels, channels, 3)"),
    "kernel2": ("float32", "normal(channels, channels, 3, 3)"),
    "kernel3": ("float32", "normal(channels, channels, 3, 3, 3)"),
    "frames": ("float32", "normal(n // 4, batch, n // 4 + 2)"),
    "spelt": ("int64", "integers(1, n // 4, (batch, n // 32 + 1))"),
    "b": ("float32", "normal(count, side, side)"),
    "a": ("float32", "normal(count, side, side) / side + np.eye(side)"),
    "spd": ("float32", "(r := normal(count, side, side)) @ r.mT / side + np.eye(side)"),
    "tall": ("float32", "normal(count, 2 * side, side // 2)"),
    "tau": ("float32", "uniform(0, 2 / side, (count, side))"),
    "pivots": ("int32", "np.tile(np.arange(1, side + 1), (count, 1))"),
}
_RECIPE_OF = {name: recipe for names, recipe in _RECIPES.items() for name in names.split()}


class Inputs(dict):
    """The names of an expression. A tensor is made when first asked for, alike in each library."""

    def __init__(self, size, tracked):
        super().__init__(SIZES[size], tt=tt, nn=nn, F=F, la=tt.linalg)
        self.sizes, self.tracked = SIZES[size], tracked

    def __missing__(self, name):
        dtype, code = _RECIPE_OF[name]
        random = np.random.default_rng(zlib.crc32(name.encode()))
        draws = {"uniform": random.uniform, "integers": random.integers, "np": np}
        draws["normal"] = lambda *shape: random.standard_normal(shape, np.float32)
        tensor = tt.from_numpy(eval(code, draws | self.sizes)).to(getattr(tt, dtype))
        is_inexact = tensor.is_floating_point() or tensor.is_complex()
        return self.setdefault(name, tensor.requires_grad_(self.tracked and is_inexact))

    def tensors(self, names):
        """Those of some names that are tensors."""
        return [self[name] for name in names if name in _RECIPE_OF]
