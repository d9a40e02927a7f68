"""Where the ops put their methods. Type checkers read methods.pyi, which is generated."""


class Methods:
    """The base of Tensor that `typedtensor._ops` fills when it is imported."""

    __slots__ = ()
