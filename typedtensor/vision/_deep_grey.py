"""Grey of more than a byte. Pillow's own conversion clips it, and misreads some TIFFs of it."""

from typing import Any, BinaryIO, Final

import numpy as np
from numpy.typing import NDArray
from PIL import Image, TiffImagePlugin
from PIL.ExifTags import Base as Tag

from typedtensor.vision._types import RefusedError

_UNSIGNED, _SIGNED, _FLOAT = 1, 2, 3
_WHITE_IS_ZERO, _BLACK_IS_ZERO = 0, 1
# The samples that we read, by their format and their bits.
_DTYPES: Final = {
    (_UNSIGNED, 12): "u2",
    (_UNSIGNED, 16): "u2",
    (_UNSIGNED, 32): "u4",
    (_SIGNED, 8): "i1",
    (_SIGNED, 16): "i2",
    (_SIGNED, 32): "i4",
    (_FLOAT, 16): "f2",
    (_FLOAT, 32): "f4",
}


class _Tiff(TiffImagePlugin.TiffImageFile):
    """A TIFF whose deep grey is decoded to bare bits, which `samples` then gives their meaning.

    Pillow knows only some combinations of depth, sign, polarity and byte order, ignores the sign
    or polarity of several, and swaps the bytes of others twice. So it is shown one for each depth.
    """

    sample: tuple[int, int] | None = None  # the format and the bits, if it is deep grey

    def _setup(self) -> None:
        tags = self.tag_v2
        kind, bits = (
            tags.get(Tag.SampleFormat, (_UNSIGNED,))[0],
            tags.get(Tag.BitsPerSample, (1,))[0],
        )
        polarity = tags.get(Tag.PhotometricInterpretation, _BLACK_IS_ZERO)
        if polarity > _BLACK_IS_ZERO or (kind == _UNSIGNED and bits <= 8):
            return super()._setup()
        if tags.get(Tag.SamplesPerPixel, 1) != 1:
            raise RefusedError(f"has several channels of {bits}-bit grey, which cannot be read")
        if (kind, bits) not in _DTYPES:
            raise RefusedError(f"has grey of {bits} bits, which cannot be read; save it with 16")
        self.sample, self.white_is_zero = (kind, bits), polarity == _WHITE_IS_ZERO
        tags[Tag.PhotometricInterpretation], tags[Tag.PlanarConfiguration] = _BLACK_IS_ZERO, 1
        tags[Tag.SampleFormat] = (_SIGNED if bits == 32 else _UNSIGNED,)
        order, tags._prefix = tags.prefix, TiffImagePlugin.II
        super()._setup()
        tags._prefix = order
        # libtiff, which decompresses, puts the bytes in order itself. Packed bits have no order.
        self._swapped = order == TiffImagePlugin.MM and bits != 12 and not self.use_load_libtiff
        return None

    def samples(self, kind: int, bits: int) -> NDArray[Any]:
        """The numbers in the file."""
        values = np.asarray(self).view(_DTYPES[kind, bits])
        return values.byteswap() if self._swapped else values


def opened_as_tiff(file: BinaryIO) -> Image.Image | None:
    """The image in a file that is at its start, if that is a TIFF."""
    start = file.read(4)
    file.seek(0)
    if start not in TiffImagePlugin.PREFIXES:
        return None
    try:
        return _Tiff(file)
    except SyntaxError as error:
        raise RefusedError(f"is a TIFF that is damaged or of an unknown kind: {error}") from None


def is_deep(image: Image.Image) -> bool:
    """Whether an image is for `as_bytes`."""
    return image.mode.startswith(("I", "F")) or (isinstance(image, _Tiff) and bool(image.sample))


def as_bytes(image: Image.Image) -> NDArray[np.uint8]:
    """Grey scaled so that black is 0 and white is 255."""
    if isinstance(image, _Tiff) and image.sample:
        kind, bits = image.sample
        values, inverted = image.samples(kind, bits), image.white_is_zero
        top = 1 if kind == _FLOAT else 2 ** (bits - (kind == _SIGNED)) - 1
        if image.sample == (_SIGNED, 32) and values.max() <= 65535:
            top = 65535  # this is how Pillow saves 16-bit grey that it holds in its mode "I"
    else:  # Pillow stretches the other formats to 16 bits
        values, inverted, top = np.asarray(image), False, 1 if image.mode == "F" else 65535
    if not 0 <= values.min() <= values.max() <= top:
        raise RefusedError(f"has values outside 0 to {top}, so its black and white are not known")
    grey: NDArray[np.uint8] = np.rint(values.astype(np.float32) * (255 / top)).astype(np.uint8)
    if (transparent := image.info.get("transparency")) is not None:
        grey[values == transparent] = 255
    return 255 - grey if inverted else grey
