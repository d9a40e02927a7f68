"""The library under test: PyTorch or typedtensor, under the same names."""

import importlib
import os

NAME = os.environ.get("BENCHMARK_LIBRARY", "typedtensor")

tt = importlib.import_module(NAME)
nn = importlib.import_module(f"{NAME}.nn")
F = importlib.import_module(f"{NAME}.nn.functional")
