"""The benchmark that borrows an example's classes runs them on both libraries."""

import os
import subprocess
import sys

import pytest

from tests.support.checker import ROOT

PROGRAM = """
from dataclasses import replace
from benchmarks.inference.llama import SMOLLM2, example, randomized
from benchmarks.inference.workloads import llama_block
from benchmarks.library import tt

llama_block(None, 1, 2)()
model, cache = randomized(example.Llama(replace(SMOLLM2, num_hidden_layers=1))), example.Cache()
for _ in range(2):
    print(tuple(model(tt.tensor([[1, 2, 3]]), cache).shape))
"""


@pytest.mark.parametrize("library", ["typedtensor", "torch"])
def test_the_llama_runs(library):
    variables = os.environ | {"BENCHMARK_LIBRARY": library}
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], cwd=ROOT, env=variables, capture_output=True, text=True
    )
    assert done.stdout == 2 * "(1, 3, 576)\n", done.stderr
