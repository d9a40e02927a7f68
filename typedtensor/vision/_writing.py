"""Writing image files."""

from pathlib import Path

from typedtensor import Tensor, uint8
from typedtensor._backend import dry
from typedtensor._extras import require
from typedtensor._rules import vision as rules
from typedtensor._serialization._files import replacing
from typedtensor._tensor.dispatch import checked_by
from typedtensor._tensor.inference import infer, naming
from typedtensor.vision._types import FilePath


@checked_by(rules.write_image)
def write_image(image: Tensor, path: FilePath, quality: int = 95) -> None:
    """Write an image in the format that its file's suffix names. `quality` is for lossy formats.

    The image is (H, W) or (C, H, W), with 1, 3 or 4 channels, of bytes or of floats from 0 to 1.
    Floats beyond those are clamped. A write that fails leaves an older file whole.
    """
    with naming("write_image"):
        infer(rules.write_image, image)
    pillow = require("PIL.Image", "vision")
    target = Path(path).expanduser()
    kind = pillow.registered_extensions().get(target.suffix.lower())
    if kind not in pillow.SAVE:
        raise ValueError(f"cannot tell a format from the name {target}: end it in .png or .jpg")
    if dry.spares(target):
        return
    pixels: Tensor = image.detach().cpu()
    if pixels.dtype is not uint8:
        if pixels.isnan().any():
            raise ValueError(f"cannot write {target}: the image has NaN")
        pixels = (pixels.float() * 255).round().clamp(0, 255).to(uint8)
    if pixels.ndim == 3:
        pixels = pixels.permute(1, 2, 0).squeeze(2)
    picture = pillow.fromarray(pixels.numpy())
    with replacing(target) as file:
        try:
            picture.save(file, kind, quality=quality)
        except (OSError, ValueError) as error:
            if getattr(error, "errno", None):  # the disk's fault, and not the format's
                raise
            raise ValueError(f"cannot write {target}: {error}") from None
