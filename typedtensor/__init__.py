"""Deep learning in which dtype and shape mistakes are type errors."""

from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from typedtensor import amp as amp
    from typedtensor import autograd as autograd
    from typedtensor import backends as backends
    from typedtensor import compiler as compiler
    from typedtensor import cuda as cuda
    from typedtensor import data as data
    from typedtensor import distributed as distributed
    from typedtensor import distributions as distributions
    from typedtensor import fft as fft
    from typedtensor import func as func
    from typedtensor import fx as fx
    from typedtensor import hub as hub
    from typedtensor import jit as jit
    from typedtensor import linalg as linalg
    from typedtensor import nn as nn
    from typedtensor import onnx as onnx
    from typedtensor import optim as optim
    from typedtensor import special as special
    from typedtensor import testing as testing
    from typedtensor import train as train
    from typedtensor import utils as utils
    from typedtensor import vision as vision
    from typedtensor._api import *
    from typedtensor._late_api import *
else:
    from typedtensor import _absent, _einops

    _einops.introduce()
    _absent.explain_missing_modules()

    # mypy imports this package to reach the plugin, so nothing loads until it is asked for.
    def __getattr__(name: str) -> object:
        from importlib import import_module, util

        if name != "__all__" and name.isidentifier() and util.find_spec(f"{__name__}.{name}"):
            return import_module(f"{__name__}.{name}")
        api = import_module(f"{__name__}._api")
        exported = {each: value for each, value in vars(api).items() if not each.startswith("_")}
        globals().update(exported, __all__=sorted(exported))
        if name not in globals() and not name.startswith("_"):
            late = import_module(f"{__name__}._late_api")  # only now, as it loads every layer
            globals().update({each: getattr(late, each) for each in late.__all__})
        if name not in globals():
            import_module(f"{__name__}._advice").missing_name(__name__, name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __getattr__("__all__")
