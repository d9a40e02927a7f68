"""PyTorch's longer paths to names that we have, such as `optim.adamw`. They need no files.

Each is put in `sys.modules` as its package loads, the way that `os.path` is. An import finds it
there, and so does not hide a function of the same name, as that of `weight_norm` otherwise would.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Final

from typedtensor._advice import advice_on_module, missing_name

# For each package: the module that has the names, and the paths within the package that offer them.
_PATHS: Final = {
    "amp": {"amp": "autocast_mode grad_scaler"},
    "autograd": {"autograd": "anomaly_mode grad_mode gradcheck variable"},
    "cuda": {"cuda": "memory random"},
    "cuda.amp": {"cuda.amp": "autocast_mode grad_scaler"},
    "distributions": {
        "distributions": """binomial cauchy chi2 exponential geometric gumbel half_cauchy
        half_normal laplace log_normal mixture_same_family multinomial negative_binomial
        one_hot_categorical pareto poisson relaxed_bernoulli relaxed_categorical studentT weibull"""
    },
    "nn": {"distributed._parallel": "parallel parallel.distributed"},
    "nn.attention": {"func.flex_attention": "flex_attention"},
    "nn.modules": {
        "nn": "adaptive channelshuffle distance flatten fold padding pixelshuffle sparse upsampling"
    },
    "nn.utils": {
        "nn.utils": "clip_grad convert_parameters",
        "nn.utils._norm_hooks": "spectral_norm weight_norm",
    },
    "optim": {"optim": "adadelta adagrad adam adamax adamw lbfgs nadam radam rmsprop sgd"},
    "utils.data": {"data": "_utils _utils.collate _utils.worker"},
}
# Each path in full, with the module that has its names.
SOURCES: Final = {
    f"typedtensor.{package}.{path}": f"typedtensor.{source}"
    for package, sources in _PATHS.items()
    for source, paths in sources.items()
    for path in paths.split()
}


def advice_for_checkers(module: str) -> str | None:
    """What to write for a module that a checker cannot find, as it is left out or has no file."""
    if module not in SOURCES:
        return advice_on_module(module)
    return f"it exists only at run time; import from {SOURCES[module].partition('._')[0]}"


class _LongerPath(ModuleType):
    """Offers another module's names, and loads that only when one is asked for."""

    def __getattr__(self, name: str) -> object:
        if name == "__all__" or not name.startswith("__"):
            names = vars(import_module(SOURCES[self.__name__]))
            if name in names and not isinstance(names[name], ModuleType):
                return names[name]
        return missing_name(self.__name__, name)


def add_longer_paths(package: str) -> None:
    """Make the longer paths within a package importable."""
    for paths in _PATHS[package.removeprefix("typedtensor.")].values():
        for name in (f"{package}.{path}" for path in paths.split()):
            module = sys.modules[name] = _LongerPath(name)
            module.__spec__ = ModuleSpec(name, None, is_package=True)
            module.__path__ = []
            parent, _, child = name.rpartition(".")
            vars(sys.modules[parent]).setdefault(child, module)
