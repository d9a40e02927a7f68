"""Where the ops put their methods. Type checkers read methods.pyi, which is generated."""


class Methods:
    """The base of Tensor that `typedtensor._ops` fills when it is imported."""

    __slots__ = ()


class Unwritable:
    """The base of Immutable that hides the in-place methods from type checkers."""

    __slots__ = ()
