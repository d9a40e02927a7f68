"""Image files as they are found in real folders."""

import io

import numpy as np
from PIL import Image, ImageOps

from tests.support.checker import ROOT
from typedtensor.vision.datasets import FashionMNIST

BROKEN = {"empty.jpg", "half.jpg", "notes.txt"}


def encoded(image, kind, **options):
    content = io.BytesIO()
    image.save(content, kind, **options)
    return content.getvalue()


def oriented(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


def half_a_jpeg():
    noise = np.random.default_rng(0).integers(256, size=(96, 96, 3), dtype=np.uint8)
    whole = encoded(Image.fromarray(noise), "JPEG")
    return whole[: len(whole) // 2]


def _sideways(grey):
    return encoded(grey.rotate(90, expand=True), "JPEG", exif=oriented(6), quality=95)


def _as_alpha(grey):
    """Black, and more transparent where the picture is lighter."""
    return encoded(Image.merge("LA", (Image.new("L", grey.size), ImageOps.invert(grey))), "PNG")


# Each gives a file that shows the same grey picture.
FORMS = {
    "plain {}.png": lambda grey: encoded(grey, "PNG"),
    "IMG_{}.JPG": _sideways,
    "cmyk {}.jpeg": lambda grey: encoded(grey.convert("CMYK"), "JPEG", quality=95),
    "{}.webp": lambda grey: encoded(grey.convert("RGB"), "WEBP", quality=95),
    "really a png {}.jpg": lambda grey: encoded(grey.convert("RGB"), "PNG"),
    "déjà vu {}.png": lambda grey: encoded(grey.convert("RGB").quantize(), "PNG"),
    "deep {}.png": lambda grey: encoded(Image.fromarray(np.array(grey, np.uint16) * 257), "PNG"),
    "alpha {}.png": _as_alpha,
}


def write_garments(root, classes, each):
    """Save Fashion-MNIST's pictures in every form, among broken files and litter."""
    data = FashionMNIST(ROOT / "examples" / "data" / "fashion-mnist")
    for name in classes:
        (folder := root / name).mkdir(parents=True)
        pictures = data.images[data.labels == data.classes.index(name)][:each].numpy()
        for number, picture in enumerate(pictures):
            pattern, form = list(FORMS.items())[number % len(FORMS)]
            (folder / pattern.format(number)).write_bytes(form(Image.fromarray(picture)))
        (folder / "empty.jpg").touch()
        (folder / "half.jpg").write_bytes(half_a_jpeg())
        (folder / "notes.txt").write_text("to do")
        (folder / "._1.jpg").write_bytes(b"\x00\x05\x16\x07")
        (folder / "Thumbs.db").write_bytes(b"\xd0\xcf\x11\xe0")
        for hidden in (root / ".ipynb_checkpoints", folder / ".ipynb_checkpoints"):
            hidden.mkdir(exist_ok=True)
            Image.fromarray(pictures[0]).save(hidden / "copy.png")
    return root
