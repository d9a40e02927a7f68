"""The errors that rules raise, worded alike in mypy's report and at run time."""

__all__ = ["DTypeError", "DeviceError", "ShapeError"]


class OpError(RuntimeError):
    """An op refused its arguments.

    The message is a sentence without its subject ("needs a floating tensor"). Whoever called the
    rule fills in `op`, so that one rule serves many ops and names the one that the user wrote.
    """

    op: str | None = None

    def __str__(self) -> str:
        message = super().__str__()
        return message if self.op is None else f"{self.op} {message}"


class DTypeError(OpError):
    """A tensor has a dtype that the op cannot take."""


class ShapeError(OpError):
    """A tensor has a shape that the op cannot take."""


class DeviceError(OpError):
    """Tensors are on different devices, or a device is not available."""


class OutOfRangeError(ShapeError, IndexError):
    """A dim or an index that the tensor does not have."""
