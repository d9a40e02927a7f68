"""Reading an option that is given once, or once for each dim."""

from collections.abc import Callable, Iterable


def _ntuple(n: int) -> Callable[[int | Iterable[int]], tuple[int, ...]]:
    return lambda option: tuple(option) if isinstance(option, Iterable) else (option,) * n


_single, _pair, _triple, _quadruple = map(_ntuple, (1, 2, 3, 4))
