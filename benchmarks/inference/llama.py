"""The model of examples/llama.py, on the library under test."""

import __future__

import ast
import importlib
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

from benchmarks.library import NAME, F, nn, tt

SOURCE = Path(__file__).parents[2] / "examples" / "llama.py"

if NAME == "torch":  # the one method of the example that it lacks, which costs it nothing here
    tt.Tensor.immutable = lambda self: self


def _definitions():
    """The example's classes and functions. Its imports are replaced, and no annotation is run."""
    tree = ast.parse(SOURCE.read_bytes())
    tree.body = [each for each in tree.body if isinstance(each, ast.ClassDef | ast.FunctionDef)]
    checkpoint = importlib.import_module(f"{NAME}.utils.checkpoint").checkpoint
    names = {"__name__": __name__, "dataclass": dataclass, "NamedTuple": NamedTuple}
    names |= {"tt": tt, "nn": nn, "F": F, "checkpoint": checkpoint}
    exec(compile(tree, SOURCE, "exec", __future__.annotations.compiler_flag), names)
    return SimpleNamespace(**names)


example = _definitions()

SMOLLM2 = example.Config(
    vocab_size=49152,
    hidden_size=576,
    intermediate_size=1536,
    num_hidden_layers=30,
    num_attention_heads=9,
    num_key_value_heads=3,
    max_position_embeddings=8192,
    rms_norm_eps=1e-5,
    rope_theta=1e5,
    tie_word_embeddings=True,
)


def randomized(model):
    """A model whose matrices, which the example leaves for a file to fill, are random."""
    with tt.no_grad():
        for weight in model.parameters():
            if weight.ndim == 2:  # of rank one, which is quicker to draw and no quicker to use
                weight.copy_(0.02 * tt.randn(len(weight), 1) * tt.randn(weight.shape[1]))
    return model
