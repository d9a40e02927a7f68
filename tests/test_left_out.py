"""The table of names that we lack is true of the installed PyTorch."""

import importlib
import inspect
import pkgutil
import re

import pytest
import torch

import typedtensor as tt
from typedtensor._advice import LeftOut, advice_on
from typedtensor._advice.table import GROUPS

CLASSES = ("Tensor", "nn.Module")
MODULES = """
autograd cuda distributions fft func linalg nn nn.functional nn.init nn.utils optim special
utils.data
"""
PLACES = ["", *MODULES.split(), *CLASSES]
LISTED = [
    (place, name)
    for group in GROUPS
    for place, names in group.names.items()
    for name in names.split()
]


def found_at(library, place):
    if place in CLASSES:
        return library.Tensor if place == "Tensor" else library.nn.Module
    return importlib.import_module(f"{library.__name__}.{place}".rstrip("."))


def is_documented(value):
    """Whether it is one of PyTorch's dtypes or layouts, or its own and has a docstring."""
    if isinstance(value, torch.dtype | torch.layout):
        return True
    is_code = callable(value) or inspect.isdatadescriptor(value)
    is_borrowed = not (getattr(value, "__module__", None) or "torch").startswith("torch")
    return is_code and not is_borrowed and isinstance(value.__doc__, str)


def submodules(place):
    folders = getattr(found_at(torch, place), "__path__", [])
    return {each.name for each in pkgutil.iter_modules(folders)}


def documented(place):
    theirs = found_at(torch, place)
    names = {name for name in dir(theirs) if is_documented(getattr(theirs, name, None))}
    if not place:
        names |= submodules(place)
    return {name for name in names if not name.startswith("_")}


def we_have(place, name):
    return not isinstance(getattr(found_at(tt, place), name, LeftOut(name, "")), LeftOut)


@pytest.mark.parametrize("place", PLACES)
def test_every_name_that_we_lack_is_listed(place):
    lacking = {name for name in documented(place) if not we_have(place, name)}
    assert sorted(lacking - {name for where, name in LISTED if where == place}) == []


def test_every_listed_name_is_pytorchs_and_not_ours():
    assert len(set(LISTED)) == len(LISTED)
    assert [each for each in LISTED if we_have(*each)] == []
    assert not [
        (place, name)
        for place, name in LISTED
        if not hasattr(found_at(torch, place), name) and name not in submodules(place)
    ]


def test_every_listed_name_says_what_to_write():
    instances = {"Tensor": tt.ones(1), "nn.Module": tt.nn.Module()}
    for place, name in LISTED:
        advice = advice_on(f"typedtensor.{place}".rstrip("."), name)
        with pytest.raises(AttributeError, match=f"{name}'; {re.escape(advice)}$"):
            getattr(instances[place] if place in CLASSES else found_at(tt, place), name)


def test_an_import_says_it_too():
    with pytest.raises(ImportError, match="pass dtype="):
        from typedtensor import set_default_dtype  # noqa: F401
    with pytest.raises(ImportError, match="give its sizes"):
        from typedtensor.nn import LazyLinear  # noqa: F401


def test_the_advice_names_only_what_exists():
    paths = re.findall(r"\b(?:tt|nn|F)\.[\w.]*\w", " ".join(group.advice for group in GROUPS))
    for path in paths:
        eval(path, {"tt": tt, "nn": tt.nn, "F": tt.nn.functional})
    assert paths
