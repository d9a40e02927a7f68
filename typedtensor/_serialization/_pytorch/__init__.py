"""Reading PyTorch's `.pt` and `.pth` files without PyTorch.

`containers` takes a file apart, `pickles` parses its pickle into a description, and `building`
makes the values that are described.
"""

from typedtensor._serialization._pytorch.containers import SIGNATURES, read

__all__ = ["SIGNATURES", "read"]
