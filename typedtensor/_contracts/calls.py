"""Checking a call's arguments, running it, and checking its result."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, wraps
from types import FrameType, FunctionType
from typing import Any, Final

from typedtensor._analysis.inference import values
from typedtensor._analysis.inference.solver import Demand, Solver
from typedtensor._annotations import evaluated, signature_of
from typedtensor._contracts.demands import Choice, Matcher, Requirement, symbol_for
from typedtensor._contracts.solving import met
from typedtensor._rules.dtypes import DType, show_dtype
from typedtensor._rules.errors import DTypeError, OpError
from typedtensor._rules.sizes.dims import Symbol
from typedtensor._rules.spec import Spec
from typedtensor._tensor.inference import naming

_RESULT: Final = "result"
_RETURN: Final = "return"
# The attribute in which an instance keeps the sizes that its constructor was given.
_KEPT: Final = "_checked_sizes"


def decorated(target: object, frame: FrameType, owner: type | None = None) -> object:
    """A function that checks its calls, or a class whose methods do. `frame` is defining it."""
    if isinstance(target, type):
        for name, member in list(vars(target).items()):
            if isinstance(member, FunctionType | staticmethod | classmethod):
                setattr(target, name, decorated(member, frame, target))
        return target
    if isinstance(target, staticmethod | classmethod):
        return type(target)(decorated(target.__func__, frame, owner))  # type: ignore[arg-type]
    if not (callable(target) and hasattr(target, "__qualname__")):
        raise TypeError(f"shape_checked needs a function or a class, got {type(target).__name__}")
    return _checking(target, _Contract(target, frame, owner))


def _checking(function: Callable[..., Any], contract: "_Contract") -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        check_result = contract.enter(args, kwargs)
        return check_result(function(*args, **kwargs))

    async def call_and_wait(*args: Any, **kwargs: Any) -> Any:
        check_result = contract.enter(args, kwargs)
        return check_result(await function(*args, **kwargs))

    return wraps(function)(call_and_wait if inspect.iscoroutinefunction(function) else call)


class _Contract:
    """What a function's annotations ask. They are read at the first call, once all names exist."""

    def __init__(self, function: Callable[..., Any], frame: FrameType, owner: type | None) -> None:
        self._function, self._signature = function, signature_of(function)
        self._owner, _, self._name = function.__qualname__.rpartition(".")
        mentioned = set(re.findall(r"\w+", str(self._signature)))
        self._local_names = {
            name: scope[name]
            for scope in reversed(list(_enclosing_scopes(function, frame)))
            for name in mentioned.intersection(scope)
        } | {each.__name__: each for each in getattr(owner, "__type_params__", ())}

    @cached_property
    def _annotations(self) -> dict[str, Any]:
        """Each annotation, or the error that it gives for a name that only checkers see."""
        written = {name: each.annotation for name, each in self._signature.parameters.items()}
        found: dict[str, Any] = {}
        for name, each in (written | {_RETURN: self._signature.return_annotation}).items():
            if each is not inspect.Signature.empty:
                try:
                    found[name] = evaluated(each, self._function, self._local_names)
                except (NameError, AttributeError) as error:
                    found[name] = error.with_traceback(None)
        return found

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self._annotations.values())

    def enter(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Callable[[Any], Any]:
        """Check a call's arguments, and give the function that checks and returns its result."""
        try:
            bound = self._signature.bind(*args, **kwargs)
        except TypeError:  # which the call itself will raise, in Python's words
            return lambda result: result
        bound.apply_defaults()
        owner = self._owner_of(args)
        is_called_by_its_class = self._name in ("__init__", "__call__", "forward")
        subject = type(args[0]).__name__ if owner and is_called_by_its_class else self._name
        with naming(subject):
            demands = [
                demand
                for name, label, value in self._arguments(bound)
                for demand in self._demands(subject, name, label, value)
            ]
            solver = met(demands, self._kept_sizes(args[0], owner) if owner else {})
        if owner and self._name == "__init__":
            self._keep_sizes(args[0], owner, solver)

        def check_result(result: Any) -> Any:
            with naming(subject):
                _hold_result(self._demands(subject, _RETURN, _RESULT, result), demands, solver)
            return result

        return check_result

    def _arguments(self, bound: inspect.BoundArguments) -> Iterator[tuple[str, str, object]]:
        """Each value that was passed, after its parameter's name and its own."""
        for name, value in bound.arguments.items():
            parameter = self._signature.parameters[name]
            if parameter.kind is parameter.VAR_POSITIONAL:
                yield from ((name, f"{name}[{i}]", each) for i, each in enumerate(value))
            elif parameter.kind is parameter.VAR_KEYWORD:
                yield from ((name, key, each) for key, each in value.items())
            elif not (value is None is parameter.default):
                yield name, name, value

    def _demands(self, subject: str, name: str, label: str, value: object) -> list[Requirement]:
        annotation = self._annotations.get(name, Any)
        return list(self._matcher.demands(annotation, value, label, subject))

    def _owner_of(self, args: tuple[Any, ...]) -> type | None:
        """The class that defines this method, if it is called on an instance."""
        bases = type(args[0]).__mro__ if args else ()
        return next((each for each in bases if each.__qualname__ == self._owner), None)

    def _kept_sizes(self, instance: object, owner: type) -> dict[Symbol, int]:
        kept = {} if self._name == "__init__" else getattr(instance, "__dict__", {}).get(_KEPT, {})
        return {symbol: kept[key] for key, symbol in _parameters(owner) if key in kept}

    def _keep_sizes(self, instance: object, owner: type, solver: Solver) -> None:
        # Not dtypes, which `nn.converted` changes. By name, so that the instance still pickles.
        solved = {key: solver.solved.get(symbol) for key, symbol in _parameters(owner)}
        sizes = {key: size for key, size in solved.items() if isinstance(size, int)}
        if sizes and hasattr(instance, "__dict__"):
            vars(instance)[_KEPT] = vars(instance).get(_KEPT, {}) | sizes


def _parameters(cls: type) -> list[tuple[str, Symbol]]:
    variables = getattr(cls, "__parameters__", ())
    return [(f"{cls.__qualname__}.{each.__name__}", symbol_for(each)) for each in variables]


def _enclosing_scopes(
    function: Callable[..., Any], frame: FrameType | None
) -> Iterator[Mapping[str, Any]]:
    """The locals of the classes and functions that a function is being defined in, inmost first."""
    names = function.__qualname__.split(".")
    while frame is not None:
        name = frame.f_code.co_name.removeprefix("<generic parameters of ").removesuffix(">")
        if name in names[:-1] and frame.f_globals.get("__name__") == function.__module__:
            yield frame.f_locals
        frame = frame.f_back


def _hold_result(results: list[Requirement], arguments: list[Requirement], solver: Solver) -> None:
    def complaint(chosen: list[Requirement]) -> OpError | None:
        try:
            met([*chosen, *arguments], solver.solved)
        except OpError as error:
            return error
        return None

    if not results or complaint(results) is None:
        return
    # The first result that does not fit is to blame, even if it is an argument that shows it.
    for count, culprit in enumerate(results, 1):
        if (error := complaint(results[:count])) is not None:
            if isinstance(culprit, Choice):
                raise error
            known = met([*results[: count - 1], *arguments], solver.solved)
            raise type(error)(_wrong_result(culprit, known, isinstance(error, DTypeError)))


def _wrong_result(demand: Demand, known: Solver, is_of_dtype: bool) -> str:
    label, wanted, given = demand
    if isinstance(wanted, Spec):
        field = "dtype" if is_of_dtype else "shape"
        wanted, given = getattr(wanted, field), getattr(given, field)
    place = "" if label == _RESULT else f" as {label}"
    return f"returns {_shown(given, known)}{place}, but its annotation says {_shown(wanted, known)}"


def _shown(value: values.Value, known: Solver) -> str:
    """A dtype, a size or a shape, with what is known of its symbols in their place."""
    if isinstance(value, values.DTypeVariable):
        value = known.solved.get(value.symbol, value.symbol)
    if isinstance(value, DType):
        return show_dtype(value)
    if values.is_sequence(value):
        solved = known.resolved(value)
        return values.show(solved if values.is_fully_known(values.tensor(None, solved)) else value)
    return str(known.resolved(value))
