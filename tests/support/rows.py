"""The rows of the op table. One expression serves typedtensor, PyTorch and mypy."""

import importlib
import zlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch

import typedtensor as tt


@dataclass(frozen=True)
class Input:
    """A seeded tensor. Floats and integers are drawn from `low` up to `high`."""

    dtype: str
    shape: tuple[int, ...]
    low: float = -2
    high: float = 2
    tracked: bool = True

    def make(self, name):
        random = np.random.default_rng(zlib.crc32(name.encode()))
        values = random.uniform(self.low, self.high, self.shape)
        if self.dtype == "bool":
            values = values > (self.low + self.high) / 2
        elif "complex" in self.dtype:
            values = values + 1j * random.uniform(self.low, self.high, self.shape)
        elif "int" in self.dtype:
            values = np.floor(values).astype(np.int64)
        tensor = torch.tensor(values).to(getattr(torch, self.dtype))
        inexact = tensor.is_floating_point() or tensor.is_complex()
        return tensor.requires_grad_(self.tracked and inexact)

    def annotation(self):
        dims = ", ".join(f"L[{size}]" for size in self.shape) or "()"
        return f"Tensor[tt.{type(getattr(tt, self.dtype)).__name__}, Shape[{dims}]]"


def _inputs_of(dtype, **defaults):
    return lambda *shape, **options: Input(dtype, shape, **defaults | options)


boolean = _inputs_of("bool")
u8 = _inputs_of("uint8", low=0, high=9)
i8, i16, i32, i64 = (_inputs_of(f"int{bits}", low=-9, high=9) for bits in (8, 16, 32, 64))
f16, bf16, f32, f64 = map(_inputs_of, ("float16", "bfloat16", "float32", "float64"))
c64, c128 = map(_inputs_of, ("complex64", "complex128"))


def indices(*shape, below):
    return i64(*shape, low=0, high=below)


@dataclass(frozen=True)
class Row:
    code: str
    inputs: dict[str, Input] = field(default_factory=dict)
    # A constructor call. `code` knows it as `layer`, and it gets PyTorch's weights.
    layer: str | None = None
    # What PyTorch is to run, where it spells this otherwise or we differ on purpose.
    reference: str | None = None
    # Part of the message, for a row that the runtime and mypy must both refuse.
    error: str | None = None
    # The values are random or not set, so only dtype and shape are compared.
    random: bool = False
    # The data decides some sizes, which mypy must call unknown.
    data_dependent: bool = False

    def __str__(self):
        shown = [f"{name}={each.dtype}{list(each.shape)}" for name, each in self.inputs.items()]
        return " ".join([*filter(None, [self.layer]), self.code, *shown])


def row(code, /, **keywords):
    """A row, with its inputs by name. The last part of `a; b; c` is the result."""
    inputs = {name: each for name, each in keywords.items() if isinstance(each, Input)}
    return Row(
        code, inputs, **{name: each for name, each in keywords.items() if name not in inputs}
    )


def tables():
    """The `ROWS` of each file in tests/table."""
    files = sorted((Path(__file__).parents[1] / "table").glob("*.py"))
    return {path.stem: importlib.import_module(f"tests.table.{path.stem}").ROWS for path in files}
