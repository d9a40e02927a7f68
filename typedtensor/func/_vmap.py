"""Running a function that is written for one sample over a batch of them."""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, TypeAlias, get_args

from typedtensor._ops.shape.joining import cat
from typedtensor._rules.errors import OutOfRangeError, ShapeError
from typedtensor._tensor.generator import default_generator
from typedtensor._tensor.inference import naming
from typedtensor._tensor.tensor import Tensor
from typedtensor._trees import children, leaves, refilled
from typedtensor.func._batching.batched import Level, Randomness
from typedtensor.func._batching.observer import batching, repeating_draws

# A dim for all the tensors in a value, None for none of them, or one of these for each item.
Dims: TypeAlias = int | Sequence[Any] | dict[Any, Any] | None


def vmap(
    func: Callable[..., object],
    in_dims: Dims = 0,
    out_dims: Dims = 0,
    randomness: Randomness = "error",
    *,
    chunk_size: int | None = None,
) -> Callable[..., Any]:
    """A function that gives what `func` would for each sample, stacked, but computes them at once.

    `in_dims` says which dim of each positional argument holds the samples, with None for one that
    they share. `out_dims` says where each result gets that dim. Both may be nested as the tuples,
    lists and dicts of tensors are. Keyword arguments are shared.

    `randomness` says whether the samples draw "different" random numbers or the "same".
    With `chunk_size`, only so many samples are in memory at a time.
    """
    if randomness not in get_args(Randomness):
        raise ValueError(f"randomness must be 'error', 'different' or 'same', got {randomness!r}")
    require_chunk_size(chunk_size)

    def on_chunk(args: Any, kwargs: Any, batches: dict[int, Tensor]) -> tuple[Any, list[Any]]:
        with batching(len(next(iter(batches.values()))), randomness) as level:
            items = (
                level.as_sample(batches[place]) if place in batches else each
                for place, (_, each) in enumerate(leaves(args))
            )
            result = func(*refilled(args, items), **kwargs)
            dims = _dim_of_each(result, _unwrapped(out_dims, result), "out_dims")
            return result, [(_stacked(level, each, dim), dim) for each, dim in dims]

    @wraps(func, updated=())
    def over_batch(*args: Any, **kwargs: Any) -> Any:
        with naming("vmap"):
            batches = _batches(args, in_dims)
        size = len(next(iter(batches.values())))
        if chunk_size is None or chunk_size >= size:
            result, stacked = on_chunk(args, kwargs, batches)
            return refilled(result, (each for each, _ in stacked))
        pieces = {place: each.split(chunk_size) for place, each in batches.items()}
        chunks = [
            on_chunk(args, kwargs, {place: each[turn] for place, each in pieces.items()})
            for turn in repeating_draws(default_generator, randomness, -(-size // chunk_size))
        ]
        columns = zip(*(stacked for _, stacked in chunks), strict=True)
        return refilled(chunks[0][0], map(_joined, columns))

    return over_batch


def require_chunk_size(chunk_size: int | None) -> None:
    """Refuse chunks that would hold nothing."""
    if chunk_size is not None and not (isinstance(chunk_size, int) and chunk_size > 0):
        raise ValueError(f"chunk_size must be None or an integer above 0, got {chunk_size!r}")


def _unwrapped(out_dims: Dims, result: Any) -> Any:
    """As in PyTorch, a lone result's dim may come in a tuple."""
    is_lone = isinstance(result, Tensor) and isinstance(out_dims, tuple) and len(out_dims) == 1
    return next(leaves(out_dims))[1] if is_lone else out_dims


def _dim_of_each(tree: Any, dims: Any, name: str) -> list[tuple[Any, int | None]]:
    """Each leaf of a tree, with the dim that is meant for it."""
    if dims is None or (isinstance(dims, int) and not isinstance(dims, bool)):
        return [(each, dims) for _, each in leaves(tree)]
    items, own = children(tree), children(dims)
    if own is None:
        raise ValueError(f"vmap needs integers or None in {name}, got {dims!r}")
    if isinstance(dims, tuple | list) and isinstance(tree, tuple | list) and len(dims) == len(tree):
        own = dict(zip(items or (), dims, strict=True))
    if items is None or items.keys() != own.keys():
        found = type(tree).__name__ + ("" if items is None else f" of {len(items)}")
        raise ValueError(f"vmap needs {name} nested as the values are, got {dims} for a {found}")
    return [pair for key, item in items.items() for pair in _dim_of_each(item, own[key], name)]


def _batches(args: tuple[Any, ...], in_dims: Dims) -> dict[int, Tensor]:
    """The tensors to map over, by their place among the leaves, with the samples' dim first."""
    batches = {}
    for place, (each, dim) in enumerate(_dim_of_each(args, in_dims, "in_dims")):
        if dim is None:
            continue
        if not isinstance(each, Tensor):
            raise ValueError(
                f"vmap can map only over tensors, got {type(each).__name__}; "
                "give that argument None in in_dims"
            )
        if not -each.ndim <= dim < each.ndim:
            raise OutOfRangeError(f"cannot map over dim {dim} of {each.shape}")
        batches[place] = each.movedim(dim, 0) if dim else each
    if not batches:
        raise ValueError("vmap needs a positional argument with a tensor to map over")
    if len(sizes := list(dict.fromkeys(map(len, batches.values())))) > 1:
        raise ShapeError(f"needs as many samples in every tensor, got {sizes[0]} and {sizes[1]}")
    return batches


def _stacked(level: Level, result: Any, dim: int | None) -> Any:
    if dim is None:
        if level.holds(result):
            raise ValueError("vmap has None in out_dims for a result that differs between samples")
        return result
    if not isinstance(result, Tensor):
        raise ValueError(
            f"vmap can stack only tensors, but the function gave {type(result).__name__}; "
            "give that result None in out_dims"
        )
    if not -result.ndim - 1 <= dim <= result.ndim:
        with naming("vmap"):
            raise OutOfRangeError(f"cannot put the samples at dim {dim} of {result.shape}")
    batch = level.as_batch(result)
    return batch.movedim(0, dim) if dim else batch


def _joined(chunks: Sequence[tuple[Any, int | None]]) -> Any:
    first, dim = chunks[0]
    return first if dim is None else cat([each for each, _ in chunks], dim)
