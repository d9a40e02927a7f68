"""The table of names that we lack is true of the installed PyTorch."""

import importlib
import importlib.util
import inspect
import pkgutil
import re

import pytest
import torch

import typedtensor as tt
from typedtensor._advice import LeftOut, advice_on, advice_on_module
from typedtensor._advice.paths import SOURCES
from typedtensor._advice.table import GROUPS

CLASSES = ("Tensor", "nn.Module")
MODULES = """
autograd cuda distributions fft func linalg nn nn.functional nn.init nn.utils optim special
utils.data distributions.constraints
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


@pytest.mark.parametrize(
    ("statement", "advice"),
    [
        ("from typedtensor.optim.swa_utils import AveragedModel", "use tt.optim.Ema"),
        ("import typedtensor.multiprocessing as mp", "use tt.distributed"),
        ("from typedtensor.utils.tensorboard.summary import hparams", "tensorboardX"),
        ("from typedtensor.distributions.von_mises import VonMises", "subclass"),
        ("from typedtensor.nn.attention.bias import causal_lower_right", "attn_mask"),
        ("from typedtensor.nn.parallel import DataParallel", "use tt.distributed"),
    ],
)
def test_a_dotted_import_says_it_too(statement, advice):
    with pytest.raises(ImportError, match=advice):
        exec(statement)


def test_a_module_that_is_left_out_is_not_found():
    assert importlib.util.find_spec("typedtensor.optim.swa_utils") is None
    with pytest.raises(ModuleNotFoundError, match=r"'typedtensor\.optim\.nonesuch'$"):
        import typedtensor.optim.nonesuch  # noqa: F401


@pytest.mark.parametrize("path", SOURCES)
def test_a_longer_path_is_pytorchs_and_offers_its_names(path):
    ours, theirs = map(importlib.import_module, (path, path.replace("typedtensor", "torch")))
    package = importlib.import_module(SOURCES[path])
    names = {name for name in vars(theirs) if name[0] != "_" and callable(vars(package).get(name))}
    assert names or path.endswith("._utils")
    assert all(getattr(ours, name) is vars(package)[name] for name in names)


def test_a_longer_path_hides_no_function_of_its_name():
    from typedtensor.nn.utils.weight_norm import WeightNorm, weight_norm

    assert tt.nn.utils.weight_norm is weight_norm
    assert isinstance(WeightNorm.apply(tt.nn.Linear(2, 2), "weight", 0), WeightNorm)
    assert tt.utils.data._utils.collate.default_collate is tt.data.default_collate


@pytest.mark.parametrize("place", ["optim", "distributions"])
def test_every_module_of_pytorchs_is_here_or_has_advice(place):
    for name in (each for each in submodules(place) if each[0] != "_"):
        path = f"typedtensor.{place}.{name}"
        assert advice_on_module(path) or importlib.import_module(path)


def test_the_advice_names_only_what_exists():
    paths = re.findall(r"\b(?:tt|nn|F)\.[\w.]*\w", " ".join(group.advice for group in GROUPS))
    for path in paths:
        eval(path, {"tt": tt, "nn": tt.nn, "F": tt.nn.functional})
    assert paths
