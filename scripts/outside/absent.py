"""Empty stand-ins for what the packages import for data and training, and models never call."""

import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Final, NoReturn

PACKAGES: Final = ("accelerate", "ema_pytorch", "pytorch_fid", "torchvision")


class _Absent(type):
    """A class that can be named, subclassed and looked into, but not called."""

    def __getattr__(cls, name: str) -> type:
        return _member(cls.__name__, name)

    def __call__(cls, *args: object, **kwargs: object) -> NoReturn:
        raise RuntimeError(f"{cls.__name__} is only a stand-in, and cannot be called")


def _member(owner: str, name: str) -> type:
    if name.startswith("__"):
        raise AttributeError(name)
    return _Absent(f"{owner}.{name}", (), {})


class _Finder(MetaPathFinder, Loader):
    def find_spec(self, fullname: str, path: object, target: object = None) -> ModuleSpec | None:
        is_absent = fullname.partition(".")[0] in PACKAGES
        return ModuleSpec(fullname, self, is_package=True) if is_absent else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = lambda name: _member(module.__name__, name)


def stand_in() -> None:
    """Let those packages be imported, for PyTorch and typedtensor alike."""
    sys.meta_path.insert(0, _Finder())
