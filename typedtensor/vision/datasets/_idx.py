"""Reading IDX, the file format of MNIST."""

import gzip
import math
import struct
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from typedtensor._rules.sizes.dims import show_shape

_GZIP_MAGIC = b"\x1f\x8b"
_UNSIGNED_BYTES_MAGIC = b"\x00\x00\x08"  # the byte after it is the number of dims


def read_idx(path: Path, item_shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """Read a file, gzipped or plain, of one or more items of unsigned bytes."""
    content = path.read_bytes()
    if content.startswith(_GZIP_MAGIC):
        try:
            content = gzip.decompress(content)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"{path} is damaged: {error}") from None
    if not content.startswith(_UNSIGNED_BYTES_MAGIC) or len(content) < 4:
        raise ValueError(f"{path} is not an IDX file of bytes: it starts with {content[:8]!r}")
    header = struct.Struct(f">4x{content[3]}I")
    if len(content) < header.size:
        raise ValueError(f"{path} is damaged: it ends inside its header")
    shape = header.unpack_from(content)
    if not shape or shape[1:] != item_shape:
        wanted = show_shape(["N", *item_shape])
        raise ValueError(f"{path} should hold an array of shape {wanted}, but holds {shape}")
    if (size := len(content) - header.size) != math.prod(shape):
        raise ValueError(
            f"{path} is damaged: its shape {shape} takes {math.prod(shape)} bytes, "
            f"but it has {size}"
        )
    if not size:
        raise ValueError(f"{path} holds no items")
    return np.frombuffer(content, np.uint8, offset=header.size).reshape(shape).copy()
