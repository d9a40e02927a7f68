"""Bitwise and logical ops."""

__all__: list[str] = []


class BitwiseMethods:
    """The ops above as methods."""

    __slots__ = ()
