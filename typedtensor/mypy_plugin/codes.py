"""The codes of the plugin's errors."""

from typing import Final

from mypy.errorcodes import ErrorCode

DTYPE_ERROR: Final = ErrorCode("tensor-dtype", "Check the dtypes of tensors", "typedtensor")
SHAPE_ERROR: Final = ErrorCode("tensor-shape", "Check the shapes of tensors", "typedtensor")
DEVICE_ERROR: Final = ErrorCode("tensor-device", "Check the devices of tensors", "typedtensor")
GRAD_ERROR: Final = ErrorCode("tensor-grad", "Check which tensors require grad", "typedtensor")
SUSPICIOUS: Final = ErrorCode(
    "tensor-suspicious",
    "Report legal tensor code that is almost surely a mistake",
    "typedtensor",
    default_enabled=False,
)
UNKNOWN: Final = ErrorCode(
    "tensor-unknown", "Report where a known shape is lost", "typedtensor", default_enabled=False
)
IMMUTABLE_ERROR: Final = ErrorCode(
    "tensor-immutable", "Refuse writes into immutable tensors", "typedtensor"
)
