"""Special functions, from SciPy."""

__all__: list[str] = []


class SpecialMethods:
    """The ops above as methods."""

    __slots__ = ()
