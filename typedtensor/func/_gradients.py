"""Gradients as functions.

Under `vmap`, each input is first expanded so that every sample has its own. The samples then do
not touch, and one ordinary backward pass over the whole batch gives each its gradient.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Any, Concatenate, Literal, ParamSpec, TypeAlias, overload

from typing_extensions import TypeVar

from typedtensor._graph.engine import backpropagate
from typedtensor._graph.modes import GradMode, mode
from typedtensor._ops.creation.constructors import ones, zeros_like
from typedtensor._rules.dtypes import Inexact, show_dtype
from typedtensor._rules.errors import DTypeError, ShapeError
from typedtensor._tensor.base import storage_of
from typedtensor._tensor.gradients import seed
from typedtensor._tensor.inference import naming
from typedtensor._tensor.recording import node_of, tracked
from typedtensor._tensor.tensor import Tensor
from typedtensor._trees import leaves, mapped, refilled

Argnums: TypeAlias = int | tuple[int, ...]

_P = ParamSpec("_P")
_First = TypeVar("_First", default=Any)
_Result = TypeVar("_Result", default=Any)
_Loss = TypeVar("_Loss", bound=Tensor, default=Tensor)
_Aux = TypeVar("_Aux", default=Any)


class Recording:
    """One run of a function, and the way from gradients of its results to those of its inputs."""

    def __init__(
        self, caller: str, func: Callable[..., Any], primals: tuple[Any, ...], has_aux: bool
    ) -> None:
        self._caller, self._levels, self.primals = caller, mode.batches, primals
        # Gradients are differentiable in turn if the function used anything that is tracked.
        self._is_within_graph = mode.recording
        self._inputs = [self._variable(each) for each in self._tensors(primals, "inputs")]
        self._nodes = [node for node in map(node_of, self._inputs) if node is not None]
        with GradMode(True, inference=False):
            result = func(*refilled(primals, map(self._as_sample, self._inputs)))
            if has_aux and not (isinstance(result, tuple) and len(result) == 2):
                raise TypeError(f"with has_aux, {caller} needs a function that gives (output, aux)")
            output, aux = result if has_aux else (result, None)
            self._outputs = list(map(self._as_batch, self._tensors(output, "results")))
        self._leads_outside = self._is_within_graph and self._reach_outside(self._outputs)
        self.output = mapped(lambda each: each if self._leads_outside else each.detach(), output)
        self.aux = mapped(self._released, aux)

    def _tensors(self, tree: Any, name: str) -> list[Tensor]:
        found = [each for _, each in leaves(tree)]
        for each in found:
            if not isinstance(each, Tensor):
                raise TypeError(
                    f"{self._caller} needs tensors as {name}, got {type(each).__name__}"
                )
        if not found:
            raise ValueError(f"{self._caller} needs at least one tensor among the {name}")
        return found

    def _as_batch(self, tensor: Tensor) -> Tensor:
        for level in reversed(self._levels):
            tensor = level.as_batch(tensor)
        return tensor

    def _as_sample(self, tensor: Tensor) -> Tensor:
        for level in self._levels:
            tensor = level.as_sample(tensor)
        return tensor

    def _variable(self, primal: Tensor) -> Tensor:
        """The same values with a node of their own, apart from any other use of the tensor."""
        if not isinstance(primal.dtype, Inexact):
            with naming(self._caller):
                raise DTypeError(
                    f"needs floating or complex inputs, got {show_dtype(primal.dtype)}; "
                    "choose the arguments to differentiate with argnums"
                )
        if tracked(primal):
            return self._as_batch(primal.clone())
        return self._as_batch(primal).detach().requires_grad_()

    def _reach_outside(self, tensors: Iterable[Tensor]) -> bool:
        """Whether the history of some tensors has a leaf that was not made for this run."""
        own, unvisited = set(self._nodes), [node for node in map(node_of, tensors) if node]
        seen = set(unvisited)
        while unvisited:
            node = unvisited.pop()
            if (node in own) == bool(node.parents):
                return True
            parents = {each for each in node.parents if each is not None} - seen
            seen |= parents
            unvisited += parents
        return False

    def _released(self, value: Any) -> Any:
        if not isinstance(value, Tensor) or (
            self._is_within_graph and self._reach_outside([value])
        ):
            return value
        return value.detach()

    def pull_back(
        self, cotangents: Any, retain_graph: bool = True, create_graph: bool | None = None
    ) -> tuple[Any, ...]:
        """The gradient of each input, given a tensor that weighs each result."""
        given = self._paired(cotangents)
        if create_graph is None:
            create_graph = mode.recording and (self._leads_outside or tracked(*given))
        seeds = [
            seed(self._caller, output, self._as_batch(cotangent))
            for output, cotangent in zip(self._outputs, given, strict=True)
            if output.requires_grad
        ]
        with GradMode(create_graph, inference=False):
            found = backpropagate(
                seeds,
                set(self._nodes),
                retain_graph=retain_graph or create_graph,
                create_graph=create_graph,
            )
            pairs = zip(self._nodes, self._inputs, strict=True)
            grads = [found[node] if node in found else zeros_like(each) for node, each in pairs]
            results: tuple[Any, ...] = refilled(
                self.primals, map(self._as_sample, _apart(grads, given))
            )
        return results

    def _paired(self, cotangents: Any) -> list[Tensor]:
        """The cotangents in the order of the results, each checked against its own."""
        given, results = dict(leaves(cotangents)), dict(leaves(self.output))
        if given.keys() != results.keys():
            raise ValueError(f"{self._caller} needs cotangents that are nested as the results are")
        ordered = self._tensors([given[path] for path in results], "cotangents")
        for cotangent, result in zip(ordered, results.values(), strict=True):
            if cotangent.shape != result.shape:
                with naming(self._caller):
                    raise ShapeError(
                        f"needs a cotangent of shape {result.shape}, got {cotangent.shape}"
                    )
        return ordered


def _apart(grads: Sequence[Tensor], others: Sequence[Tensor]) -> Iterable[Tensor]:
    """The gradients, copied where a write to one would change another or one of `others`."""
    taken = set(map(storage_of, others))
    for grad in grads:
        yield grad.clone() if storage_of(grad) in taken else grad
        taken.add(storage_of(grad))


def recorded(
    caller: str,
    func: Callable[..., Any],
    argnums: Argnums,
    has_aux: bool,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Recording:
    """Run a function, with the arguments at `argnums` as the inputs."""
    chosen = argnums if isinstance(argnums, tuple) else (argnums,)
    if not all(isinstance(each, int) and -len(args) <= each < len(args) for each in chosen):
        raise ValueError(f"{caller} has argnums={argnums}, but {len(args)} positional arguments")
    places = [each % len(args) for each in chosen]
    if len(set(places)) < len(places):
        raise ValueError(f"{caller} needs distinct argnums, got {argnums}")

    def of_chosen(*primals: Any) -> Any:
        given = dict(zip(places, primals, strict=True))
        return func(*[given.get(place, each) for place, each in enumerate(args)], **kwargs)

    return Recording(caller, of_chosen, tuple(args[place] for place in places), has_aux)


def _gradient(caller: str, run: Recording, argnums: Argnums) -> Any:
    loss = run.output
    if not isinstance(loss, Tensor):
        raise TypeError(
            f"{caller} needs a function that gives one tensor, got {type(loss).__name__}; "
            "pass has_aux=True if it gives (loss, aux)"
        )
    with naming(caller):
        if loss.ndim:
            raise ShapeError(
                f"needs a result with no dims, got {loss.shape}; sum it, or use vjp or jacrev"
            )
        if loss.is_complex():
            raise DTypeError(f"needs a real result, got {show_dtype(loss.dtype)}")
    grads = run.pull_back(ones((), dtype=loss.dtype, device=loss.device), retain_graph=False)
    return grads if isinstance(argnums, tuple) else grads[0]


@overload
def grad(
    func: Callable[Concatenate[_First, _P], Tensor],
    *,
    has_aux: Literal[False] = False,
) -> Callable[Concatenate[_First, _P], _First]: ...
@overload
def grad(
    func: Callable[Concatenate[_First, _P], tuple[Tensor, _Aux]],
    *,
    has_aux: Literal[True],
) -> Callable[Concatenate[_First, _P], tuple[_First, _Aux]]: ...
@overload
def grad(
    func: Callable[_P, Tensor | tuple[Tensor, object]], argnums: Argnums, has_aux: bool = False
) -> Callable[_P, Any]: ...
def grad(
    func: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """A function that gives the gradient of `func`, whose result must have no dims.

    The gradient is for the argument at `argnums`, and is nested as that is. A tuple of `argnums`
    gives a tuple. With `has_aux`, `func` gives `(loss, aux)`, and this gives `(gradient, aux)`.
    No tensor's `.grad` changes.
    """

    @wraps(func, updated=())
    def gradient(*args: Any, **kwargs: Any) -> Any:
        run = recorded("grad", func, argnums, has_aux, args, kwargs)
        grads = _gradient("grad", run, argnums)
        return (grads, run.aux) if has_aux else grads

    return gradient


@overload
def grad_and_value(
    func: Callable[Concatenate[_First, _P], _Loss],
    *,
    has_aux: Literal[False] = False,
) -> Callable[Concatenate[_First, _P], tuple[_First, _Loss]]: ...
@overload
def grad_and_value(
    func: Callable[Concatenate[_First, _P], tuple[_Loss, _Aux]],
    *,
    has_aux: Literal[True],
) -> Callable[Concatenate[_First, _P], tuple[_First, tuple[_Loss, _Aux]]]: ...
@overload
def grad_and_value(
    func: Callable[_P, _Result], argnums: Argnums, has_aux: bool = False
) -> Callable[_P, tuple[Any, _Result]]: ...
def grad_and_value(
    func: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """`grad`, but the function gives the gradient and then all that `func` gave."""

    @wraps(func, updated=())
    def gradient_and_value(*args: Any, **kwargs: Any) -> Any:
        run = recorded("grad_and_value", func, argnums, has_aux, args, kwargs)
        grads = _gradient("grad_and_value", run, argnums)
        return grads, ((run.output, run.aux) if has_aux else run.output)

    return gradient_and_value


@overload
def vjp(
    func: Callable[[_First], _Result], primal: _First, /, *, has_aux: Literal[False] = False
) -> tuple[_Result, Callable[..., tuple[_First]]]: ...
@overload
def vjp(
    func: Callable[..., _Result],
    first: Any,
    second: Any,
    /,
    *others: Any,
    has_aux: Literal[False] = False,
) -> tuple[_Result, Callable[..., tuple[Any, ...]]]: ...
@overload
def vjp(
    func: Callable[..., tuple[_Result, _Aux]], *primals: Any, has_aux: Literal[True]
) -> tuple[_Result, Callable[..., tuple[Any, ...]], _Aux]: ...
def vjp(func: Callable[..., Any], *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`func(*primals)`, and a function that multiplies a vector by the Jacobian there.

    That function takes cotangents that are nested and shaped as the results are, and gives a tuple
    with each primal's gradient. With `has_aux`, `func` gives `(output, aux)`, and `aux` is third.
    """
    run = Recording("vjp", func, primals, has_aux)
    return (run.output, run.pull_back, run.aux) if has_aux else (run.output, run.pull_back)
