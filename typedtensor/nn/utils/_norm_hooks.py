"""The older weight and spectral normalization, which compute the weight before each call."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, TypeVar

from typedtensor._graph.modes import no_grad
from typedtensor._hooks import Hook, HookHandle, remove_hooks
from typedtensor._tensor.tensor import Tensor
from typedtensor.nn._module import Module
from typedtensor.nn._parameter import Parameter
from typedtensor.nn.utils import _norms

_M = TypeVar("_M", bound=Module)


@dataclass(eq=False)
class _Computed:
    """A hook that sets a weight from the members named by its `suffixes`."""

    name: str

    title: ClassVar[str]
    suffixes: ClassVar[tuple[str, ...]]

    def weight(self, module: Module, advance: bool) -> Tensor:
        raise NotImplementedError

    def parts(self, module: Module) -> list[Tensor]:
        return [getattr(module, self.name + suffix) for suffix in self.suffixes]

    def __call__(self, module: Module, _: object) -> None:
        setattr(module, self.name, self.weight(module, advance=module.training))

    def move(self, module: Module, fn: Callable[[Tensor], Tensor]) -> None:
        setattr(module, self.name, fn(getattr(module, self.name)))

    def check(self, module: Module) -> Parameter:
        """The parameter to be replaced, if the module has it and has room for its parts."""
        owner = type(module).__name__
        if self.find(module, self.name):
            raise RuntimeError(f"{owner}.{self.name} has {self.title} already")
        if (parameter := module._parameters.get(self.name)) is None:
            raise ValueError(f"{self.title} needs a parameter, and {owner}.{self.name} is none")
        for suffix in self.suffixes:
            if hasattr(module, self.name + suffix):
                raise KeyError(f"{owner} already has an attribute {self.name + suffix!r}")
        return parameter

    def attach(self, module: Module, first: Tensor) -> None:
        delattr(module, self.name)
        setattr(module, self.name, first)
        module.register_forward_pre_hook(self)
        HookHandle(module, Hook("after moving", self.move))

    @classmethod
    def find(cls, module: Module, name: str) -> "_Computed | None":
        hooks = module._forward_pre_hooks.values()
        return next((each for each in hooks if isinstance(each, cls) and each.name == name), None)

    @classmethod
    def remove(cls, module: Module, name: str) -> None:
        if (found := cls.find(module, name)) is None:
            raise ValueError(f"{type(module).__name__}.{name} has no {cls.title}")
        with no_grad():
            weight = found.weight(module, advance=False)
        for suffix in ("", *cls.suffixes):
            delattr(module, name + suffix)
        module.register_parameter(name, Parameter(weight))
        remove_hooks(module, lambda hook: hook.function in (found, found.move))


@dataclass(eq=False)
class WeightNorm(_Computed):
    """The hook that `weight_norm` puts on a module."""

    dim: int | None

    title = "weight_norm"
    suffixes = ("_g", "_v")

    def weight(self, module: Module, advance: bool) -> Tensor:
        """The direction, scaled to its magnitude."""
        length, direction = self.parts(module)
        return _norms.rescaled(direction, length, self.dim)

    @classmethod
    def apply(cls, module: Module, name: str, dim: int | None) -> "_Computed | None":
        """`weight_norm`, which returns the hook."""
        return cls.find(weight_norm(module, name, dim), name)


@dataclass(eq=False)
class SpectralNorm(_Computed):
    """The hook that `spectral_norm` puts on a module."""

    dim: int
    n_power_iterations: int
    eps: float

    title = "spectral_norm"
    suffixes = ("_orig", "_u", "_v")

    def weight(self, module: Module, advance: bool) -> Tensor:
        """The original over its largest singular value, whose estimate `advance` improves."""
        original, left, right = self.parts(module)
        matrix = _norms.as_matrix(original, self.dim)
        if advance:  # this form turns the right vector first
            _norms.iterate(matrix.mH, right, left, self.n_power_iterations, self.eps)
        return original / _norms.singular_value(matrix, left, right)

    @classmethod
    def apply(
        cls, module: Module, name: str, n_power_iterations: int, dim: int, eps: float
    ) -> "_Computed | None":
        """`spectral_norm`, which returns the hook."""
        return cls.find(spectral_norm(module, name, n_power_iterations, eps, dim), name)


def weight_norm(module: _M, name: str = "weight", dim: int | None = 0) -> _M:
    """Train a weight as a magnitude `weight_g` and a direction `weight_v`. Returns the module.

    Each slice along `dim` has its own magnitude. With None or -1 the whole has one. The weight is
    computed before each call, where `parametrizations.weight_norm` computes it at each read.
    """
    hook = WeightNorm(name, dim)
    weight = hook.check(module)
    module.register_parameter(f"{name}_g", Parameter(_norms.magnitude(weight.detach(), dim)))
    module.register_parameter(f"{name}_v", Parameter(weight))
    hook.attach(module, hook.weight(module, advance=False))
    return module


def remove_weight_norm(module: _M, name: str = "weight") -> _M:
    """Undo `weight_norm`, and keep the weight's present value as a parameter."""
    WeightNorm.remove(module, name)
    return module


def spectral_norm(
    module: _M,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> _M:
    """Divide a weight by its largest singular value before each call. Returns the module.

    The parameter becomes `weight_orig`. Each call in training improves the estimate, which is kept
    in the buffers `weight_u` and `weight_v`. `dim` is the one that counts the layer's outputs.
    """
    _norms.require_iterations(n_power_iterations)
    hook = SpectralNorm(name, _norms.output_dim(module, dim), n_power_iterations, eps)
    weight = hook.check(module)
    left, right = _norms.random_directions(_norms.as_matrix(weight.detach(), hook.dim), eps)
    module.register_parameter(f"{name}_orig", weight)
    module.register_buffer(f"{name}_u", left)
    module.register_buffer(f"{name}_v", right)
    hook.attach(module, weight.detach())
    return module


def remove_spectral_norm(module: _M, name: str = "weight") -> _M:
    """Undo `spectral_norm`, and keep the weight's present value as a parameter."""
    SpectralNorm.remove(module, name)
    return module
