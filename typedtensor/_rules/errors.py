"""The errors that rules raise, worded alike in mypy's report and at run time."""

__all__ = ["DTypeError", "DeviceError", "ImmutableError", "ShapeError"]

# The ops that users reach through syntax or a builtin, and never by name.
_AS_WRITTEN = {
    "__iter__": "iter()",
    "as_complex": "complex()",
    "as_float": "float()",
    "as_int": "int()",
    "set_item": "item assignment",
    "truth": "bool()",
}


class OpError(RuntimeError):
    """An op refused its arguments.

    The message is a sentence without its subject ("needs a floating tensor"). Whoever called the
    rule fills in `op`, so that one rule serves many ops and names the one that the user wrote.
    """

    op: str | None = None

    def __str__(self) -> str:
        return self.said_by(self.op) if self.op else super().__str__()

    def said_by(self, op: str) -> str:
        """The whole sentence, with an op as its subject."""
        return f"{_AS_WRITTEN.get(op, op)} {super().__str__()}"


class DTypeError(OpError):
    """A tensor has a dtype that the op cannot take."""


class KeyKindError(DTypeError):
    """A tensor is subscripted with a string, and so was taken for a dict."""


class ShapeError(OpError):
    """A tensor has a shape that the op cannot take."""


class DeviceError(OpError):
    """Tensors are on different devices, or a device is not available."""


class ImmutableError(OpError):
    """Something would write into an immutable tensor, or into a view of one."""


class NoDataError(DeviceError, NotImplementedError):
    """A tensor has no data: it is on the meta device, or was made in a dry run."""


class OptionError(OpError, ValueError):
    """An option is not one of the few that the op knows."""


class RankError(ShapeError):
    """A tensor has the wrong number of dims."""


class OutOfRangeError(ShapeError, IndexError):
    """A dim or an index that the tensor does not have."""


class LateIndexError(OutOfRangeError):
    """A GPU has found a bad index in an earlier op than the one that raises this."""

    def said_by(self, op: str) -> str:
        """The sentence, which has a subject of its own."""
        return str(self.args[0])


class LinAlgError(OpError):
    """A matrix is singular or not positive-definite, or an iteration on it did not converge."""
