"""Reading image files as a viewer shows them."""

import os
from pathlib import Path
from typing import Any, BinaryIO, Final

import numpy as np
from numpy.typing import NDArray

from typedtensor import from_numpy
from typedtensor._extras import require
from typedtensor.vision._types import FilePath, Pixels, RefusedError

MAX_PIXELS: Final = 80_000_000

# Not all that Pillow opens: for some formats it runs other programs on the file.
_FORMATS: Final = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "GIF", "BMP", "TIFF", "PPM", "JPEG2000")
_EXIF_ORIENTATION: Final = 0x0112
_TURNS: Final = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_270",
    7: "TRANSVERSE",
    8: "ROTATE_90",
}


def read_image(path: FilePath) -> Pixels:
    """Read an image as RGB bytes of shape (3, H, W), whatever its name and colour mode.

    It is turned as its EXIF orientation says, and what is transparent is laid over white. A file
    that is no whole image, or has more than 80 million pixels, is a ValueError that names it.
    """
    with Path(path).expanduser().open("rb") as file:
        try:
            pixels = _decoded(file)
        except RefusedError as reason:
            raise ValueError(f"{os.fspath(path)} {reason}") from None
    return from_numpy(pixels).permute(2, 0, 1)


def fault_of(path: Path) -> str | None:
    """Why `read_image` would refuse a file, or None. Only decoding shows that it is whole."""
    try:
        if not path.is_file():
            return "is a broken link, or no ordinary file"
        with path.open("rb") as file:
            _decoded(file, shrunk=True)
    except RefusedError as reason:
        return str(reason)
    except OSError as error:
        return f"cannot be opened: {error.strerror}"
    return None


def _decoded(file: BinaryIO, shrunk: bool = False) -> NDArray[np.uint8]:
    pillow = require("PIL.Image", "vision")
    from typedtensor.vision import _deep_grey

    pillow.init()
    formats = [each for each in _FORMATS if each in pillow.OPEN]
    limit = f"the limit of {MAX_PIXELS:,} pixels"
    try:
        image = _deep_grey.opened_as_tiff(file) or pillow.open(file, formats=formats)
        if image.width * image.height > MAX_PIXELS:
            raise RefusedError(f"is {image.width:,} by {image.height:,}, past {limit}")
        if shrunk:
            image.draft(None, (1, 1))
        image.load()
        turn = _turn_of(image)
        if _deep_grey.is_deep(image):
            image = pillow.fromarray(_deep_grey.as_bytes(image))
        image = _in_colour(image, pillow)
        return np.array(image.transpose(pillow.Transpose[turn]) if turn else image)
    except (RefusedError, MemoryError):
        raise
    except (pillow.DecompressionBombError, pillow.DecompressionBombWarning):
        raise RefusedError(f"is past {limit}") from None
    except pillow.UnidentifiedImageError:
        if not os.fstat(file.fileno()).st_size:
            raise RefusedError("is empty") from None
        raise RefusedError(f"is not an image in any of {', '.join(formats)}") from None
    except Exception as error:  # decoders raise errors of many kinds
        raise RefusedError(f"is damaged: {error}") from None


def _turn_of(image: Any) -> str | None:
    try:
        return _TURNS.get(image.getexif().get(_EXIF_ORIENTATION))
    except Exception:  # damaged metadata leaves the picture good
        return None


def _in_colour(image: Any, pillow: Any) -> Any:
    if image.has_transparency_data:
        white = pillow.new("RGBA", image.size, "white")
        image = pillow.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
