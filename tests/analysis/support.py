"""Putting source to the analysis, with no mypy in between."""

import re
from pathlib import Path
from typing import NamedTuple

from typedtensor._analysis.inference.values import ANYTHING, AnyDType, OneOf, Run
from typedtensor._analysis.project import Project
from typedtensor._rules.spec import Spec

PRELUDE = """\
import argparse, collections, contextlib, copy, enum, functools, itertools, json, math, os, random
from dataclasses import dataclass, field, replace
from typing import Literal as L, NamedTuple, Optional, TypeVar
import numpy as np
import typedtensor as tt
import typedtensor.nn.functional as F
from typedtensor import Float32, Int64, Shape, Tensor, nn
from typedtensor.data import DataLoader, Dataset, IterableDataset, TensorDataset, random_split
B, T = TypeVar("B", bound=int), TypeVar("T", bound=int)
"""


class Case(NamedTuple):
    title: str
    source: str

    def form(self, *, right):
        """The source with one side of each «wrong¦right»."""
        return PRELUDE + re.sub("«(.*?)¦(.*?)»", r"\2" if right else r"\1", self.source)


def cases(name):
    """Each is a line `## title` in a file under cases/, and the code after it."""
    text = (Path(__file__).parent / "cases" / name).read_text(encoding="utf-8")
    return [Case(*each) for each in re.findall(r"^## (.*)\n((?:(?!## ).*\n)+)", text, re.MULTILINE)]


def report_on(folder, source, **others):
    """The report on a main.py that has other modules beside it."""
    for name, text in {"main": source, **others}.items():
        (folder / f"{name}.py").write_text(text, encoding="utf-8")
    return Project([folder], is_checked=lambda _: True).report("main", folder / "main.py")


def value_of(report, node):
    return report.value_at(node.lineno, node.col_offset, node.end_lineno, node.end_col_offset)


def is_true_of(inferred, real):
    """Whether a real value is one of those that the analysis allows."""
    if inferred is ANYTHING:
        return True
    if isinstance(inferred, OneOf):
        return any(is_true_of(each, real) for each in inferred.options)
    if isinstance(inferred, Spec):
        is_tensor = hasattr(real, "requires_grad")
        has_dtype = is_tensor and (
            isinstance(inferred.dtype, AnyDType) or inferred.dtype is real.dtype
        )
        return has_dtype and is_true_of(inferred.shape, real.shape)
    if isinstance(inferred, tuple):
        return isinstance(real, tuple) and _fits(inferred, tuple(real))
    return inferred == real if inferred is None or type(inferred) is int else real is not None


def _fits(items, real):
    if not items:
        return not real
    if isinstance(items[0], Run):
        takes_one = real and is_true_of(items[0].item, real[0]) and _fits(items, real[1:])
        return takes_one or _fits(items[1:], real)
    return bool(real) and is_true_of(items[0], real[0]) and _fits(items[1:], real[1:])
