"""What all optimizers share: groups of parameters, their options, and saved state."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Final, TypeAlias, TypeVar, overload

from typedtensor._options import require_at_least_zero
from typedtensor._tensor.tensor import Tensor
from typedtensor.optim import _slots
from typedtensor.optim._hooks import Hookable

Group: TypeAlias = dict[str, Any]
State: TypeAlias = dict[str, Any]
# Tensors, named tensors or groups. No narrower type will do: mypy calls a list of groups with
# different options a `list[object]`.
Params: TypeAlias = Iterable[Any]
Loss = TypeVar("Loss")

# Switches that PyTorch added over the years, and that its older files therefore lack.
_LATER_OPTIONS = frozenset({"maximize", "decoupled_weight_decay"})


class _Required:
    def __repr__(self) -> str:
        return "required"


# The default of an option that must be given, to the optimizer or to each group.
required: Final[Any] = _Required()


class StepCount(int):
    """A state's "step". PyTorch keeps it in a tensor, so ported code asks for its `item`."""

    __slots__ = ()

    def item(self) -> int:
        """The count."""
        return int(self)


class Optimizer(Hookable):
    """The base of optimizers. A subclass defines `step`, and keeps what it needs in `state`.

    `params` holds tensors, `(name, tensor)` pairs, or groups: dicts of "params" and the options
    that differ from `defaults`. A parameter that is listed twice is stepped once.
    """

    def __init__(self, params: Params, defaults: Mapping[str, Any]) -> None:
        self.defaults = dict(defaults)
        self.param_groups: list[Group] = []
        self.state: defaultdict[Tensor, State] = defaultdict(dict)
        self._check_options(self.defaults)
        listed = _ordered(params)
        if not listed:
            raise ValueError(
                f"{type(self).__name__} got no parameters; if they came from an iterator, it may "
                "have been used already"
            )
        groups = listed if isinstance(listed[0], Mapping) else [{"params": listed}]
        for group in groups:
            self.add_param_group(group)
        self._leading = next((i for i, group in enumerate(groups) if "lr" not in group), 0)

    def add_param_group(self, param_group: Mapping[str, Any]) -> None:
        """Start to optimize more parameters: a dict of "params" and any options of their own."""
        if not isinstance(param_group, Mapping) or "params" not in param_group:
            raise TypeError('a group of parameters must be a dict with the key "params"')
        given = param_group["params"]
        names: dict[Tensor, str | None] = {}
        for each in [given] if isinstance(given, Tensor) else _ordered(given):
            name, parameter = each if isinstance(each, tuple) else (None, each)
            if not isinstance(parameter, Tensor):
                raise TypeError(f"can only optimize tensors, got {type(parameter).__name__}")
            if not parameter.is_leaf:
                raise ValueError("cannot optimize a tensor that was computed from others")
            names.setdefault(parameter, name)
        if any(parameter in names for parameter in self._parameters()):
            raise ValueError("a parameter is in two groups, so its options would be ambiguous")
        if param_group.get("differentiable") and "differentiable" not in self.defaults:
            raise ValueError("a step cannot be differentiated, so a group cannot ask for that")
        group = {"params": [], **self.defaults, **param_group} | {"params": list(names)}
        if lacking := [name for name, value in group.items() if value is required]:
            raise ValueError(f"{type(self).__name__} needs a value for {lacking[0]}")
        if any(names.values()):
            group["param_names"] = list(names.values())
        self._check_options(group)
        self.param_groups.append(group)

    @property
    def lr(self) -> float:
        """The learning rate: that of the first group that was given none of its own.

        Setting it moves the other groups' rates in proportion.
        """
        return float(self.param_groups[self._leading]["lr"])

    @lr.setter
    def lr(self, lr: float) -> None:
        require_at_least_zero(lr=lr)
        old = self.lr
        rates = [float(group["lr"]) for group in self.param_groups]
        for group, rate in zip(self.param_groups, rates, strict=True):
            ratio = rate / old if old else group.pop("lr_ratio", 1.0)
            set_option(group, "lr", lr * ratio)
            if not lr:  # rates of zero no longer tell their proportions
                group["lr_ratio"] = ratio

    @overload
    def step(self, closure: None = None) -> None: ...
    @overload
    def step(self, closure: Callable[[], Loss]) -> Loss: ...
    def step(self, closure: Callable[[], Loss] | None = None) -> Loss | None:
        """Update each parameter that has a gradient, after calling `closure` if there is one."""
        raise NotImplementedError(f"{type(self).__name__} has no step method")

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forget the gradients, or fill them with zeros."""
        for parameter in self._parameters():
            if set_to_none:
                parameter._grad = None
            elif parameter._grad is not None:
                parameter._grad = parameter._grad.detach().zero_()

    def gradients_are_finite(self) -> bool:
        """Whether no gradient holds an infinity or a NaN. Ask before `step`, to skip a bad one."""
        grads = [each._grad for each in self._parameters() if each._grad is not None]
        # A list, so that a GPU has been given all the work before the first answer is awaited.
        return all([grad.isfinite().all() for grad in grads])  # noqa: C419

    def state_dict(self) -> dict[str, Any]:
        """The options and state, with parameters numbered in order. Tensors are not copied."""
        numbers = {parameter: i for i, parameter in enumerate(self._parameters())}
        state = {i: dict(self.state[p]) for p, i in numbers.items() if self.state.get(p)}
        return {
            "state": state | _general(self.state),
            "param_groups": [
                group | {"params": [numbers[parameter] for parameter in group["params"]]}
                for group in self.param_groups
            ],
        }

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Copy in a `state_dict`, ours or PyTorch's. If it does not fit, nothing changes."""
        require_keys(state_dict, "state", "param_groups", owner=self)
        saved_groups = state_dict["param_groups"]
        sizes = [len(group["params"]) for group in self.param_groups]
        saved_sizes = [len(group["params"]) for group in saved_groups]
        if sizes != saved_sizes:
            raise ValueError(
                f"{type(self).__name__} has groups of {sizes} parameters, and the saved state has "
                f"groups of {saved_sizes}"
            )
        groups, state = (
            [],
            defaultdict[Any, Any](dict, _slots.copied(_general(state_dict["state"]))),
        )
        # A subclass may supply there the options that its older states lack.
        fills_in = type(self).__setstate__ is not Optimizer.__setstate__
        for own, saved in zip(self.param_groups, saved_groups, strict=True):
            if not fills_in:
                require_keys(saved, *(self.defaults.keys() - _LATER_OPTIONS), owner=self)
            options = {name: _option(value, own.get(name)) for name, value in saved.items()}
            groups.append(own | options | {"params": own["params"]})
            self._check_saved_options(groups[-1])
            for parameter, number in zip(own["params"], saved["params"], strict=True):
                if number in state_dict["state"]:
                    state[parameter] = self._restored(
                        state_dict["state"][number], parameter, number
                    )
        for own, group in zip(self.param_groups, groups, strict=True):
            own.update(group)
        self.state.clear()
        self.state.update(state)
        self.__setstate__({"state": self.state, "param_groups": self.param_groups})

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Called on unpickling and by `load_state_dict`. A subclass can update old state here."""
        vars(self).update(state)

    def __repr__(self) -> str:
        groups = (
            ", ".join(
                [f"{len(group['params'])} parameters"]
                + [f"{name}={group[name]!r}" for name in self.defaults]
            )
            for group in self.param_groups
        )
        return f"{type(self).__name__}({'; '.join(groups)})"

    def _parameters(self) -> list[Tensor]:
        return [parameter for group in self.param_groups for parameter in group["params"]]

    def _check_options(self, options: Group) -> None:
        """Refuse options that make no sense."""

    def _check_saved_options(self, options: Group) -> None:
        # A scheduler that runs past its end may leave a rate below 0, and that run must still load.
        if isinstance(lr := options.get("lr"), float):
            options["lr"] = abs(lr)
        self._check_options(options)
        if isinstance(lr, float):
            options["lr"] = lr

    def _restored(self, saved: State, parameter: Tensor, number: int) -> State:
        """A copy of one parameter's saved state, on its device."""
        return {name: _slots.copied(value, parameter.device) for name, value in saved.items()}


def in_numbers(group: Group) -> Group:
    """A group's options, with the present value of a rate or of betas that are kept in tensors."""
    lr, betas = group.get("lr"), group.get("betas")
    if isinstance(lr, Tensor):
        group = group | {"lr": _number("lr", lr)}
    if isinstance(betas, tuple | list) and any(isinstance(each, Tensor) for each in betas):
        group = group | {"betas": tuple(_number("each of betas", each) for each in betas)}
    return group


def _number(name: str, option: Tensor | float) -> float:
    if isinstance(option, Tensor) and option.numel() != 1:
        raise ValueError(f"{name} must be one number, got a tensor of shape {option.shape}")
    return float(option)


def set_option(group: Group, name: str, value: float) -> None:
    """Change an option. One that is kept in a tensor stays in that tensor."""
    if isinstance(held := group.get(name), Tensor):
        held.detach().fill_(value)
    else:
        group[name] = float(value)


def _general(state: Mapping[Any, Any]) -> dict[Any, Any]:
    """What a subclass keeps in its state under a name, for no one parameter."""
    return {key: value for key, value in state.items() if not isinstance(key, Tensor | int)}


def _option(saved: Any, own: object) -> Any:
    """A copy of a saved option. PyTorch may keep in a tensor what is here a number."""
    if isinstance(own, tuple | list) and isinstance(saved, tuple | list) and len(saved) == len(own):
        return type(saved)(map(_option, saved, own))
    saved = _slots.copied(saved)
    return saved.item() if isinstance(saved, Tensor) and isinstance(own, int | float) else saved


def _ordered(params: Iterable[Any]) -> list[Any]:
    if isinstance(params, Tensor):
        raise TypeError("an optimizer takes an iterable of tensors; put a single one in a list")
    if isinstance(params, set | frozenset):
        raise TypeError("parameters must keep their order between runs, so a set will not do")
    if not isinstance(params, Iterable):
        raise TypeError(
            f"an optimizer takes tensors, such as model.parameters(), got {type(params).__name__}"
        )
    return list(params)


def require_keys(saved: Mapping[str, Any], *keys: str, owner: object) -> None:
    """Refuse saved state that something of another kind wrote."""
    if missing := sorted(key for key in keys if key not in saved):
        raise ValueError(
            f"this is not the state of {type(owner).__name__}: it lacks {', '.join(missing)}"
        )
